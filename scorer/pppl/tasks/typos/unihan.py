"""The shapes, variants and readings of Chinese characters, mostly from Unicode's Unihan database."""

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
    lookalikes: str = ""
    """The common characters that look most like it in print, nearest first."""


@cache
def _entries() -> dict[str, Entry]:
    lines = files(__package__).joinpath("unihan.tsv").read_text("utf-8").splitlines()
    return {line[0]: Entry(*line.split("\t")[1:]) for line in lines if not line.startswith("#")}


def entry(character: str) -> Entry:
    return _entries().get(character, Entry())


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
