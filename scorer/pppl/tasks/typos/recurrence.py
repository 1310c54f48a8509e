"""What the rest of a document says of a slip. A form that recurs is seldom a typo."""

import math
from collections.abc import Iterable
from itertools import islice

import regex

from pppl.tasks.typos.slips import Features, Slip

_COMPARED = 6  # Characters on each side. A sentence that was copied says nothing new, and counts once.
_ESTABLISHED, _MOST_COUNTED = 3, 8
_NAME_FEATURES = ("in a name", "capital inside", "capital at the start")


def _count(form: str, document: str) -> int:
    whole = regex.finditer(rf"(?<![A-Za-z]){regex.escape(form)}(?![a-z])", document)
    around = {document[max(0, found.start() - _COMPARED) : found.end() + _COMPARED] for found in islice(whole, 100)}
    return min(len(around), _MOST_COUNTED)


def recurrence_features(forms: Iterable[str], document: str) -> Features:
    return {"recurs": math.log(max([1, *(_count(form, document) for form in forms)]))}


def is_established_name(slip: Slip, recurrence: Features) -> bool:
    """Writers repeat their misspellings of words, but a name that they spell one way throughout is spelled so."""
    return any(map(slip.features.get, _NAME_FEATURES)) and recurrence["recurs"] >= math.log(_ESTABLISHED)
