"""Typos and shuffles, so that a student also learns what its teacher makes of bad text."""

import random
import re
from collections.abc import Sequence

_HAN = "\u3400-\u9fff"
# A Chinese character, a word of another script, or a mark, with the white space before it.
_UNIT = re.compile(rf"\s*(?:[^\W{_HAN}]+|\S)")
_SHUFFLED_SHARE = 0.2
_TYPO_COUNTS = (1, 1, 2, 3)


def corrupt(text: str, corpus: Sequence[str], rng: random.Random) -> str:
    """`text` shuffled, or with a few typos. Wrong words and characters come from the other texts of `corpus`."""
    units = _units(text)
    if rng.random() < _SHUFFLED_SHARE:
        rng.shuffle(units)
    else:
        for _ in range(rng.choice(_TYPO_COUNTS)):
            _add_typo(units, rng.choice(_units(rng.choice(corpus))), rng)
    return "".join(units).strip()


def _units(text: str) -> list[str]:
    """The first word gets a space too, so that it stays a word when it is moved."""
    return _UNIT.findall(" " * (" " in text) + text)


def _add_typo(units: list[str], stray: str, rng: random.Random) -> None:
    at = rng.randrange(len(units))
    match rng.choice(["misspell", "misspell", "replace", "swap", "drop", "insert"]):
        case "misspell" if len(units[at].strip()) > 1:
            units[at] = _misspell(units[at], stray, rng)
        case "swap" if at:
            units[at - 1], units[at] = units[at], units[at - 1]
        case "drop" if len(units) > 1:
            del units[at]
        case "insert":
            units.insert(at, rng.choice([stray, units[at]]))
        case _:
            units[at] = stray


def _misspell(word: str, stray: str, rng: random.Random) -> str:
    """Swaps two letters, or drops, doubles or replaces one."""
    at = rng.randrange(len(word) - len(word.lstrip()), len(word) - 1)
    first, second = word[at], word[at + 1]
    changed = rng.choice([second + first, first, first + first + second, first + rng.choice(stray.strip())])
    return word[:at] + changed + word[at + 2 :]
