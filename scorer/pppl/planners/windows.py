"""Overlapping windows over a passage that is too long for the model."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from pppl.planners.passages import Passage


class Window(NamedTuple):
    seen: range
    scored: range


def windows(passage: Passage, capacity: int) -> Iterator[Window]:
    """Scores each token once, with about an eighth of a window of context on each side, or more.

    Edges fall between words, unless a word is longer than a whole window. Where the user's words are scored one by one,
    each has half a window before it, as it has under a left-to-right model.
    """
    length, wanted = len(passage.tokens.ids), passage.scored
    if length <= capacity:
        yield Window(range(length), wanted)
        return
    cuts, margin = passage.cuts, capacity // 8 + 1

    def cut_at_or_before(position: int) -> int:
        return cuts[bisect_right(cuts, max(0, position)) - 1]

    start = wanted.start
    while start < wanted.stop:
        word_end = cuts[bisect_right(cuts, start)]
        latest = cut_at_or_before(start - capacity // 2 - 1) if passage.word_ends else start - margin
        left = max(0, min(latest, length - capacity), word_end - capacity)
        left = min(start, cuts[bisect_left(cuts, left)])
        least = min(word_end, left + capacity)
        right = max(least, cut_at_or_before(left + capacity))
        stop = min(wanted.stop, right if right == length else max(least, cut_at_or_before(right - margin)))
        yield Window(range(left, right), range(start, stop))
        start = stop


def window_rows(scored: int, length: int, window: int, frame: int, most_passes: int | None = None) -> float:
    """About how many rows it takes to give each scored token a pass, with at most `most_passes` for a window."""
    capacity = window - frame
    scored_in_each = scored if length <= capacity else min(scored, capacity * 3 / 4)
    passes = scored * min(1, most_passes / scored_in_each) if most_passes and scored else scored
    return passes * min(length + frame, window)
