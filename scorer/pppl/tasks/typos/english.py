"""English slips: a word that is spelled or sounds nearly like the right one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
import regex
from jellyfish import metaphone
from rapidfuzz import process
from rapidfuzz.distance import OSA

from pppl.distribution import Distribution, Vocabulary
from pppl.options import Masking
from pppl.query import Query
from pppl.score import TokenScore
from pppl.tasks.typos.slips import Slip, Suspect

masking: Masking = "word"
stretch = 300
reach = 2
weights: Mapping[str, float] = {
    "any slip": -1.8,
    "gain": 0.29,
    "confidence": 0.28,
    "neighbours": 0.04,
    "one edit": -0.62,
    "two edits": -5.13,
    "same sound": 1.22,
    "other ending": -2.66,
    "other first letter": 0.24,
    "a known word": 0.16,
    "a known stem": 0.71,
    "short": -0.46,
    "capitalised": -2.68,
    # Not fitted: the tuning text has few of these slips, and leaves most of its own unmarked.
    "homophone": -0.62,
    "apostrophe": -0.15,
    "nearly a long word": 1.0,
}

# Not a part of an address, a path, a number or an identifier.
_WORD = regex.compile(r"(?<![\w'’@/\\#.-])[A-Za-z]+(?:['’][a-z]+)?(?![\w@/\\]|[.'’-]\w)")
_ADDRESS = regex.compile(r"(?<!\S)\S*?(?:://|www\.|\w[@=]\w)\S*")
_SENTENCE_START = regex.compile(r"(?r)(?:^|[.!?\n])[\s\"'“‘(]*\Z")
_ENDING = regex.compile(r"(?:e?s|e?d|ing|ly|ers?|est|ness|ful|less|able|ish)$")
_CONTRACTIONS = [
    ("its", "it's"),
    ("your", "you're"),
    ("their", "they're"),
    ("there", "they're"),
    ("whose", "who's"),
    ("were", "we're"),
]
_ALTERNATIVES = _CONTRACTIONS + [pair[::-1] for pair in _CONTRACTIONS]
# British and American spellings are both right.
_REGIONAL = regex.compile(
    r"(?<=\w\wo)u(?=r)|(?<=\w{3}l)l(?=ed|ing|er)|(?<=\w{3}[iy])[sz](?=e|ing|ation)|(?<=\w{3}n)[cs](?=e)|(?<=\w\w[tb])(?:re|er)(?=s?$)"
)


def _first_vowel(word: str) -> str:
    return next((letter for letter in word if letter in "aeiou"), "")


@lru_cache(maxsize=4)
def _plain_words(vocabulary: Vocabulary) -> list[str]:
    return [word for word in vocabulary.words if word.isascii() and word.isalpha() and word.islower()]


def suspects(text: str, tokens: Sequence[TokenScore]) -> Iterator[Suspect]:
    for word in _WORD.finditer(_ADDRESS.sub(lambda address: "/" * len(address[0]), text)):
        is_name = word[0][0].isupper() and not _SENTENCE_START.search(text, 0, word.start())
        pieces = [token for token in tokens if word.start() <= token.start < word.end()]
        if pieces and len(word[0]) > 1 and word[0][1:].islower() and not is_name:
            blank = Query(text, word.span(), distributions=True, blank=True)
            yield Suspect(word.span(), pieces, blank if len(pieces) > 1 else None)


def slips(text: str, suspect: Suspect, expected: Sequence[Distribution]) -> Iterator[Slip]:
    source, there = text[slice(*suspect.span)], expected[0]
    written, known = source.lower().replace("’", "'"), there.vocabulary.words

    def slip(meant: str, *traits: str) -> Slip:
        cased = meant.capitalize() if source[0].isupper() else meant
        ids = [there.vocabulary.words[form] for form in (meant, cased) if form in there.vocabulary.words]
        logprob = float(there.logprobs[ids].max(initial=-math.inf))
        return Slip(suspect.span, cased, logprob if logprob > -math.inf else None, traits)

    yield from (slip(meant, "apostrophe") for one, meant in _ALTERNATIVES if one == written)
    if "'" in written:
        return
    stem = _ENDING.sub("", written)
    state = {
        "a known word": written in known,
        "a known stem": written not in known and len(stem) > 2 and (stem in known or f"{stem}e" in known),
        "capitalised": source[0].isupper(),
        "short": len(written) <= 3,
    }
    words = _plain_words(there.vocabulary)
    (distances,) = process.cdist([written], words, scorer=OSA.distance, score_cutoff=2)
    for index in np.flatnonzero((distances > 0) & (distances <= 2)):
        meant, edits = words[index], int(distances[index])
        same_sound = metaphone(meant) == metaphone(written)
        if _REGIONAL.sub("", meant) == _REGIONAL.sub("", written) or (
            edits == 2 and state["a known word"] and not same_sound
        ):
            continue
        # Metaphone ignores vowels, so to it `haul` is `hill`.
        homophone = state["a known word"] and same_sound and _first_vowel(meant) == _first_vowel(written)
        traits = state | {
            "one edit" if edits == 1 else "homophone" if homophone else "two edits": True,
            "same sound": same_sound,
            # Long words are seldom one keystroke apart by chance.
            "nearly a long word": edits == 1 and len(written) > 5 and not any(state.values()),
            "other ending": _ENDING.sub("", meant).rstrip("e") == stem.rstrip("e"),
            "other first letter": meant[0] != written[0],
        }
        yield slip(meant, *(name for name, holds in traits.items() if holds))
