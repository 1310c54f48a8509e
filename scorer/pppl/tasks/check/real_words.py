"""Typos in a word that exists, but may be the wrong one, in the wrong form, or chat's shorthand."""

import math
from collections.abc import Iterator, Sequence

import regex

from pppl.score import TokenScore
from pppl.tasks.check.candidates import (
    CANDIDATE_MARGIN,
    LIKELY_ENOUGH,
    Candidate,
    ScreenedText,
    Unit,
    likeliest,
    likelihood_features,
    logprob_in_place,
    logprob_of,
)
from pppl.tasks.check.lexicon import (
    are_regional_twins,
    capitals,
    commonness,
    confused_with,
    differences,
    inflection,
    is_listed,
    is_near,
    lemma,
    plain,
    replacing,
    spelled_alike,
    stands_for,
)

CANDIDATES = 50
_FITTING_SHARE = math.log(0.1)
_SUBJECT = regex.compile(r"(?i)\b(?:(?<singular>he|she|it)|I|you|we|they) ", regex.REVERSE)
_UNDECIDABLE = {"he", "she", "we"}  # One sentence seldom shows who was meant.
_POSSESSIVES = ("its", "your", "their", "whose")
_DETERMINERS = ("the", "his", "my", "our")  # Nobody writes these for a contraction.


def is_doubtful(unit: Unit) -> bool:
    """The model has read shorthand and `its` for `it's` so often that it may well expect them."""
    written = plain(unit.text)
    if stands_for(written) or any("'" in other for other in confused_with(written)):
        return True
    if len(unit.tokens) == 1:
        return unit.logprob < LIKELY_ENOUGH
    return bool(confused_with(written) or _commoner_neighbours(written))


def _commoner_neighbours(word: str) -> list[str]:
    near = () if "'" in word else spelled_alike(word, 1)
    return [other for other in near if commonness(other) > commonness(word) + 2 and is_listed(other)]


def written_out(screened: ScreenedText, unit: Unit, place: TokenScore) -> Iterator[Candidate]:
    written = plain(unit.text)
    is_joined = "-" in screened.text[max(0, unit.start - 1) : unit.end + 1]  # As in `u-turn` and `drive-thru`.
    for meant in () if is_joined else stands_for(written):
        features = {
            **likelihood_features(logprob_in_place(meant.partition("'")[0], place), unit.logprob),
            **capitals(screened, unit),
            "a word too": is_listed(written),
            "one letter": len(written) == 1,
            "contraction": "'" in meant,
        }
        yield Candidate(replacing(screened, unit, meant), "spelling", "shorthand", features)


def other_words(screened: ScreenedText, unit: Unit, place: TokenScore) -> Iterator[Candidate]:
    written = plain(unit.text)
    if capitals(screened, unit)["capital inside"] and not unit.text.isupper():  # It is a name.
        return
    likely = [(meant.lower(), logprob) for meant, logprob in likeliest(place, CANDIDATES)]
    candidates = set(confused_with(written))
    if "'" not in written:
        likelier = (meant for meant, logprob in likely if logprob > unit.logprob and is_listed(meant))
        candidates |= {meant for meant in likelier if is_near(written, meant) or lemma(written) == lemma(meant)}
        candidates.update(_commoner_neighbours(written) if len(unit.tokens) > 1 else ())
    for meant in sorted(candidates - {written}):
        # A contraction is several tokens, of which the first is in the distribution.
        logprob = logprob_of(meant.partition("'")[0], place)
        is_unlikely = logprob is not None and logprob < unit.logprob + CANDIDATE_MARGIN and "'" not in meant
        if is_unlikely or are_regional_twins(written, meant) or {written, meant} <= _UNDECIDABLE:
            continue
        features = {
            **(likelihood_features(logprob, unit.logprob) if logprob is not None else {"meant is several tokens": 1}),
            "likelihood, unmasked": logprob_in_place(meant.partition("'")[0], unit.unmasked[0]),
            "commonness, written": commonness(written),
            "commonness": commonness(meant),
            "typical likelihood": screened.typical_logprob,
        }
        edit = replacing(screened, unit, meant)
        if "'" in written + meant:
            group = "contraction" if "'" in meant else "no contraction"
            yield Candidate(edit, "spelling", group, features | _possessive_features({written, meant}, place))
            continue
        features["written is several tokens"] = len(unit.tokens) > 1
        if lemma(written) == lemma(meant) and meant not in confused_with(written):
            features |= _form_features(screened.text, unit, meant, likely)
            # The model underrates a form of several tokens, so that one stays if others like it fit.
            if len(unit.tokens) == 1 or features["others in the written form"] < _FITTING_SHARE:
                yield Candidate(edit, "form", "form", features)
        else:
            own = {"known confusion": 1} if meant in confused_with(written) else differences(written, meant)
            yield Candidate(edit, "form" if lemma(written) == lemma(meant) else "spelling", "word", {**features, **own})


def _possessive_features(words: set[str], place: TokenScore) -> dict[str, float]:
    """`its` is right where `his` would be."""
    if words.isdisjoint(_POSSESSIVES):
        return {}
    return {"possessive": 1, "a determiner fits": max(logprob_in_place(word, place) for word in _DETERMINERS)}


def _form_features(text: str, unit: Unit, meant: str, likely: Sequence[tuple[str, float]]) -> dict[str, float]:
    """Where the grammar asks for a form, the other words that fit have that form too."""
    written = plain(unit.text)
    others = [(inflection(word), math.exp(logprob)) for word, logprob in likely if lemma(word) != lemma(written)]

    def share(form: str) -> float:
        alike = sum(chance for kind, chance in others if kind == inflection(form))
        return math.log(0.01 + alike / (1e-9 + sum(chance for _, chance in others)))

    return {
        "others in the written form": share(written),
        "others in the meant form": share(meant),
        "agrees with its subject": _mends_agreement(text, unit, meant),
        "ending left out": meant.startswith(written),
        "final s": {inflection(written), inflection(meant)} == {"plain", "s"},
    }


def _mends_agreement(text: str, verb: Unit, meant: str) -> bool:
    subject = _SUBJECT.match(text, 0, verb.start)
    if not subject or "past" in (inflection(meant), inflection(plain(verb.text))):
        return False
    needs_s = bool(subject["singular"])
    return meant.endswith("s") == needs_s and verb.text.endswith("s") != needs_s
