"""How the sound of one Chinese character differs from another's."""

from functools import cache, lru_cache
from typing import NamedTuple

from pypinyin import Style, pinyin
from pypinyin.contrib.tone_convert import to_finals, to_initials, to_tone3
from rapidfuzz.distance import OSA

from pppl.tasks.typos.unihan import entry

# Initials that are made in the same place or the same way, or that accents merge.
_NEAR_INITIALS = [
    set(group.split())
    for group in ("b p", "d t", "g k h", "f h", "n l r", "z zh j", "c ch q", "s sh x", "z c s", "zh ch sh r", "j q x")
]
# Only to choose among a character's readings, and to tell near from far. The evidence has weights of its own.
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


@lru_cache(maxsize=4096)
def _readings_in(word: str, index: int) -> dict[_Syllable, bool]:
    spoken = pinyin(word, Style.TONE3)  # A run of other characters is one item.
    return _readings(word[index]) | ({_syllable(spoken[index][0]): False} if len(spoken) == len(word) else {})


def _merged(final: str) -> str:
    return final.removesuffix("g").replace("v", "u")


@lru_cache(maxsize=1 << 16)
def _between(one: _Syllable, other: _Syllable) -> list[str]:
    found = ["other tone"] * (one.tone != other.tone)
    if one.initial != other.initial:
        near = any({one.initial, other.initial} <= group for group in _NEAR_INITIALS)
        found.append("near initial" if near else "other initial")
    if one.final != other.final:
        edits = OSA.distance(_merged(one.final), _merged(other.final))
        found.append("merged final" if edits == 0 else "near final" if edits == 1 else "other final")
    return found


def _distance(differences: list[str]) -> float:
    return sum(_DISTANCES[name] for name in differences)


@lru_cache(maxsize=1 << 16)
def differences(written: str, word: str, index: int = 0) -> list[str]:
    """Between the nearest readings of `written` and of a character in its word."""
    return min(
        (
            _between(ours, theirs) + ["rare reading"] * (rare or also_rare)
            for ours, rare in _readings(written).items()
            for theirs, also_rare in _readings_in(word, index).items()
        ),
        key=_distance,
    )


def are_slight(found: list[str]) -> bool:
    return _distance(found) <= _ALIKE


def sound_alike(written: str, meant: str) -> bool:
    return are_slight(differences(written, meant))
