"""The little statistics that tasks report."""

from collections.abc import Sequence

import numpy as np

from pppl.types import Floats


def ranks(values: Sequence[float]) -> Floats:
    """From 1 for the lowest. Equal values share the mean of their ranks."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    shared: Floats = counts.cumsum() - (counts - 1) / 2
    return shared[inverse]


def spearman(first: Sequence[float], second: Sequence[float]) -> float | None:
    """None where either side has no order."""
    if len(set(first)) < 2 or len(set(second)) < 2:
        return None
    return float(np.corrcoef(ranks(first), ranks(second))[0, 1])
