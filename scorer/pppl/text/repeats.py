"""Repeats. A model predicts a copy from its original, so repeated text looks far more natural than it is."""

import re
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise

from pppl.score import TokenScore
from pppl.text.characters import UNIT
from pppl.text.tokens import Tokens

_PHRASE = 4  # This many tokens are a copy wherever they come again. Two or three are only right after themselves.
_NOTABLE_SHARE = 0.1


def find_copies(tokens: Tokens, part: range) -> dict[int, int | None]:
    """The index of each copy in `part`, with that of its original, or None for a mark between two copies.

    Empty unless they are a notable share of the part: all long texts repeat a few names.
    """
    places = list(filter(tokens.is_word_piece, part))
    keys = [_key(tokens, index) for index in places]
    if len(set(pairwise(keys))) >= len(keys) - 1:
        return {}
    earlier: dict[int, int] = {}
    for size in range(2, _PHRASE + 1):
        last_seen: dict[tuple[Hashable, ...], int] = {}
        for at, phrase in enumerate(zip(*(keys[offset:] for offset in range(size)), strict=False)):
            if (seen := last_seen.get(phrase)) is not None and (size == _PHRASE or at - seen <= size):
                earlier |= {places[at + offset]: places[seen + offset] for offset in range(size)}
            last_seen[phrase] = at
    if len(earlier) < _NOTABLE_SHARE * len(places):
        return {}
    copies: dict[int, int | None] = {}
    for index, source in sorted(earlier.items()):
        copies[index] = copies.get(source, source)
    for before, after in pairwise(places):
        if before in earlier and after in earlier:
            copies |= dict.fromkeys(range(before + 1, after))
    return copies


def _key(tokens: Tokens, index: int) -> Hashable:
    """Case makes no difference, and digits never match, since 1000 is no repeat."""
    label = tokens.labels[index]
    if label.lstrip("#").isdigit():
        return "digits", index
    return label.lower() if label.isascii() else tokens.ids[index]


_STRETCH = 4
_ASCII_UNIT = re.compile(r"\w+|\S", re.ASCII)  # What `UNIT` finds in ASCII, found faster.


def repetition(text: str, get_tokens: Callable[[], Sequence[TokenScore]]) -> float:
    """The share of tokens inside a stretch of four words or Han characters that has come before.

    Stretches are counted in the text, so that every model means the same by them.
    """
    units = _ASCII_UNIT.findall(text.lower()) if text.isascii() else [unit.lower() for unit in UNIT.findall(text)]
    size = max(2, min(_STRETCH, len(units) // 2))  # A very short text has only short stretches.
    if len(units) - len(set(units)) < size:  # Too few units recur to fill a stretch.
        return 0.0
    stretches = list(zip(*(units[offset:] for offset in range(size)), strict=False))
    if len(set(stretches)) == len(stretches):
        return 0.0
    spans = [unit.span() for unit in UNIT.finditer(text)]
    repeated = bytearray(len(text) + 1)
    first_seen: dict[tuple[str, ...], int] = {}
    for index, stretch in enumerate(stretches):
        # A few marks in a row, as in an ellipsis, are no phrase.
        if first_seen.setdefault(stretch, index) != index and (size == _STRETCH or any(map(str.isalnum, stretch))):
            start, end = spans[index][0], spans[index + size - 1][1]
            repeated[start:end] = b"\1" * (end - start)
    tokens = get_tokens()
    return sum(repeated[token.start] for token in tokens) / len(tokens)
