"""TSV and CSV, where quotation marks either enclose cells, as spreadsheets write them, or are plain text."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, pairwise
from typing import IO, Any

from pppl.errors import Option, PpplError
from pppl.io import header
from pppl.io.header import Cells, could_be_name, is_number, most_common
from pppl.io.lines import MAX_ROW_CHARACTERS, TOO_LONG, Line, Lines
from pppl.io.options import TableFormat, TableOptions
from pppl.io.table import Layout, OutputTable, Row, Table, Wanted, as_string, bad_row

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
        rows = quoted_rows(lines, delimiter, _is_spaced(sample[1:] if declared else sample, delimiter))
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


_BROKEN = 'The row has a broken quotation. Inside a quoted cell, a " is written "".'
_LOOK_AHEAD = 1000
# The csv module would end a row at a CR inside a line. It gets this surrogate instead, which no line can hold.
_INNER_CR = "\ud800"


def unquoted_row(line: Line, delimiter: str) -> Cells:
    return Cells(line.number, line.raw.rstrip("\r\n").split(delimiter), line.raw, line.problem)


def quoted_rows(lines: Iterable[Line], delimiter: str, spaced: bool = False) -> Iterator[Cells]:
    """A row with broken quoting fails alone: the lines that it would swallow are read again.

    In a `spaced` table, the spaces after a delimiter are not text.
    """
    source = iter(lines)
    returned: list[Line] = []
    taken: list[Line] = []
    broken_at = 0  # A quotation that is still open before this line is known to end badly.
    field_limit, restore_limit = csv.field_size_limit(), ExitStack()

    def lines_of_row(line: Line | None) -> Iterator[str]:
        size = 0
        while line:
            taken.append(line)
            size += len(line.raw)
            if size > MAX_ROW_CHARACTERS + 2 or line.problem == TOO_LONG:
                return
            if size > field_limit >= size - len(line.raw):  # The whole process shares this limit.
                restore_limit.callback(csv.field_size_limit, csv.field_size_limit(2 * MAX_ROW_CHARACTERS))
            body = line.raw.rstrip("\r\n")
            yield body.replace("\r", _INNER_CR) + line.raw[len(body) :]
            if line.number < broken_at:
                return
            line = returned.pop() if returned else next(source, None)

    while line := (returned.pop() if returned else next(source, None)):
        if '"' not in line.raw and not spaced:
            yield unquoted_row(line, delimiter)
            continue
        taken.clear()
        try:
            with restore_limit:
                cells = next(csv.reader(lines_of_row(line), delimiter=delimiter, strict=True, skipinitialspace=spaced))
        except (csv.Error, StopIteration):
            broken_at = max(broken_at, taken[-1].number)
            returned += reversed(taken[1:])
            yield Cells(line.number, [line.raw.rstrip("\r\n")], line.raw, line.problem or _BROKEN)
        else:
            problem = next((each.problem for each in taken if each.problem), None)
            cells = [cell.replace(_INNER_CR, "\r") for cell in cells]
            yield Cells(line.number, cells, "".join([each.raw for each in taken]), problem)


def tab_separated_rows(lines: Lines, quoting: bool | None) -> Iterator[Cells]:
    """TSV is written both ways, and they read alike until a cell starts with a quotation mark."""
    read_until, width = 0, 0
    for line in lines:
        if quoting is None and line.number > read_until and (line.raw[0] == '"' or '\t"' in line.raw):
            ahead = [line, *lines.peek(_LOOK_AHEAD)]
            quoting, read_until = _is_quoted(ahead, width, lines.name), ahead[-1].number
        if quoting:
            lines.put_back([line])
            yield from quoted_rows(lines, "\t")
            return
        row = unquoted_row(line, "\t")
        width = len(row.cells) if line.raw.strip() else width
        yield row


def _is_quoted(lines: Sequence[Line], width: int, source: str) -> bool | None:
    """None if these lines do not tell, and can be read as they stand. `width` is that of the row above, or 0."""
    as_text = {line.number: unquoted_row(line, "\t") for line in lines}
    as_quoted = list(quoted_rows(lines, "\t"))
    next_row = dict(pairwise([*(row.line for row in as_quoted), lines[-1].number + 1]))
    if len(lines) > _LOOK_AHEAD:  # The sample may end inside a cell.
        as_quoted = as_quoted[: len(as_quoted) // 2 + 1]
    changed = [row for row in as_quoted if row.problem != _BROKEN and row.cells != as_text[row.line].cells]
    broken = [row for row in as_quoted if row.problem == _BROKEN]

    if not width and _quotes_every_cell(as_text[lines[0].number], as_quoted, changed):
        return True
    width = width or most_common(len(row.cells) for row in as_quoted)
    needed, doubtful = [], []
    for row in changed:
        spanned = [as_text[number] for number in range(row.line, next_row[row.line])]
        fits_as_text = all(len(part.cells) == width for part in spanned if part.raw.strip())
        has_doubled_mark = '""' in row.raw and any('"' in cell for cell in row.cells)
        if has_doubled_mark or (len(row.cells) == width and not fits_as_text):
            needed.append(row)
        elif len(spanned) > 1 and width == 1:
            doubtful.append(row)
    if (needed and broken) or (doubtful and not needed and not broken):
        raise PpplError(
            f"Cannot tell whether the quotation marks in line {(needed or doubtful)[0].line} of {source} enclose a "
            "cell, as pandas and Excel write it, or are text. Pass ",
            *(Option("quoting", True), " or ", Option("quoting", False), "."),
        )
    if needed or broken:
        return bool(needed)
    return _quotes_commas(as_text.values(), changed) or None


def _quotes_every_cell(first: Cells, rows: Sequence[Cells], changed: Sequence[Cells]) -> bool:
    """As R does: the file's first row is quoted throughout, and is a header or is followed by rows like it."""
    if not changed or changed[0].line != first.line:
        return False
    if not all(cell.startswith('"') or not cell or is_number(cell) for cell in first.cells):
        return False
    is_header = all(could_be_name(cell) or not cell for cell in changed[0].cells)
    return is_header or 1 < len(changed) == sum(row.width > 0 for row in rows)


def _quotes_commas(rows: Iterable[Cells], changed: Sequence[Cells]) -> bool:
    """As Excel does: lines end in CR LF, and just the cells that hold a comma are quoted."""
    from_excel = any(row.raw.endswith("\r\n") for row in changed)
    return from_excel and all(cell.startswith('"') == ("," in cell) for row in rows for cell in row.cells)
