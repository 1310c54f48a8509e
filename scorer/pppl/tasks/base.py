"""What the job runner and the service ask of every task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

from pppl.scorer import Scorer

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Task(ABC, Generic[Item, Result]):
    """Something to do with each item of an input. Its scorers carry the options, and its other fields the settings."""

    scorers: tuple[Scorer, ...]

    @abstractmethod
    def work(self, item: Item) -> float:
        """About how many rows the models compute for an item. It runs no model, so it is quick."""

    @abstractmethod
    def run(self, items: Iterable[Item]) -> Iterator[Result]:
        """One result for each item, lazily and in order. An item that fails gives a result with an `error`."""

    @property
    def scorer(self) -> Scorer:
        return self.scorers[0]

    def with_scorers(self, change: Callable[[Scorer], Scorer]) -> Self:
        """The same task, with each scorer changed: to report its progress, say, or to queue its passes."""
        return replace(self, scorers=tuple(map(change, self.scorers)))
