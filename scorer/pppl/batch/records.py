"""Rows in, records out."""

from collections.abc import Callable, Iterable, Iterator
from itertools import tee
from typing import TypeVar

from pppl.batch.lines import Row
from pppl.options import Options
from pppl.scorer import Scorer
from pppl.types import OnRows, Record

Made = TypeVar("Made")


def located(record: Record, row: Row) -> Record:
    """The record, with where in the file its text stands."""
    if row.line is None:
        return record
    record = {"text": None, "line": row.line, **record, "fields": row.fields}
    return record | {"text": row.text, "error": row.error} if row.error else record


def alongside(rows: Iterable[Row], task: Callable[[Iterable[str]], Iterable[Made]]) -> Iterator[tuple[Row, Made]]:
    """Each row with what `task`, which may read ahead, makes of its text."""
    rows, ahead = tee(rows)
    return zip(rows, task(row.usable for row in ahead), strict=True)


def score_rows(
    scorer: Scorer, rows: Iterable[Row], options: Options, detail: bool = True, on_work: OnRows | None = None
) -> Iterator[Record]:
    """One record for each row, in order. A row that could not be read keeps its place."""
    for row, score in alongside(rows, scorer.using(options).watched(on_work).score_many):
        yield located(score.to_dict(detail), row)
