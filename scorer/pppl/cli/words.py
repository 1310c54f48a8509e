"""`pppl words`"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO

from pppl.cli.feedback import counted, report_failures, say
from pppl.cli.shared import Files, Models, Texts, run_job, sources_of
from pppl.jobs.cluster import RunOptions
from pppl.jobs.entries import Entry
from pppl.jobs.job import Job, Results
from pppl.jobs.output import Output
from pppl.jobs.word_groups import WordOptions, read_words
from pppl.jobs.words import as_records, scored_table
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.reports.sheets import Result, Sheet
from pppl.tables.table import OutputTable
from pppl.tasks.words import WordScoring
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
