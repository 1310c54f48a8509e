"""Which tokens merely copy earlier ones. A model predicts a copy from its original, so repeats look fluent."""

from collections.abc import Hashable
from itertools import pairwise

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
