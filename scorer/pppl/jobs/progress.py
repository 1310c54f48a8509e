"""How far a job has come, and whether it will take long."""

import math
import time
from array import array
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

from pppl.batching import Runner
from pppl.engines.base import Engine, Pass, Reading
from pppl.errors import PpplError
from pppl.io.source import Source
from pppl.jobs.job import Input, Job, Reader, pooled
from pppl.jobs.workers import Workers
from pppl.scorer import Scorer
from pppl.tasks import Task

LONG_SECONDS = 300
_SURVEY_SHARE_OF_TIME = 0.02
_MOST_SURVEYED = 100_000
_FIRST_TRIAL_ROWS = 256
_TRIAL_SECONDS = 0.7
_FEWEST_ROWS_OF_A_LONG_JOB = 20_000
_SETTLED_SECONDS = 20
# What a lower precision gains differs between processors. This is about the least of those measured.
_LOWER_PRECISION_SPEEDUP = 2


class Forecast(NamedTuple):
    seconds: float
    seconds_if_fast: float | None
    """None if `fast` is given already, or gains little."""
    is_lower_bound: bool
    """Whether more may follow in a pipe."""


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


class _Survey:
    """Reads ahead of a job to add up its work, and extrapolates to the part that it has not seen."""

    def __init__(self, task: Task[Any, Any], read: Reader, sources: Sequence[Source]) -> None:
        self.sums = array("d", [0])
        """The work of no entry, of the first, of the first two, and so on."""
        self.total = 0.0
        self.samples: list[Any] = []
        self._task = task
        self._steps = self._read(read, sources)

    def _read(self, read: Reader, sources: Sequence[Source]) -> Generator[None]:
        with suppress(PpplError), pooled(read, sources, compare_layouts=False) as opened:
            yield from self._add_up(opened)
        # The job reports a damaged input itself, when it gets there.
        self.total = self.total if len(self.sums) > _MOST_SURVEYED else self.sums[-1]

    def _add_up(self, opened: Input) -> Iterator[None]:
        share, largest = None, 0.0
        for count, entry in enumerate(opened.entries, 1):
            # A reader takes its bytes a buffer at a time, so its share is exact only just before it takes more.
            if opened.share_read and (now := opened.share_read(count)) != share:
                if share and self.sums[-1]:
                    self.total = self.sums[-1] / share
                    yield
                share = now
            work = 0 if entry.item is None else self._task.work(entry.item)
            self.sums.append(self.sums[-1] + work)
            if work and (len(self.samples) < 50 or work > 2 * largest):
                self.samples.append(entry.item)
                largest = max(largest, work)
            if count >= _MOST_SURVEYED:
                self.total = max(self.total, self.sums[-1])
                return

    def go_on(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for _ in self._steps:
            if time.monotonic() > deadline:
                break

    def close(self) -> None:
        self._steps.close()

    def work_of_first(self, count: int) -> float:
        seen = len(self.sums) - 1
        return self.sums[count] if count <= seen else self.sums[-1] * count / max(1, seen)


class Progress:
    """Goes by work, which grows with the square of a text's length, and not by the number of texts."""

    def __init__(self, task: Task[Any, Any], read: Reader, sources: Sequence[Source], listener: Listener) -> None:
        self._task, self._listener = task, listener
        self._open_ended = any(source.is_pipe for source in sources)
        ahead = [replace(source, rest=None) for source in sources if source.copy or not source.is_pipe]
        self._survey = _Survey(task, read, ahead) if ahead else None
        self._reused = self._finished = 0
        self._rows = self._survey_seconds = 0.0
        self._started = time.monotonic()
        self._tried = self._warned = False

    def close(self) -> None:
        """The survey may be halfway through a file, which Windows would not let anyone replace."""
        if self._survey:
            self._survey.close()

    def watching(self, scorer: Scorer) -> Scorer:
        return scorer.through(partial(self._run, scorer.runner)).watched(self._computed)

    def reused(self, count: int) -> None:
        """Of entries that an earlier run had finished."""
        self._reused += count

    def finished(self, count: int) -> None:
        self._finished += count
        self._report()

    def _computed(self, rows: float) -> None:
        self._rows += rows
        self._report()

    def _work(self) -> tuple[float, float, float]:
        """What earlier runs did, what this one has done, and what is left."""
        if not (survey := self._survey):
            return 0, 0, 0
        now = time.monotonic()
        if (allowed := _SURVEY_SHARE_OF_TIME * (now - self._started) - self._survey_seconds) >= 0:
            survey.go_on(max(allowed, 0.05))
            self._survey_seconds += time.monotonic() - now
        earlier = survey.work_of_first(self._reused)
        # Rows show progress within a long text. Entries show it where a text is repeated, or is scored elsewhere.
        done = max(self._rows, survey.work_of_first(self._reused + self._finished) - earlier)
        return earlier, done, max(0, survey.total - earlier - done)

    def _report(self) -> None:
        earlier, done, left = self._work()
        self._listener.advance(None if self._open_ended else (earlier + done) / (earlier + done + left or 1))
        # Other machines report in bursts, which say little of their speed.
        if self._rows and done and (elapsed := time.monotonic() - self._started) > _SETTLED_SECONDS:
            self._forecast(left * elapsed / done)

    def _run(self, runner: Runner, engine: Engine, passes: Sequence[Pass]) -> list[Reading]:
        if not self._tried:
            self._tried, left = True, self._work()[2]
            if left >= _FEWEST_ROWS_OF_A_LONG_JOB:
                self._forecast(_trial(engine, passes, left))
            self._started = time.monotonic()  # Fetching and loading the model says nothing of its speed.
        return runner(engine, passes)

    def try_on(self, workers: Workers, job: Job, at_once: int, share: float = 1) -> None:
        """Has a worker on another machine time the model. Only `share` of the work that is left will be done."""
        if self._survey and (left := share * self._work()[2]) >= _FEWEST_ROWS_OF_A_LONG_JOB:
            self._forecast(next(workers.map([partial(_trial_of_job, job, self._survey.samples, left / at_once)])))

    def _forecast(self, seconds: float) -> None:
        if seconds > LONG_SECONDS and not self._warned:
            self._warned, speedup = True, self._speedup_if_fast()
            self._listener.warn(Forecast(seconds, seconds / speedup if speedup > 1.2 else None, self._open_ended))

    def _speedup_if_fast(self) -> float:
        assert self._survey
        try:
            fast = self._task.with_scorers(lambda scorer: scorer.using(fast=True))
        except PpplError:
            return 1
        usual_work, fast_work = (sum(map(task.work, self._survey.samples)) for task in (self._task, fast))
        lowered = fast.scorer.options.precision != self._task.scorer.options.precision
        return usual_work / max(1, fast_work) * (_LOWER_PRECISION_SPEEDUP if lowered else 1)


class _Tried(Exception):
    """Stops a task at its first batch, with the result of `_trial`."""


def _trial_of_job(job: Job, items: Sequence[Any], rows: float) -> float:
    def runner(engine: Engine, passes: Sequence[Pass]) -> list[Reading]:
        raise _Tried(_trial(engine, passes, rows))

    try:
        list(replace(job, task=job.task.with_scorers(lambda scorer: scorer.through(runner))).records(items))
    except _Tried as tried:
        return float(tried.args[0])
    return 0


def _trial(engine: Engine, passes: Sequence[Pass], rows: float) -> float:
    """The seconds that so many rows take. A job's first batch would tell too late, so a few passes are run twice.

    Small batches are slower, so they grow until the job proves short or the timing is long enough to trust.
    """
    seconds, wanted, count, size = math.inf, _FIRST_TRIAL_ROWS, 0, 0
    while seconds > LONG_SECONDS and count < len(passes):
        while size < wanted and count < len(passes):
            count, size = count + 1, size + passes[count].rows
        start = time.perf_counter()
        engine.run(passes[:count])
        elapsed = time.perf_counter() - start
        seconds, is_first, wanted = min(seconds, rows * elapsed / size), seconds == math.inf, 2 * size
        if elapsed > _TRIAL_SECONDS and not is_first:
            break
    return seconds if size >= _FIRST_TRIAL_ROWS else 0
