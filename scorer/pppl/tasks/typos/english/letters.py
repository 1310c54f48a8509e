"""How two spellings differ, and how a word is capitalised."""

import math
from collections.abc import Iterator
from itertools import product

import regex
from jellyfish import metaphone
from rapidfuzz.distance import OSA, LCSseq, Prefix

from pppl.tasks.typos.slips import Features, ScreenedText, Unit
from pppl.text.edits import Edit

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
