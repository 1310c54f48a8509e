"""English typos: a word that is spelled or sounds nearly like the right one, or has the wrong form or spaces."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise, product

import regex
from rapidfuzz.distance import OSA

from pppl.options import Masking
from pppl.score import TokenScore
from pppl.tasks.check import real_words
from pppl.tasks.check.arrangement import Arrangement
from pppl.tasks.check.candidates import (
    Candidate,
    Features,
    Probe,
    ScreenedText,
    Unit,
    likeliest,
    likelihood_features,
    logprob_of,
)
from pppl.tasks.check.lexicon import (
    COMMON,
    DRAWN_OUT,
    are_regional_twins,
    capitals,
    commonness,
    differences,
    frequency,
    is_attested,
    is_listed,
    is_near,
    is_subsequence,
    plain,
    regular_forms,
    replacing,
    shortened,
    sounding_alike,
    spelled_alike,
)
from pppl.tasks.check.real_words import CANDIDATES
from pppl.text.edits import Edit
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
            yield from joining_probes(first, second)


def _other_words(screened: ScreenedText, unit: Unit, blank: Sequence[TokenScore]) -> Iterator[Candidate]:
    place = blank[0]
    yield from real_words.written_out(screened, unit, place)
    yield from (real_words.other_words if is_listed(plain(unit.text)) else respellings)(screened, unit, place)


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


_RAREST_LOGPROB = -18.4  # Of a word whose commonness is 0.


def respellings(screened: ScreenedText, unit: Unit, place: TokenScore) -> Iterator[Candidate]:
    written, state = plain(unit.text), _state(screened, unit)
    edits = {meant: OSA.distance(written, meant) for meant in sorted(_candidates(written, place))}
    if state["attested"] and any(are_regional_twins(written, meant) for meant in edits):
        return
    logprobs = {meant: logprob_of(meant, place) for meant in edits}
    # A word of several tokens is in no distribution, so its frequency stands in.
    likelihoods = {
        meant: commonness(meant) + _RAREST_LOGPROB if own is None else own for meant, own in logprobs.items()
    }
    irregular = [meant for meant in edits if written in regular_forms(meant)]
    for meant in edits:
        as_near = [likelihoods[other] for other in edits if edits[other] <= edits[meant]]
        features = {
            **state,
            **differences(written, meant),
            "commonness": commonness(meant),
            "likelihood": likelihoods[meant],
            "meant is several tokens": logprobs[meant] is None,
            "words as near": math.log(len(as_near)),
            "behind the likeliest as near": likelihoods[meant] - max(as_near),
        }
        if meant in irregular:
            features |= {"regular ending": 1, "edits": 1, "edits for each letter": 0}
        # `dont` is attested, but only as a misspelling.
        elif meant.replace("'", "") == written and commonness(meant) > commonness(written) and not irregular:
            features |= {"attested": 0, "apostrophe left out": 1}
        yield Candidate(replacing(screened, unit, meant), "spelling", "non-word", features)
    if not state["attested"]:
        yield from splits(unit, state)


def _candidates(written: str, place: TokenScore) -> set[str]:
    near = spelled_alike(DRAWN_OUT.sub(r"\1\1", written), 1 + (len(written) > 4))
    found = set(filter(is_listed, [*shortened(written), *near, *sounding_alike(written)]))
    if written.endswith("s") and commonness(written[:-1]) > 1.5 * COMMON:
        found.add(f"{written[:-1]}'s")
    # The spelling list lacks a few words that the model knows well, such as `etc`.
    likely = (meant.lower() for meant, _ in likeliest(place, CANDIDATES) if len(meant) > 2 and meant.isalpha())
    found |= {m for m in likely if is_near(written, m) or is_subsequence(written, m) or written in regular_forms(m)}
    return found - {written}


def _state(screened: ScreenedText, unit: Unit) -> Features:
    """What speaks for or against an unlisted word as it is written."""
    written = plain(unit.text)
    return {
        **capitals(screened, unit),
        "attested": is_attested(written),
        "written": max(unit.logprob, -30),
        "commonness, written": commonness(written),
        "on the web": commonness(written) > 0,
        "typical likelihood": screened.typical_logprob,
    }


def splits(unit: Unit, state: Features) -> Iterator[Candidate]:
    for cut in range(1, len(unit.text)):
        parts = unit.text[:cut], unit.text[cut:]
        rarer, commoner = sorted(commonness(plain(part)) for part in parts)
        if rarer > COMMON and all(is_listed(plain(part)) for part in parts):
            meant = " ".join("I" if part == "i" else part for part in parts)
            features = {**state, "commonness": rarer, "commonness, other": commoner}
            yield Candidate(Edit(unit.start, unit.end, meant), "spacing", "split", features)


def joining_probes(first: Unit, second: Unit) -> Iterator[Probe]:
    """Each part makes the other look right, so their own scores cannot show whether to look."""
    # A doubled letter is often single in a compound: `already`, `careful`.
    for meant in dict.fromkeys(map("".join, product(*map(_with_single_ending, (first.text, second.text))))):
        if second.text.islower() and is_listed(plain(meant)):
            yield Probe((first.start, second.end), True, partial(_joined, first, second, meant))


def _with_single_ending(word: str) -> list[str]:
    return [word, word[:-1]] if word[-2:] == 2 * word[-1] else [word]


def _joined(first: Unit, second: Unit, meant: str, blank: Sequence[TokenScore]) -> Iterator[Candidate]:
    parts, logprob = (plain(first.text), plain(second.text)), logprob_of(meant, blank[0])
    rarer, commoner = sorted(map(commonness, parts))
    features = {
        **({"several tokens": 1} if logprob is None else likelihood_features(logprob, first.logprob + second.logprob)),
        "a part is no word": not all(map(is_listed, parts)),
        "commonness": commonness(plain(meant)),
        "commonness, rarer part": rarer,
        "commonness, other part": commoner,
    }
    yield Candidate(Edit(first.start, second.end, meant), "spacing", "joined", features)
