"""Word errors against a reference, where each Chinese character counts as a word."""

import regex
from rapidfuzz.distance import Levenshtein

_WORD = regex.compile(r"\p{Han}|[\w'--\p{Han}]+", regex.V1)


def words(text: str) -> list[str]:
    """Without case or punctuation, which recognisers and references write differently."""
    found: list[str] = _WORD.findall(text.lower().replace("’", "'"))
    return found


def word_errors(text: str, reference: str) -> int:
    return Levenshtein.distance(words(text), words(reference))
