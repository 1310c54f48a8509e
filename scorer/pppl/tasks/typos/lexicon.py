"""English words: which exist, how common they are, and which are spelled nearly alike."""

import math
from functools import cache, lru_cache

import numpy as np
import regex
import simplemma
from jellyfish import metaphone
from rapidfuzz import process
from rapidfuzz.distance import OSA
from spellchecker import SpellChecker

# What differs between British and American spellings.
_REGIONAL = regex.compile(
    r"""
        (?<=\w\wo)u(?=r)                      # colour
      | (?<=\w{3}l)l(?=ed|ing|er|or|ous)      # travelled
      | (?<=\w{3}[iy])[sz](?=e|ing|ation)     # realise
      | (?<=\w{3}n)[cs](?=e)                  # defence
      | (?<=\w\w[tb])(?:re|er)(?=s?$)         # centre
    """,
    regex.VERBOSE,
)
_RAREST = 50  # The count that the list gives to the words that its corpus lacks.


@cache
def _counts() -> dict[str, int]:
    return dict(SpellChecker().word_frequency.dictionary)


@cache
def _words_near_length(length: int) -> list[str]:
    return [word for word in _counts() if abs(len(word) - length) <= 3 and not word.endswith("'s")]


def is_listed(word: str) -> bool:
    """In the spelling list, which is American. It also lists nearly every pair of letters, as an abbreviation."""
    return word in _counts()


@lru_cache(maxsize=1 << 16)
def is_attested(word: str) -> bool:
    """In the list of forms, which has British and technical words too, but also a few common misspellings."""
    return simplemma.is_known(word, "en")


def commonness(word: str) -> float:
    """From 0 for the rarest words to about 14 for `the`."""
    return math.log(max(_counts().get(word, 0), _RAREST) / _RAREST)


@lru_cache(maxsize=1 << 16)
def lemma(word: str) -> str:
    return simplemma.lemmatize(word, "en").lower()


def are_regional_twins(one: str, other: str) -> bool:
    return _REGIONAL.sub("", one) == _REGIONAL.sub("", other)


@lru_cache(maxsize=4096)
def spelled_alike(written: str, most_edits: int) -> list[str]:
    """Listed words within `most_edits`, or one edit more if they sound the same."""
    words = _words_near_length(len(written))
    (distances,) = process.cdist([written], words, scorer=OSA.distance, score_cutoff=most_edits + 1)
    sound, near = metaphone(written), np.flatnonzero((distances > 0) & (distances <= most_edits + 1))
    return [words[index] for index in near if distances[index] <= most_edits or metaphone(words[index]) == sound]
