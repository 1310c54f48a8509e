"""Rows in, records out."""

from collections.abc import Iterable, Iterator
from itertools import tee

from pppl.batch.lines import Row
from pppl.options import Options
from pppl.types import OnWork, Record, Scorer


def located(record: Record, row: Row) -> Record:
    """The record, with where in the file its text stands."""
    if row.line is None:
        return record
    record = {"text": None, "line": row.line, **record, "fields": row.fields}
    return record | {"text": row.text, "error": row.error} if row.error else record


def score_rows(
    scorer: Scorer, rows: Iterable[Row], options: Options, detail: bool = True, on_work: OnWork | None = None
) -> Iterator[Record]:
    """One record for each row, in order. A row that could not be read keeps its place."""
    rows, ahead = tee(rows)
    scores = scorer.score_many((row.usable for row in ahead), on_work=on_work, **Options.within(options))
    for score, row in zip(scores, rows, strict=True):
        yield located(score.to_dict(detail), row)
