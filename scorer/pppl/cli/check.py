"""`pppl check`"""

from collections.abc import Iterable, Iterator
from typing import IO, Any

from rich.cells import cell_len
from rich.text import Text

from pppl.cli.feedback import counted, report_failures, say
from pppl.cli.shared import Files, Model, Texts, run_job, sources_of
from pppl.errors import Option, PpplError
from pppl.jobs.cluster import RunOptions
from pppl.jobs.entries import located, read_texts
from pppl.jobs.job import Job, Results
from pppl.jobs.output import Output
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.reports.sheets import Result, Sheet
from pppl.reports.table import printable
from pppl.tables.options import InputOptions
from pppl.tables.table import OutputTable
from pppl.tasks.check import Checking
from pppl.types import Record

_SHOWN_AROUND = 24
_COLUMNS = {"start": int, "end": int, "original": str, "suggestion": str, "gain": float, "where": str, "error": str}


def check(
    files: Files = None,
    text: Texts = None,
    model: Model = "auto",
    *,
    out: Output,
    options: Options,
    reading: InputOptions,
    load: LoadOptions,
    running: RunOptions,
) -> int:
    """Find likely typos, and propose corrections."""
    if reading.context_column:
        raise PpplError("check reads each text by itself. Leave out ", Option("context_column"), ".")
    sources = sources_of(files, text, out, reading)
    task = Checking((open_scorer(model, running.loading(load)).using(options),))
    outcome = run_job(Job(task, read_texts(reading), _write, vars(reading)), sources, out, running, load)
    found, summary = sum(totals["found"] for totals in outcome.totals), outcome.summary
    say(f"{counted(found, 'likely typo')} in {counted(summary.rows - summary.failed, 'text')}.")
    return report_failures(summary)


def _write(results: Results, stream: IO[bytes]) -> Record:
    totals, columns = {"found": 0}, results.place_columns | _COLUMNS

    def checked() -> Iterator[tuple[list[Any], Record]]:
        for place, entry, record in results.placed():
            totals["found"] += len(record["findings"])
            yield place, located(record, entry)

    Result(
        (record for _, record in checked()),
        lambda: OutputTable.of(columns, _rows(checked())),
        lambda: [Sheet(list(columns), list(_rows(checked())), "Likely typos")],
        lambda: _lint(results.name, checked()),
    ).write(results.format, stream, f"pppl check: {results.name}")
    return totals


def _around(text: str, finding: Record) -> tuple[str, str]:
    start, end = finding["start"], finding["end"]
    return text[max(0, start - _SHOWN_AROUND) : start], text[end : end + _SHOWN_AROUND]


def _rows(checked: Iterable[tuple[list[Any], Record]]) -> Iterator[list[Any]]:
    for place, record in checked:
        for finding in record["findings"]:
            original, best = finding["original"], finding["suggestions"][0]
            where = f"[{original}]".join(_around(record["text"], finding))
            yield [*place, finding["start"], finding["end"], original, best["text"], best["gain"], where, None]
        if "error" in record:
            yield [*place, *[None] * 6, record["error"]]


def _lint(name: str, checked: Iterable[tuple[list[Any], Record]]) -> Iterator[Text]:
    for (line, *_), record in checked:
        place = printable(f"{record.get('file', name)}:{line}:")
        if "error" in record:
            yield Text.assemble((place, "bold"), " ", (printable(record["error"]), "red"))
        for finding in record["findings"]:
            original, (before, after) = finding["original"], map(printable, _around(record["text"], finding))
            options = " or ".join(f"{each['text']} (+{each['gain']:.1f})" for each in finding["suggestions"])
            yield Text.assemble((f"{place}{finding['start'] + 1}:", "bold"), f" {original} → ", (options, "green"))
            yield Text.assemble("    ", before, (original, "bold red"), after)
            yield Text(" " * (4 + cell_len(before)) + "^" * cell_len(original), "red")
