"""Word scores as the user's own table, with more columns."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import IO, Any

from pppl.errors import PpplError
from pppl.io.options import TableOptions
from pppl.io.source import Source
from pppl.io.table import Layout, OutputTable, Row, Table, Wanted
from pppl.io.texts import Text
from pppl.jobs.job import Entry, Job, Results, TextEntry
from pppl.planners.passages import check_many
from pppl.reports import Report
from pppl.reports.sheets import Sheet, counted
from pppl.scorer import Scorer
from pppl.tasks import Result
from pppl.tasks.words import Item, ScoredWords, WordScoring
from pppl.tasks.words.groups import Key, WordOptions, open_grouped, read_words
from pppl.types import Record

WORD_COLUMNS: dict[str, type] = {"word": str, "start": int, "end": int}
_MOST_SHOWN = 2500
_FOR_PROGRAMS = ("start", "end", "word_number")
_Results = Results[Item, Text | None, ScoredWords]
GivenRow = str | Mapping[Any, Any]
_CHARACTERS_IN_A_WORD = 3


def words_job(task: WordScoring, options: WordOptions) -> Job[Item, Text | None, ScoredWords]:
    """Its totals say how many words the longest text has."""
    read, write = partial(read_words, options), partial(_write, task, options)
    return Job(task, read, write, [options], ScoredWords.restored, reads_twice=bool(options.group_by))


def _write(task: WordScoring, reading: WordOptions, results: _Results, stream: IO[bytes]) -> Record:
    totals = {"most_words": 0}

    def counting() -> Iterator[tuple[Entry[Item, Text | None], ScoredWords]]:
        for entry, scored in results:
            totals["most_words"] = max(totals["most_words"], len(scored.spans))
            yield entry, scored

    table = scored_table(task, reading, replace(results, pairs=counting()))
    result = Report(as_records(table), lambda: table, lambda: [_sheet(table)])
    result.write(results.format, stream, f"pppl words: {results.name}")
    return totals


def _sheet(table: OutputTable) -> Sheet:
    names, rows = table.flattened()
    first = list(islice(rows, _MOST_SHOWN))
    shown = [
        place
        for place, name in enumerate(names)
        if not (name in _FOR_PROGRAMS and name in table.own) and any(row[place] is not None for row in first)
    ]
    note = "logprob is in nats; surprisal and entropy are in bits."
    if others := sum(1 for _ in rows):
        note += f" Not shown: {counted(others, 'more row')}. The other formats hold them all."
    return Sheet([names[place] for place in shown], [[row[place] for place in shown] for row in first], note=note)


def table_of_words(
    results: Results[Any, Any, Result],
    columns: Mapping[str, type],
    rows_of: Callable[[Text, Result], tuple[Iterable[Sequence[Any]], str | None]],
) -> OutputTable:
    """A row for each word of each text, with the other cells of the text's row. A text with no words gets one row."""

    def rows() -> Iterator[tuple[list[Any], TextEntry]]:
        for place, entry, result in results.placed():
            own, error = rows_of(entry.origin, result)
            error = str(entry.error) if entry.error else error
            for values in list(own) or [[None] * len(columns)]:
                yield [*place, *values, error], entry

    return results.with_other_cells({**results.place_columns, **columns, "error": str}, rows())


def scored_table(task: WordScoring, options: WordOptions, results: _Results) -> OutputTable:
    by_model = task.columns
    columns = {name: kind for each in by_model for name, kind in each.items()}

    def measures(scored: ScoredWords) -> Iterator[list[Any]]:
        for word in scored.measures:
            yield [value for own, each in zip(by_model, word, strict=True) for value in each[: len(own)]]

    def rows_of(text: Text, scored: ScoredWords) -> tuple[list[list[Any]], str | None]:
        numbered = enumerate(zip(scored.spans, measures(scored), strict=True), 1)
        return [[number, text.text[slice(*span)], *span, *values] for number, (span, values) in numbered], scored.error

    if options.group_by:
        return _the_same_rows(options, results, columns, measures)
    table = table_of_words(results, {"word_number": int} | WORD_COLUMNS | columns, rows_of)
    return replace(table, appended=True)


def _the_same_rows(
    options: WordOptions,
    results: _Results,
    columns: Mapping[str, type],
    measures: Callable[[ScoredWords], Iterable[list[Any]]],
) -> OutputTable:
    """Reads the input again. A group's scores wait from its first row to its last."""
    several_files = len(results.sources) > 1

    def rows() -> Iterator[tuple[list[Any], Row]]:
        waiting: dict[Key, deque[list[Any]]] = {}
        for source in results.sources:
            with open_grouped(options, source) as grouped:
                for key, row in grouped:
                    if key not in waiting:
                        _, scored = next(results.pairs)
                        waiting[key] = deque([*values, scored.error] for values in measures(scored))
                    yield ([source.name] if several_files else []) + waiting[key].popleft(), row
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
        if isinstance(rows, Mapping) or hasattr(rows, "columns"):  # Going through it would give its columns' names.
            raise PpplError('Give a list of records, such as `frame.to_dict("records")`, or a list of texts.')
        check_many(rows)
        self._task, self._options, self._source = task, options, _Records(records=list(map(_as_record, rows)))
        self._entries: list[Entry[Item, Any]] = []
        if self._source.records:
            with read_words(options, self._source) as self._input:
                self._entries = list(self._input.entries)

    @property
    def items(self) -> list[Item]:
        return [entry.item for entry in self._entries if entry.item is not None]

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
        pairs = zip(self._entries, results, strict=True)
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
