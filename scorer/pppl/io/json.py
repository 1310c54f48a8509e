"""JSON Lines, and one JSON array. Either holds objects or bare texts, and is read and written an item at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import IO, Any

import orjson

from pppl.errors import Option, PpplError, first_line
from pppl.io.header import SAMPLE_ROWS
from pppl.io.lines import MAX_ROW_CHARACTERS, Line, Lines
from pppl.io.options import TableOptions
from pppl.io.table import Layout, OutputTable, Row, Table, Wanted, bad_row, dump_json

DECODER = json.JSONDecoder(strict=False)


def as_row(number: int, value: Any, raw: str) -> Row:
    try:
        dump_json([[value]])  # What no report could hold is this row's failure, not the job's.
    except (orjson.JSONEncodeError, RecursionError) as error:
        return bad_row(number, raw, f"The row is not usable JSON: {first_line(error)}.")
    if isinstance(value, dict | str):
        return Row(number, value if isinstance(value, dict) else {"text": value}, raw)
    return bad_row(number, raw, "The row is not a JSON object.")


def rows_of(lines: Iterable[Line]) -> Iterator[Row]:
    for number, raw, problem in lines:
        if problem:
            yield bad_row(number, raw, problem)
        elif not raw.isspace():
            try:
                value = DECODER.decode(raw)
            except (ValueError, RecursionError) as error:
                yield bad_row(number, raw, f"The row is not usable JSON: {getattr(error, 'msg', first_line(error))}.")
            else:
                yield as_row(number, value, raw)


def read_lines(lines: Lines, options: TableOptions, wanted: Wanted) -> Table:
    sample = list(rows_of(lines.peek(SAMPLE_ROWS)))
    if len(sample) > 1 and all(row.error for row in sample):
        is_array = sample[0].raw.lstrip().startswith("[")
        advice = (" For one array of objects, pass ", Option("input_format", "json"), ".") if is_array else ()
        raise PpplError(
            f"{lines.name} is not JSON Lines, which has one whole object on each line. {sample[0].error}", *advice
        )
    layout = Layout("jsonl", preamble=lines.byte_order_mark, codec=lines.codec, line_ending=lines.ending)
    return Table(lines.name, layout, rows_of(lines))


def objects(table: OutputTable) -> Iterator[dict[str, Any]]:
    for values, row in table.rows:
        cells = {name: value for name, value in (row.cells if row else {}).items() if not table.left_out(name)}
        yield dict(zip(table.header(cells), [*values, *cells.values()], strict=True)) if values else cells


def write_lines(table: OutputTable, stream: IO[bytes]) -> None:
    for each in objects(table):
        stream.write(dump_json(each, orjson.OPT_APPEND_NEWLINE))


_SPACE = re.compile(r"[ \t\r\n]*")
_FIRST_READ = 1 << 16


class JsonValues:
    """The values directly inside a document's outer array or object, each read as a line of JSON Lines is."""

    def __init__(self, lines: Lines) -> None:
        self._lines, self._buffer, self._at = lines, "", 0

    def inside(self, opening: str, closing: str) -> Iterator[tuple[Any, str]]:
        """Each value with its text, from the mark before it. Keys count as values. Raises `ValueError` for bad JSON."""
        if self._take_mark() != opening:
            raise ValueError(f"It does not begin with {opening}")
        mark = self._take_mark() if self._next_mark() == closing else ","
        while mark in (",", ":"):
            yield self._take_value()
            mark = self._take_mark()
        if mark != closing or self._next_mark():
            raise ValueError(f"There is more after {closing}" if mark == closing else f"It lacks a comma or {closing}")

    def _read_more(self) -> bool:
        """Doubles what is held, so that a long value is parsed only a few times."""
        held = self._buffer[self._at :]
        if len(held) > MAX_ROW_CHARACTERS:
            raise ValueError(f"An item is damaged, or over the limit of {MAX_ROW_CHARACTERS:,} characters")
        more = self._lines.read(max(_FIRST_READ, len(held)))
        self._buffer, self._at = held + more, 0
        return bool(more)

    def _after_space(self, at: int) -> int:
        return _SPACE.match(self._buffer, at).end()  # type: ignore[union-attr]

    def _next_mark(self) -> str:
        """An empty string at the end of the file."""
        while self._after_space(self._at) == len(self._buffer) and self._read_more():
            pass
        at = self._after_space(self._at)
        return self._buffer[at : at + 1]

    def _take_mark(self) -> str:
        mark = self._next_mark()
        self._at = self._after_space(self._at) + len(mark)
        return mark

    def _take_value(self) -> tuple[Any, str]:
        while True:
            try:
                value, end = DECODER.raw_decode(self._buffer, self._after_space(self._at))
            except ValueError as error:
                if not self._read_more():
                    raise ValueError(getattr(error, "msg", first_line(error))) from None
                continue
            raw = self._buffer[self._at : end]
            # A number that the buffer cuts short, as in `1.` or `1e+`, may go on.
            if len(self._buffer) - end > 2 or not self._read_more():
                self._at += len(raw)
                return value, raw


def read_array(lines: Lines, options: TableOptions, wanted: Wanted) -> Table:
    def rows() -> Iterator[Row]:
        numbers = count(1)
        try:
            for number, (value, raw) in zip(numbers, JsonValues(lines).inside("[", "]"), strict=False):
                _, raw, problem = lines.checked(number, raw)
                yield bad_row(number, raw, problem) if problem else as_row(number, value, raw)
        except (ValueError, RecursionError) as error:
            raise PpplError(
                f"{lines.name} is not a whole JSON array, at item {next(numbers) - 1}: {first_line(error)}. ",
                *("For an object on each line, pass ", Option("input_format", "jsonl"), "."),
            ) from None

    return Table(lines.name, Layout("json", preamble=lines.byte_order_mark, codec=lines.codec), rows())


def stored_text(rows: Iterable[Row]) -> Iterator[str]:
    """The array of these rows, each as it was written."""
    opening, closing = "[", "[]\n"
    for row in rows:
        yield opening + row.raw
        opening, closing = ",", "\n]\n" if row.raw[0] in "\r\n" else "]\n"
    yield closing


def write_array(items: Iterable[Any], stream: IO[bytes], depth: int = 0) -> None:
    """Indented as if it stood `depth` levels inside a document, and with no line end."""
    opening, margin = b"[", b"\n" + b"  " * depth
    for item in items:
        # Dumped inside an array, an item gets the indentation that it has in the whole.
        dumped = dump_json([item], orjson.OPT_INDENT_2)[1:-2]
        stream.write(opening + (dumped.replace(b"\n", margin) if depth else dumped))
        opening = b","
    stream.write(b"[]" if opening == b"[" else margin + b"]")


def write_table(table: OutputTable, stream: IO[bytes]) -> None:
    write_array(objects(table), stream)
    stream.write(b"\n")
