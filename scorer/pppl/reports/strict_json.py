"""JSON and JSON Lines: UTF-8, Chinese unescaped, and null for what is not finite."""

from collections.abc import Iterable
from typing import IO, Any

import orjson

from pppl.reports import Columns
from pppl.types import Record


def write_document(document: Any, stream: IO[bytes]) -> None:
    stream.write(orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


def write_json(records: Iterable[Record], stream: IO[bytes], columns: Columns = None) -> None:
    opening = b"["
    for record in records:
        # Dumped inside an array, a record gets the indentation that it has in the whole report.
        stream.write(opening + orjson.dumps([record], option=orjson.OPT_INDENT_2)[1:-2])
        opening = b","
    stream.write(b"[]\n" if opening == b"[" else b"\n]\n")


def write_jsonl(records: Iterable[Record], stream: IO[bytes], columns: Columns = None) -> None:
    for record in records:
        stream.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
