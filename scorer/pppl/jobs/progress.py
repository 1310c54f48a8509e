"""How far a job has come, by the bytes that it has read, and whether it will take long, by its speed so far."""

import time
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, Protocol

from pppl.errors import PpplError
from pppl.io.source import Source
from pppl.jobs.job import Entry, Input
from pppl.tasks import Task

LONG_SECONDS = 300
_MEASURED_SECONDS = 6
_ENTRIES_AHEAD, _BYTES_AHEAD = 1000, 4 << 20
_SAMPLES = 50
# What a lower precision gains differs between processors. This is about the least of those measured.
_LOWER_PRECISION_SPEEDUP = 2


class Forecast(NamedTuple):
    seconds: float
    seconds_if_fast: float | None
    """None if `fast` is given already, or gains little."""


class Listener(Protocol):
    def advance(self, share_done: float | None) -> None:
        """None if the end of the input is unknown."""

    def warn(self, forecast: Forecast) -> None:
        """At most once, for a job that has over `LONG_SECONDS` to go."""

    def resumed(self, rows: int, shards: int) -> None:
        """At the end: how many rows, and whole shards among them, came from earlier runs."""

    def note(self, message: str) -> None: ...

    def make_way(self) -> None:
        """Results are about to be printed on the terminal."""


class Progress:
    """Of inputs that are read one after another, each counting by its size."""

    def __init__(self, task: Task[Any, Any], sources: Sequence[Source], listener: Listener) -> None:
        self._task, self._listener = task, listener
        self._total = 0 if any(source.is_pipe for source in sources) else sum(source.size for source in sources)
        self._bytes_before = 0
        self._samples: list[Any] = []
        self._start: tuple[float, float] | None = None
        self._warned = False

    def follow(self, opened: Input[Any, Any], sources: Sequence[Source], reused: int) -> Iterator[Entry[Any, Any]]:
        """The entries that are left, after `reused` of an earlier run.

        Work grows with the square of a text's length, so that of the first entries is added up before they are handed
        on. The later ones count as their mean.
        """
        self._opened, self._reused = opened, reused
        self._taken = self._finished = 0
        self._rows = 0.0
        self._bytes = sum(each.size for each in sources) if self._total else 0
        self._sums = [0.0]  # The work of no entry, of the first, of the first two, and so on.
        first = []
        before = self._share_read()
        for entry in opened.entries if self._total else ():
            first.append(entry)
            self._taken += 1
            self._sums.append(self._sums[-1] + (0 if entry.item is None else self._task.work(entry.item)))
            if len(first) == _ENTRIES_AHEAD or (self._share_read() - before) * self._bytes > _BYTES_AHEAD:
                break
        self._samples = [entry.item for entry in first[:_SAMPLES] if entry.item is not None]
        for count, entry in enumerate(chain(first, opened.entries), 1):
            self._taken = max(self._taken, count)
            yield entry

    def computed(self, rows: float) -> None:
        """Shows progress within a long text."""
        self._rows += rows
        self.finished(0)

    def finished(self, entries: int) -> None:
        self._finished += entries
        earlier = self._reused * self._mean_work()
        done = max(self._rows, self._work_of_first(self._finished))
        taken = max(done, self._work_of_first(self._taken))
        # The reader is ahead of the model, so only a share of the bytes that it has read are done.
        bytes_read, share_done = self._bytes * self._share_read(), (earlier + done) / (earlier + taken or 1)
        self._report(self._bytes_before + bytes_read * share_done)

    def shard_ended(self, source: Source, was_skipped: bool) -> None:
        if was_skipped:
            self._total -= source.size
        else:
            self._bytes_before += source.size
            self._report(self._bytes_before)

    def _share_read(self) -> float:
        share = self._opened.share_read
        return share(self._reused + self._taken) if share and self._total else 0

    def _mean_work(self) -> float:
        return self._sums[-1] / max(1, len(self._sums) - 1)

    def _work_of_first(self, entries: int) -> float:
        return self._sums[entries] if entries < len(self._sums) else entries * self._mean_work()

    def _report(self, bytes_done: float) -> None:
        self._listener.advance(bytes_done / self._total if self._total else None)
        # The clock starts after the first batch, since fetching and loading a model says nothing of its speed.
        now = time.monotonic()
        started, bytes_at_start = self._start = self._start or (now, bytes_done)
        if self._warned or now - started < _MEASURED_SECONDS or bytes_done <= bytes_at_start:
            return
        if (seconds := (self._total - bytes_done) * (now - started) / (bytes_done - bytes_at_start)) > LONG_SECONDS:
            self._warned, speedup = True, self._speedup_if_fast()
            self._listener.warn(Forecast(seconds, seconds / speedup if speedup > 1.2 else None))

    def _speedup_if_fast(self) -> float:
        try:
            fast = self._task.with_scorers(lambda scorer: scorer.using(fast=True))
        except PpplError:
            return 1
        usual_work, fast_work = (sum(map(task.work, self._samples)) for task in (self._task, fast))
        lowered = fast.scorer.options.precision != self._task.scorer.options.precision
        return usual_work / max(1, fast_work) * (_LOWER_PRECISION_SPEEDUP if lowered else 1)
