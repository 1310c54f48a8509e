"""`pppl compare`"""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import IO, Any

import numpy as np

from pppl.cli.feedback import counted, report_failures, say
from pppl.cli.shared import Files, Models, Texts, run_job, sources_of
from pppl.jobs.cluster import RunOptions
from pppl.jobs.entries import Entry, located, read_texts
from pppl.jobs.job import Job, Results
from pppl.jobs.output import Output
from pppl.jobs.words import WORD_COLUMNS, Placed, table_of_words
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.reports.shading import notes
from pppl.reports.sheets import Result, Share, Sheet
from pppl.reports.summary import logprob_of, ppl_of
from pppl.score import bits_per_character
from pppl.tables.options import InputOptions
from pppl.tables.table import OutputTable
from pppl.tasks.by_word import short_names
from pppl.tasks.compare import Comparing
from pppl.tasks.statistics import ranks, spearman
from pppl.types import Record

_SHOWN_IN_FULL = 20
_MOVERS = 10
_MOST_RANKED = 50_000  # So that memory stays level.


def compare(
    files: Files = None,
    text: Texts = None,
    model: Models = None,
    *,
    out: Output,
    options: Options,
    reading: InputOptions,
    load: LoadOptions,
    running: RunOptions,
) -> int:
    """Align subword and word scores, or the scores of several models, word by word."""
    sources = sources_of(files, text, out, reading)
    task = Comparing.of([open_scorer(name, running.loading(load)) for name in model or ["auto"]], options)
    job = Job(task, read_texts(reading), partial(_write, task), [reading])
    outcome = run_job(job, sources, out, running, load)
    if not out.folder and out.chosen != "table":
        for title in outcome.totals[0]["rankings"]:
            say(title)
    return report_failures(outcome.summary)


def _write(task: Comparing, results: Results, stream: IO[bytes]) -> Record:
    view = _View(task, results)
    result = Result((record for *_, record in view.compared), view.flat, view.sheets)
    result.write(results.format, stream, f"pppl compare: {results.name}")
    return {"rankings": [sheet.title for sheet in view.rankings()]}


class _View:
    def __init__(self, task: Comparing, results: Results) -> None:
        self._pseudo = [side.pseudo for side in task.scorers]
        self._one_model = task.compares_maskings
        self._names = [side.options.masking for side in task.scorers] if self._one_model else short_names(task.scorers)
        self._seen: dict[tuple[str, ...], tuple[list[str], array[float]]] = defaultdict(lambda: ([], array("d")))
        self._results = results
        self.compared = self._remembering(results)

    def _remembering(self, results: Results) -> Iterator[Placed]:
        for place, entry, record in results.placed():
            if "error" not in record:
                texts, ppls = self._seen[tuple(score["model"] for score in record["scores"])]
                if len(texts) < _MOST_RANKED:
                    texts.append(record["text"])
                    ppls.extend(map(ppl_of, record["scores"]))
            yield place, entry, located(record, entry)

    def flat(self) -> OutputTable:
        def rows_of(_: Entry, record: Record) -> list[list[Any]]:
            return [[word["word"], word["start"], word["end"], *word["logprobs"]] for word in record["words"]]

        columns = WORD_COLUMNS | {f"logprob {name}": float for name in self._names}
        return table_of_words(self._results, self.compared, columns, rows_of)

    def sheets(self) -> Iterator[Sheet]:
        for *_, record in islice(self.compared, _SHOWN_IN_FULL):
            yield Sheet([], [], record["text"], record["error"]) if "error" in record else self._words(record)
        if others := sum(1 for _ in self.compared):
            yield Sheet([], [], note=f"Not shown: {counted(others, 'more text')}. JSON, TSV and CSV hold them all.")
        yield from self.rankings()

    def _words(self, record: Record) -> Sheet:
        rows: list[list[object]] = []
        text, scores = record["text"], record["scores"]
        for word in record["words"]:
            first, *others = word["logprobs"]
            ratios = [None if first is None or other is None else first - other for other in others]
            rows.append([word["word"], *word["logprobs"], *ratios])
            if self._one_model:
                pieces = [token for token in scores[0]["tokens"] if word["start"] <= token["start"] < word["end"]]
                rows[-1].append("  ".join(f"{t['token']} {Share(t['prob']).shown}" for t in pieces if len(pieces) > 1))
        ratio_names = [f"{self._names[0]} − {name}" for name in self._names[1:]]
        extra = ["given away", "pieces, each with the others in view"] if self._one_model else ratio_names
        totals = "; ".join(
            f"{name}: {'pseudo-' * pseudo}perplexity {ppl_of(score):,.2f}, "
            f"{bits_per_character(logprob_of(score), text):.2f} bits a character"
            + "".join(f", {note}" for note in notes(score))
            for name, pseudo, score in zip(self._names, self._pseudo, scores, strict=True)
        )
        return Sheet(["word", *(f"ln P {name}" for name in self._names), *extra], rows, text, totals)

    def rankings(self) -> Iterator[Sheet]:
        for models, (texts, ppls) in self._seen.items():
            first, *others = (ppls[side :: len(models)] for side in range(len(models)))
            for name, other in zip(self._names[1:], others, strict=True):
                if len(texts) > 2 and (correlation := spearman(first, other)) is not None:
                    before, after = ranks(first), ranks(other)
                    movers = np.argsort(-abs(after - before), kind="stable")[:_MOVERS]
                    rows = [[int(before[i]), int(after[i]), texts[i]] for i in movers if before[i] != after[i]]
                    yield Sheet(
                        [f"rank by {self._names[0]}", f"rank by {name}", "text"],
                        rows,
                        f"{f'{models[0]}: ' * self._one_model}the rankings of {len(texts):,} texts by "
                        f"{self._names[0]} and by {name} have a Spearman correlation of {correlation:.3f}",
                        "The texts that move most. Rank 1 has the lowest perplexity." if rows else "No text moves.",
                    )
