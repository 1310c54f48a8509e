"""The likeliest tokens for each blank in a text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pppl.errors import PpplError, TextError
from pppl.options import option
from pppl.query import Query
from pppl.score import Score
from pppl.scorer import Scorer
from pppl.tasks.base import Task
from pppl.tasks.sampling import Sampling
from pppl.text.edits import Edit, EditedText
from pppl.types import Record, Span

_MOST_BLANKS = 20
_BLANKS = re.compile(r"_{3,}|＿{3,}")


@dataclass(frozen=True, kw_only=True)
class SuggestOptions(Sampling):
    """What is suggested."""

    count: int = option(10, "How many suggestions.", ge=1, le=1000, flags=["--count", "-n"])


class Suggestions(NamedTuple):
    text: str
    span: Span
    tokens: list[tuple[str, float]]
    """With their probabilities, likeliest first."""
    entropy: float
    """Of the whole distribution, in nats."""
    model: str | None

    def to_dict(self) -> Record:
        listed = [{"token": token, "prob": prob} for token, prob in self.tokens]
        place = {"start": self.span[0], "end": self.span[1]}
        return {"text": self.text, **place, "suggestions": listed, "entropy": self.entropy, "model": self.model}


@dataclass(frozen=True)
class Suggesting(Task[Query, list[Suggestions]]):
    """An item is a text, perhaps with the span to fill. Unlike other tasks, it raises for an item that fails."""

    options: SuggestOptions = field(default_factory=SuggestOptions)

    def work(self, item: Query) -> float:
        return sum(self.scorer.work(Query(item.text, span, blank=True)) for span in self._wanted(item))

    def run(self, items: Iterable[Query]) -> Iterator[list[Suggestions]]:
        return (list(self._suggest(item)) for item in items)

    def _wanted(self, item: Query) -> list[Span]:
        """The item's span, or else each `___`, or else the end of a text that a left-to-right model continues."""
        text, blanks = item.text, _blanks(item.text)
        if item.span and not 0 <= item.span[0] <= item.span[1] <= len(text):
            raise PpplError(f"The span must lie within the text's {len(text)} characters.")
        if len(blanks) > _MOST_BLANKS:
            raise PpplError(f"A text may have {_MOST_BLANKS} blanks. Split it.")
        if not item.span and not blanks and self.scorer.pseudo:
            raise PpplError(f"Put ___ where the word should go: {self.scorer.name} reads both sides of it.")
        return [item.span] if item.span else blanks or [(len(text), len(text))]

    def _suggest(self, item: Query) -> Iterator[Suggestions]:
        text, wanted = item.text, self._wanted(item)
        others = [span for span in _blanks(text) if all(span[1] <= start or end <= span[0] for start, end in wanted)]
        blanks = sorted([*wanted, *others])
        if self.scorer.pseudo:
            queries = [
                Query(text, span, True, True, other_blanks=tuple(each for each in blanks if each != span))
                for span in wanted
            ]
            scores = dict(zip(wanted, self.scorer.score_many(queries), strict=True))
            yield from (self._listed(text, span, scores[span]) for span in wanted)
            return
        # A left-to-right model cannot skip a blank, so it reads its own best guess for each earlier one.
        guesses: list[Edit] = []
        for span in blanks[: blanks.index(wanted[-1]) + 1]:
            filled = EditedText(text, guesses)
            found = self._listed(
                text, span, self.scorer.score(Query(filled.text, filled.edited_span(span), True, True))
            )
            guesses.append(Edit(*span, found.tokens[0][0].strip()))
            if span in wanted:
                yield found

    def _listed(self, text: str, span: Span, score: Score) -> Suggestions:
        if score.error:
            raise TextError(score.error)
        distribution = score.tokens[0].distribution
        assert distribution is not None
        probs, vocabulary = self.options.probabilities(distribution), distribution.vocabulary
        best = [index for index in vocabulary.likeliest(probs, self.options.count) if probs[index]]
        possible = probs[probs > 0]
        entropy = abs(float(possible @ np.log(possible)))
        return Suggestions(text, span, [(vocabulary.labels[i], float(probs[i])) for i in best], entropy, score.model)


def _blanks(text: str) -> list[Span]:
    return [blank.span() for blank in _BLANKS.finditer(text)]


def suggest(scorer: Scorer, text: str, span: Span | None = None, **options: Any) -> list[Suggestions]:
    """`options` are the fields of `SuggestOptions` and `Options`."""
    shaping = SuggestOptions.take(options)
    return next(Suggesting((scorer.using(**options),), shaping).run([Query(text, span)]))
