"""Which row of a table is its header, and which column holds the text."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pppl.batch.cells import Cells
from pppl.errors import PpplError

_TITLE_ROWS = 10


class UndecidedColumn(PpplError):
    """Nothing says which column holds the text."""


class Layout(NamedTuple):
    skipped: int
    """Rows before the data: a title and the header."""
    columns: list[str]
    text: int


def plain(name: str) -> str:
    return " ".join(name.split()).casefold()


def usual_width(rows: Sequence[Cells]) -> int:
    counts = Counter(row.width for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def named_header(rows: Sequence[Cells], names: Sequence[str]) -> int | None:
    """The first row that has one of the names, if only titles stand above it."""
    widest_title = 0
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        filled = sum(bool(cell.strip()) for cell in row.cells)
        if any(plain(cell) in names for cell in row.cells) and (widest_title < filled or filled == 1 == widest_title):
            return index
        widest_title = max(widest_title, filled)
    return None


def only_match(columns: Sequence[str], names: Sequence[str], source: str) -> int:
    matches = [index for index, column in enumerate(columns) if plain(column) in names]
    if len(matches) != 1:
        raise undecided(columns, source)
    return matches[0]


def undecided(columns: Sequence[str], source: str) -> PpplError:
    listed = ", ".join(f"{number} {column[:30]!r}" for number, column in enumerate(columns[:30], 1))
    return UndecidedColumn(
        f"Cannot tell which column of {source} holds the text. Its columns are: {listed}. "
        "Pick one with --column NAME or NUMBER, or read whole lines with --input-format txt."
    )


def find_layout(
    rows: Sequence[Cells], column: str | None, header: bool | None, names: Sequence[str], source: str
) -> Layout:
    """`rows` are the table's first, without the empty ones. `names` are what a text column is called."""
    by_name = None if header is False else named_header(rows, [plain(column)] if column else names)
    number = int(column) if column and column.isdecimal() else None
    if by_name is not None and number is None:
        found = rows[by_name]
        if by_name and found.width == 1 and not column:
            raise PpplError(
                f"Line {found.line} of {source} may be a header below a title, or a text. If it is the "
                f"header, pass --column {found.cells[0].strip()}; if not, pass --no-header."
            )
        text = only_match(found.cells, [plain(column)] if column else names, source)
        return Layout(by_name + 1, _unique(found.cells[: found.width]), text)

    width = max(usual_width(rows), number or 1)
    first = next((index for index, row in enumerate(rows) if row.width >= width), None)
    if first is None or number == 0 or (number is None and (column or width > 1)):
        raise undecided(rows[first or 0].cells, source)
    at = None if header is False else named_header(rows, names)
    if at is None and (header or (header is None and _stands_out(rows[first:]))):
        at = first
    if at is not None:
        titles = rows[at].cells[: rows[at].width]
        return Layout(at + 1, _unique(titles + [""] * (width - len(titles))), (number or 1) - 1)
    if number:
        width = max(row.width for row in rows)
    return Layout(0, _unique([""] * width), (number or 1) - 1)


def _stands_out(rows: Sequence[Cells]) -> bool:
    """Whether the first row is words above a column of numbers."""
    first, *others = rows
    if first.width < 2 or not others or any(cell[:1].isdigit() for cell in first.cells):
        return False
    return any(
        all(row.width > index and row.cells[index].strip("-+ ")[:1].isdigit() for row in others)
        for index in range(first.width)
    )


def _unique(titles: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, title in enumerate(titles, 1):
        name = title.strip() or f"column{number}"
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return list(names)
