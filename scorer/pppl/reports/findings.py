"""The records of `pppl check`, in any format."""

from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

from rich.cells import cell_len
from rich.text import Text

from pppl.reports import Format
from pppl.reports.sheets import Result, Share, Sheet
from pppl.reports.table import printable
from pppl.tables.table import OutputTable
from pppl.types import Record

_SHOWN_AROUND = 24
_COLUMNS = {
    "start": int,
    "end": int,
    "original": str,
    "suggestion": str,
    "gain": float,
    "where": str,
    "confidence": float,
    "kind": str,
    "error": str,
}


def write_findings(
    records: Iterable[Record], format: Format, stream: IO[bytes], name: str, places: Mapping[str, type]
) -> None:
    """`places` are the columns that say where a record stands: its line, and perhaps its file and column."""
    Result(
        iter(records),
        lambda: OutputTable.of({**places, **_COLUMNS}, _rows(records, places)),
        lambda: _sheets(records, places),
        lambda: _lint(records, name),
    ).write(format, stream, f"pppl check: {name}")


def _numbered(records: Iterable[Record]) -> Iterator[Record]:
    """In a Word file the paragraph stands for the line, and texts that were given directly are counted."""
    return ({"line": record.get("paragraph", number)} | record for number, record in enumerate(records, 1))


def _around(text: str, finding: Record) -> tuple[str, str]:
    start, end = finding["start"], finding["end"]
    return text[max(0, start - _SHOWN_AROUND) : start], text[end : end + _SHOWN_AROUND]


def _where(record: Record, finding: Record) -> str:
    return f"[{finding['original']}]".join(_around(record["text"], finding))


def _rows(records: Iterable[Record], places: Iterable[str]) -> Iterator[list[Any]]:
    for record in _numbered(records):
        place = list(map(record.get, places))
        for finding in record["findings"]:
            best = finding["suggestions"][0]
            edit = finding["start"], finding["end"], finding["original"], best["text"], best["gain"]
            yield [*place, *edit, _where(record, finding), finding["confidence"], finding["kind"], None]
        if "error" in record:
            yield [*place, *[None] * (len(_COLUMNS) - 1), record["error"]]


def _choices(finding: Record) -> str:
    return " or ".join(each["text"].strip() for each in finding["suggestions"])


def _change(finding: Record) -> str:
    original, choices = finding["original"].strip(), _choices(finding)
    return f"{original} → {choices}" if original and choices else f"add {choices}" if choices else f"delete {original}"


def _sheets(records: Iterable[Record], places: Iterable[str]) -> Iterator[Sheet]:
    typos, corrected, failed, checked = [], [], [], 0
    for record in _numbered(records):
        place, findings = list(map(record.get, places)), record["findings"]
        typos += [[*place, _change(f), Share(f["confidence"]), f["kind"], _where(record, f)] for f in findings]
        corrected += [[*place, record["corrected"]]] if findings else []
        failed += [[*place, record["error"]]] if "error" in record else []
        checked += "error" not in record
    if typos:
        yield Sheet([*places, "change", "confidence", "kind", "where"], typos, "Likely typos")
        yield Sheet([*places, "corrected"], corrected, "With every first suggestion taken")
    elif checked:
        yield Sheet([], [], note=f"No likely typos in {checked:,} text{'s' * (checked != 1)}.")
    if failed:
        yield Sheet([*places, "error"], failed, "Not checked")


def _lint(records: Iterable[Record], name: str) -> Iterator[Text]:
    for record in _numbered(records):
        place = printable(f"{record.get('file', name)}:{'paragraph ' * ('paragraph' in record)}{record['line']}:")
        if "error" in record:
            yield Text.assemble((place, "bold"), " ", (printable(record["error"]), "red"))
        for finding in record["findings"]:
            # Rounded down, so that nothing shows as sure that `--fix` leaves.
            remark = f" ({int(100 * min(finding['confidence'], 0.99))}%{', fixed' * finding.get('fixed', False)})"
            change = printable(_change(finding))
            yield Text.assemble((f"{place}{finding['start'] + 1}: ", "bold"), (change, "green"), (remark, "dim"))
            if not finding.get("fixed"):
                original, before, after = map(printable, (finding["original"], *_around(record["text"], finding)))
                yield Text.assemble("    ", before, (original, "bold red"), after)
                yield Text(" " * (4 + cell_len(before)) + "^" * max(1, cell_len(original)), "red")
