"""`pppl compare`"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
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
from pppl.scoring.pipeline import Pipeline
from pppl.tasks import compare as task
from pppl.tasks.statistics import ranks, spearman
from pppl.types import writable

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
    scorers = [open_scorer(name, load, None) for name in model or ["auto"]]
    view, tally, bar = _View(task.sides(scorers, options.masking), bool(options.context)), Tally(), Bar()
    on_work = bar.watch(source.work(lambda text: sum(s.scorer.estimate(text, options) for s in view.sides)))
    with bar, source.through(partial(task.compare, scorers, on_work=on_work, **vars(options)), tally) as compared:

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
    def __init__(self, sides: Sequence[task.Side[Pipeline]], with_context: bool) -> None:
        self.sides = sides
        # Given its source, an encoder-decoder reads left to right.
        self._pseudo = [side.scorer.maskable if with_context else side.scorer.pseudo for side in sides]
        self._one_model = sides[0].scorer is sides[1].scorer
        self._names = [side.masking if self._one_model else side.scorer.name.split("/")[-1] for side in sides]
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
