"""Chinese, English or neither."""

import gzip
import math
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import msgpack
import regex

from pppl.distribution import Vocabulary
from pppl.errors import TextError
from pppl.text.characters import HAN, LATIN_WORD, is_chinese

Language = Literal["zh", "en"]
NAMES: dict[Language, str] = {"zh": "Chinese", "en": "English"}
NEITHER_LANGUAGE = "The text is neither Chinese nor English. Score it with the multilingual model."

_WORDS: dict[Language, str] = {"zh": r"\p{Han}+", "en": r"[A-Za-z]{2,}"}
_WORKING_VOCABULARY: dict[Language, int] = {"zh": 2000, "en": 5000}
_PLAIN_WORD = regex.compile(r"(?<!\S)\p{P}?(\p{Latin}++(?:['’-]\p{Latin}++)*+)(?=\p{P}*+(?!\S))")
_SAMPLE_CHARACTERS, _FEWEST_WORDS = 1000, 3
_IN_LATIN_LETTERS = "ca cs da de es fi fil fr hu id is it lt lv nb nl pl pt ro sh sk sl sv tr vi".split()
# These three are in nats. A text is another language's only if its words are far likelier there than in English.
_CLEAR_LEAD, _UNLISTED_WORD = 10, -16
_USUAL_ENGLISH_WORD = -10  # English that is no rarer than this needs no other list, and those take time to load.
_SYLLABLES = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Hangul}][\p{Hiragana}\p{Katakana}\p{Hangul}ー]*")
_OTHER_WORD = regex.compile(
    r"[\p{L}--[\p{Han}\p{Latin}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Common}]]"
    r"[[\p{L}\p{M}]--[\p{Han}\p{Latin}]]*",
    regex.V1,
)


def language_of(text: str) -> Language:
    if not text.isascii() and _is_neither(text):
        raise TextError(NEITHER_LANGUAGE)
    if is_chinese(text):
        return "zh"
    # Code, addresses and single words look like any language, so only a few plain words in a row are asked about.
    words = _PLAIN_WORD.findall(text[:_SAMPLE_CHARACTERS])
    if len(words) >= _FEWEST_WORDS and _is_surely_not_english(" ".join(words)):
        raise TextError(NEITHER_LANGUAGE)
    return "en"


def words_by_centibel(language: str) -> list[list[str]]:
    """wordfreq's small list, commonest first. Importing that package would take far longer than reading its file."""
    package = find_spec("wordfreq")
    assert package and package.origin
    packed = (Path(package.origin).parent / "data" / f"small_{language}.msgpack.gz").read_bytes()
    _header, *groups = msgpack.unpackb(gzip.decompress(packed))
    return list(groups)


@cache
def _log_frequencies(language: str) -> dict[str, float]:
    # Other languages need only the words above 1 in 100,000.
    groups = words_by_centibel(language)[: None if language == "en" else 500]
    return {word: -place * math.log(10) / 100 for place, group in enumerate(groups) for word in group}


@lru_cache(4096)  # A text is asked about when it is counted, routed and rated, all within one batch of this size.
def _is_surely_not_english(text: str) -> bool:
    words = text.casefold().replace("’", "'").replace("-", " ").split()

    def log_likelihood(language: str) -> float:
        known = _log_frequencies(language)
        return sum([known.get(word, _UNLISTED_WORD) for word in words])

    if (english := log_likelihood("en")) > _USUAL_ENGLISH_WORD * len(words):
        return False
    return max(map(log_likelihood, _IN_LATIN_LETTERS)) - english > _CLEAR_LEAD


def _is_neither(text: str) -> bool:
    familiar = len(HAN.findall(text)) + len(LATIN_WORD.findall(text))
    runs = _SYLLABLES.findall(text)
    syllables = sum(map(len, runs))
    # One run of kana is a quoted name, and two lone ones are a smiley; Japanese prose has them all through.
    throughout = len(runs) > 1 and syllables > 2 and 4 * syllables >= familiar
    return throughout or syllables + len(_OTHER_WORD.findall(text)) > familiar


@lru_cache(maxsize=8)
def languages_of(vocabulary: Vocabulary) -> set[Language]:
    """Those of which a model has a working vocabulary or, as a small model may, about as many words as of the other."""
    counts = {
        name: sum(map(bool, map(regex.compile(word).fullmatch, vocabulary.words))) for name, word in _WORDS.items()
    }
    enough = max(1, max(counts.values()) / 2)
    return {name for name, count in counts.items() if count >= min(_WORKING_VOCABULARY[name], enough)}
