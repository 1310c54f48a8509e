"""Ordering each group's candidates by their prior, log-probability and length."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any, NamedTuple

import numpy as np

from pppl.errors import PpplError, TextError
from pppl.query import Query
from pppl.score import REPETITIVE, finite, writable
from pppl.scorer import Scorer
from pppl.tasks.base import Task
from pppl.tasks.error_rate import word_errors, words
from pppl.tasks.grouped import group_work, score_groups
from pppl.tasks.statistics import fit_logistic
from pppl.text.final_stop import with_full_stop
from pppl.types import Record

MOST_CANDIDATES = 1000
_PENALTY = 0.01


class Candidate(NamedTuple):
    text: str
    score: float | None = None
    """The prior, such as a recogniser's log-probability. Higher is better."""
    rating: float | None = None
    """The user's own judgement, to fit weights to. Higher is better."""


class Group(NamedTuple):
    id: Any
    candidates: Sequence[Candidate]
    context: str = ""
    reference: str | None = None

    @classmethod
    def of(cls, value: Any) -> "Group":
        """From an object as the input file has it."""
        if not isinstance(value, Mapping) or not isinstance(listed := value.get("candidates"), list | tuple):
            raise TextError('A group must be an object with a list of "candidates".')
        if not 0 < len(listed) <= MOST_CANDIDATES:
            raise TextError(f"A group must have from 1 to {MOST_CANDIDATES:,} candidates.")
        if not all(isinstance(value.get(key), str | None) for key in ("context", "reference")):
            raise TextError('"context" and "reference" must be strings.')
        candidates = [_candidate(each if isinstance(each, Mapping) else {"text": each}) for each in listed]
        if len({candidate.score is None for candidate in candidates}) > 1:
            raise TextError('Give a "score" to all of a group\'s candidates, or to none.')
        return cls(value.get("id"), candidates, value.get("context") or "", value.get("reference"))

    @property
    def texts(self) -> list[str]:
        """As they are scored: recognisers write in capitals and leave out the final stop."""
        texts = [candidate.text for candidate in self.candidates]
        return [with_full_stop(text.capitalize() if "".join(texts).isupper() else text) for text in texts]

    @property
    def queries(self) -> list[Query]:
        return [Query(text, context=self.context) for text in self.texts]


def _candidate(value: Mapping[str, Any]) -> Candidate:
    if not isinstance(value.get("text"), str):
        raise TextError('A candidate must be a string, or an object with a "text".')
    numbers = [value.get("score"), value.get("rating")]
    if not all(number is None or (isinstance(number, int | float) and abs(number) < 1e100) for number in numbers):
        raise TextError('A candidate\'s "score" and "rating" must be finite numbers.')
    return Candidate(value["text"], *numbers)


@dataclass(frozen=True)
class Weights:
    """A candidate's total is prior × score + logprob × its log-probability + length × its words."""

    prior: float = 1.0
    logprob: float = 0.3
    length: float = 0.0
    fitted_with: str | None = None
    """The model and masking, for weights that suit no other."""


class Scored(NamedTuple):
    candidate: Candidate
    position: int
    """In the input."""
    logprob: float
    length: int
    errors: int | None
    """Against the reference."""
    error: str | None
    repetition: float

    @property
    def repetitive(self) -> bool:
        """The model copies a repeat, so its log-probability says nothing for it."""
        return self.repetition >= REPETITIVE

    @property
    def features(self) -> tuple[float, float, float]:
        return self.candidate.score or 0.0, self.logprob, self.length

    def total(self, weights: Weights) -> float:
        prior, logprob, length = self.features
        return (
            weights.prior * prior + weights.logprob * logprob + weights.length * length
            if logprob > -math.inf
            else logprob
        )


@dataclass(frozen=True)
class Ranked:
    group: Group
    candidates: Sequence[Scored]
    scored_with: str | None
    weights: Weights = Weights()

    def by(self, weights: Weights) -> "Ranked":
        if weights.fitted_with and self.scored_with not in (None, weights.fitted_with):
            raise PpplError(
                f"The weights were fitted with {weights.fitted_with}, not {self.scored_with}. Fit new ones."
            )

        def place(each: Scored) -> tuple[float, ...]:
            return bool(each.error), each.repetitive, -each.total(weights), -each.features[0], each.position

        return replace(self, candidates=sorted(self.candidates, key=place), weights=weights)

    @property
    def error(self) -> str | None:
        return next((candidate.error for candidate in self.candidates if candidate.error), None)

    def to_dict(self) -> Record:
        def listed(each: Scored) -> Record:
            given = {key: value for key, value in each.candidate._asdict().items() if value is not None}
            numbers = {
                "index": each.position,
                "logprob": finite(each.logprob),
                "total": finite(each.total(self.weights)),
                "repetition": each.repetition,
            }
            given["text"] = writable(each.candidate.text)
            return given | numbers | ({"error": each.error} if each.error else {})

        return {
            "id": writable(name) if isinstance(name := self.group.id, str) else name,
            "candidates": list(map(listed, self.candidates)),
        }


class ErrorRates:
    """Word error rates over the groups that have a reference."""

    def __init__(self) -> None:
        self.counts = np.zeros(4)
        """The errors before, after and at best, and the references' words."""

    def add(self, ranked: Ranked) -> None:
        if ranked.group.reference is not None:
            before = min(ranked.candidates, key=lambda each: (-each.features[0], each.position))
            counts = [
                before.errors,
                ranked.candidates[0].errors,
                min(each.errors or 0 for each in ranked.candidates),
            ]
            self.counts += np.array([*counts, len(words(ranked.group.reference))])

    def to_dict(self) -> Record:
        rates = (self.counts[:3] / self.counts[3]).tolist() if self.counts[3] else [None] * 3
        return dict(zip(("wer_before", "wer_after", "wer_best"), rates, strict=True))


@dataclass(frozen=True)
class Ranking(Task[Group, Ranked]):
    """Repetitive candidates go after the others, and those that cannot be scored last."""

    weights: Weights = Weights()

    def work(self, item: Group) -> float:
        return group_work(self.scorer, item.queries)

    def run(self, items: Iterable[Group]) -> Iterator[Ranked]:
        listed, ahead = tee(items)
        for group, scores in zip(listed, score_groups(self.scorer, (group.queries for group in ahead)), strict=True):
            candidates = [
                Scored(
                    candidate,
                    position,
                    score.logprob,
                    len(words(candidate.text)),
                    None if group.reference is None else word_errors(candidate.text, group.reference),
                    score.error,
                    score.repetition,
                )
                for position, (candidate, score) in enumerate(zip(group.candidates, scores, strict=True))
            ]
            masking = self.scorer.options.masking
            scored_with = next((f"{score.model}, {masking} masking" for score in scores if score.model), None)
            yield Ranked(group, candidates, scored_with).by(self.weights)


def rank(
    scorer: Scorer, groups: Iterable[Group | Mapping[str, Any]], weights: Weights | None = None, **options: Any
) -> Iterator[Ranked]:
    """Lazy and in order."""
    task = Ranking((scorer.using(**options),), weights or Weights())
    return task.run(group if isinstance(group, Group) else Group.of(group) for group in groups)


def fit_weights(groups: Iterable[Ranked]) -> Weights:
    """A logistic loss over all better and worse pairs in each group. Each group counts the same."""
    differences, importance, models = [], [], set()
    for ranked in groups:
        rated = any(each.candidate.rating is not None for each in ranked.candidates)
        merits = [each.candidate.rating if rated else each.errors and -each.errors for each in ranked.candidates]
        table = np.array(
            [[merit, *each.features] for merit, each in zip(merits, ranked.candidates, strict=True)], float
        )
        table = table[np.isfinite(table).all(1) & [not each.repetitive for each in ranked.candidates]]
        better, worse = np.nonzero(table[:, None, 0] > table[None, :, 0])
        if len(better):
            differences.append(table[better, 1:] - table[worse, 1:])
            importance.append(np.full(len(better), 1 / len(better)))
            models.add(ranked.scored_with)
    if not differences:
        raise PpplError('Nothing to fit to: groups need a "reference", or candidates with different "rating"s.')
    if len(models) > 1:
        raise PpplError("The groups were scored by different models. Fit each language apart, or pass -m.")
    prior, logprob, length = fit_logistic(np.concatenate(differences), np.concatenate(importance), _PENALTY).tolist()
    return Weights(prior, logprob, length, models.pop())
