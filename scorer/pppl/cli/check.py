"""`pppl check`"""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Annotated

import typer

from pppl.cli.feedback import counted, report_failures, say
from pppl.cli.shared import Model, Texts, run_job, sources_of
from pppl.documents.formats import has_markup
from pppl.errors import Option, PpplError
from pppl.files import check_output, extension
from pppl.jobs.checking import Findings, read_ignore_list, read_prose
from pppl.jobs.cluster import RunOptions
from pppl.jobs.fixing import Change, Fixing, by_file
from pppl.jobs.job import Job, Results
from pppl.jobs.output import Output, Target
from pppl.jobs.shards import is_table
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options, OptionSet, option
from pppl.reports.findings import write_findings
from pppl.reports.table import printable
from pppl.tables.formats import named_format
from pppl.tables.options import InputOptions
from pppl.tables.source import Source
from pppl.tasks.check import SURE, Checking
from pppl.types import Record

_FOUND_TYPOS = 3
Files = Annotated[
    list[Path] | None,
    typer.Argument(metavar="FILE...", help="Text, Markdown, SRT, Word or a table; a folder; - is standard input."),
]


@dataclass(frozen=True, kw_only=True)
class CheckOptions(OptionSet):
    """What to do with findings."""

    fix: bool = option(False, f"Mend the files in place, where the confidence is {SURE} or more, and list the rest.")
    diff: bool = option(False, "Print what --fix would change, as a unified diff.")
    exit_code: bool = option(False, f"Exit with {_FOUND_TYPOS} if there are findings.")
    ignore: list[Path] | None = option(None, "A file of words and names to leave alone, one a line. Repeatable.")


def check(
    files: Files = None,
    text: Texts = None,
    model: Model = "auto",
    *,
    checking: CheckOptions,
    out: Output,
    options: Options,
    reading: InputOptions,
    load: LoadOptions,
    running: RunOptions,
) -> int:
    """Find likely typos, and mend them.

    With `-o` and the input's extension, it writes a mended copy.
    """
    copies = not checking.diff and _is_copy(files or [], out)
    target = Target(output=out.output) if copies or checking.diff else out
    sources = sources_of(files, text, target, reading, lambda path: is_table(path) or has_markup(path))
    target.check(*checking.ignore or ())
    in_place = checking.fix and not copies
    if in_place or checking.diff:
        _check_mendable(sources, reading, target, in_place, checking.diff)
    ignore = tuple(entry for path in checking.ignore or () for entry in read_ignore_list(path))
    task = Checking((open_scorer(model, running.loading(load)).using(options),), ignore)
    if copies:
        write = partial(_write_copy, reading)
    elif checking.diff:
        write = partial(_write_diff, reading, target)
    else:
        write = partial(_write_report, checking.fix)
    job = Job(task, read_prose(reading), write, [reading])
    outcome = run_job(job, sources, target, running, load)

    (first, *_) = totals = outcome.totals
    if in_place:
        changes = by_file(Change(*change) for change in first["changes"])
        for source in sources:
            if own := changes.pop(source.name, None):
                Fixing(source, reading).in_place(own)
    if copies:
        write_findings(first["records"], Output().chosen, sys.stdout.buffer, sources[0].name, {"line": int})
    found, sure = (sum(each[name] for each in totals) for name in ("found", "sure"))
    where = counted(outcome.summary.rows - outcome.summary.failed, "text") if text else counted(len(sources), "file")
    say(f"{counted(found, 'likely typo')} in {where}.{_advice(found, sure, in_place or copies, not text)}")
    status = report_failures(outcome.summary)
    return _FOUND_TYPOS if checking.exit_code and found else status


def _is_copy(files: Sequence[Path], out: Output) -> bool:
    if not out.file or out.folder or out.format or len(files) != 1:
        return False
    is_writable = named_format(out.file) != "xlsx" or extension(out.file) == "xlsx"
    return files[0].is_file() and extension(files[0]) == extension(out.file) and is_writable


def _check_mendable(sources: Iterable[Source], reading: InputOptions, out: Target, in_place: bool, diff: bool) -> None:
    asked = Option("fix" if in_place else "diff", True)
    if out.folder:
        raise PpplError(asked, " cannot write to a folder. Leave out ", Option("output"), ", or give it a file name.")
    for source in sources:
        if source.texts or source.is_pipe:
            raise PpplError(asked, " needs a file. For other text, the JSON report has it corrected.")
        is_parquet = (reading.input_format or named_format(source.path)) == "parquet"
        if not Fixing(source, reading).has_lines and (diff or not is_parquet):
            raise PpplError(
                f"{source.name} can only be written anew, from its rows, so ",
                *(asked, " does not apply. For a mended copy, give ", Option("output"), " the same extension."),
            )
        if in_place:
            check_output(source.path, option="fix")


def _advice(found: int, sure: int, mended: bool, is_file: bool) -> str:
    if mended and found:
        return f" Mended {sure:,}, and left {found - sure:,} for you to review."
    return f" {sure:,} sure enough for --fix." if sure and is_file else ""


def _marked(records: Iterable[Record]) -> Iterable[Record]:
    for record in records:
        yield record | {"findings": [each | {"fixed": each["confidence"] >= SURE} for each in record["findings"]]}


def _totals(findings: Findings) -> Record:
    return {"found": findings.found, "sure": findings.sure, "changes": list(map(list, findings.changes))}


def _write_report(fix: bool, results: Results, stream: IO[bytes]) -> Record:
    findings = Findings(results, mends=fix)
    records = _marked(findings) if fix else findings
    write_findings(records, results.format, stream, results.name, results.place_columns)
    return _totals(findings)


def _write_copy(reading: InputOptions, results: Results, stream: IO[bytes]) -> Record:
    findings = Findings(results, mends=True)
    records = [record for record in _marked(findings) if record["findings"] or "error" in record]
    Fixing(results.sources[0], reading).write(findings.changes, stream)
    return _totals(findings) | {"records": records}


def _write_diff(reading: InputOptions, out: Target, results: Results, stream: IO[bytes]) -> Record:
    findings = Findings(results, mends=True)
    for _ in findings:
        pass
    changes = by_file(findings.changes)
    for source in results.sources:
        if own := changes.pop(source.name, None):
            diff, codec = Fixing(source, reading).diff(own)
            shown = "\n".join(map(printable, diff.replace("\r\n", "\n").split("\n")))
            stream.write(shown.encode() if out.on_terminal else diff.encode(codec, "replace"))
    return _totals(findings)
