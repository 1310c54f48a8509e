"""The plainest task: the score of each text, and of each row of files."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import IO, Any, get_args

from pppl.io.options import InputOptions
from pppl.io.source import Source
from pppl.io.texts import Text
from pppl.jobs.job import Job, Results, TextEntry, as_stored, located, read_texts
from pppl.jobs.output import Output
from pppl.jobs.runner import JobRunner
from pppl.jobs.shards import find_sources
from pppl.options import OptionSet
from pppl.query import Query
from pppl.reports import Format, Report
from pppl.reports.shading import score_lines
from pppl.reports.summary import Summary
from pppl.score import Score
from pppl.scorer import Scorer
from pppl.tasks import Task
from pppl.types import Record

SCORE_COLUMNS: dict[str, Any] = {each.name: (*get_args(each.type), each.type)[0] for each in fields(Score)}
"""Those of a table of scores, each with its type."""
_PART = {"prob": float, "logprob": float, "start": int, "end": int}
# For Parquet, whose cells can be lists.
_DETAIL_COLUMNS = {"tokens": [{"token": str, **_PART, "unknown": bool}], "words": [{"word": str, **_PART}]}
_INFINITE = {"ppl": math.inf, "logprob": -math.inf, "word_ppl": math.inf}


@dataclass(frozen=True)
class Scoring(Task[str | Query, Score]):
    def work(self, item: str | Query) -> float:
        return self.scorer.work(item)

    def run(self, items: Iterable[str | Query]) -> Iterator[Score]:
        return self.scorer.score_many(items)


FilePath = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class _Detail(OptionSet):
    detail: bool = True


def scoring_job(scorer: Scorer, reading: InputOptions, tokens: bool) -> Job[str | Query, Text, Record]:
    write, options = partial(_write_scores, tokens), [reading, _Detail(detail=tokens)]
    return Job(Scoring((scorer,)), read_texts(reading), write, options, as_stored, methodcaller("to_dict", tokens))


def _write_scores(tokens: bool, results: Results[str | Query, Text, Record], stream: IO[bytes]) -> None:
    own = SCORE_COLUMNS | (_DETAIL_COLUMNS if tokens and results.format == "parquet" else {})

    def rows() -> Iterable[tuple[list[Any], TextEntry]]:
        for place, entry, record in results.placed():
            yield place + score_values(record | {"text": entry.origin.text} if entry.error else record, own), entry

    records = (located(record, entry) for entry, record in results)
    Report(
        records,
        lambda: results.with_other_cells(results.place_columns | own, rows()),
        on_terminal=lambda: score_lines(records, stream.isatty()),
        page=lambda: _page(records),
    ).write(results.format, stream, f"pppl score: {results.name}")


def score_values(record: Record, columns: Mapping[str, Any]) -> list[Any]:
    """An empty cell would read as a failure, so what JSON writes as null is infinite again."""
    if record["ppl"] is None and "error" not in record:
        record = record | {key: value for key, value in _INFINITE.items() if record.get(key, 0) is None}
    return list(map(record.get, columns))


def _page(records: Iterable[Record]) -> tuple[str, Record]:
    from pppl.reports.page import score_page  # Jinja takes a while to import.

    return score_page(records)


def notebook_html(score: Score) -> str:
    from pppl.reports.page import heat_map

    return heat_map(score.to_dict())


def sources_of(given: FilePath | Iterable[FilePath], reading: InputOptions, *outputs: FilePath | None) -> list[Source]:
    paths = [given] if isinstance(given, str | os.PathLike) else given
    return find_sources([Path(path) for path in paths], [Path(each) for each in outputs if each], reading)[0]


def score_file(
    scorer: Scorer,
    source: FilePath | Iterable[FilePath],
    output: FilePath,
    *,
    format: Format | None = None,
    tokens: bool = True,
    restart: bool = False,
    **options: Any,
) -> Summary:
    """What `pppl score SOURCE -o OUTPUT` does. `options` are the fields of `Options` and `InputOptions`."""
    reading = InputOptions.take(options)
    job, target = scoring_job(scorer.using(**options), reading, tokens), Output(output=os.fspath(output), format=format)
    return JobRunner(restart).run(job, sources_of(source, reading, output), target).summary
