"""What every format's reader gives, and what every format's writer takes."""

import base64
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, time
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import orjson

from pppl.errors import PpplError
from pppl.tables.options import TableFormat

Item = TypeVar("Item")
TEXT_NAMES = ("text", "sentence")


def name_key(name: str) -> str:
    """What is compared of a column's name: neither its case nor its spacing."""
    return " ".join(name.split()).casefold()


class Wanted(NamedTuple):
    """The columns that a command looks for, which tell a reader where the header is."""

    asked: Sequence[str] = ()
    """The names or numbers that the user gave."""
    is_usual_name: Callable[[str], bool] = TEXT_NAMES.__contains__
    """Whether the command takes a column with this `name_key` without being asked."""
    texts: int = 1
    """How many texts it needs from a row. A table of just so many columns needs no names."""


class Row(NamedTuple):
    line: int | None
    """Where it starts. In a format without lines, its number from 1."""
    cells: dict[str, Any]
    raw: Any = ""
    """The row as it is stored, for the writer of the same format."""
    error: PpplError | None = None


def bad_row(line: int, raw: str, problem: str) -> Row:
    return Row(line, {}, raw, PpplError(problem, line=line))


@dataclass(frozen=True)
class Layout:
    """All that a writer may need to know of a table, besides its rows."""

    format: TableFormat | None = None
    columns: Sequence[str] | None = None
    """None where each row names its own."""
    has_header: bool = True
    preamble: Any = ""
    """What stands before the first row, as it is stored."""
    codec: str | None = None
    """For a file of lines, whose `raw` rows can be copied as they are."""
    dialect: Any = None
    """The format's own details, such as its separator or its columns' types."""

    def fits(self, other: "Layout") -> bool:
        """Whether rows that are stored this way can follow the other's header."""
        return replace(self, preamble=other.preamble) == other


class Table(NamedTuple):
    name: str
    layout: Layout
    rows: Iterator[Row]
    share_read: Callable[[int], float] | None = None
    """Given how many rows have been taken, about what share of the table they are."""


@dataclass(frozen=True)
class OutputTable:
    """Each row has a command's own values, followed by the cells of the input row that they belong to."""

    own: Mapping[str, Any]
    """The names and types of the command's columns. A list of objects is `[{"name": type}]`."""
    rows: Iterable[tuple[Sequence[Any], Row | None]]
    source: Layout = field(default_factory=lambda: Layout(columns=()))
    left_out: Callable[[str], bool] = lambda name: False
    """Which of the input's columns are not carried over."""
    appended: bool = False
    """Whether the command's columns come last instead, so that the output is the user's table with more columns."""

    @classmethod
    def of(cls, own: Mapping[str, Any], rows: Iterable[Sequence[Any]]) -> "OutputTable":
        """A table with none of the input's columns."""
        return cls(own, ((values, None) for values in rows))

    def header(self, carried: Iterable[str]) -> list[str]:
        names = list(self.own)
        for name in carried:
            while name in names:
                name = f"input_{name}"
            names.append(name)
        return names

    def arranged(self, cells: list[Item]) -> list[Item]:
        """In the output's order, given the command's cells and then the input's."""
        return cells[len(self.own) :] + cells[: len(self.own)] if self.appended else cells

    def flattened(self) -> tuple[list[str], Iterator[list[Any]]]:
        """The header and the rows. If only the rows tell the columns, they wait on disk until all are seen."""
        names = dict.fromkeys(self.source.columns or ())
        rows: Iterable[tuple[Sequence[Any], dict[str, Any]]] = (
            (values, row.cells if row else {}) for values, row in self.rows
        )
        if self.source.columns is None:
            rows = spooled(rows, lambda some: names.update((name, None) for _, cells in some for name in cells))
        carried = [name for name in names if not self.left_out(name)]
        flat = (self.arranged([*values, *map(cells.get, carried)]) for values, cells in rows)
        return self.arranged(self.header(carried)), flat


def in_batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    items = iter(items)
    return iter(lambda: list(islice(items, size)), [])


def spooled(items: Iterable[Item], inspect: Callable[[list[Item]], object]) -> Iterator[Item]:
    """Shows all items to `inspect` now, a batch at a time, and gives them again from a nameless file."""
    file, batches = tempfile.TemporaryFile(), 0  # noqa: SIM115 - `again` closes it.
    for batch in in_batches(items, 500):
        inspect(batch)
        pickle.dump(batch, file)
        batches += 1

    def again() -> Iterator[Item]:
        with file:
            file.seek(0)
            for _ in range(batches):
                yield from pickle.load(file)

    return again()


def as_json_value(value: Any) -> str:
    """For orjson's `default`: the cells of Parquet and Excel that JSON has no type for."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def as_string(value: Any) -> str:
    """A cell in a format that holds only text."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, float):
        return float.__repr__(value)
    if isinstance(value, bool | list | tuple | dict):
        return orjson.dumps(value, as_json_value).decode()
    return as_json_value(value)
