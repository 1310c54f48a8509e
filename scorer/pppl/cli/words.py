"""`pppl words` and `pppl compare`"""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO, Any

import numpy as np

from pppl.cli.feedback import counted, report_failures, say
from pppl.cli.shared import Files, Models, Texts, run_job, sources_of
from pppl.io.options import InputOptions
from pppl.io.table import OutputTable
from pppl.jobs.cluster import RunOptions
from pppl.jobs.job import Entry, Job, Results, located, read_texts
from pppl.jobs.output import Output
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.reports.shading import notes
from pppl.reports.sheets import Result, Share, Sheet
from pppl.reports.summary import logprob_of, ppl_of
from pppl.score import bits_per_character
from pppl.tasks.statistics import ranks, spearman
from pppl.tasks.words import WordScoring, short_names
from pppl.tasks.words.compare import Comparing
from pppl.tasks.words.groups import WordOptions, read_words
from pppl.tasks.words.job import WORD_COLUMNS, Placed, as_records, scored_table, table_of_words
from pppl.types import Record

_MOST_SHOWN = 2500
_FOR_PROGRAMS = ("start", "end", "word_number")


def words(
    files: Files = None,
    text: Texts = None,
    model: Models = None,
    *,
    out: Output,
    options: Options,
    reading: WordOptions,
    load: LoadOptions,
    running: RunOptions,
) -> int:
    """Add each word's log-probability, surprisal and entropy to a table."""
    sources = sources_of(files, text, out, reading)
    task = WordScoring.of([open_scorer(name, running.loading(load)) for name in model or ["auto"]], options)
    write = partial(_write, task, reading)
    job = Job(task, partial(read_words, reading), write, [reading], reads_twice=bool(reading.group_by))
    outcome = run_job(job, sources, out, running, load)
    if files and outcome.summary.rows > 1 and max(totals["most_words"] for totals in outcome.totals) == 1:
        say("Each word was scored alone. To read several rows as one text, --group-by what they share.", "yellow")
    return report_failures(outcome.summary)


def _write(task: WordScoring, reading: WordOptions, results: Results, stream: IO[bytes]) -> Record:
    totals = {"most_words": 0}

    def counting() -> Iterator[tuple[Entry, Record]]:
        for entry, record in results:
            totals["most_words"] = max(totals["most_words"], len(record["spans"]))
            yield entry, record

    table = scored_table(task, reading, replace(results, pairs=counting()))
    result = Result(as_records(table), lambda: table, lambda: [_sheet(table)])
    result.write(results.format, stream, f"pppl words: {results.name}")
    return totals


def _sheet(table: OutputTable) -> Sheet:
    names, rows = table.flattened()
    first = list(islice(rows, _MOST_SHOWN))
    shown = [
        place
        for place, name in enumerate(names)
        if not (name in _FOR_PROGRAMS and name in table.own) and any(row[place] is not None for row in first)
    ]
    note = "logprob is in nats; surprisal and entropy are in bits."
    if others := sum(1 for _ in rows):
        note += f" Not shown: {counted(others, 'more row')}. The other formats hold them all."
    return Sheet([names[place] for place in shown], [[row[place] for place in shown] for row in first], note=note)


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
    job = Job(task, read_texts(reading), partial(_write_comparisons, task), [reading])
    outcome = run_job(job, sources, out, running, load)
    if not out.folder and out.chosen != "table":
        for title in outcome.totals[0]["rankings"]:
            say(title)
    return report_failures(outcome.summary)


def _write_comparisons(task: Comparing, results: Results, stream: IO[bytes]) -> Record:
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
