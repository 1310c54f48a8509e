"""The plainest task: each text's score."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pppl.query import Query
from pppl.score import Score
from pppl.tasks.base import Task


@dataclass(frozen=True)
class Scoring(Task[str | Query, Score]):
    def work(self, item: str | Query) -> float:
        return self.scorer.work(item)

    def run(self, items: Iterable[str | Query]) -> Iterator[Score]:
        return self.scorer.score_many(items)
