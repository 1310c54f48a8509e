"""What tells prose from lists, menus, markup and code, which a model finds just as predictable."""

import math
from itertools import pairwise

import regex

from pppl.text.characters import HAN

_WORD = regex.compile(r"\p{Han}|[\p{L}--\p{Han}]+(?:['’][\p{L}--\p{Han}]+)?", regex.V1)
_LETTER = regex.compile(r"\p{L}")
# Symbols, `user.name` and `getName`, but not `e.g.`, `iPhone` or `McDonald`.
_CODE = regex.compile(r"[<>{}\[\]=_|\\/#@*^~+`【】／｜·•]|\p{Ll}{2}[.:(]\p{L}|\b\p{Ll}{2,}\p{Lu}")
# What parts the items of a list. In Chinese, a space does.
_SEPARATOR = regex.compile(r"(?:[,;:|/>·•，、；：／｜\t]|\s-\s|(?<=\p{Han})[\s_-]|\s(?=\p{Han}))+")
_SAID_TWICE = regex.compile(r"(?<!\S)((?:\S++ ){1,4}?)\1")  # People double a phrase; spam scatters its keywords.
# A reply may be one word, as a menu item is, but only the reply ends as a sentence does.
_CLOSED_WORD = regex.compile(r"(?:\p{L}{2}|\p{Han})[.!?。！？…]+\W*$")
_SHORT_ITEM = 3  # In words.


def prose_features(sentence: str, common_share: float) -> dict[str, float]:
    """`common_share` is that of the language's commonest tokens, such as `the` and `的`, among its words' tokens."""
    words = _WORD.findall(sentence)
    spelt = [word for word in words if not HAN.match(word)]
    size = _size(words)
    items = [length for item in _SEPARATOR.split(sentence) if (length := _size(_WORD.findall(item)))] or [0]
    short_items = sum(length < _SHORT_ITEM for length in items[1:])
    visible = len("".join(sentence.split()))
    capitalised = sum(word[0].isupper() for word in spelt[1:]) * (not sentence.isupper())
    said_once = _SAID_TWICE.sub(r"\1", " ".join([*words, ""]).lower()).split()
    terms = [word for word in said_once if len(word) > 3] + _han_pairs(said_once)
    return {
        "letters": len(_LETTER.findall(sentence)) / max(1, visible),
        "under two words": 0 if size >= 2 or _CLOSED_WORD.search(sentence) else 2 - size,
        "code marks": math.sqrt(min(1, len(_CODE.findall(sentence)) / max(1, size))),
        "common words": min(common_share, 0.2),
        "longest item": math.log(min(1 + max(items), 9)),
        "short items": math.log1p(min(6, short_items)) * len(items) / (len(items) + size),
        "capitals": capitalised / max(2, size),
        "repeated words": 1 - len(set(terms)) / len(terms) if 0 < len(terms) <= 20 else 0,
    }


def _size(words: list[str]) -> float:
    """In words, of which a Chinese character is about two thirds."""
    return sum(2 / 3 if HAN.match(word) else 1 for word in words)


def _han_pairs(words: list[str]) -> list[str]:
    return [first + second for first, second in pairwise(words) if HAN.match(first)]
