"""English words: which exist, how common they are, and which are spelled nearly alike."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files
from itertools import permutations, product
from typing import Literal

import numpy as np
import regex
import simplemma
from jellyfish import metaphone
from rapidfuzz import process
from rapidfuzz.distance import OSA, LCSseq, Prefix
from spellchecker import SpellChecker
from wordfreq import get_frequency_dict

from pppl.tasks.check.candidates import Features, ScreenedText, Unit
from pppl.text.edits import Edit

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
COMMON = 6.0
"""The commonness of a word that is met a few times in a million."""
_RAREST = 1e-8  # The frequency at which wordfreq's list ends.
_REGULAR_ENDINGS = {"plain": (), "s": ("s",), "past": ("ed", "s"), "ing": ("ing",)}
_DEVOICED = str.maketrans("BJ", "PX")
_WELL_KNOWN_COUNT = 200
_SHORT_WORD_COUNT = 2700  # The spelling list has nearly every pair of letters, but as rarer abbreviations.


def plain(word: str) -> str:
    """As the lists spell it."""
    return word.lower().replace("’", "'")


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


def _groups(name: str) -> list[list[str]]:
    lines = files(__package__).joinpath(name).read_text("utf-8").splitlines()
    return [group.split("/") for line in lines if not line.startswith("#") for group in line.split()]


@cache
def _confusions() -> dict[str, set[str]]:
    found = defaultdict(set)
    for group in _groups("confusions.txt"):
        for word, other in permutations(group, 2):
            found[word].add(other)
    return dict(found)


@cache
def shorthand() -> dict[str, list[str]]:
    return {short: meanings for short, *meanings in _groups("shorthand.txt")}


def confused_with(word: str) -> set[str]:
    """The words that writers are known to mix up with this one."""
    return _confusions().get(word, set())


@lru_cache(maxsize=1 << 16)
def is_attested(word: str) -> bool:
    """In the list of forms, which has British and technical words too, but also a few common misspellings."""
    return simplemma.is_known(word, "en")


def frequency(word: str) -> float:
    """In text from the web, which has its common misspellings too."""
    return float(get_frequency_dict("en", "large").get(word, _RAREST))


def commonness(word: str) -> float:
    """From 0 to about 15 for `the`."""
    return math.log(frequency(word) / _RAREST)


@lru_cache(maxsize=1 << 16)
def lemma(word: str) -> str:
    return simplemma.lemmatize(word, "en").lower()


def inflection(word: str) -> Literal["plain", "s", "past", "ing"]:
    """Judged by its ending. Irregular plurals pass for past forms."""
    if word == lemma(word) or word in ("am", "are"):
        return "plain"
    return "ing" if word.endswith("ing") else "s" if word.endswith("s") and word != "was" else "past"


def regular_forms(word: str) -> list[str]:
    """What it would be if its ending were simply added, as in `tryed`, `hireing` and `childs`."""
    return [lemma(word) + ending for ending in _REGULAR_ENDINGS[inflection(word)] if word.isalpha()]


def are_regional_twins(one: str, other: str) -> bool:
    return _REGIONAL.sub("", one) == _REGIONAL.sub("", other)


@lru_cache(maxsize=4096)
def spelled_alike(written: str, most_edits: int) -> list[str]:
    """Listed words within `most_edits`, or one edit more if they sound the same."""
    words = _words_near_length(len(written))
    (distances,) = process.cdist([written], words, scorer=OSA.distance, score_cutoff=most_edits + 1)
    sound, near = metaphone(written), np.flatnonzero((distances > 0) & (distances <= most_edits + 1))
    return [words[index] for index in near if distances[index] <= most_edits or metaphone(words[index]) == sound]


def _sound(word: str) -> str:
    """Metaphone's consonants, with no difference between the voiced and the voiceless."""
    return metaphone(word).translate(_DEVOICED)


@cache
def _words_by_sound() -> dict[str, list[str]]:
    found = defaultdict(list)
    for word, count in _counts().items():
        if count > _WELL_KNOWN_COUNT and word.isalpha():
            found[_sound(word)].append(word)
    return dict(found)


def sounding_alike(written: str) -> list[str]:
    """Well-known words that may have been spelled so by ear. They still share half of their letters with it."""
    alike = _words_by_sound().get(_sound(written), []) if len(written) > 4 else []
    return [word for word in alike if OSA.normalized_distance(written, word) <= 0.5]


DRAWN_OUT = regex.compile(r"(.)\1\1+")
_REPEATED_LETTER = regex.compile(r"(.)\1+")
_VOWEL = regex.compile("[aeiouy]")
_SENTENCE_START = regex.compile(r"(?:^|[.!?:\n])[\s\"'“‘(]*\Z", regex.REVERSE)
_KEYS = {
    letter: complex(column + indent, row)
    for row, (indent, letters) in enumerate([(0, "qwertyuiop"), (0.25, "asdfghjkl"), (0.75, "zxcvbnm")])
    for column, letter in enumerate(letters)
}


def keys_beside(letter: str) -> list[str]:
    """On a QWERTY keyboard."""
    return [other for other, at in _KEYS.items() if letter in _KEYS and 0 < abs(at - _KEYS[letter]) < 1.3]


def is_near(written: str, meant: str) -> bool:
    edits = OSA.distance(written, meant)
    return edits == 1 or (edits == 2 and (metaphone(written) == metaphone(meant) or sorted(written) == sorted(meant)))


def is_subsequence(short: str, long: str) -> bool:
    return LCSseq.similarity(short, long) == len(short)


def shortened(written: str) -> Iterator[str]:
    """`sooo` as `so` and `soo`."""
    parts = DRAWN_OUT.split(written, maxsplit=4)
    return map("".join, product(*[[part, part * 2] if index % 2 else [part] for index, part in enumerate(parts)]))


def _hits_the_next_key(written: str, meant: str) -> bool:
    """In the place of the right key, or along with it."""
    if len(written) < len(meant) or OSA.distance(written, meant) != 1:
        return False
    at = Prefix.similarity(written, meant)
    aimed_at = meant[at] if len(written) == len(meant) else meant[max(0, at - 1) : at + 1]
    return written[at] not in aimed_at and not set(aimed_at).isdisjoint(keys_beside(written[at]))


def differences(written: str, meant: str) -> Features:
    edits = OSA.distance(DRAWN_OUT.sub(r"\1", written), meant)
    return {
        "edits": min(edits, 3),
        "edits for each letter": edits / len(meant),
        "length": math.log(len(written)),
        "same sound": metaphone(written) == metaphone(meant),
        "doubled letter": _REPEATED_LETTER.sub(r"\1", written) == _REPEATED_LETTER.sub(r"\1", meant),
        "same consonants": _VOWEL.sub("", written) == _VOWEL.sub("", meant),
        "same letters": sorted(written) == sorted(meant),
        "letters left out": is_subsequence(written, meant),
        "next key": _hits_the_next_key(written, meant),
        "other first letter": written[0] != meant[0],
        "other last letter": written[-1] != meant[-1],
    }


def capitals(screened: ScreenedText, unit: Unit) -> Features:
    text = screened.text
    if not unit.text[0].isupper():
        return {"capital inside": False}
    words = regex.findall(r"\p{Latin}{4,}", text)
    in_title = screened.is_fragment and len(words) > 1 and all(word[0].isupper() for word in words)
    starts_sentence = in_title or bool(_SENTENCE_START.search(text, 0, unit.start))
    return {"capital at the start": starts_sentence, "capital inside": not starts_sentence}


def replacing(screened: ScreenedText, unit: Unit, meant: str) -> Edit:
    """With the writer's capitals, and the writer's kind of apostrophe."""
    text, written = screened.text, unit.text
    meant = regex.sub(r"^i\b", "I", meant).replace("'", "’" if "’" in text and "'" not in text else "'")
    if len(written) > 1 and written.isupper():
        meant = meant.upper()
    elif written[0].isupper() and written != "I":
        meant = meant[0].upper() + meant[1:]
    return Edit(unit.start, unit.end, meant)
