"""Chinese or English, told by script alone."""

from typing import Literal

import regex

from pppl.errors import TextError
from pppl.text.characters import HAN

Language = Literal["zh", "en"]
NEITHER_LANGUAGE = "The text is neither Chinese nor English. Score it with the multilingual model."

_LATIN_WORD = regex.compile(r"\p{Latin}+")
_SYLLABLES = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Hangul}]+")
_OTHER_WORD = regex.compile(
    r"[\p{L}--[\p{Han}\p{Latin}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Common}]]"
    r"[[\p{L}\p{M}]--[\p{Han}\p{Latin}]]*",
    regex.V1,
)


def is_chinese(text: str) -> bool:
    if text.isascii():
        return False
    han = len(HAN.findall(text))
    return han > 0 and han >= len(_LATIN_WORD.findall(text))


def language_of(text: str) -> Language:
    if not text.isascii() and _is_neither(text):
        raise TextError(NEITHER_LANGUAGE)
    return "zh" if is_chinese(text) else "en"


def _is_neither(text: str) -> bool:
    familiar = len(HAN.findall(text)) + len(_LATIN_WORD.findall(text))
    runs = _SYLLABLES.findall(text)
    syllables = sum(map(len, runs))
    # One run of kana is a quoted name; Japanese prose has them all through.
    throughout = len(runs) > 1 and 4 * syllables >= familiar
    return throughout or syllables + len(_OTHER_WORD.findall(text)) > familiar
