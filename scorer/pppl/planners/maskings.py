"""What is hidden while a token is scored, and how distant masks share a pass, which makes a text's cost linear."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pppl.options import Masking


class Mask(NamedTuple):
    hide: Sequence[int]
    read: Sequence[int]


def _token(word: range) -> list[Mask]:
    return [Mask([position], [position]) for position in word]


def _word(word: range) -> list[Mask]:
    return [Mask(range(position, word.stop), [position]) for position in word]


def _whole_word(word: range) -> list[Mask]:
    return [Mask(word, word)]


MASKINGS: dict[Masking, Callable[[range], list[Mask]]] = {
    "token": _token,
    "word": _word,
    "whole-word": _whole_word,
}


# Another copy of a token is the best clue to it. Hiding that too disturbs as much as a mask 4 places away.
REPEAT_COST = 1 / 4
Clue = int | tuple[int, int]
"""A token or a pair of neighbours, from which the model could copy a masked token if the text has it twice."""


@dataclass
class _SharedPass:
    hide: list[int] = field(default_factory=list)
    read: list[int] = field(default_factory=list)
    clues: set[Clue] = field(default_factory=set)

    def cost(self, position: int, clues: set[Clue]) -> float:
        """How much a mask at `position` and the masks already in this pass would disturb each other."""
        return 1 / (position - self.hide[-1]) + REPEAT_COST * (not clues.isdisjoint(self.clues))


def share_passes(masks: Sequence[Mask], ids: Sequence[int], passes: int) -> list[Mask]:
    """Merges masks, given in text order, into `passes`. Only a word with more pieces than that needs more."""
    shared: list[_SharedPass] = []
    for hide, read in masks:
        clues = {clue for at in hide for clue in (ids[at], (ids[at - 1], ids[at]), (ids[at], ids[at + 1]))}
        free = [one for one in shared if one.hide[-1] < hide[0]] if len(shared) >= passes else []
        if free:
            chosen = min(free, key=lambda one: one.cost(hide[0], clues))
        else:
            shared.append(chosen := _SharedPass())
        chosen.hide += hide
        chosen.read += read
        chosen.clues |= clues
    return [Mask(one.hide, one.read) for one in shared]
