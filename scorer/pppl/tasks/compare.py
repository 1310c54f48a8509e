"""Two or more scores of one text, aligned word by word."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any, NamedTuple, Self

from pppl.errors import PpplError
from pppl.options import Options
from pppl.planners.passages import check_many
from pppl.query import Query
from pppl.score import Score, finite
from pppl.scorer import Scorer
from pppl.tasks.base import Task
from pppl.types import Record


class AlignedWord(NamedTuple):
    word: str
    start: int
    end: int
    logprobs: list[float | None]
    """One for each score; None where a model has no token there, as for the end of a sentence."""


@dataclass(frozen=True)
class Comparison:
    scores: Sequence[Score]
    words: Sequence[AlignedWord]

    @property
    def text(self) -> str:
        return self.scores[0].text

    @property
    def error(self) -> str | None:
        return next((score.error for score in self.scores if score.error), None)

    def to_dict(self) -> Record:
        scores = [score.to_dict() for score in self.scores]
        words = [word._asdict() | {"logprobs": list(map(finite, word.logprobs))} for word in self.words]
        return {"text": self.text, "scores": scores, "words": words} | ({"error": self.error} if self.error else {})


@dataclass(frozen=True)
class Comparing(Task[str | Query, Comparison]):
    @classmethod
    def of(cls, scorers: Sequence[Scorer], options: Options) -> Self:
        """One model is compared under two maskings. Several each score words, which all of them share."""
        by_token = replace(options, masking="token")
        by_word = replace(options, masking="word") if options.masking == "token" else options
        if len(scorers) > 1:
            return cls(tuple(scorer.using(by_word if scorer.family.maskable else by_token) for scorer in scorers))
        if not scorers[0].family.maskable:
            raise PpplError(f"{scorers[0].name} has no maskings to compare. Give a second model to compare it with.")
        return cls((scorers[0].using(by_token), scorers[0].using(by_word)))

    def work(self, item: str | Query) -> float:
        return sum(scorer.work(item) for scorer in self.scorers)

    def run(self, items: Iterable[str | Query]) -> Iterator[Comparison]:
        streams = map(Scorer.score_many, self.scorers, tee(items, len(self.scorers)))
        return (Comparison(scores, align(scores)) for scores in zip(*streams, strict=True))


def compare(scorers: Sequence[Scorer], texts: Iterable[str], **options: Any) -> Iterator[Comparison]:
    check_many(texts)
    return Comparing.of(scorers, scorers[0].requested.changed(**options)).run(texts)


def align(scores: Sequence[Score]) -> list[AlignedWord]:
    """Words that overlap between scores merge, until each holds whole words of every score."""
    if any(score.error for score in scores):
        return []
    spans: list[list[int]] = []
    for start, end in sorted((part.start, part.end) for score in scores for part in score.words or score.tokens):
        if spans and (start < spans[-1][1] or start == spans[-1][0]):
            spans[-1][1] = max(end, spans[-1][1])
        else:
            spans.append([start, end])
    text, starts = scores[0].text, [start for start, _ in spans]
    words = [AlignedWord(text[start:end] or "</s>", start, end, [None] * len(scores)) for start, end in spans]
    for side, score in enumerate(scores):
        for token in score.tokens:
            logprobs = words[bisect_right(starts, token.start) - 1].logprobs
            logprobs[side] = (logprobs[side] or 0.0) + token.logprob
    return words
