"""English words: which exist, how common they are, and which are spelled nearly alike."""

import math
from collections import defaultdict
from functools import cache, lru_cache
from importlib.resources import files
from itertools import permutations

import numpy as np
import regex
import simplemma
from jellyfish import metaphone
from rapidfuzz import process
from rapidfuzz.distance import OSA
from spellchecker import SpellChecker
from wordfreq import get_frequency_dict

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
_RAREST = 1e-8  # The frequency at which wordfreq's list ends.
_SHORT_WORD_COUNT = 2700  # The spelling list has nearly every pair of letters, but as rarer abbreviations.


@cache
def _counts() -> dict[str, int]:
    return dict(SpellChecker().word_frequency.dictionary)


@cache
def _words_near_length(length: int) -> list[str]:
    return [word for word in _counts() if abs(len(word) - length) <= 3 and not word.endswith("'s")]


def is_listed(word: str) -> bool:
    """In the spelling list, which is American."""
    if len(word) == 1:
        return word in "ai"
    return _counts().get(word.removesuffix("'s"), 0) > (0 if len(word) > 2 else _SHORT_WORD_COUNT)


@cache
def _confusions() -> dict[str, set[str]]:
    found = defaultdict(set)
    for line in files(__package__).joinpath("confusions.txt").read_text("utf-8").splitlines():
        for group in () if line.startswith("#") else line.split():
            for word, other in permutations(group.split("/"), 2):
                found[word].add(other)
    return dict(found)


def confused_with(word: str) -> set[str]:
    """The words that writers are known to mix up with this one."""
    return _confusions().get(word, set())


@lru_cache(maxsize=1 << 16)
def is_attested(word: str) -> bool:
    """In the list of forms, which has British and technical words too, but also a few common misspellings."""
    return simplemma.is_known(word, "en")


def commonness(word: str) -> float:
    """From 0 to about 15 for `the`, in text from the web, which has its common misspellings too."""
    return math.log(get_frequency_dict("en", "large").get(word, _RAREST) / _RAREST)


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
