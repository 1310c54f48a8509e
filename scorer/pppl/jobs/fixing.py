"""Making the changes that a check is sure of: in the file itself, in a copy, or as a diff."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, NamedTuple

from pppl.documents.blocks import CHANGED_MEANWHILE, Changes
from pppl.documents.mending import unified_diff, write_mended
from pppl.errors import PpplError
from pppl.files import replacing
from pppl.jobs.entries import Input, read_texts
from pppl.tables.editing import with_text
from pppl.tables.formats import named_format, write_rows
from pppl.tables.options import InputOptions
from pppl.tables.source import Source
from pppl.tables.table import Row, in_batches


class Change(NamedTuple):
    file: str
    line: int
    column: Sequence[str] | None
    """Of a table; None in a document."""
    old: str
    new: str


def by_file(changes: Iterable[Change]) -> dict[str, list[Change]]:
    grouped = defaultdict(list)
    for change in changes:
        grouped[change.file].append(change)
    return grouped


@dataclass(frozen=True)
class Fixing:
    source: Source
    reading: InputOptions

    @property
    def has_lines(self) -> bool:
        """A table of another kind can only be written anew, from its rows."""
        return (self.reading.input_format or named_format(self.source.path)) not in ("json", "parquet", "xlsx")

    def in_place(self, changes: Sequence[Change]) -> None:
        with replacing(self.source.path) as stream:
            self.write(changes, stream)

    def write(self, changes: Sequence[Change], stream: IO[bytes]) -> None:
        if self.has_lines:
            write_mended(self.source, self._of_lines(changes), self.reading.encoding, stream)
            return
        with read_texts(self.reading)(self.source) as table:
            assert table.layout.format
            write_rows(table.layout.format, table.layout, (new for _, new in self._rows(table, changes)), stream)

    def diff(self, changes: Sequence[Change]) -> tuple[str, str]:
        """With its encoding."""
        return unified_diff(self.source, self._of_lines(changes), self.reading.encoding)

    def _of_lines(self, changes: Sequence[Change]) -> Changes:
        if all(change.column is None for change in changes):
            return {change.line: (change.old, change.new) for change in changes}
        with read_texts(self.reading)(self.source) as table:
            return {old.line: (old.raw, new.raw) for old, new in self._rows(table, changes) if old.line and old != new}

    def _rows(self, table: Input, changes: Sequence[Change]) -> Iterator[tuple[Row, Row]]:
        """Each row as it is, and as it is to be."""
        by_cell = {(change.line, tuple(change.column or ())): change for change in changes}
        for entries in in_batches(table.entries, len(table.text_columns)):
            row = entries[0].origin.row
            for entry in entries:
                if change := by_cell.get((row.line, entry.origin.path)):
                    if change.old != entry.origin.text:
                        raise PpplError(f"{self.source.name}: {CHANGED_MEANWHILE}")
                    row = with_text(table.layout, row, entry.origin.path, change.new)
            yield entries[0].origin.row, row
