"""Keeping a file's fluent rows, exactly as they were written."""

import math
import os
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import IO, Any

import numpy as np

from pppl.batch.job import Job, check_output
from pppl.batch.rows import NO_TEXTS, InputOptions, open_table
from pppl.batch.stored import StoredReport
from pppl.errors import PpplError
from pppl.files import writing
from pppl.options import Options, OptionSet, option
from pppl.reports.summary import is_repetitive, ppl_of
from pppl.scorer import Scorer
from pppl.types import Record


@dataclass(frozen=True, kw_only=True)
class FilterOptions(OptionSet):
    """Which rows are kept."""

    max_ppl: float | None = option(None, "Keep rows with a perplexity under this.", ge=1)
    best: float | None = option(None, "Keep this percentage of each model's rows, lowest first.", ge=0, le=100)
    keep_repetitive: bool = option(False, "Do not drop rows that mostly repeat themselves.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_ppl is None and self.best is None:
            raise PpplError("Say which rows to keep, with --max-ppl or --best.")


def _verdicts(records: Iterable[Record], rule: FilterOptions) -> Iterator[tuple[Record, str]]:
    def fault(record: Record) -> str | None:
        if record.get("error"):
            return "failed"
        return "repetitive" if is_repetitive(record) and not rule.keep_repetitive else None

    # For each model, the highest perplexity kept, and how many rows that tie with it still fit.
    cutoffs: dict[str, float] = {}
    ties: dict[str, int] = {}
    if rule.best is not None:
        values: dict[str, array[float]] = defaultdict(lambda: array("d"))
        for record in records:
            if not record.get("error"):
                values[record["model"]].append(math.nan if fault(record) else ppl_of(record))
        for model, ppls in values.items():
            best = np.sort(ppls)[: math.ceil(round(len(ppls) * rule.best / 100, 6))]
            best = best[~np.isnan(best)]
            cutoffs[model] = best[-1] if len(best) else 0
            ties[model] = int((best == cutoffs[model]).sum())

    for record in records:
        if verdict := fault(record):
            yield record, verdict
            continue
        ppl, model = ppl_of(record), record["model"]
        keep = rule.max_ppl is None or ppl < rule.max_ppl
        if rule.best is not None:
            ties[model] -= ppl == cutoffs[model]
            keep &= ppl < cutoffs[model] or (ppl == cutoffs[model] and ties[model] >= 0)
        yield record, "kept" if keep else "not fluent enough"


def _copy_kept(
    source: Path, reading: InputOptions, records: Iterable[Record], rule: FilterOptions, stream: IO[bytes]
) -> Counter[str]:
    counts = Counter({"kept": 0})
    with open_table(source, reading) as table:
        stream.write(table.preamble.encode(table.codec))
        for row, judged in zip_longest(table.rows, _verdicts(records, rule)):
            if row is None or judged is None or not StoredReport.describes(judged[0], row):
                where = f"line {row.line}" if row else "its end"
                raise PpplError(f"The scores are not those of {source}: they part ways at {where}. Score it again.")
            counts[judged[1]] += 1
            if judged[1] == "kept":
                stream.write(row.raw.encode(table.codec))
    if not counts.total():
        raise PpplError(NO_TEXTS)
    return counts


def filter_by_job(job: Job, rule: FilterOptions) -> Counter[str]:
    with job.run() as finished:
        return _copy_kept(job.source, job.reading, finished.records, rule, finished.stream)


def filter_by_report(
    report: Path, source: Path, output: Path, reading: InputOptions, rule: FilterOptions
) -> Counter[str]:
    check_output(source, output)
    check_output(report, output)
    with writing(output) as stream:
        return _copy_kept(source, reading, StoredReport(report), rule, stream)


def filter_file(
    scores: Scorer | str | os.PathLike[str],
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    restart: bool = False,
    **options: Any,
) -> Counter[str]:
    """What `pppl filter` does, with a scorer or a finished report. Counts the rows by their fate.

    `options` are the fields of `FilterOptions`, `InputOptions` and `Options`.
    """
    rule, reading, scoring = FilterOptions.take(options), InputOptions.take(options), Options.of(options)
    if isinstance(scores, str | os.PathLike):
        return filter_by_report(Path(scores), Path(source), Path(output), reading, rule)
    return filter_by_job(Job(scores, Path(source), Path(output), scoring, reading, False, restart), rule)
