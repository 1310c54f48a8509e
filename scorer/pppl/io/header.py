"""Which row of a table is its header. Where the rows leave that open, the user is asked."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import regex

from pppl.errors import Option, PpplError
from pppl.io.table import Wanted, name_key

SAMPLE_ROWS = 100
_TITLE_ROWS = 10
# Amounts, dates and times too.
_NUMBER = regex.compile(r"[-+−(\p{Sc} .]*\d[\d\s.,:/'%)eETZ+\p{Sc}-]*")
_MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_WORD = r"[^\s\p{Han}]{1,40}"
# A name has one or two words, up to four after a capital, or a few Chinese characters. It has no final stop.
_NAME = regex.compile(
    rf"(?=[\w#(])({_WORD}( {_WORD})?|(?=\p{{Lu}}){_WORD}( {_WORD}){{2,3}}|[\w（）()]{{1,8}})(?<![.!?…。！？\"”])"
)


class Cells(NamedTuple):
    """A row whose columns have no names yet."""

    line: int
    cells: list[str]
    raw: Any
    problem: str | None = None

    @property
    def width(self) -> int:
        """Not counting empty cells at the end, which spreadsheets add."""
        width = len(self.cells)
        while width and not self.cells[width - 1].strip():
            width -= 1
        return width

    def cell(self, index: int) -> str:
        return self.cells[index].strip() if index < len(self.cells) else ""


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def could_be_name(cell: str) -> bool:
    return bool(_NAME.fullmatch(cell.strip()))


def most_common(sizes: Iterable[int]) -> int:
    """The larger one, of those that tie."""
    counts = Counter(sizes)
    return max(counts, key=lambda size: (counts[size], size), default=0)


def is_wanted_name(wanted: Wanted) -> Callable[[str], bool]:
    names = [name_key(name) for name in wanted.names]
    return lambda cell: name_key(cell) in names if names else wanted.is_usual_name(name_key(cell))


def named_row(rows: Sequence[Cells], wanted: Wanted) -> int | None:
    """The first row with a wanted name, if the rows above it are narrower, as titles are."""
    widest_above, is_wanted = 0, is_wanted_name(wanted)
    by_name = bool(wanted.names)  # Then a row of merged headings, with gaps, is narrower too.
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        width = sum(bool(cell.strip()) for cell in row.cells) if by_name else row.width
        if any(map(is_wanted, row.cells)) and (widest_above < width or widest_above == width == 1):
            return index
        widest_above = max(widest_above, width)
    return None


def find_header(rows: Sequence[Cells], wanted: Wanted, header: bool | None, source: str) -> int | None:
    """The header's place among a table's first rows that are not empty, or None if it has none."""
    if header is False or not rows:
        return None
    numbers = [number - 1 for number in wanted.numbers]
    width = most_common(row.width for row in rows)
    first = next(index for index, row in enumerate(rows) if row.width >= width)
    named = named_row(rows, wanted)
    if wanted.names:
        return first if named is None else named

    if named and rows[named].width == 1:
        if header:
            return 0
        found = rows[named]
        raise PpplError(
            f"Line {found.line} of {source} may be a header below a title, or a text. If it is the header, pass ",
            *(Option("column", found.cell(0)), "; if not, pass ", Option("header", False), "."),
        )
    if named is not None and (header or all(could_be_name(rows[named].cell(index)) for index in numbers)):
        return named
    if header or (not numbers and width != wanted.texts):
        return first  # Without a number, no column can be chosen, and the error lists this row's cells.
    if (verdict := _is_header(rows[first], rows[first + 1 :], numbers or range(width), named is not None)) is None:
        if wanted.texts > 1 and not numbers:
            return first  # These names do not say which text is which, and the error for that covers this doubt too.
        shown = ", ".join(repr(cell[:30]) for cell in rows[first].cells[:6])
        raise PpplError(
            f"Line {rows[first].line} of {source} ({shown}) may be a header or a row. Pass ",
            *(Option("header", True), " or ", Option("header", False), "."),
        )
    return first if verdict else None


def _is_header(row: Cells, below: Sequence[Cells], text_columns: Collection[int], has_usual_name: bool) -> bool | None:
    """None if there are signs of both a header and a row, or of neither."""
    texts = [row.cell(index) for index in text_columns]
    like_header, like_row = has_usual_name, not all(could_be_name(text) or not text for text in texts)
    text_columns = set(text_columns)
    for index in range(row.width):
        cell, column = row.cell(index), [other.cell(index) for other in below]
        values = [value for value in column if value.casefold() not in _MISSING]
        if cell.casefold() in _MISSING:
            continue
        if is_number(cell):
            like_row |= not any(map(is_number, texts))  # pandas names columns 0, 1 and 2.
        else:
            like_header |= bool(values) and all(map(is_number, values))
            like_row |= index not in text_columns and cell in column
    return None if like_header == like_row else like_header


def column_names(titles: Sequence[str], width: int) -> list[str]:
    """A different name for each of `width` columns, whatever their titles."""
    names: dict[str, None] = {}
    for number, title in enumerate([*titles, *[""] * width][:width], 1):
        name = title.strip() or f"column{number}"
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return list(names)
