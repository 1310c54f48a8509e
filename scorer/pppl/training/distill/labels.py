"""The teacher's log-probability of each token, kept in a journal so that labelling resumes after a kill."""

from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from pppl.jobs.journal import Journal
from pppl.query import Query
from pppl.score import Score
from pppl.scorer import Scorer

_TEXTS_AT_ONCE = 32


class Labelled(NamedTuple):
    text: str
    logprobs: list[float]


def whole(text: str) -> Query:
    """Scores every token once. A bare text would also get passes for its repeats."""
    return Query(text, (0, len(text)))


def own_logprobs(scorer: Scorer, score: Score) -> list[float]:
    """What the model itself gave each token, before an unknown one paid for the characters that it hides."""
    cost = scorer.model.for_text(score.text).tokenizer.unknown_logprob
    return [
        round(token.logprob - (cost(score.text[token.start : token.end]) if token.unknown else 0), 3)
        for token in score.tokens
    ]


class Labeller:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._replaying = journal, True

    def label(self, teacher: Scorer, texts: Iterable[str], tokens: int) -> Iterator[Labelled]:
        """Labels texts until `tokens` tokens have labels. Texts that the teacher cannot read are left out."""
        remaining = iter(texts)
        while tokens > 0 and (some := list(islice(remaining, _TEXTS_AT_ONCE))):
            for text, logprobs in zip(some, self._logprobs(teacher, some), strict=True):
                tokens -= len(logprobs)
                if logprobs:
                    yield Labelled(text, logprobs)

    def _logprobs(self, teacher: Scorer, texts: list[str]) -> list[list[float]]:
        stored = takewhile(bool, map(self._journal.replay, texts)) if self._replaying else ()
        found = [record["logprobs"] for record in stored if record]
        if missing := texts[len(found) :]:
            self._replaying = False
            for text, score in zip(missing, teacher.score_many(map(whole, missing)), strict=True):
                found.append(own_logprobs(teacher, score))
                self._journal.add(text, {"logprobs": found[-1]})
            self._journal.save()
        return found
