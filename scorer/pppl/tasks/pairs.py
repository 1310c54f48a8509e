"""Accuracy on minimal pairs: how often the acceptable sentence has the higher summed log-probability."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import tee
from typing import Any, NamedTuple

from pppl.tasks.grouped import score_groups
from pppl.tasks.statistics import wilson_interval
from pppl.types import OnWork, Record, Scorer

_TIE = 1e-4  # The same tokens in two batches differ by rounding, and that is no win.


class Pair(NamedTuple):
    good: str
    bad: str
    group: str | None = None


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


def pairs(
    scorer: Scorer, given: Iterable[Pair | tuple[str, str]], *, on_work: OnWork | None = None, **options: Any
) -> PairResults:
    """Ties count as wrong. Group names that differ only in case or spacing are one group."""
    results, spellings = PairResults(), dict[str, str]()
    listed, ahead = tee(Pair(*pair) for pair in given)
    scored = score_groups(scorer, ((pair[:2], "") for pair in ahead), on_work, options)
    for index, (pair, (good, bad)) in enumerate(zip(listed, scored, strict=True)):
        if error := good.error or bad.error:
            results.errors[index] = error
            continue
        group = " ".join(str(pair.group or "").split())
        group = spellings.setdefault(unicodedata.normalize("NFKC", group).casefold(), group)
        for tally in (
            results.overall,
            results.models[str(good.model)],
            results.groups[group] if group else Accuracy(),
        ):
            tally.right += good.logprob > bad.logprob + _TIE
            tally.pairs += 1
    return results
