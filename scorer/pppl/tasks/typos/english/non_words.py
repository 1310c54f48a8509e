"""Typos in letters that are not in the spelling list, but may be a name or a term."""

import math
from collections.abc import Iterator

from rapidfuzz.distance import OSA

from pppl.score import TokenScore
from pppl.tasks.typos.english import spacing
from pppl.tasks.typos.english.letters import (
    DRAWN_OUT,
    capitals,
    differences,
    is_near,
    is_subsequence,
    replacing,
    shortened,
)
from pppl.tasks.typos.english.lexicon import (
    COMMON,
    are_regional_twins,
    commonness,
    is_attested,
    is_listed,
    plain,
    regular_forms,
    sounding_alike,
    spelled_alike,
)
from pppl.tasks.typos.english.real_words import CANDIDATES
from pppl.tasks.typos.slips import Candidate, Features, ScreenedText, Unit, likeliest, logprob_of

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
        yield from spacing.splits(unit, state)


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
