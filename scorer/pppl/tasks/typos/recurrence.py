"""What the rest of a document says of a candidate. A form that recurs is seldom a typo."""

from collections.abc import Iterable
from itertools import islice

import regex

from pppl.tasks.typos.slips import Candidate

_COMPARED = 6  # Characters on each side. A sentence that was copied says nothing new, and counts once.
_ESTABLISHED, _MOST_COUNTED = 3, 8


def _count(form: str, document: str) -> int:
    whole = regex.finditer(rf"(?<![A-Za-z]){regex.escape(form)}(?![a-z])", document)
    around = {document[max(0, found.start() - _COMPARED) : found.end() + _COMPARED] for found in islice(whole, 100)}
    return min(len(around), _MOST_COUNTED)


def count_places(forms: Iterable[str], document: str) -> int:
    """In how many different places the commonest of these forms stands."""
    return max([1, *(_count(form, document) for form in forms)])


def is_established(candidate: Candidate, places: int) -> bool:
    """A name or a term that is spelled one way throughout is spelled so."""
    return places >= _ESTABLISHED and (
        candidate.group in ("non-word", "split") or bool(candidate.features.get("in a name"))
    )
