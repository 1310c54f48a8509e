"""The results of a task in any format: a document for programs, and small tables for people."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, NamedTuple

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Column, Table

from pppl.io.formats import writer_of
from pppl.io.table import OutputTable
from pppl.reports import Format, write_report
from pppl.reports.records import Document, write_document
from pppl.reports.shading import console_on, printable, rounded
from pppl.types import Record

_WIDEST_UNBROKEN = 24
_EMS_IN_A_CHARACTER = 0.6


class Share(float):
    """A number from 0 to 1 that people read as a percentage."""

    @property
    def shown(self) -> str:
        return f"{self:.1%}" if self >= 0.001 or not self else f"{100 * self:.1g}%"


def _shown(value: Any) -> str:
    if isinstance(value, Share):
        return value.shown
    return rounded(value) if isinstance(value, float) else "" if value is None else str(value)


class FilledColumn(NamedTuple):
    """What a page needs in order to lay a column out."""

    place: int
    name: str
    width: int
    """The fewest characters that it must have room for."""
    kind: str
    """A class of the style sheet: number, word or prose."""


@dataclass(frozen=True)
class Sheet:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    title: str = ""
    note: str = ""

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], int | float) for row in self.rows[:20])

    def shown_rows(self) -> Iterator[list[str]]:
        return ([_shown(value) for value in row] for row in self.rows)

    @cached_property
    def filled_columns(self) -> list[FilledColumn]:
        columns = []
        for place, cells in enumerate(zip(*self.shown_rows(), strict=True)):
            if widest := max(map(cell_len, cells)):
                name, is_short = self.header[place], widest <= _WIDEST_UNBROKEN
                width = max(min(widest, _WIDEST_UNBROKEN), *map(cell_len, name.replace("-", "- ").split(" ")))
                kind = "number" if self.is_numeric(place) else "word" if is_short else "prose"
                columns.append(FilledColumn(place, name, width, kind))
        return columns

    @property
    def width(self) -> float:
        """About how many ems its table takes on a page. A cell's padding is as wide as two characters."""
        return _EMS_IN_A_CHARACTER * sum(column.width + 2 for column in self.filled_columns)

    def print(self, console: Console) -> None:
        columns = [
            Column(printable(name), justify="right" if self.is_numeric(index) else "left", overflow="fold")
            for index, name in enumerate(self.header)
        ]
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
        for row in self.shown_rows():
            table.add_row(*map(printable, row))
        if self.title:
            console.print(printable(self.title), style="bold")
        if self.rows:
            console.print(table)
        if self.note:
            console.print(printable(self.note), style="dim")
        console.print()


@dataclass(frozen=True)
class Result:
    document: Record | Document | Iterable[Record]
    """For JSON and JSON Lines."""
    flat: Callable[[], OutputTable]
    """For TSV, CSV, Parquet and Excel."""
    sheets: Callable[[], Iterable[Sheet]]
    """For the terminal and HTML."""
    on_terminal: Callable[[], Iterable[RenderableType]] | None = None
    """Takes the sheets' place on the terminal."""

    def write(self, format: Format, stream: IO[bytes], title: str = "pppl") -> None:
        if format == "json" and isinstance(self.document, dict | Document):
            write_document(self.document, stream)
        elif format in ("json", "jsonl"):
            write_report(format, [self.document] if isinstance(self.document, dict) else self.document, stream)
        elif format in ("tsv", "csv", "parquet", "xlsx"):
            writer_of(format)(self.flat(), stream)
        elif format == "html":
            from pppl.reports.page import write_page

            write_page("sheets.html", stream, title=title, sheets=self.sheets())
        elif self.on_terminal:
            console = console_on(stream)
            for part in self.on_terminal():
                console.print(part, soft_wrap=True)
        else:
            console = console_on(stream)
            for sheet in self.sheets():
                sheet.print(console)
