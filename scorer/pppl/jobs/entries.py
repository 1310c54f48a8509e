"""What a job reads: a task's items, each with its place in the input."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any, NamedTuple

from pppl.errors import PpplError
from pppl.query import Query
from pppl.tables.options import InputOptions
from pppl.tables.source import Source
from pppl.tables.table import Layout
from pppl.tables.texts import Column, Text, Texts, wanted_texts
from pppl.types import Record


class Entry(NamedTuple):
    item: Any
    """What the task takes, or None if there is only an `error`. Its `repr` must be the same in every run."""
    line: int | None
    error: PpplError | None = None
    """Why it could not be read."""
    origin: Any = None
    """Whatever the job's writer needs of the input, such as the item's row."""
    column: str | None = None
    """Where a row has several items."""
    file: str | None = None
    """Where several files give one output."""


class Input(NamedTuple):
    entries: Iterator[Entry]
    layout: Layout = Layout()
    share_read: Callable[[int], float] | None = None
    """Given how many entries have been taken, about what share of the input they are."""
    text_columns: Sequence[Column] = ()


Reader = Callable[[Source], AbstractContextManager[Input]]


def read_texts(options: InputOptions) -> Reader:
    """An entry for each text of each row, whose origin is a `Text`. An unreadable row's item is an empty text."""

    def entries(texts: Texts) -> Iterator[Entry]:
        for each in texts:
            item = "" if each.error else Query(each.text, context=each.context) if each.context else each.text
            yield Entry(item, each.row.line, each.error, each, each.column)

    @contextmanager
    def read(source: Source) -> Iterator[Input]:
        with source.open(options, wanted_texts(options)) as table:
            texts, share = Texts(table, options), table.share_read
            per_row = len(texts.chosen)
            yield Input(entries(texts), table.layout, share and (lambda done: share(done // per_row)), texts.chosen)

    return read


def located(record: Record, entry: Entry) -> Record:
    """The record, with where its item stands and, for a text, its row's other cells."""
    if entry.line is None:
        return record
    place: Record = {"line": entry.line}
    if entry.file:
        place["file"] = entry.file
    if entry.column:
        place["column"] = entry.column
    if not isinstance(text := entry.origin, Text):
        return place | record
    record = {"text": None, **place, **record, "fields": text.fields}
    return record | {"text": text.text} if entry.error else record


@contextmanager
def pooled(read: Reader, sources: Sequence[Source], compare_layouts: bool = True) -> Iterator[Input]:
    """Several files as one input. Files that are laid out alike keep their layout."""
    if len(sources) == 1:
        with read(sources[0]) as opened:
            yield opened
        return
    shapes = []
    for source in sources if compare_layouts else sources[:1]:
        with read(source) as opened:
            shapes.append(opened)
    shapes = [each for each in shapes if each.layout.columns != []] or shapes  # An empty file fits any other.
    first, chained = shapes[0], _Chained(read, sources)
    alike = all(each.layout.fits(first.layout) and each.text_columns == first.text_columns for each in shapes)
    with closing(chained.entries()) as entries:
        yield Input(entries, first.layout if alike else Layout(), chained.share_read, first.text_columns)


class _Chained:
    """Reads one file after another, each counting by its size."""

    def __init__(self, read: Reader, sources: Sequence[Source]) -> None:
        self._read, self._sources = read, sources
        self._total_bytes = max(1, sum(source.size for source in sources))
        self._bytes_before = self._own_bytes = self._own_entries = 0
        self._own_share: Callable[[int], float] | None = None

    def entries(self) -> Generator[Entry]:
        for source in self._sources:
            self._bytes_before += self._own_bytes
            with self._read(source) as opened:
                self._own_bytes, self._own_entries, self._own_share = source.size, 0, opened.share_read
                for entry in opened.entries:
                    self._own_entries += 1
                    yield entry._replace(file=source.name)

    def share_read(self, done: int) -> float:
        own_share = self._own_share(self._own_entries) if self._own_share else 0
        return (self._bytes_before + self._own_bytes * own_share) / self._total_bytes
