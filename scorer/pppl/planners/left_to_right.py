"""True log-likelihood: each token is predicted from those before it, so one pass scores them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pppl.engines.base import Pass
from pppl.options import Options
from pppl.planners.base import Family, OffsetPass, Planner
from pppl.planners.passages import Passage

LEFT_TO_RIGHT = Family(description="it reads left to right, in one pass", refused_options=("masking", "passes"))
_LONGEST_DEFAULT_WINDOW = 2048  # Newer models allow far more than a CPU can attend over.


def strided(passage: Passage, opening: Sequence[int], capacity: int, overlap: int) -> Iterator[OffsetPass]:
    """Windows of `capacity` tokens after `opening`. Each repeats at least `overlap` earlier tokens as context."""
    ids, wanted = passage.tokens.ids, passage.scored
    start, left = wanted.start, max(0, min(wanted.start - overlap, wanted.stop - capacity))
    while start < wanted.stop:
        stop, offset = min(wanted.stop, left + capacity), left - len(opening)
        window = np.array([*opening, *ids[left:stop]], np.int64)
        yield OffsetPass(Pass(window, range(start - offset, stop - offset)), offset)
        # The last window could hold more context, but then a token's score would depend on how much text follows.
        start, left = stop, stop - overlap


@dataclass(frozen=True, kw_only=True)
class LeftToRightPlanner(Planner):
    start_id: int
    end_id: int | None = None
    """The token to score after each text, for a model that was trained on whole texts with their ends."""
    longest: int
    """Most tokens in a pass. The start token is not counted, since the last token is predicted but never seen."""
    memory: int | None = None
    """How many tokens the model sees before each, if it sees no further back than that."""
    family: Family = LEFT_TO_RIGHT

    def window(self, options: Options) -> int:
        return min(self.longest, options.window or _LONGEST_DEFAULT_WINDOW)

    def passes(self, passage: Passage, options: Options) -> Iterator[OffsetPass]:
        window = self.window(options)
        return strided(passage, [self.start_id], window, window // 2 if self.memory is None else self.memory)

    def rows(self, scored: int, length: int, options: Options) -> float:
        window = self.window(options)
        overlapping = max(0, scored - window) if self.memory is None else 0
        return min(length, max(scored, window)) + overlapping + 1

    def settings(self, options: Options) -> dict[str, object]:
        return {"window": self.window(options)} if self.memory is None else {}

    def scored_end_id(self, options: Options) -> int | None:
        return self.end_id
