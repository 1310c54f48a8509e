"""Lines to rows of cells, where quotation marks either enclose cells, as in RFC 4180, or are text."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import pairwise

from pppl.errors import Option, PpplError
from pppl.tables.header import Cells, could_be_name, is_number, most_common
from pppl.tables.lines import MAX_ROW_CHARACTERS, TOO_LONG, Line, Lines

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
