"""Scores as a table, with a row for each text."""

import math
from collections.abc import Iterable, Mapping
from typing import IO, Any

from pppl.reports import Columns
from pppl.tables.formats import writer_of
from pppl.tables.options import TableFormat
from pppl.tables.table import Layout, OutputTable, Row
from pppl.types import Record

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
