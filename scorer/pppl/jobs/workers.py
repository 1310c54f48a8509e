"""Where a job's models run. This is the plain case, in the job's own process, and `cluster.py` has the other."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from pppl.jobs.job import AnyJob
from pppl.types import Record

Returned = TypeVar("Returned")


class Workers:
    are_remote = False

    def records(self, job: AnyJob, items: Iterable[Any]) -> Iterator[Record]:
        """Lazy and in order."""
        return job.records(items)

    def map(self, calls: Iterable[Callable[[], Returned]], with_model: bool = True) -> Iterator[Returned]:
        """What the calls return, in the order in which they end."""
        return (call() for call in calls)
