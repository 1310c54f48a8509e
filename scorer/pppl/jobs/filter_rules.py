"""Which rows `filter` keeps. It sees only their scores, and `filtering.py` does the rest."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pppl.errors import Option, PpplError
from pppl.options import OptionSet, option
from pppl.reports.summary import is_repetitive, ppl_of
from pppl.types import Record

KEPT, FAILED = "kept", "failed"
ScoredRows = Callable[[], Iterable[Sequence[Record]]]
"""Goes through all rows of all files, each time that it is called. A row has a record for each of its texts."""


@dataclass(frozen=True, kw_only=True)
class FilterOptions(OptionSet):
    """Which rows are kept."""

    max_ppl: float | None = option(None, "Keep rows with a perplexity under this.", ge=1)
    best: float | None = option(None, "Keep this percentage of each model's rows, lowest first.", ge=0, le=100)
    keep_repetitive: bool = option(False, "Do not drop rows that mostly repeat themselves.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_ppl is None and self.best is None:
            raise PpplError("Say which rows to keep, with ", Option("max_ppl"), " or ", Option("best"), ".")


@dataclass
class _Cutoff:
    highest: float
    ties: int
    """How many more texts with just that perplexity fit."""

    def admits(self, ppl: float) -> bool:
        self.ties -= ppl == self.highest
        return ppl < self.highest or (ppl == self.highest and self.ties >= 0)


def verdicts(rows: ScoredRows, rule: FilterOptions) -> Iterator[str]:
    """`KEPT`, or why not, for each row. All of a row's texts must pass."""
    cutoffs = {} if rule.best is None else _cutoffs(rows, rule, rule.best)

    def verdict(column: int, record: Record) -> str:
        if fault := _fault(record, rule):
            return fault
        ppl = ppl_of(record)
        among_best = rule.best is None or cutoffs[column, record["model"]].admits(ppl)
        return KEPT if among_best and (rule.max_ppl is None or ppl < rule.max_ppl) else "not fluent enough"

    for records in rows():
        found = [verdict(*each) for each in enumerate(records)]
        yield FAILED if FAILED in found else next((each for each in found if each != KEPT), KEPT)


def _fault(record: Record, rule: FilterOptions) -> str | None:
    if record.get("error"):
        return FAILED
    return "repetitive" if is_repetitive(record) and not rule.keep_repetitive else None


def _cutoffs(rows: ScoredRows, rule: FilterOptions, percentage: float) -> dict[tuple[int, str], _Cutoff]:
    """For each column and model."""
    values: dict[tuple[int, str], array[float]] = defaultdict(lambda: array("d"))
    for records in rows():
        for column, record in enumerate(records):
            if not record.get("error"):
                values[column, record["model"]].append(math.nan if _fault(record, rule) else ppl_of(record))
    cutoffs = {}
    for key, listed in values.items():
        (ppls := np.frombuffer(listed)).sort()
        best = ppls[: min(math.ceil(round(len(ppls) * percentage / 100, 6)), np.searchsorted(ppls, math.nan))]
        cutoffs[key] = _Cutoff(float(best[-1]), int((best == best[-1]).sum())) if len(best) else _Cutoff(0, 0)
    return cutoffs
