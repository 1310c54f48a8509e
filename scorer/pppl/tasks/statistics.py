"""The little statistics that tasks report."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from pppl.types import Floats

Z_95 = 1.959964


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


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% confidence interval of a share."""
    z = Z_95
    if not trials:
        return 0.0, 1.0
    centre = (successes + z**2 / 2) / (trials + z**2)
    half = z * (successes * (trials - successes) / trials + z**2 / 4) ** 0.5 / (trials + z**2)
    return max(0.0, centre - half), min(1.0, centre + half)


def fit_logistic(rows: Floats, importance: Floats, penalty: float) -> Floats:
    """Weights that minimise Σ importance · -ln sigmoid(row · weights), with ridge `penalty` on scaled columns."""
    return fit_logistic_in_blocks(lambda: [(rows, importance)], penalty)


def fit_logistic_in_blocks(blocks: Callable[[], Iterable[tuple[Floats, Floats]]], penalty: float) -> Floats:
    """The same by Newton's method, for rows that are too many to hold. `blocks` gives them anew for each step."""
    squares, totals = zip(*((importance @ rows**2, importance.sum()) for rows, importance in blocks()), strict=True)
    scale = np.sqrt(np.sum(squares, 0) / sum(totals))
    scale[scale == 0] = 1
    weights = np.zeros(len(scale))
    for _ in range(100):
        gradient, curvature = penalty * weights, penalty * np.eye(len(weights))
        for unscaled, importance in blocks():
            rows = unscaled / scale
            miss = (1 - np.tanh(rows @ weights / 2)) / 2
            gradient -= rows.T @ (importance * miss)
            curvature += (rows.T * (importance * miss * (1 - miss))) @ rows
        weights -= (step := np.linalg.solve(curvature, gradient))
        if abs(step).max() < 1e-9:
            break
    fitted: Floats = weights / scale
    return fitted
