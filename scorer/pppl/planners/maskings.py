"""What is hidden while a token is scored. Each masking turns a word's positions into masks."""

from collections.abc import Callable, Sequence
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
