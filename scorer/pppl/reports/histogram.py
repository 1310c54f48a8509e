"""Perplexities counted on a logarithmic scale."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

_BINS_PER_DECADE = 6
_MOST_DECADES = 8


class Bar(NamedTuple):
    texts: int
    low: float
    high: float
    tick: str
    """The axis' label under the bar, if it begins a decade."""


class Histogram:
    def __init__(self) -> None:
        self._bins: Counter[int] = Counter()

    def add(self, ppl: float) -> None:
        self._bins[int(_BINS_PER_DECADE * min(_MOST_DECADES, math.log10(ppl)))] += 1

    def bars(self) -> list[Bar]:
        """Outliers share one last bar, so that they do not squeeze the others into a corner."""
        bins = sorted(self._bins)
        totals = np.cumsum([self._bins[index] for index in bins])
        lower, upper = (bins[at] for at in np.searchsorted(totals, [totals[-1] / 4, totals[-1] * 3 / 4]))
        fence = upper + 3 * max(upper - lower, _BINS_PER_DECADE // 2)
        decades = min(_MOST_DECADES, max(index for index in bins if index <= fence) // _BINS_PER_DECADE + 1)
        end = decades * _BINS_PER_DECADE
        bars = [Bar(self._bins[index], _edge(index), _edge(index + 1), _tick(index)) for index in range(end)]
        if beyond := sum(texts for index, texts in self._bins.items() if index >= end):
            bars.append(Bar(beyond, _edge(end), math.inf, f"{_tick(end)}+"))
        return bars


def _edge(index: int) -> float:
    return float(10 ** (index / _BINS_PER_DECADE))


def _tick(index: int) -> str:
    decade, within = divmod(index, _BINS_PER_DECADE)
    return "" if within else f"{10 ** (decade % 3)}{['', 'k', 'M'][decade // 3]}"
