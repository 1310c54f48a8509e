"""One text a line."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import IO

from pppl.errors import Option, PpplError
from pppl.tables.lines import Lines
from pppl.tables.options import TableOptions
from pppl.tables.table import Layout, OutputTable, Row, Table, Wanted, as_string, bad_row, name_key

_LINE_BREAKS = re.compile(r"[\r\n]+")


def read(lines: Lines, options: TableOptions, wanted: Wanted) -> Table:
    if any(name not in ("1", "text") for name in wanted.asked):
        if not lines.peek(1):
            return Table(lines.name, Layout("tsv", []), iter(()))
        raise PpplError(f"{lines.name} is read as plain text, which has no columns. Pass ", Option("input_format"), ".")
    if options.header is None and not options.input_format and (first := lines.peek(1)):
        number, raw, _ = first[-1]
        if wanted.texts == 1 and wanted.is_usual_name(name_key(raw)):
            raise PpplError(
                f"Line {number} of {lines.name} ({raw.strip()!r}) may be a header or a text. Pass ",
                *(Option("header", True), " or ", Option("header", False), "."),
            )
    rows = _rows(lines)
    preamble = lines.byte_order_mark + "".join(row.raw for row in islice(rows, int(bool(options.header))))
    return Table(lines.name, Layout("txt", ["text"], True, preamble, lines.codec, line_ending=lines.ending), rows)


def _rows(lines: Lines) -> Iterator[Row]:
    for number, raw, problem in lines:
        if problem:
            yield bad_row(number, raw, problem)
        elif not raw.isspace():
            yield Row(number, {"text": raw.rstrip("\r\n")}, raw)


def write(table: OutputTable, stream: IO[bytes]) -> None:
    """A row on each line, with no header. A line break inside a cell becomes a space."""
    for values in table.flattened()[1]:
        line = "\t".join([_LINE_BREAKS.sub(" ", as_string(value)) for value in values])
        stream.write(f"{line}\n".encode(errors="backslashreplace"))
