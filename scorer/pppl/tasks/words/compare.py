"""Two or more scores of one text, aligned word by word."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import tee
from typing import Any, NamedTuple, Self

from pppl.errors import PpplError
from pppl.options import Options
from pppl.planners.passages import check_many
from pppl.query import Query
from pppl.score import Score, finite
from pppl.scorer import Scorer
from pppl.tasks import Task
from pppl.tasks.words import pieces_of, score_by_token_and_word, scoring_words, total, work_by_token_and_word
from pppl.types import Record, Span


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
        scores = [score.to_dict() | {"bits_per_character": finite(score.bits_per_character)} for score in self.scores]
        words = [word._asdict() | {"logprobs": list(map(finite, word.logprobs))} for word in self.words]
        return {"text": self.text, "scores": scores, "words": words} | ({"error": self.error} if self.error else {})


@dataclass(frozen=True)
class Comparing(Task[str | Query, Comparison]):
    @classmethod
    def of(cls, scorers: Sequence[Scorer], options: Options) -> Self:
        """One model is compared under two maskings. Several each score words, which all of them share."""
        if len(scorers) > 1:
            return cls(scoring_words(scorers, options))
        if not scorers[0].family.maskable:
            raise PpplError(
                f"{scorers[0].name} has no maskings to compare. Give a second model, or use `words` for this one."
            )
        (by_word,) = scoring_words(scorers, options)
        return cls((by_word.using(masking="token"), by_word))

    @property
    def compares_maskings(self) -> bool:
        return self.scorer.family.maskable and self.scorer.options.masking == "token"

    def work(self, item: str | Query) -> float:
        if self.compares_maskings:
            return work_by_token_and_word(self.scorers[1], item)
        return sum(scorer.work(item) for scorer in self.scorers)

    def run(self, items: Iterable[str | Query]) -> Iterator[Comparison]:
        sides: Iterable[Sequence[Score]]
        if self.compares_maskings:
            sides = score_by_token_and_word(self.scorers[1], map(Query.of, items))
        else:
            sides = zip(*map(Scorer.score_many, self.scorers, tee(items, len(self.scorers))), strict=True)
        return (Comparison(scores, align(scores)) for scores in sides)


def compare(scorers: Sequence[Scorer], texts: Iterable[str], **options: Any) -> Iterator[Comparison]:
    check_many(texts)
    return Comparing.of(scorers, scorers[0].requested.changed(**options)).run(texts)


def align(scores: Sequence[Score]) -> list[AlignedWord]:
    """Words that overlap between scores merge, until each holds whole words of every score."""
    if any(score.error for score in scores):
        return []
    spans: list[Span] = []
    for start, end in sorted((part.start, part.end) for score in scores for part in score.words or score.tokens):
        if spans and (start < spans[-1][1] or start == spans[-1][0]):
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))

    def logprobs(score: Score) -> list[float | None]:
        values = [token.logprob for token in score.tokens]
        return [total(pieces, values) if pieces else None for pieces in pieces_of(spans, score.tokens)]

    return [
        AlignedWord(scores[0].text[start:end] or "</s>", start, end, sides)
        for (start, end), *sides in zip(spans, *map(logprobs, scores), strict=True)
    ]
