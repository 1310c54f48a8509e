"""`pppl check`"""

from collections.abc import Iterable, Iterator
from functools import partial

from rich.cells import cell_len
from rich.text import Text

from pppl.batch.lines import Row
from pppl.batch.records import located
from pppl.batch.rows import InputOptions
from pppl.cli.feedback import Bar, counted, report_failures, say
from pppl.cli.shared import File, Model, Output, Source, Texts
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.reports.sheets import Result, Sheet
from pppl.reports.summary import Tally
from pppl.reports.table import printable
from pppl.tasks import check as task

_SHOWN_AROUND = 24


def check(
    file: File = None,
    text: Texts = None,
    model: Model = "auto",
    *,
    out: Output,
    options: Options,
    reading: InputOptions,
    load: LoadOptions,
) -> int:
    """Find likely typos, and propose corrections."""
    source, tally, found = Source(file, text, reading), Tally(), 0
    out.check(file)
    scorer, bar = open_scorer(model, load).using(options), Bar()
    checking = partial(task.check, scorer.watched(bar.watch(source.work(task.Checking((scorer,)).work))))
    with bar, source.through(checking, tally) as checked:

        def results() -> Iterator[tuple[Row, task.Checked]]:
            nonlocal found
            for row, result in bar.making_way(checked, out.on_terminal):
                found += len(result.findings)
                yield row, result

        records = (located(result.to_dict(), row) for row, result in results())
        name = str(file or "text")
        out.write(
            Result(records, lambda: _sheet(results()), lambda: [_sheet(results())], lambda: _lint(name, results()))
        )
    say(f"{counted(found, 'likely typo')} in {counted(tally.rows - tally.failed, 'text')}.")
    return report_failures(tally)


def _around(text: str, finding: task.Finding) -> tuple[str, str]:
    return text[max(0, finding.start - _SHOWN_AROUND) : finding.start], text[finding.end : finding.end + _SHOWN_AROUND]


def _sheet(results: Iterable[tuple[Row, task.Checked]]) -> Sheet:
    rows: list[list[object]] = []
    for number, (row, result) in enumerate(results, 1):
        for finding in result.findings:
            where = f"[{finding.original}]".join(_around(row.text, finding))
            rows.append([row.line or number, *finding[:3], *finding.suggestions[0], where, None])
        if error := row.error or result.error:
            rows.append([row.line or number, *[None] * 6, error])
    return Sheet(["line", "start", "end", "original", "suggestion", "gain", "where", "error"], rows, "Likely typos")


def _lint(name: str, results: Iterable[tuple[Row, task.Checked]]) -> Iterator[Text]:
    for number, (row, result) in enumerate(results, 1):
        place = printable(f"{name}:{row.line or number}:")
        if error := row.error or result.error:
            yield Text.assemble((place, "bold"), " ", (printable(error), "red"))
        for finding in result.findings:
            before, after = map(printable, _around(row.text, finding))
            options = " or ".join(f"{each.text} (+{each.gain:.1f})" for each in finding.suggestions)
            yield Text.assemble((f"{place}{finding.start + 1}:", "bold"), f" {finding.original} → ", (options, "green"))
            yield Text.assemble("    ", before, (finding.original, "bold red"), after)
            yield Text(" " * (4 + cell_len(before)) + "^" * cell_len(finding.original), "red")
