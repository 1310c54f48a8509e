"""The shapes, variants and readings of Chinese characters, mostly from Unihan, and how two of them differ in sound."""

from collections import defaultdict
from functools import cache, lru_cache
from importlib.resources import files
from itertools import product
from typing import NamedTuple

from pypinyin import Style, pinyin
from pypinyin.contrib.tone_convert import to_finals, to_initials, to_tone3
from rapidfuzz.distance import OSA
from wordfreq import get_frequency_dict

from pppl.text.characters import HAN


class Hanzi(NamedTuple):
    phonetic: str = ""
    """Classes of characters that share a phonetic component."""
    cangjie: str = ""
    variants: str = ""
    readings: str = ""
    """Its common ones, where it has several."""
    lookalikes: str = ""
    """The common characters that look most like it in print, nearest first."""


@cache
def _entries() -> dict[str, Hanzi]:
    lines = files(__package__).joinpath("unihan.tsv").read_text("utf-8").splitlines()
    return {line[0]: Hanzi(*line.split("\t")[1:]) for line in lines if not line.startswith("#")}


def entry(character: str) -> Hanzi:
    return _entries().get(character, Hanzi())


def likeness(written: str, meant: str) -> float:
    """From 0 to 2: up to 1 for looking alike in print, and 1 for being built of the same parts."""
    one, other = entry(written), entry(meant)
    close_codes = min(len(one.cangjie), len(other.cangjie)) >= 3 and OSA.distance(one.cangjie, other.cangjie) <= 1
    same_parts = close_codes or not set(one.phonetic.split()).isdisjoint(other.phonetic.split())
    rank = one.lookalikes.find(meant) + 1
    return same_parts + (rank**-0.3 if rank else 0)


def _is_in(encoding: str, character: str) -> bool:
    return bool(character.encode(encoding, "ignore"))


@cache
def is_simplified(character: str) -> bool:
    """Whether only simplified Chinese has it."""
    return bool(entry(character).variants) and not _is_in("big5", character)


@cache
def is_traditional(character: str) -> bool:
    """Whether simplified Chinese writes it another way."""
    variants = entry(character).variants
    return bool(variants) and _is_in("big5", character) and not (character in variants and _is_in("gb2312", character))


# Initials that are made in the same place or the same way, or that accents merge.
_NEAR_INITIALS = [
    set(group.split())
    for group in ("b p", "d t", "g k h", "f h", "n l r", "z zh j", "c ch q", "s sh x", "z c s", "zh ch sh r", "j q x")
]
_DISTANCES = {
    "other tone": 0.3,
    "merged final": 1,
    "near initial": 1.5,
    "rare reading": 2,
    "near final": 2.5,
    "other initial": 4,
    "other final": 4,
}
_ALIKE = 2.85


class _Syllable(NamedTuple):
    initial: str
    final: str
    tone: str


@cache
def _syllable(reading: str) -> _Syllable:
    plain = reading.rstrip("1234")
    return _Syllable(to_initials(plain), to_finals(plain) or plain, reading[len(plain) :])


@cache
def _readings(character: str) -> dict[_Syllable, bool]:
    """Each with whether it is rare."""
    first, *others = pinyin(character, Style.TONE3, heteronym=True)[0][:3]
    common = [first, *map(to_tone3, entry(character).readings.split())]
    return {_syllable(reading): reading not in common for reading in [*common, *others]}


def _merged(final: str) -> str:
    return final.removesuffix("g").replace("v", "u")


@lru_cache(maxsize=1 << 16)
def _between(one: _Syllable, other: _Syllable) -> float:
    found = [] if one.tone == other.tone else ["other tone"]
    if one.initial != other.initial:
        near = any({one.initial, other.initial} <= group for group in _NEAR_INITIALS)
        found.append("near initial" if near else "other initial")
    if one.final != other.final:
        edits = OSA.distance(_merged(one.final), _merged(other.final))
        found.append("merged final" if edits == 0 else "near final" if edits == 1 else "other final")
    return sum(_DISTANCES[name] for name in found)


@lru_cache(maxsize=1 << 16)
def sound_distance(written: str, meant: str) -> float:
    """Between their nearest readings: 0 for the same sound, and about 8 for sounds with nothing in common."""
    return min(
        _between(ours, theirs) + (_DISTANCES["rare reading"] if rare or also_rare else 0)
        for ours, rare in _readings(written).items()
        for theirs, also_rare in _readings(meant).items()
    )


def sound_alike(written: str, meant: str) -> bool:
    return sound_distance(written, meant) <= _ALIKE


@cache
def _typed(character: str) -> list[str]:
    """What a person types for it, which has no tone."""
    return sorted({each.initial + each.final for each, rare in _readings(character).items() if not rare})


@cache
def _words_by_keys() -> dict[tuple[str, ...], list[str]]:
    found = defaultdict(list)
    for word in get_frequency_dict("zh", "small"):
        if len(word) == 2 and all(map(HAN.match, word)):
            for keys in product(*map(_typed, word)):
                found[keys].append(word)
    return dict(found)


def homophones(word: str) -> list[str]:
    """The words of two characters that an input method offers for the same keys, and that share none with this."""
    offered = (other for keys in product(*map(_typed, word)) for other in _words_by_keys().get(keys, ()))
    return [other for other in dict.fromkeys(offered) if other[0] != word[0] and other[1] != word[1]]
