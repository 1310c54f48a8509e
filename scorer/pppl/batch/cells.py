"""Lines to rows of cells: TSV, where a quotation mark is a character, and RFC 4180 CSV."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pppl.batch.lines import TOO_LONG, Line
from pppl.planners.passages import MAX_CHARACTERS

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_CHARACTERS))


class Cells(NamedTuple):
    line: int
    cells: list[str]
    raw: str
    problem: str | None = None

    @property
    def width(self) -> int:
        """Not counting empty cells at the end, which spreadsheets add."""
        width = len(self.cells)
        while width and not self.cells[width - 1].strip():
            width -= 1
        return width


def tab_separated(lines: Iterable[Line]) -> Iterator[Cells]:
    for number, raw, problem in lines:
        yield Cells(number, raw.rstrip("\r\n").split("\t"), raw, problem)


def is_spaced(lines: Iterable[Line], delimiter: str) -> bool:
    """Whether spaces follow delimiters, as in a typed table: all of the first row's, or one before a quotation."""
    rows = [row.cells[1:] for row in quoted(lines, delimiter) if row.width > 1]
    before_quotation = any(cell.startswith(" ") and cell.lstrip(" ").startswith('"') for row in rows for cell in row)
    return before_quotation or (bool(rows) and all(cell[:1] in " " for cell in rows[0]))


def quoted(lines: Iterable[Line], delimiter: str, spaced: bool = False) -> Iterator[Cells]:
    """A row with broken quoting fails alone: the lines that it would swallow are read again."""
    source = iter(lines)
    returned: deque[Line] = deque()
    taken: list[Line] = []
    broken_at = 0  # A quotation that is still open before this line is known to end badly.

    def feed() -> Iterator[str]:
        size = 0
        while line := (returned.popleft() if returned else next(source, None)):
            size = len(line.raw) + (size if taken else 0)
            taken.append(line)
            if size > MAX_CHARACTERS + 2 or line.problem == TOO_LONG:
                raise csv.Error(TOO_LONG)
            yield line.raw
            if taken and line.number < broken_at:
                raise csv.Error

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=spaced):
                problem = next((line.problem for line in taken if line.problem), None)
                yield Cells(taken[0].number, cells, "".join([line.raw for line in taken]), problem)
                taken.clear()
            return
        except csv.Error:
            first, *swallowed = taken
            broken_at = max(broken_at, taken[-1].number)
            returned.extendleft(reversed(swallowed))
            taken.clear()
            problem = first.problem or 'has a broken quotation: in CSV, a " inside a quoted cell is written ""'
            yield Cells(first.number, [first.raw.rstrip("\r\n")], first.raw, problem)
