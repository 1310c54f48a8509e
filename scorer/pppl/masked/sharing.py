"""Several distant masks in one pass, which makes a text's cost linear in its length."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pppl.masked.maskings import Mask

# A repeat is the best clue to a token, so hiding it too costs as much as hiding one 4 places away.
REPEAT_COST = 1 / 4
Clue = int | tuple[int, int]
"""A token, or a pair of neighbours: with one of a pair hidden in each place, neither can be copied."""


@dataclass
class _Shared:
    hide: list[int] = field(default_factory=list)
    read: list[int] = field(default_factory=list)
    clues: set[Clue] = field(default_factory=set)

    def cost(self, position: int, clues: set[Clue]) -> float:
        """How much one more mask would disturb the others, and they it."""
        return 1 / (position - self.hide[-1]) + REPEAT_COST * (not clues.isdisjoint(self.clues))


def share_passes(masks: Sequence[Mask], ids: Sequence[int], passes: int) -> list[Mask]:
    """Merges masks, given in text order, into `passes`. Only a word with more pieces than that needs more."""
    shared: list[_Shared] = []
    for hide, read in masks:
        clues = {clue for at in hide for clue in (ids[at], (ids[at - 1], ids[at]), (ids[at], ids[at + 1]))}
        free = [one for one in shared if one.hide[-1] < hide[0]] if len(shared) >= passes else []
        if free:
            chosen = min(free, key=lambda one: one.cost(hide[0], clues))
        else:
            shared.append(chosen := _Shared())
        chosen.hide += hide
        chosen.read += read
        chosen.clues |= clues
    return [Mask(one.hide, one.read) for one in shared]
