"""What the rest of a document says of a candidate. A form that recurs is seldom a typo."""

import math
from collections.abc import Iterable, Set
from itertools import islice

import regex

from pppl.tasks.typos.slips import Candidate, Rules

_COMPARED = 6  # Characters on each side. A sentence that was copied says nothing new, and counts once.
_ESTABLISHED, _MOST_COUNTED = 3, 8
_CHARACTERS_FOR_EACH_WORD = 6
_OF_UNKNOWN_WORDS = ("non-word", "split")
_ANCHOR = regex.compile(r"(?<=\S)#[\w%-]+")  # It repeats a heading, and so its typos too.
_WORD, _PART_OF_WORD = regex.compile(r"[A-Za-z]+"), regex.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def names_in(code: str) -> set[str]:
    """The words of code, paths and addresses, and the parts of those in camelCase."""
    code = _ANCHOR.sub("", code)
    return {_as_name(word) for word in {*_WORD.findall(code), *_PART_OF_WORD.findall(code)}}


def _as_name(word: str) -> str:
    return word.lower().removesuffix("'s").removesuffix("’s").removesuffix("s")


def count_places(forms: Iterable[tuple[str, float]], document: str) -> float:
    """In how many different places the commonest of these forms stands, against those that it would have by chance."""
    counts = [0.0]
    for form, frequency in forms:
        whole = islice(regex.finditer(rf"(?<![A-Za-z]){regex.escape(form)}(?![a-z])", document), 100)
        around = {document[max(0, found.start() - _COMPARED) : found.end() + _COMPARED] for found in whole}
        by_chance = frequency * len(document) / _CHARACTERS_FOR_EACH_WORD
        counts.append(min(len(around), _MOST_COUNTED) / (1 + by_chance))
    return max(counts)


def recurrences(candidate: Candidate, rules: Rules, text: str, document: str, names: Set[str]) -> float | None:
    """By how much the document divides a candidate's odds, or None if it shows that a name is spelled so."""
    span = candidate.edit[:2]
    written = text[slice(*span)]
    is_unknown, is_habit = candidate.group in _OF_UNKNOWN_WORDS, rules.is_habit(candidate, written)
    is_rare = is_unknown or candidate.group == "shorthand" or candidate.features.get("written is several tokens")
    if is_rare and _as_name(written) in names:
        return _MOST_COUNTED if is_habit else None  # Code has common misspellings too.
    places = 1 if is_habit else max(1, count_places(rules.forms_at(text, span), document))
    return None if round(places) >= _ESTABLISHED and (is_unknown or candidate.features.get("in a name")) else places


def support(candidate: Candidate, rules: Rules, text: str, document: str) -> float:
    """How familiar the rest of the document makes the corrected form."""
    start, end, replacement = candidate.edit
    forms = rules.forms_at(text[:start] + replacement + text[end:], (start, start + len(replacement)))
    return math.log1p(count_places(forms, document))
