"""Records as strict JSON in UTF-8, with null for what is not finite, and as the rows of a table."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import orjson

from pppl.io.formats import writer_of
from pppl.io.json import write_array
from pppl.io.options import TableFormat
from pppl.io.table import Layout, OutputTable, Row, dump_json
from pppl.types import Record

Columns = Sequence[str] | None
"""The names in the records' `fields`, or None if they can be known only from the records."""


@dataclass(frozen=True)
class Document:
    """A JSON object that starts with a list of any length. JSON Lines has only the list."""

    key: str
    records: Iterable[Record]
    rest: Callable[[], Record]
    """Called once the records have been written."""

    def __iter__(self) -> Iterator[Record]:
        return iter(self.records)


def write_document(document: Any, stream: IO[bytes]) -> None:
    indented = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    if isinstance(document, Document):
        stream.write(b"{\n  " + orjson.dumps(document.key) + b": ")
        write_array(document, stream, depth=1)
        stream.write(b"," + dump_json(document.rest(), indented)[1:])
    else:
        stream.write(dump_json(document, indented))


def write_json(records: Iterable[Record], stream: IO[bytes]) -> None:
    write_array(records, stream)
    stream.write(b"\n")


def write_jsonl(records: Iterable[Record], stream: IO[bytes]) -> None:
    for record in records:
        stream.write(dump_json(record, orjson.OPT_APPEND_NEWLINE))


SCORE_COLUMNS: dict[str, Any] = {
    "text": str,
    "ppl": float,
    "fluency": float,
    "logprob": float,
    "length": int,
    "unknown": int,
    "repetition": float,
    "unrepeated_ppl": float,
    "flaw": str,
    "word_ppl": float,
    "model": str,
    "signature": str,
    "error": str,
}
_PART = {"prob": float, "logprob": float, "start": int, "end": int}
DETAIL_COLUMNS = {"tokens": [{"token": str, **_PART, "unknown": bool}], "words": [{"word": str, **_PART}]}
"""For Parquet, whose cells can be lists."""
_INFINITE = {"ppl": math.inf, "logprob": -math.inf, "word_ppl": math.inf}


def score_values(record: Record, columns: Mapping[str, Any]) -> list[Any]:
    """An empty cell would read as a failure, so what JSON writes as null is infinite again."""
    if record["ppl"] is None and "error" not in record:
        record = record | {key: value for key, value in _INFINITE.items() if record.get(key, 0) is None}
    return list(map(record.get, columns))


def write_flat(format: TableFormat, records: Iterable[Record], stream: IO[bytes], columns: Columns) -> None:
    own = {"line": int, **SCORE_COLUMNS}
    rows = ((score_values(record, own), Row(None, record.get("fields") or {})) for record in records)
    writer_of(format)(OutputTable(own, rows, Layout(columns=columns)), stream)
