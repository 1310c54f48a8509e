"""Word errors against a reference, where each Chinese character counts as a word."""

import regex
from rapidfuzz.distance import Levenshtein

from pppl.tasks.reranking.markers import without_markers

_WORD = regex.compile(r"\p{Han}|[\w'--\p{Han}]+", regex.V1)


def words(text: str) -> list[str]:
    """Without markers, case or punctuation, which recognisers and references write differently."""
    found: list[str] = _WORD.findall(without_markers(text).lower().replace("’", "'"))
    return found


def word_errors(text: str, reference: str) -> int:
    return Levenshtein.distance(words(text), words(reference))
