"""Workbooks. Excel's formats and OpenDocument are read, and .xlsx is written: values only, with no formatting."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from typing import IO, Any

import python_calamine as calamine
import xlsxwriter

from pppl.errors import Option, PpplError, first_line
from pppl.tables import header
from pppl.tables.header import Cells
from pppl.tables.options import TableOptions
from pppl.tables.table import Layout, OutputTable, Row, Table, Wanted, as_string, name_key

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_576, 16_384, 32_767
_EXACT_WHOLE_NUMBERS = 10**15
_DATE_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


def read(stream: IO[bytes], name: str, options: TableOptions, wanted: Wanted) -> Table:
    try:
        sheet = _chosen_sheet(calamine.CalamineWorkbook.from_filelike(stream), name, options.sheet, wanted)
    except calamine.CalamineError as error:
        raise PpplError(
            f"{name} cannot be read as a workbook: {first_line(error)}. If it is in another format, pass ",
            *(Option("input_format"), "."),
        ) from None
    rows = _filled_rows(sheet)
    first = list(islice(rows, header.SAMPLE_ROWS))
    as_text = _as_text(first)
    at = header.find_header(as_text, wanted, options.header, name)
    above = 0 if at is None else at + 1
    columns = header.column_names([] if at is None else as_text[at].cells, len(first[0][1]) if first else 1)
    layout = Layout("xlsx", columns, at is not None, [values for _, values in first[:above]])
    data = (Row(line, dict(zip(columns, values, strict=True))) for line, values in chain(first[above:], rows))
    return Table(name, layout, data, lambda done: done / sheet.height)


def _as_text(rows: Iterable[tuple[int, list[Any]]]) -> list[Cells]:
    return [Cells(line, list(map(as_string, values)), values) for line, values in islice(rows, header.SAMPLE_ROWS)]


def _chosen_sheet(
    book: calamine.CalamineWorkbook, name: str, asked: str | None, wanted: Wanted
) -> calamine.CalamineSheet:
    names = [each.name for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    if asked:
        matches = [each for each in names if name_key(each) == name_key(asked)]
        matches = matches or [each for number, each in enumerate(names, 1) if str(number) == asked]
    else:
        shown = [each.name for each in book.sheets_metadata if each.visible == calamine.SheetVisibleEnum.Visible]
        matches = [each for each in names if each in shown]
    sheets = [book.get_sheet_by_name(each, load_merged_cells=False) for each in matches]
    with_column = [each for each in sheets if header.named_row(_as_text(_filled_rows(each)), wanted) is not None]
    if len(sheets := with_column or [sheet for sheet in sheets if sheet.height] or sheets[:1]) != 1:
        listed = ", ".join(f"{number} {each!r}" for number, each in enumerate(names, 1))
        raise PpplError(f"The sheets of {name} are: {listed}. Pick one with ", Option("sheet"), ".")
    return sheets[0]


def _filled_rows(sheet: calamine.CalamineSheet) -> Iterator[tuple[int, list[Any]]]:
    """With the numbers that Excel shows. Calamine leaves out empty columns on the left, which are put back."""
    if not sheet.start:
        return
    margin = [None] * sheet.start[1]
    for line, values in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1):
        if any(value is not None and str(value).strip() for value in values):
            yield line, margin + [_value(value) for value in values[-sheet.width :]]


def _value(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_WHOLE_NUMBERS:
        return int(value)  # A workbook stores every number as a float.
    return value.value if isinstance(value, calamine.CellError) else value


def write(table: OutputTable, stream: IO[bytes]) -> None:
    names, rows = table.flattened()
    above = table.source.preamble if table.source.format == "xlsx" and not table.own else [names]
    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(stream, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        book.set_properties({"created": datetime(1980, 1, 1)})  # The same rows give the same file.
        sheet = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": pattern}) for kind, pattern in _DATE_FORMATS.items()}
        for number, row in enumerate(chain(above if table.own or table.source.has_header else [], rows)):
            if number >= _MOST_ROWS or len(row) > _MOST_COLUMNS:
                raise _too_large(f"{_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns")
            for column, value in enumerate(row):
                if isinstance(value, bool):
                    sheet.write_boolean(number, column, value)
                elif _is_exact_number(value):
                    sheet.write_number(number, column, value)
                elif type(value) in formats and not getattr(value, "tzinfo", None):
                    sheet.write_datetime(number, column, value, formats[type(value)])
                elif text := as_string(value):
                    if len(text) > _MOST_CHARACTERS:
                        raise _too_large(f"{_MOST_CHARACTERS:,} characters in a cell")
                    sheet.write_string(number, column, text)  # Never a formula or a link.
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


def _is_exact_number(value: Any) -> bool:
    """A long identifier would lose its last digits, so it is written as text."""
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and abs(value) < _EXACT_WHOLE_NUMBERS


def _too_large(limit: str) -> PpplError:
    return PpplError(f"Excel holds at most {limit}. Write CSV or Parquet instead.")
