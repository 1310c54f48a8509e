"""What is hidden while a token is scored, and how distant masks share a pass, which makes a text's cost linear."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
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
    hide: list[int]
    read: list[int]
    clues: set[Clue]


def _least_disturbed(shared: Sequence[_SharedPass], position: int, clues: set[Clue]) -> _SharedPass | None:
    """The first pass whose masks and a new one at `position` would disturb each other least, if any can take it."""
    best, least = None, math.inf
    for one in shared:
        distance = position - one.hide[-1]
        if distance > 0 and (cost := 1 / distance) < least:
            if not clues.isdisjoint(one.clues):
                cost += REPEAT_COST
            if cost < least:
                best, least = one, cost
    return best


def share_passes(masks: Sequence[Mask], ids: Sequence[int], passes: int) -> Sequence[Mask]:
    """Merges masks, given in text order, into `passes`. Only a word with more pieces than that needs more."""
    if len(masks) <= passes:
        return masks
    shared: list[_SharedPass] = []
    for hide, read in masks:
        clues = {clue for at in hide for clue in (ids[at], (ids[at - 1], ids[at]), (ids[at], ids[at + 1]))}
        if len(shared) >= passes and (chosen := _least_disturbed(shared, hide[0], clues)):
            chosen.hide += hide
            chosen.read += read
            chosen.clues |= clues
        else:
            shared.append(_SharedPass(list(hide), list(read), clues))
    return [Mask(one.hide, one.read) for one in shared]
