"""Two or more scores of one text, aligned word by word."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import tee
from typing import Any, Generic, NamedTuple, TypeVar

from pppl.errors import PpplError
from pppl.options import Masking
from pppl.scoring.passages import check_many
from pppl.types import OnWork, Record, Score, Scorer, finite

AnyScorer = TypeVar("AnyScorer", bound=Scorer)


class Side(NamedTuple, Generic[AnyScorer]):
    scorer: AnyScorer
    masking: Masking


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


def sides(scorers: Sequence[AnyScorer], masking: Masking = "token") -> list[Side[AnyScorer]]:
    """One model is compared under two maskings. Several each score words, which all of them share."""
    by_word: Masking = "word" if masking == "token" else masking
    if len(scorers) > 1:
        return [Side(scorer, by_word if scorer.maskable else "token") for scorer in scorers]
    if not scorers[0].maskable:
        raise PpplError(f"{scorers[0].name} has no maskings to compare. Give a second model to compare it with.")
    return [Side(scorers[0], "token"), Side(scorers[0], by_word)]


def compare(
    scorers: Sequence[Scorer], texts: Iterable[str], *, on_work: OnWork | None = None, **options: Any
) -> Iterator[Comparison]:
    check_many(texts)
    chosen = sides(scorers, options.pop("masking", "token"))
    streams = [
        side.scorer.score_many(copy, on_work=on_work, masking=side.masking, **options)
        for side, copy in zip(chosen, tee(texts, len(chosen)), strict=True)
    ]
    return (Comparison(scores, align(scores)) for scores in zip(*streams, strict=True))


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
