"""JSON Lines: an object, or a text by itself, on each line."""

import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

import orjson

from pppl.errors import Option, PpplError, first_line
from pppl.tables.header import SAMPLE_ROWS
from pppl.tables.lines import Line, Lines
from pppl.tables.options import TableOptions
from pppl.tables.table import Layout, OutputTable, Row, Table, Wanted, bad_row, dump_json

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


def read(lines: Lines, options: TableOptions, wanted: Wanted) -> Table:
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


def write(table: OutputTable, stream: IO[bytes]) -> None:
    for each in objects(table):
        stream.write(dump_json(each, orjson.OPT_APPEND_NEWLINE))
