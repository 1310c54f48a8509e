"""A text with some spans replaced, and the way from positions in one to positions in the other."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from pppl.types import Span


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


class EditedText:
    def __init__(self, original: str, edits: Iterable[Edit] = ()) -> None:
        """`edits` come in order, and do not overlap."""
        # Where each edit starts and ends, in the original and in the edited text.
        self._before: list[int] = []
        self._after: list[int] = []
        pieces, copied_to, growth = [], 0, 0
        for start, end, replacement in edits:
            pieces += [original[copied_to:start], replacement]
            self._before += [start, end]
            self._after += [start + growth, start + growth + len(replacement)]
            copied_to, growth = end, self._after[-1] - end
        self.text = "".join(pieces) + original[copied_to:]

    def original_span(self, span: Span) -> Span:
        """A span that holds part of a replacement gets all that was replaced."""
        return _translate(span, self._after, self._before) if self._before else span

    def edited_span(self, span: Span) -> Span:
        return _translate(span, self._before, self._after) if self._before else span


def _translate(span: Span, edges: list[int], other_edges: list[int]) -> Span:
    def shift(passed: int) -> int:
        return other_edges[passed - 1] - edges[passed - 1] if passed else 0

    # After an odd number of edges, a position lies inside an edit.
    passed = bisect_right(edges, span[0])
    start = other_edges[passed - 1] if passed % 2 else span[0] + shift(passed)
    if span[0] == span[1]:
        return start, start
    passed = bisect_left(edges, span[1])
    return start, other_edges[passed] if passed % 2 else span[1] + shift(passed)
