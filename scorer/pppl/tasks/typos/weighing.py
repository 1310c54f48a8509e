"""The evidence for each possible correction of some short texts, from a few passes of the model."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pppl.query import Query
from pppl.score import Score, TokenScore
from pppl.scorer import Scorer
from pppl.tasks.typos.slips import Rules, Slip, Suspect
from pppl.types import Span

_LIKELY_ENOUGH = -2.0  # A suspect with a higher log-probability cannot gain enough to be a finding.
_HOPE = 0.5  # How far below zero the evidence may be before the neighbours have had their say.
_FOR_EACH_SUSPECT = 3
_LARGEST_GAIN = 20.0


class Correction(NamedTuple):
    slip: Slip
    measures: dict[str, float]
    evidence: float

    @property
    def gain(self) -> float:
        """In the log-probability of the replacement and its neighbours."""
        return self.measures["gain"] + self.measures["neighbours"]


class _Trial(NamedTuple):
    number: int
    """Which of the texts it is in."""
    suspect: Suspect
    slip: Slip
    around: Span

    def corrected(self, text: str) -> Query:
        mended = text[: self.slip.span[0]] + self.slip.replacement + text[self.slip.span[1] :]
        return Query(mended, (self.around[0], self.around[1] + len(mended) - len(text)))


def _weighed(rules: Rules, slip: Slip, logprob: float, written: float, neighbours: float = 0) -> Correction:
    # Bounded, so that unknown tokens and models without smoothing do not make everything certain.
    gain, neighbours = (
        max(-_LARGEST_GAIN, min(_LARGEST_GAIN, x)) if x == x else 0 for x in (logprob - written, neighbours)
    )
    measures = {"gain": gain, "confidence": max(logprob, -100), "neighbours": neighbours}
    terms = {**measures, **Counter(["any slip", *slip.traits])}
    return Correction(slip, measures, sum(rules.weights.get(name, 0) * value for name, value in terms.items()))


def _hopeful(rules: Rules, text: str, suspect: Suspect, looked_at: Sequence[TokenScore]) -> list[Slip]:
    expected = [token.distribution for token in looked_at if token.distribution]
    # A replacement of several tokens has no probability yet, and gets the benefit of the doubt.
    first = [_weighed(rules, slip, slip.logprob or 0, suspect.logprob) for slip in rules.slips(text, suspect, expected)]
    best = sorted(first, key=lambda correction: -correction.evidence)[:_FOR_EACH_SUSPECT]
    return [correction.slip for correction in best if correction.evidence > -_HOPE and correction.gain > 0]


def _surroundings(tokens: Sequence[TokenScore], span: Span, reach: int) -> Span:
    before = [token.start for token in tokens if token.end <= span[0]][-reach:]
    after = [token.end for token in tokens if token.start >= span[1]][:reach]
    return min([span[0], *before]), max([span[1], *after])


def _sums(tokens: Iterable[TokenScore], span: Span, around: Span) -> tuple[float, float]:
    """The log-probability of the span, and that of the rest of `around`."""
    near = [token for token in tokens if around[0] <= token.start < token.end <= around[1]]
    own = [token.logprob for token in near if token.start < span[1] and token.end > span[0]]
    return math.fsum(own), math.fsum(token.logprob for token in near if token.start >= span[1] or token.end <= span[0])


def _suspects(scorer: Scorer, rules: Rules, texts: Sequence[str]) -> Iterator[tuple[Score, list[Suspect]]]:
    for score in scorer.score_many([Query(text, distributions=True) for text in texts]):
        yield score, [each for each in rules.suspects(score.text, score.tokens) if each.logprob < _LIKELY_ENOUGH]


def weigh(scorer: Scorer, rules: Rules, texts: Sequence[str]) -> list[list[Correction]]:
    """For each text, the corrections that were worth confirming, with their evidence."""
    scorer = scorer.using(masking=rules.masking) if scorer.family.maskable else scorer
    read = list(_suspects(scorer, rules, texts))
    looks = scorer.score_many([each.closer_look for _, some in read for each in some if each.closer_look])
    trials: list[_Trial] = []
    for index, (score, suspects) in enumerate(read):
        for suspect in suspects:
            looked_at = next(looks).tokens if suspect.closer_look else suspect.tokens
            if suspect.closer_look and suspect.closer_look.together:
                suspect = suspect._replace(tokens=looked_at)
            around = _surroundings(score.tokens, suspect.span, rules.reach)
            trials += [_Trial(index, suspect, slip, around) for slip in _hopeful(rules, score.text, suspect, looked_at)]

    found: list[list[Correction]] = [[] for _ in texts]
    queries = [trial.corrected(texts[trial.number]) for trial in trials]
    for trial, query, score in zip(trials, queries, scorer.score_many(queries), strict=True):
        index, suspect, slip, around = trial
        _, before = _sums(read[index][0].tokens, slip.span, around)
        meant, after = _sums(score.tokens, (slip.span[0], slip.span[0] + len(slip.replacement)), query.span or around)
        logprob = meant if slip.logprob is None else slip.logprob
        found[index].append(_weighed(rules, slip, logprob, suspect.logprob, after - before))
    return found
