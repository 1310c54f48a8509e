"""English typos: a word that is spelled or sounds nearly like the right one, or has the wrong form or spaces."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import regex

from pppl.options import Masking
from pppl.score import TokenScore
from pppl.tasks.typos.arrangement import Arrangement
from pppl.tasks.typos.english import non_words, real_words, spacing
from pppl.tasks.typos.english.lexicon import commonness, frequency, is_listed, plain
from pppl.tasks.typos.slips import Candidate, Probe, ScreenedText, Unit
from pppl.types import Span

masking: Masking = "word"

# A word or a part of a hyphenated one, but no part of a path, a number, an option or an identifier.
_WORD = regex.compile(
    r"(?<![[\w'’@/\\#$&]--\p{Han}]|[\w/]\.|(?:^|[\s-])-|\s\.)[A-Za-z]{1,30}(?:['’][A-Za-z]{1,2})?"
    r"(?![[\w@/\\(]--\p{Han}]|[.'’][A-Za-z\d])|(?<=(?:^|\s)['’])[A-Za-z]{1,30}(?=[\s,!?]|\.\s|['’]\W)"
    r"|(?<=[A-Za-z]\.\.+)[A-Za-z]{1,30}(?=[\s,!?]|\.[\s.]|\.$)",  # People type no space after an ellipsis.
    regex.V1,
)


def propose(screened: ScreenedText) -> Iterator[Candidate | Probe]:
    units = screened.units(found.span() for found in _WORD.finditer(screened.text))
    for unit in units:
        if unit.text[1:] not in (unit.text[1:].lower(), unit.text.upper()[1:]):  # camelCase is a name, or code.
            continue
        if not is_listed(plain(unit.text)) or real_words.is_doubtful(unit):
            mend = partial(_other_words, screened, unit)
            yield from mend(unit.tokens) if len(unit.tokens) == 1 else [Probe((unit.start, unit.end), True, mend)]
    arrangement = Arrangement(screened, " ", _is_filler, _commonness, lambda _: {})
    yield from arrangement.propose(units)
    for first, second in pairwise(units):
        if arrangement.adjoin(first, second):
            yield from spacing.joining_probes(first, second)


def _other_words(screened: ScreenedText, unit: Unit, blank: Sequence[TokenScore]) -> Iterator[Candidate]:
    place = blank[0]
    yield from real_words.written_out(screened, unit, place)
    yield from (real_words.other_words if is_listed(plain(unit.text)) else non_words.respellings)(screened, unit, place)


def _is_filler(word: str) -> bool:
    return word.islower() and is_listed(word)


def _commonness(word: str) -> float:
    return commonness(plain(word))


def forms_at(text: str, span: Span) -> list[tuple[str, float]]:
    word = text[slice(*span)]
    return [(word, frequency(plain(word)))] if word.replace("’", "").replace("'", "").isalpha() else []


def is_habit(candidate: Candidate, written: str) -> bool:
    """A fault of grammar, a confusion or a common misspelling."""
    has = candidate.features.get
    if candidate.group in ("non-word", "split", "shorthand"):
        return bool(has("on the web") and (has("edits") == 1 or has("same sound"))) and not written[0].isupper()
    return not has("written is several tokens") and (candidate.group != "word" or bool(has("known confusion")))
