"""English typos: a word that is spelled or sounds nearly like the right one, or has the wrong form or spaces."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import regex

from pppl.options import Masking
from pppl.score import TokenScore
from pppl.tasks.typos.arrangement import Arrangement
from pppl.tasks.typos.english import non_words, real_words, spacing
from pppl.tasks.typos.english.lexicon import commonness, is_listed, plain
from pppl.tasks.typos.slips import Candidate, Probe, ScreenedText, Unit
from pppl.text.edits import Edit

masking: Masking = "word"

_EVERYDAY = 10.5  # The commonness of a word that a document of a few pages has by chance.
_ARTICLES = ("the", "a", "an")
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
            # Other words can be doubled on purpose, as in `had had` and `very very`, and so need more evidence.
            if first.text == second.text and first.text in _ARTICLES:
                yield Candidate(Edit(first.end, second.end, ""), "extra", "doubled article", {})


def _other_words(screened: ScreenedText, unit: Unit, blank: Sequence[TokenScore]) -> Iterator[Candidate]:
    place = blank[0]
    yield from real_words.written_out(screened, unit, place)
    yield from (real_words.other_words if is_listed(plain(unit.text)) else non_words.respellings)(screened, unit, place)


def _is_filler(word: str) -> bool:
    return word.islower() and is_listed(word)


def _commonness(word: str) -> float:
    return commonness(plain(word))


def recurring_forms(text: str, candidate: Candidate) -> Iterator[str]:
    """A common word recurs anyway, and so do a writer's confusions and a common misspelling, so those do not count."""
    written, has = text[candidate.edit.start : candidate.edit.end], candidate.features.get
    if candidate.group in ("non-word", "split", "shorthand"):
        is_habit = has("on the web") and (has("edits") == 1 or has("same sound"))
        yield from [written] if written[0].isupper() or not is_habit else []
    elif (candidate.group == "word" and not has("known confusion")) or has("written is several tokens"):
        yield from [written] if _commonness(written) < _EVERYDAY else []
