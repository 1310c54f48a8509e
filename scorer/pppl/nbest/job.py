"""`rank` as a job.

Its journal keeps only what the models said, and the writer applies the weights. So the groups to fit to can go through
the same job as those to rank, and are resumed with them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from pppl.errors import PpplError
from pppl.files import digest
from pppl.jobs.entries import Entry, Input
from pppl.jobs.job import Job, Results
from pppl.nbest import espnet
from pppl.nbest.options import NbestOptions
from pppl.nbest.reading import open_groups
from pppl.nbest.writing import write_groups
from pppl.tables.formats import named_format
from pppl.tables.source import Source
from pppl.tasks.rank import Ranking
from pppl.tasks.reranking.error_rates import ErrorRates
from pppl.tasks.reranking.fitting import NOTHING_TO_FIT, fit_weights
from pppl.tasks.reranking.groups import Group
from pppl.tasks.reranking.ranked import Ranked
from pppl.tasks.reranking.weights import Weights
from pppl.types import Record


@dataclass(frozen=True)
class NbestSource(Source):
    """A file or pipe, or one of ESPnet's folders."""

    to_fit: bool = False

    @property
    def files(self) -> list[Path]:
        return espnet.files(self.path) if self.path.is_dir() else [self.path]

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
