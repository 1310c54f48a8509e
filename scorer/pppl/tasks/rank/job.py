"""`rank` as a job, and ranked groups in any format.

Its journal keeps only what the models said, and the writer applies the weights. So the groups to fit to can go through
the same job as those to rank, and are resumed with them.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, Literal

from pppl.errors import PpplError
from pppl.io.files import digest
from pppl.io.formats import named_format
from pppl.io.source import Source
from pppl.io.table import Layout, OutputTable, Row
from pppl.jobs.job import Entry, Input, Job, Results
from pppl.reports import Format
from pppl.reports.records import Document
from pppl.reports.sheets import Result, Sheet
from pppl.tasks.rank import Ranking
from pppl.tasks.rank.fitting import NOTHING_TO_FIT, fit_weights
from pppl.tasks.rank.gathering import NbestOptions
from pppl.tasks.rank.groups import Group
from pppl.tasks.rank.ranked import ErrorRates, Ranked
from pppl.tasks.rank.reading import open_groups
from pppl.tasks.rank.recognisers import (
    espnet_files,
    write_winners,
)
from pppl.tasks.rank.weights import Weights
from pppl.types import Record


@dataclass(frozen=True)
class NbestSource(Source):
    """A file or pipe, or one of ESPnet's folders."""

    to_fit: bool = False

    @property
    def files(self) -> list[Path]:
        return espnet_files(self.path) if self.path.is_dir() else [self.path]

    def digest(self) -> str:
        return digest(self.files) if self.path.is_dir() else super().digest()


def ranking_job(task: Ranking, options: NbestOptions, on_fitted: Callable[[Weights], None] | None = None) -> Job:
    """With `on_fitted`, the first source must be `to_fit`. The totals are the `sums` of the error rates."""
    write = partial(_write, task.weights, on_fitted)
    return Job(task, partial(_read, options), write, [options], Ranked.to_stored, "groups")


@contextmanager
def _read(options: NbestOptions, source: Source) -> Iterator[Input]:
    to_fit, share = isinstance(source, NbestSource) and source.to_fit, 0.0

    def entries() -> Iterator[Entry]:
        nonlocal share
        for group, reached in groups:
            share = reached
            if group.error and to_fit:
                raise PpplError(f"Cannot fit to {source.name}. {group.error}")
            error = PpplError(group.error) if group.error else None
            yield Entry(None if error else group, None, error, (group, to_fit))

    if to_fit and options.input_format == "kaldi" and named_format(source.path) in ("json", "jsonl"):
        options = replace(options, input_format=None, score=None, cost=None)  # Such groups hold their own scores.
    with open_groups(source, options) as opened:
        groups = _checked_for_fit(opened) if to_fit else opened
        yield Input(entries(), share_read=lambda done: share)


def _checked_for_fit(groups: Iterator[tuple[Group, float]]) -> Iterator[tuple[Group, float]]:
    """Raises before anything is scored if no group has a better and a worse candidate."""
    seen = []
    for group, share in groups:
        seen.append((group, share))
        if group.error or len(set(group.merits) - {None}) > 1:
            return chain(seen, groups)
    raise PpplError(NOTHING_TO_FIT)


def _write(
    weights: Weights, on_fitted: Callable[[Weights], None] | None, results: Results, stream: IO[bytes]
) -> Record:
    pairs, rates = iter(results), ErrorRates()
    first_to_rank: list[tuple[Entry, Record]] = []

    def examples() -> Iterator[Ranked]:
        for entry, stored in pairs:
            group, to_fit = entry.origin
            if not to_fit:
                first_to_rank.append((entry, stored))
                return
            yield Ranked.from_stored(group, stored)

    def records() -> Iterator[Record]:
        for entry, stored in chain(first_to_rank, pairs):
            group, _ = entry.origin
            rates.add(record := Ranked.from_stored(group, stored).by(weights).to_dict())
            yield record

    if on_fitted:
        on_fitted(weights := fit_weights(examples()))
    title = f"pppl rank: {results.sources[bool(on_fitted)].name}"
    write_groups(records(), lambda: {**rates.to_dict(), "weights": weights}, results.format, stream, title)
    return {"sums": rates.sums.tolist()}


RankFormat = Literal[Format, "kaldi"]
_COLUMNS = {"text": str, "total": float, "logprob": float, "score": float, "repetition": float}
_NESTED = ("scores", "logprobs")
_GROUPS_ON_A_PAGE = 500


def write_groups(
    records: Iterable[Record], totals: Callable[[], Record], format: RankFormat, stream: IO[bytes], title: str
) -> None:
    """`totals` is called once the records have been written."""
    if format == "kaldi":
        write_winners(records, stream)
        return
    flat = OutputTable({"id": str, "rank": int, **_COLUMNS, "error": str}, _rows(records), Layout())
    sheets = _page(records, totals) if format == "html" else map(_sheet, records)
    Result(Document("groups", records, totals), lambda: flat, lambda: sheets).write(format, stream, title)


def relative_cut(rates: Record) -> str:
    """A sentence, or nothing if there is no interval."""
    if not (interval := rates["wer_cut_interval"]):
        return ""
    return "Relative cut: {:.1%} (95% interval {:.1%} to {:.1%}).".format(rates["wer_cut"], *interval)


def _page(records: Iterable[Record], totals: Callable[[], Record]) -> Iterator[Sheet]:
    """The totals, and then the first groups. On a terminal the command prints the totals itself."""
    remaining = iter(records)
    shown = [_sheet(record) for record in islice(remaining, _GROUPS_ON_A_PAGE)]
    others, found = sum(1 for _ in remaining), totals()
    if found["wer_before"] is not None:
        rates = [f"{found[name]:.2%}" for name in ("wer_before", "wer_after", "wer_best")]
        yield Sheet(["before", "after", "at best"], [rates], "Word error rate", relative_cut(found))
    yield Sheet(["term", "weight"], [[name, f"{weight:.4g}"] for name, weight in found["weights"].listed()], "Weights")
    yield from shown
    if others:
        yield Sheet([], [], note=f"{others:,} more groups are not shown. The other formats hold them all.")


def _named_numbers(candidate: Record) -> Record:
    nested = {key: candidate[key] for key in _NESTED if isinstance(candidate.get(key), dict)}
    return {f"{key}.{name}": number for key, numbers in nested.items() for name, number in numbers.items()}


def _rows(records: Iterable[Record]) -> Iterator[tuple[list[Any], Row]]:
    """One for each candidate. A group that could not be read keeps its place, as one row."""
    for record in records:
        shared = {key: value for key, value in record.items() if key not in ("id", "candidates", "error")}
        for place, candidate in enumerate(record["candidates"], 1):
            others = {
                key: value
                for key, value in candidate.items()
                if key not in (*_COLUMNS, "index", "error") and not (key in _NESTED and isinstance(value, dict))
            }
            others |= {f"group_{key}" if key in others else key: value for key, value in shared.items()}
            values = [record["id"], place, *map(candidate.get, [*_COLUMNS, "error"])]
            yield values, Row(None, _named_numbers(candidate) | others)
        if not record["candidates"]:
            yield [record["id"], None, *[None] * len(_COLUMNS), record["error"]], Row(None, {})


def _sheet(record: Record) -> Sheet:
    candidates = [
        {"rank": place, "text": each["text"].strip() or "(silence)", "total": each["total"]}
        | {key: each[key] for key in ("logprob", "reward") if key in each and "logprobs" not in each}
        | ({"score": each["score"]} if "score" in each else {})
        | _named_numbers(each)
        | {key: each[key] for key in ("repetition", "errors") if key in each}
        for place, each in enumerate(record["candidates"], 1)
    ]
    error = next((each["error"] for each in [record, *record["candidates"]] if "error" in each), "")
    header = list(dict.fromkeys(name for each in candidates for name in each))
    rows = [list(map(each.get, header)) for each in candidates]
    return Sheet(header, rows, "" if record["id"] is None else str(record["id"]), error)
