"""Word scores as the user's own table, with more columns."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from pppl.errors import PpplError
from pppl.io.options import TableOptions
from pppl.io.source import Source
from pppl.io.table import Layout, OutputTable, Row, Table, Wanted
from pppl.jobs.job import Entry, Results
from pppl.planners.passages import check_many
from pppl.query import Query
from pppl.scorer import Scorer
from pppl.tasks.words import Item, Measures, ScoredWords, WordScoring
from pppl.tasks.words.groups import Key, WordOptions, open_grouped, read_words
from pppl.types import Record

WORD_COLUMNS: dict[str, type] = {"word": str, "start": int, "end": int}
Placed = tuple[list[Any], Entry, Record]
"""As `Results.placed` gives them."""
GivenRow = str | Mapping[Any, Any]
_CHARACTERS_IN_A_WORD = 3


def table_of_words(
    results: Results,
    placed: Iterable[Placed],
    columns: Mapping[str, type],
    rows_of: Callable[[Entry, Record], Iterable[Sequence[Any]]],
) -> OutputTable:
    """A row for each word of each text, with the other cells of the text's row. A text with no words gets one row."""

    def rows() -> Iterator[tuple[list[Any], Entry]]:
        for place, entry, record in placed:
            error = str(entry.error) if entry.error else record.get("error")
            for values in list(rows_of(entry, record)) or [[None] * len(columns)]:
                yield [*place, *values, error], entry

    return results.with_other_cells({**results.place_columns, **columns, "error": str}, rows())


def scored_table(task: WordScoring, options: WordOptions, results: Results) -> OutputTable:
    by_model = task.columns
    columns = {name: kind for each in by_model for name, kind in each.items()}

    def measures(record: Record) -> Iterator[list[Any]]:
        for word in record["measures"]:
            yield [
                value for own, each in zip(by_model, word, strict=True) for value in Measures.restored(each)[: len(own)]
            ]

    def rows_of(entry: Entry, record: Record) -> Iterator[list[Any]]:
        text = Query.of(entry.item).text
        for number, ((start, end), values) in enumerate(zip(record["spans"], measures(record), strict=True), 1):
            yield [number, text[start:end], start, end, *values]

    if options.group_by:
        return _the_same_rows(options, results, columns, measures)
    table = table_of_words(results, results.placed(), {"word_number": int} | WORD_COLUMNS | columns, rows_of)
    return replace(table, appended=True)


def _the_same_rows(
    options: WordOptions,
    results: Results,
    columns: Mapping[str, type],
    measures: Callable[[Record], Iterable[list[Any]]],
) -> OutputTable:
    """Reads the input again. A group's scores wait from its first row to its last."""
    several_files = len(results.sources) > 1

    def rows() -> Iterator[tuple[list[Any], Row]]:
        waiting: dict[Key, deque[list[Any]]] = {}
        for source in results.sources:
            with open_grouped(options, source) as grouped:
                for key, row in grouped:
                    if key not in waiting:
                        _, record = next(results.pairs)
                        waiting[key] = deque([*values, record.get("error")] for values in measures(record))
                    yield [source.name] * several_files + waiting[key].popleft(), row
                    if not waiting[key]:
                        del waiting[key]

    own = {**({"file": str} if several_files else {}), **columns, "error": str}
    return OutputTable(own, rows(), results.layout, appended=True)


def as_records(table: OutputTable) -> Iterator[Record]:
    """As in every record, `error` is there only if something failed."""
    names, rows = table.flattened()
    for row in rows:
        yield {name: value for name, value in zip(names, row, strict=True) if value or name != "error"}


@dataclass(frozen=True)
class _Records(Source):
    """Records in memory, read as a file's rows are."""

    records: Sequence[Record] = ()

    @contextmanager
    def open(self, options: TableOptions, wanted: Wanted) -> Iterator[Table]:
        names = list(dict.fromkeys(name for record in self.records for name in record))
        rows = (Row(number, record) for number, record in enumerate(self.records, 1))
        yield Table("the records", Layout("json", names), rows)


class GivenTable:
    """A program's records or texts: the items that the task needs, and the records that its results come to."""

    def __init__(self, task: WordScoring, rows: Iterable[GivenRow], options: WordOptions) -> None:
        check_many(rows)
        if isinstance(rows, Mapping) or hasattr(rows, "columns"):  # Going through it would give its columns' names.
            raise PpplError('Give a list of records, such as `frame.to_dict("records")`, or a list of texts.')
        self._task, self._options, self._source = task, options, _Records(records=list(map(_as_record, rows)))
        self._entries: list[Entry] = []
        if self._source.records:
            with read_words(options, self._source) as self._input:
                self._entries = list(self._input.entries)

    @property
    def items(self) -> list[Item]:
        return [entry.item for entry in self._entries]

    @property
    def carried_characters(self) -> int:
        """About how much of the input the records will repeat: all the names in each, and a text's other cells."""
        if not self._entries:
            return 0
        names = len(str(self._input.layout.columns))
        if self._options.group_by:
            return names * len(self._source.records)
        sizes = ((len(entry.origin.text), len(str(entry.origin.row.cells))) for entry in self._entries)
        return sum((text // _CHARACTERS_IN_A_WORD + 1) * (names + whole_row - text) for text, whole_row in sizes)

    def scored(self, results: Iterable[ScoredWords]) -> list[Record]:
        if not self._entries:
            return []
        pairs = zip(self._entries, (result.to_dict() for result in results), strict=True)
        table = scored_table(self._task, self._options, Results(pairs, "json", [self._source], self._input))
        return list(as_records(table))


def _as_record(row: GivenRow) -> Record:
    """pandas has NaN for an empty cell, which must not be read as the word "nan"."""
    cells = row if isinstance(row, Mapping) else {"text": row}
    return {
        str(name): None if isinstance(value, float) and math.isnan(value) else value for name, value in cells.items()
    }


def words(
    scorers: Scorer | Sequence[Scorer],
    records: Iterable[GivenRow],
    *,
    group_by: str | Sequence[str] | None = None,
    column: str | Sequence[str] | None = None,
    context_column: str | None = None,
    **options: Any,
) -> list[Record]:
    """What `pppl words` writes, for a list of records or of texts. `options` are the fields of `Options`."""
    listed = [scorers] if isinstance(scorers, Scorer) else scorers
    if not listed or not all(isinstance(scorer, Scorer) for scorer in listed):
        raise PpplError("The first argument must be a scorer from `pppl.load`, or a list of them.")
    task = WordScoring.of(listed, listed[0].requested.changed(**options))
    reading = WordOptions.of({"group_by": group_by, "column": column, "context_column": context_column})
    table = GivenTable(task, records, reading)
    return table.scored(task.run(table.items))
