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
