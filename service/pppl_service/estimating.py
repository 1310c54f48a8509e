"""A request's work, found in a time that does not grow with the request."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate

from pppl.tasks.base import Item

_COUNTED_CHARACTERS = 16_000
_SAMPLES = 32


def estimated_work(work: Callable[[Item], float], items: Sequence[Item], most: float) -> float:
    """Counting stops once the total is past `most`. A large request is judged by a sample of its items."""
    total = 0.0
    for item, weight in _weighted_sample(items):
        if (total := total + weight * work(item)) > most:
            break
    return total


def _weighted_sample(items: Sequence[Item]) -> list[tuple[Item, float]]:
    """Takes the items at evenly spaced characters, so that no long one is missed among many short ones."""
    sized = sorted(((len(str(item)) + 1, item) for item in items), key=lambda pair: -pair[0])
    ends = list(accumulate(size for size, _ in sized))
    if len(items) <= _SAMPLES or ends[-1] <= _COUNTED_CHARACTERS:
        return [(item, 1) for _, item in sized]
    step = ends[-1] / _SAMPLES
    hits = Counter(bisect_right(ends, (sample + 0.5) * step) for sample in range(_SAMPLES))
    return [(sized[index][1], count * step / sized[index][0]) for index, count in hits.items()]
