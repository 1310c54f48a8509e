"""Accuracy on minimal pairs: how often the acceptable sentence has the higher summed log-probability."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import tee
from typing import Any, NamedTuple

from pppl.query import Query
from pppl.scorer import Scorer
from pppl.tasks.base import Task
from pppl.tasks.grouped import group_work, score_groups
from pppl.tasks.statistics import wilson_interval
from pppl.types import Record

_TIE = 1e-4  # The same tokens in two batches differ by rounding, and that is no win.


class Pair(NamedTuple):
    good: str
    bad: str
    group: str | None = None

    @property
    def queries(self) -> list[Query]:
        return [Query.of(self.good), Query.of(self.bad)]


@dataclass
class Accuracy:
    right: int = 0
    pairs: int = 0

    def to_dict(self) -> Record:
        accuracy = self.right / self.pairs if self.pairs else None
        return {"accuracy": accuracy, "pairs": self.pairs, "interval": wilson_interval(self.right, self.pairs)}


@dataclass
class PairResults:
    overall: Accuracy = field(default_factory=Accuracy)
    groups: dict[str, Accuracy] = field(default_factory=lambda: defaultdict(Accuracy))
    models: dict[str, Accuracy] = field(default_factory=lambda: defaultdict(Accuracy))
    errors: dict[int, str] = field(default_factory=dict)
    """By the pair's index. These pairs are left out."""

    def to_dict(self) -> Record:
        groups, models = (
            {name: each.to_dict() for name, each in sorted(parts.items())} for parts in (self.groups, self.models)
        )
        return {**self.overall.to_dict(), "groups": groups, "models": models, "failed": len(self.errors)}


class PairOutcome(NamedTuple):
    pair: Pair
    right: bool
    """Whether the good sentence won. A tie counts as wrong."""
    model: str | None
    error: str | None

    def to_dict(self) -> Record:
        return {**self.pair._asdict(), "right": self.right, "model": self.model, "error": self.error}


@dataclass(frozen=True)
class Pairing(Task[Pair, PairOutcome]):
    def work(self, item: Pair) -> float:
        return group_work(self.scorer, item.queries)

    def run(self, items: Iterable[Pair]) -> Iterator[PairOutcome]:
        listed, ahead = tee(items)
        for pair, (good, bad) in zip(listed, score_groups(self.scorer, (pair.queries for pair in ahead)), strict=True):
            yield PairOutcome(pair, good.logprob > bad.logprob + _TIE, good.model, good.error or bad.error)


def tally_pairs(outcomes: Iterable[PairOutcome]) -> PairResults:
    """Group names that differ only in case or spacing are one group."""
    results, spellings = PairResults(), dict[str, str]()
    for index, (pair, right, model, error) in enumerate(outcomes):
        if error:
            results.errors[index] = error
            continue
        group = " ".join(str(pair.group or "").split())
        group = spellings.setdefault(unicodedata.normalize("NFKC", group).casefold(), group)
        for tally in results.overall, results.models[str(model)], results.groups[group] if group else Accuracy():
            tally.right += right
            tally.pairs += 1
    return results


def pairs(scorer: Scorer, given: Iterable[Pair | tuple[str, str]], **options: Any) -> PairResults:
    return tally_pairs(Pairing((scorer.using(**options),)).run(Pair(*pair) for pair in given))
