"""What Unicode's Unihan database says of a Chinese character."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

from rapidfuzz.distance import OSA


class Entry(NamedTuple):
    phonetic: str = ""
    """Classes of characters that share a phonetic component."""
    cangjie: str = ""
    variants: str = ""
    readings: str = ""
    """Its common ones, where it has several."""
    corners: str = ""
    """A digit for the shape of each of its four corners."""


@cache
def _entries() -> dict[str, Entry]:
    lines = files(__package__).joinpath("unihan.tsv").read_text("utf-8").splitlines()
    return {line[0]: Entry(*line.split("\t")[1:]) for line in lines if not line.startswith("#")}


def entry(character: str) -> Entry:
    return _entries().get(character, Entry())


def look_alike(written: str, meant: str) -> bool:
    one, other = entry(written), entry(meant)
    close_codes = min(len(one.cangjie), len(other.cangjie)) >= 3 and OSA.distance(one.cangjie, other.cangjie) <= 1
    return close_codes or not set(one.phonetic.split()).isdisjoint(other.phonetic.split())


def share_corners(written: str, meant: str) -> bool:
    return sum(one == other for one, other in zip(entry(written).corners, entry(meant).corners, strict=False)) >= 3


def _is_in(encoding: str, character: str) -> bool:
    return bool(character.encode(encoding, "ignore"))


def is_common(character: str) -> bool:
    """GB 2312 lists its 3,755 commonest characters first. Their traditional forms count too."""
    return any(b"" < form.encode("gb2312", "ignore") < b"\xd8" for form in character + entry(character).variants)


def is_simplified(character: str) -> bool:
    """Whether only simplified Chinese has it."""
    return bool(entry(character).variants) and not _is_in("big5", character)


def is_traditional(character: str) -> bool:
    """Whether simplified Chinese writes it another way."""
    variants = entry(character).variants
    return bool(variants) and _is_in("big5", character) and not (character in variants and _is_in("gb2312", character))
