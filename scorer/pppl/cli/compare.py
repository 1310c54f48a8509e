"""`pppl compare`"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Annotated

import numpy as np
import typer

from pppl.batch.lines import Row
from pppl.batch.records import located
from pppl.batch.rows import InputOptions
from pppl.cli.feedback import Bar, counted, report_failures, say
from pppl.cli.shared import MODEL_HELP, File, Output, Source, Texts
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.reports.shading import notes
from pppl.reports.sheets import Result, Share, Sheet
from pppl.reports.summary import Tally
from pppl.score import writable
from pppl.scorer import Scorer
from pppl.tasks import compare as task
from pppl.tasks.statistics import ranks, spearman

_SHOWN_IN_FULL = 20
_MOVERS = 10


def compare(
    file: File = None,
    text: Texts = None,
    model: Annotated[list[str] | None, typer.Option("--model", "-m", help=f"{MODEL_HELP} Repeatable.")] = None,
    *,
    out: Output,
    options: Options,
    reading: InputOptions,
    load: LoadOptions,
) -> int:
    """Align subword and word scores, or the scores of several models, word by word."""
    source = Source(file, text, reading)
    out.check(file)
    scorers = [open_scorer(name, load) for name in model or ["auto"]]
    comparing = task.Comparing.of(scorers, options)
    view, tally, bar = _View(comparing.scorers), Tally(), Bar()
    on_rows = bar.watch(source.work(comparing.work))
    with bar, source.through(comparing.with_scorers(lambda scorer: scorer.watched(on_rows)).run, tally) as compared:

        def results() -> Iterator[tuple[Row, task.Comparison]]:
            for row, comparison in bar.making_way(compared, out.on_terminal):
                view.remember(comparison)
                yield row, comparison

        records = (located(comparison.to_dict(), row) for row, comparison in results())
        out.write(Result(records, lambda: view.flat(results()), lambda: view.sheets(results())))
    if out.chosen != "table":
        for sheet in view.rankings():
            say(sheet.title)
    return report_failures(tally)


class _View:
    def __init__(self, sides: Sequence[Scorer]) -> None:
        self.sides = sides
        self._pseudo = [side.pseudo for side in sides]
        self._one_model = sides[0].model is sides[1].model
        self._names = [side.options.masking if self._one_model else side.name.split("/")[-1] for side in sides]
        self._seen: dict[tuple[str | None, ...], list[tuple[str, list[float]]]] = defaultdict(list)

    def remember(self, comparison: task.Comparison) -> None:
        if not comparison.error:
            models = tuple(score.model for score in comparison.scores)
            self._seen[models].append((comparison.text, [score.ppl or math.inf for score in comparison.scores]))

    def flat(self, results: Iterable[tuple[Row, task.Comparison]]) -> Sheet:
        rows: list[list[object]] = []
        for number, (row, comparison) in enumerate(results, 1):
            rows += [[row.line or number, *word[:3], *word.logprobs, None] for word in comparison.words]
            if error := row.error or comparison.error:
                rows.append([row.line or number, *[None] * (3 + len(self.sides)), error])
        return Sheet(["line", "word", "start", "end", *(f"logprob {name}" for name in self._names), "error"], rows)

    def sheets(self, results: Iterator[tuple[Row, task.Comparison]]) -> Iterator[Sheet]:
        for row, comparison in islice(results, _SHOWN_IN_FULL):
            error = row.error or comparison.error
            yield Sheet([], [], writable(row.text), error) if error else self._words(comparison)
        if others := sum(1 for _ in results):
            yield Sheet([], [], note=f"Not shown: {counted(others, 'more text')}. JSON, TSV and CSV hold them all.")
        yield from self.rankings()

    def _words(self, comparison: task.Comparison) -> Sheet:
        rows: list[list[object]] = []
        for word in comparison.words:
            first, *others = word.logprobs
            ratios = [None if first is None or other is None else first - other for other in others]
            rows.append([word.word, *word.logprobs, *ratios])
            if self._one_model:
                pieces = [token for token in comparison.scores[0].tokens if word.start <= token.start < word.end]
                rows[-1].append("  ".join(f"{t.token} {Share(t.prob).shown}" for t in pieces if len(pieces) > 1))
        ratio_names = [f"{self._names[0]} − {name}" for name in self._names[1:]]
        extra = ["given away", "pieces, each with the others in view"] if self._one_model else ratio_names
        totals = "; ".join(
            f"{name}: {'pseudo-' * pseudo}perplexity {score.ppl:,.2f}, "
            f"{score.bits_per_character:.2f} bits a character"
            + "".join(f", {note}" for note in notes(score.to_dict(detail=False)))
            for name, pseudo, score in zip(self._names, self._pseudo, comparison.scores, strict=True)
        )
        return Sheet(["word", *(f"ln P {name}" for name in self._names), *extra], rows, comparison.text, totals)

    def rankings(self) -> Iterator[Sheet]:
        for models, seen in self._seen.items():
            texts, ppls = zip(*seen, strict=True)
            first, *others = zip(*ppls, strict=True)
            for name, other in zip(self._names[1:], others, strict=True):
                if len(texts) > 2 and (correlation := spearman(first, other)) is not None:
                    before, after = ranks(first), ranks(other)
                    movers = np.argsort(-abs(after - before), kind="stable")[:_MOVERS]
                    yield Sheet(
                        [f"rank by {self._names[0]}", f"rank by {name}", "text"],
                        [[int(before[i]), int(after[i]), texts[i]] for i in movers if before[i] != after[i]],
                        f"{f'{models[0]}: ' * self._one_model}the rankings of {len(texts):,} texts by "
                        f"{self._names[0]} and by {name} have a Spearman correlation of {correlation:.3f}",
                        "The texts that move most. Rank 1 has the lowest perplexity.",
                    )
