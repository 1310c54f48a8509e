"""TSV and CSV, one row for each text, safe to open in a spreadsheet."""

import codecs
import csv
import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import orjson

from pppl.reports import Columns
from pppl.reports.strict_json import write_jsonl
from pppl.types import Record

_OWN = (
    "line",
    "text",
    "ppl",
    "logprob",
    "length",
    "unknown",
    "repetition",
    "word_ppl",
    "model",
    "signature",
    "error",
)
_FORMULA = re.compile(r'[\s"]*[=+\-@]')
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?%?")
_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})


def as_text_cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def on_one_line(cell: str) -> str:
    return cell.translate(_ESCAPES) if "\t" in cell or "\n" in cell or "\r" in cell else cell


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return as_text_cell(value)
    if value is None:
        return ""
    return repr(value) if type(value) in (int, float) else orjson.dumps(value).decode()


def write_cells(rows: Iterable[Sequence[Any]], stream: IO[bytes], format: str) -> None:
    if format == "tsv":
        for row in rows:
            stream.write(("\t".join([on_one_line(_cell(value)) for value in row]) + "\n").encode())
    else:
        stream.write(codecs.BOM_UTF8)  # Without it Excel reads Chinese as a legacy encoding.
        csv.writer(codecs.getwriter("utf-8")(stream)).writerows([_cell(value) for value in row] for row in rows)


def _rows(records: Iterable[Record], columns: Columns) -> Iterator[Sequence[Any]]:
    if columns is None:
        # The header must name every field, so the records wait on disk until all have been seen.
        with tempfile.TemporaryFile() as spool:
            names: dict[str, Any] = {}
            for record in records:
                names |= record.get("fields") or {}
                write_jsonl([{key: record[key] for key in record.keys() - {"tokens", "words"}}], spool)
            spool.seek(0)
            yield from _rows(map(orjson.loads, spool), list(names))
        return
    header = list(_OWN)
    for name in columns:
        while name in header:
            name = f"input_{name}"
        header.append(name)
    yield header
    for record in records:
        if record["ppl"] is None and "error" not in record:
            infinite = {"ppl": math.inf, "logprob": -math.inf, "word_ppl": math.inf}
            record = record | {key: value for key, value in infinite.items() if record.get(key, 0) is None}
        yield [*map(record.get, _OWN), *map((record.get("fields") or {}).get, columns)]


def write_tsv(records: Iterable[Record], stream: IO[bytes], columns: Columns) -> None:
    write_cells(_rows(records, columns), stream, "tsv")


def write_csv(records: Iterable[Record], stream: IO[bytes], columns: Columns) -> None:
    write_cells(_rows(records, columns), stream, "csv")
