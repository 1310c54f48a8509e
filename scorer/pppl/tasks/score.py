"""The plainest task: the score of each text, and of each row of files."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import IO, Any

from pppl.io.formats import writer_of
from pppl.io.options import InputOptions
from pppl.io.source import Source
from pppl.jobs.job import Entry, Job, Results, located, read_texts
from pppl.jobs.output import Output
from pppl.jobs.runner import Runner
from pppl.jobs.shards import find_sources
from pppl.options import OptionSet
from pppl.query import Query
from pppl.reports import Format, write_report
from pppl.reports.records import DETAIL_COLUMNS, SCORE_COLUMNS, score_values
from pppl.reports.summary import Summary
from pppl.score import Score
from pppl.scorer import Scorer
from pppl.tasks import Task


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


def scoring_job(scorer: Scorer, reading: InputOptions, tokens: bool) -> Job:
    write, options = partial(_write_scores, tokens), [reading, _Detail(detail=tokens)]
    return Job(Scoring((scorer,)), read_texts(reading), write, options, methodcaller("to_dict", tokens))


def _write_scores(tokens: bool, results: Results, stream: IO[bytes]) -> None:
    layout, texts = results.layout, {column[0] for column in results.input.text_columns if len(column) == 1}
    if results.format in ("json", "jsonl", "table", "html"):
        others = None if layout.columns is None else [name for name in layout.columns if name not in texts]
        records = (located(record, entry) for entry, record in results)
        return write_report(results.format, records, stream, others, f"pppl score: {results.name}")
    own = SCORE_COLUMNS | (DETAIL_COLUMNS if tokens and results.format == "parquet" else {})

    def rows() -> Iterable[tuple[list[Any], Entry]]:
        for place, entry, record in results.placed():
            text = entry.origin
            values = score_values(record | {"text": text.text} if entry.error else record, own)
            yield place + values, entry

    return writer_of(results.format)(results.with_other_cells(results.place_columns | own, rows()), stream)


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
    return Runner(restart).run(job, sources_of(source, reading, output), target).summary
