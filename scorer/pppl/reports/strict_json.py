"""JSON and JSON Lines: UTF-8, Chinese unescaped, and null for what is not finite."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import orjson

from pppl.tables.json_array import write_array
from pppl.tables.table import dump_json
from pppl.types import Record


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
