"""JSON: one array of objects or texts, read and written an item at a time."""

import json
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import count
from typing import IO, Any

import ijson
import orjson

from pppl.errors import Option, PpplError, first_line
from pppl.tables import json_lines
from pppl.tables.options import TableOptions
from pppl.tables.table import Layout, OutputTable, Row, Table, Wanted, as_json_value


def read(stream: IO[bytes], name: str, options: TableOptions, wanted: Wanted) -> Table:
    def rows() -> Iterator[Row]:
        numbers = count(1)
        try:
            for number, item in zip(numbers, ijson.items(stream, "item"), strict=False):
                # Through JSON again, so that numbers become what they are in JSON Lines.
                raw = json.dumps(item, default=Decimal.__float__)
                yield json_lines.as_row(number, json_lines.DECODER.decode(raw), raw)
        except (ijson.JSONError, ValueError, RecursionError) as error:
            raise PpplError(
                f"{name} is not a whole JSON array in UTF-8, at item {next(numbers) - 1}: {first_line(error)} ",
                *("For an object on each line, pass ", Option("input_format", "jsonl"), "."),
            ) from None

    return Table(name, Layout("json"), rows())


def write_array(items: Iterable[Any], stream: IO[bytes], depth: int = 0) -> None:
    """Indented as if it stood `depth` levels inside a document, and with no line end."""
    opening, margin = b"[", b"\n" + b"  " * depth
    for item in items:
        # Dumped inside an array, an item gets the indentation that it has in the whole.
        dumped = orjson.dumps([item], as_json_value, orjson.OPT_INDENT_2)[1:-2]
        stream.write(opening + (dumped.replace(b"\n", margin) if depth else dumped))
        opening = b","
    stream.write(b"[]" if opening == b"[" else margin + b"]")


def write(table: OutputTable, stream: IO[bytes]) -> None:
    write_array(json_lines.objects(table), stream)
    stream.write(b"\n")
