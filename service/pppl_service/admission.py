"""Which requests the queue takes: as many as it can finish in a bounded time, at the speed that it has measured."""

import math
import threading
import time
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate

from pppl.tasks import Item
from pppl_service.errors import Refusal
from pppl_service.metrics import Metrics
from pppl_service.settings import Settings

_MOST_REQUESTS = 512  # Each holds a thread.
# Shorter requests overtake a long one, so it counts as no more than this share of the queue. Two such fit.
_LARGEST_SHARE = 0.3
_SPEED_MEMORY = 0.95


@dataclass(eq=False)
class Ticket:
    """One request's place in the queue."""

    work: float
    """Rows left, including those of passes not yet handed in."""
    kind: Hashable = None
    """Requests of one kind, such as one model at one precision, run at one speed."""
    waiting_since: float = field(default_factory=time.monotonic)
    abandoned: bool = False


@dataclass
class _Speed:
    """Of recent batches. It starts from a guess, which the first few outweigh."""

    rows: float = 500
    seconds: float = 0.5

    def add(self, rows: int, seconds: float) -> None:
        self.rows = _SPEED_MEMORY * self.rows + rows
        self.seconds = _SPEED_MEMORY * self.seconds + seconds


class Admission:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings = settings
        self._tickets: set[Ticket] = set()
        self._speeds: dict[Hashable, _Speed] = defaultdict(_Speed)
        self._measured_until = time.monotonic()
        self._lock = threading.Lock()
        metrics.queued_requests.set_function(lambda: len(self._tickets))
        metrics.queued_rows.set_function(lambda: sum(ticket.work for ticket in list(self._tickets)))
        metrics.queued_seconds.set_function(lambda: sum(map(self._seconds, list(self._tickets))))

    @contextmanager
    def admitted(self, ticket: Ticket) -> Iterator[None]:
        """A request may take half of the room that is left, so that there is still room for a shorter one."""
        with self._lock:
            excess = sum(map(self._share, self._tickets)) + 2 * self._share(ticket) - 1
            if self._tickets and (excess > 0 or len(self._tickets) >= _MOST_REQUESTS):
                first_end = min(map(self._seconds, self._tickets))
                wait = str(math.ceil(max(1, first_end, excess * self._settings.queue_seconds)))
                message = f"The queue is full. Try again in {wait} s."
                raise Refusal(429, "overloaded", message, headers={"Retry-After": wait})
            if not self._tickets:
                self._measured_until = time.monotonic()
            self._tickets.add(ticket)
        try:
            yield
        finally:
            with self._lock:
                self._tickets.remove(ticket)

    def measure(self, tickets: Iterable[Ticket], rows: int) -> None:
        """Notes a finished batch. It is charged all the time since the last, so that planning counts too."""
        with self._lock:
            seconds, self._measured_until = time.monotonic() - self._measured_until, time.monotonic()
            for kind in {ticket.kind for ticket in tickets}:
                self._speeds[kind].add(rows, seconds)

    def _seconds(self, ticket: Ticket) -> float:
        speed = self._speeds[ticket.kind]
        return ticket.work * speed.seconds / speed.rows

    def _share(self, ticket: Ticket) -> float:
        most = self._settings.queue_seconds
        return min(_LARGEST_SHARE, self._seconds(ticket) / most) if most else 1


_COUNTED_CHARACTERS = 16_000
_SAMPLES = 32


def estimated_work(work: Callable[[Item], float], items: Sequence[Item], most: float) -> float:
    """Counting stops once the total is past `most`. A large request is judged by a sample of its items."""
    total = 0.0
    for item, weight in _weighted_sample(items):
        if (total := total + weight * work(item)) > most:
            break
    return total


def _weighted_sample(items: Sequence[Item]) -> list[tuple[Item, float]]:
    """Takes the items at evenly spaced characters, so that no long one is missed among many short ones."""
    sized = sorted(((len(str(item)) + 1, item) for item in items), key=lambda pair: -pair[0])
    ends = list(accumulate(size for size, _ in sized))
    if len(items) <= _SAMPLES or ends[-1] <= _COUNTED_CHARACTERS:
        return [(item, 1) for _, item in sized]
    step = ends[-1] / _SAMPLES
    hits = Counter(bisect_right(ends, (sample + 0.5) * step) for sample in range(_SAMPLES))
    return [(sized[index][1], count * step / sized[index][0]) for index, count in hits.items()]
