"""How much of a text merely repeats itself. A model copies repeats, so they look fluent."""

import re
from collections.abc import Sequence

from pppl.score import TokenScore
from pppl.text.characters import UNIT

_STRETCH = 4
_ASCII_UNIT = re.compile(r"\w+|\S", re.ASCII)  # What `UNIT` finds in ASCII, found faster.


def repetition(text: str, tokens: Sequence[TokenScore]) -> float:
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
    return sum(repeated[token.start] for token in tokens) / len(tokens)
