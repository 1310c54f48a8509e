"""What every format's reader gives, and what every format's writer takes."""

import base64
import json
import pickle
import tempfile
import weakref
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, time
from itertools import chain, islice
from typing import Any, Generic, NamedTuple, TypeVar

import orjson

from pppl.errors import PpplError
from pppl.io.options import TableFormat

Item = TypeVar("Item")
TEXT_NAMES = ("text", "sentence")


def name_key(name: str) -> str:
    """What is compared of a column's name: neither its case nor its spacing."""
    return " ".join(name.split()).casefold()


def column_number(name: str) -> int | None:
    """The number that stands for a column, a sheet or an item of a list, or None if this is a name."""
    return int(name) if name.isdecimal() and len(name) < 10 else None


class Wanted(NamedTuple):
    """The columns that a command looks for, which tell a reader where the header is."""

    asked: Sequence[str] = ()
    """The names or numbers that the user gave."""
    is_usual_name: Callable[[str], bool] = TEXT_NAMES.__contains__
    """Whether the command takes a column with this `name_key` without being asked."""
    texts: int = 1
    """How many texts it needs from a row. A table of just so many columns needs no names."""

    @property
    def numbers(self) -> list[int]:
        return [number for name in self.asked if (number := column_number(name)) is not None]

    @property
    def names(self) -> list[str]:
        return [name for name in self.asked if column_number(name) is None]


class Row(NamedTuple):
    line: int | None
    """Where it starts. In a format without lines, its number from 1."""
    cells: Mapping[str, Any]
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
    line_ending: str = "\n"
    implied: Mapping[str, type] = field(default_factory=dict)
    """The last columns, which the rows do not store: a range of ids in pandas' metadata, or a folder's `lang=en`."""

    def fits(self, other: "Layout") -> bool:
        """Whether rows that are stored this way can follow the other's header."""
        return replace(self, preamble=other.preamble) == other


class Table(NamedTuple):
    name: str
    layout: Layout
    rows: Iterator[Row]
    share_read: Callable[[int], float] | None = None
    """Given how many rows have been taken, about what share they are of all that its reader has fetched."""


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
        """A carried column keeps its name, unless the command has taken it."""
        names = list(carried)
        taken = {*self.own, *names}
        for place, name in enumerate(names):
            if name in self.own:
                while names[place] in taken:
                    names[place] = f"input_{names[place]}"
                taken.add(names[place])
        return [*self.own, *names]

    def arranged(self, cells: list[Item]) -> list[Item]:
        """In the output's order, given the command's cells and then the input's."""
        return cells[len(self.own) :] + cells[: len(self.own)] if self.appended else cells

    def flattened(self) -> tuple[list[str], Iterator[list[Any]]]:
        """The header and the rows. If only the rows tell the columns, they wait on disk until all are seen."""
        names = dict.fromkeys(self.source.columns or ())
        rows: Iterable[tuple[Sequence[Any], Mapping[str, Any]]] = (
            (values, row.cells if row else {}) for values, row in self.rows
        )
        if self.source.columns is None:
            spool = Spool(rows, lambda some: names.update((name, None) for _, cells in some for name in cells))
            rows = chain.from_iterable(spool)
        carried = [name for name in names if not self.left_out(name)]
        flat = (self.arranged([*values, *map(cells.get, carried)]) for values, cells in rows)
        return self.arranged(self.header(carried)), flat


def in_batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    items = iter(items)
    return iter(lambda: list(islice(items, size)), [])


class Spool(Generic[Item]):
    """Items in a nameless file, to go through again a batch at a time. `inspect` sees each batch as it is put in."""

    def __init__(self, items: Iterable[Item], inspect: Callable[[list[Item]], object]) -> None:
        self._file, self._batches = tempfile.TemporaryFile(), 0  # noqa: SIM115 - It is closed with the spool.
        weakref.finalize(self, self._file.close)
        for batch in in_batches(items, 500):
            inspect(batch)
            pickle.dump(batch, self._file)
            self._batches += 1

    def __iter__(self) -> Iterator[list[Item]]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._batches))


def with_implied(table: Table, cells: Mapping[str, Any], types: Mapping[str, type]) -> Table:
    """The table with more columns, which are the same in all rows. It can then no longer be copied as it is stored."""
    layout = table.layout
    added = {name: cells[name] for name in cells if name not in (layout.columns or ())}
    columns = None if layout.columns is None else [*layout.columns, *added]
    implied = {**layout.implied, **{name: types[name] for name in added}}
    rows = (row if row.error else row._replace(cells=ChainMap(row.cells, added)) for row in table.rows)  # type: ignore[arg-type]
    return table._replace(layout=replace(layout, columns=columns, implied=implied, codec=None), rows=rows)


def dump_json(value: Any, option: int | None = None) -> bytes:
    """Strict JSON in UTF-8, for any cell. Raises `orjson.JSONEncodeError` if it is nested too deeply."""
    try:
        return orjson.dumps(value, as_json_value, option)
    except orjson.JSONEncodeError:
        return orjson.dumps(_spelt_out(value), as_json_value, option)


def _spelt_out(value: Any) -> Any:
    """orjson itself writes neither an integer beyond 64 bits nor half of a surrogate pair."""
    if isinstance(value, dict):
        return {escaped(key): _spelt_out(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_spelt_out, value))
    if isinstance(value, int) or (isinstance(value, str) and escaped(value) != value):
        return orjson.Fragment(json.dumps(value))
    return value


def escaped(text: str) -> str:
    """Half of a surrogate pair, which JSON can hold and UTF-8 cannot, is spelt as JSON spells it."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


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
        return dump_json(value).decode()
    return as_json_value(value)
