"""TSV and CSV."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import IO, Any

from pppl.errors import Option, PpplError
from pppl.tables import header
from pppl.tables.header import Cells
from pppl.tables.lines import Line, Lines
from pppl.tables.options import TableFormat, TableOptions
from pppl.tables.quoting import quoted_rows, tab_separated_rows, unquoted_row
from pppl.tables.table import Layout, OutputTable, Row, Table, Wanted, as_string, bad_row

_FORMULA = re.compile(r'[\s"]*[=+\-@]')
_SIGNED_LABEL = re.compile(r"[+-][+-]?|[+-][^\W\d_]+([ ,/_]*[+-]?[^\W\d_]+)*+")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?%?")


def read_tsv(lines: Lines, options: TableOptions, wanted: Wanted) -> Table:
    sample = lines.peek(header.SAMPLE_ROWS)
    if options.header is not False and not any("\t" in line.raw for line in sample) and is_csv(sample, wanted):
        raise PpplError(
            f"{lines.name} seems to be separated by commas or semicolons, not by tabs. Pass ",
            *(Option("input_format", "csv"), ", or ", Option("input_format", "txt"), " if each line is a text."),
        )
    return _table(lines, sample, tab_separated_rows(lines, options.quoting), "tsv", "\t", options, wanted)


def read_csv(lines: Lines, options: TableOptions, wanted: Wanted) -> Table:
    sample = lines.peek(header.SAMPLE_ROWS)
    if declared := sample and re.fullmatch(r"sep=([^\w\s\"]|\t)\s*", sample[0].raw, re.IGNORECASE):  # As Excel reads.
        delimiter = declared[1]
        next(iter(lines))
    else:
        delimiter = max(",;\t", key=lambda delimiter: _fitness(sample, delimiter, wanted))
    if options.quoting is False:
        rows: Iterator[Cells] = (unquoted_row(line, delimiter) for line in lines)
    else:
        rows = quoted_rows(lines, delimiter, _is_spaced(sample[bool(declared) :], delimiter))
    return _table(lines, sample, rows, "csv", delimiter, options, wanted)


def _fitness(sample: Sequence[Line], delimiter: str, wanted: Wanted) -> tuple[int, int]:
    """The width of the header that this delimiter gives, and how many rows it splits alike."""
    rows = [row for row in quoted_rows(sample, delimiter, spaced=True) if row.width]
    named, usual = header.named_row(rows, wanted), header.most_common(len(row.cells) for row in rows)
    return (0 if named is None else rows[named].width), sum(len(row.cells) == usual > 1 for row in rows)


def is_csv(sample: Sequence[Line], wanted: Wanted) -> bool:
    """Whether commas or semicolons give a header with a wanted name, and split most rows alike."""
    header_width, alike = max(_fitness(sample, delimiter, wanted) for delimiter in ",;")
    return header_width > 1 and alike > max(1, sum(bool(line.raw.strip()) for line in sample) // 2)


def _is_spaced(sample: Sequence[Line], delimiter: str) -> bool:
    """Whether spaces follow delimiters, as in a typed table: all of the first row's, or one before a quotation."""
    rows = [row.cells[1:] for row in quoted_rows(sample, delimiter) if row.width > 1]
    before_quotation = any(cell.startswith(" ") and cell.lstrip(" ").startswith('"') for row in rows for cell in row)
    return before_quotation or (bool(rows) and any(rows[0]) and all(cell[:1] in " " for cell in rows[0]))


def _table(
    lines: Lines,
    sample: Sequence[Line],
    rows: Iterator[Cells],
    format: TableFormat,
    delimiter: str,
    options: TableOptions,
    wanted: Wanted,
) -> Table:
    rows = (row for row in rows if (row.cells and row.cells[0].strip()) or row.width or row.problem)
    first: list[Cells] = []
    for row in rows:
        first.append(row)
        if row.line >= sample[-1].number:
            break
    at = header.find_header(first, wanted, options.header, lines.name)
    titles, preamble = Cells(0, [], ""), lines.byte_order_mark
    if at is not None:
        titles, first = first[at], first[at + 1 :]
        preamble += "".join(line.raw for line in sample if line.number < titles.line) + titles.raw

    # A row with a cell too many has a stray delimiter, even if its last cell is empty: unless all rows end so.
    lengths = sorted(len(row.cells) for row in first if not row.problem)
    if at is None:
        length = -header.most_common(-length for length in lengths)
        width = max((row.width for row in first if len(row.cells) <= length), default=1)
    else:
        length, width = max(len(titles.cells), lengths[0] if len(lengths) > 1 else 0), titles.width
        width = max([width, *(number for number in wanted.numbers if number <= len(titles.cells))])
    columns = header.column_names(titles.cells, width) if first or at is not None else []
    layout = Layout(format, columns, at is not None, preamble, lines.codec, delimiter, lines.ending)
    return Table(lines.name, layout, _named_rows(chain(first, rows), columns, length))


def _named_rows(rows: Iterable[Cells], columns: Sequence[str], length: int) -> Iterator[Row]:
    width = len(columns)
    for row in rows:
        line, cells, raw, problem = row
        if len(cells) > width and (row.width > width or (len(cells) > length and row.width > 1)):
            problem = problem or f"The row has {len(cells)} cells where the table has {width}. Is a separator stray?"
        yield bad_row(line, raw, problem) if problem else Row(line, dict(zip(columns, cells, strict=False)), raw)


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def as_text_cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def write_tsv(table: OutputTable, stream: IO[bytes]) -> None:
    _write(table, stream, "\t", "\n")


def write_csv(table: OutputTable, stream: IO[bytes]) -> None:
    stream.write("\ufeff".encode())  # Without it Excel reads Chinese as a legacy encoding.
    _write(table, stream, ",", "\r\n")


def _write(table: OutputTable, stream: IO[bytes], delimiter: str, ending: str) -> None:
    """A report is made safe for spreadsheets. The user's own table, with no column added, keeps its texts."""
    is_report = bool(table.own)
    needs_quotes = re.compile(f'["\r\n{delimiter}]').search  # Before Python 3.13, csv.writer may leave a CR bare.

    def cell(value: Any) -> str:
        if value is None or type(value) in (int, float):
            return "" if value is None else repr(value)
        text = value if type(value) is str else as_string(value)
        # Conditions such as +animate can run nothing, and the user's analysis goes by their names.
        if is_report and not (table.appended and _SIGNED_LABEL.fullmatch(text)):
            text = as_text_cell(text)
        return quoted(text) if needs_quotes(text) else text

    names, rows = table.flattened()
    for row in chain([names] if names and (is_report or table.source.has_header) else [], rows):
        stream.write((delimiter.join(map(cell, row)) + ending).encode(errors="backslashreplace"))
