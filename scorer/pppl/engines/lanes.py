"""Two threads that each run half of a job on half of the cores.

Python runs on one core, and small operations hardly gain from more. While one lane does those, the other multiplies.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

import torch

from pppl.engines import hardware

_LANES = 2
Result = TypeVar("Result")


class _Lane:
    """Unlike an executor, it still takes work from a program's other threads once the main one has ended."""

    def __init__(self, threads: int) -> None:
        self._waiting: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        threading.Thread(target=self._serve, name="pppl-lane", daemon=True).start()
        self.submit(torch.get_num_threads).result()  # A thread's first call to torch would undo the next line.
        self.submit(partial(torch.set_num_threads, threads)).result()

    def submit(self, work: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        self._waiting.put((work, future))
        return future

    def _serve(self) -> None:
        while True:
            _fulfil(*self._waiting.get())


def _fulfil(work: Callable[[], Result], future: Future[Result]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


@cache
def _lanes(threads: int, process: int) -> list[_Lane]:
    """A forked process has none of its parent's threads, and so gets lanes of its own."""
    hardware.keep_thread_heaps()
    lanes = [_Lane(threads // _LANES) for _ in range(_LANES)]
    torch.set_num_threads(threads)  # The latest setting is also the default of threads that start later.
    return lanes


def have_lanes() -> bool:
    """Only under OpenMP does each thread have its own number of helpers."""
    return bool(torch.backends.openmp.is_available()) and torch.get_num_threads() % _LANES == 0


def side_by_side(works: Sequence[Callable[[], Result]]) -> list[Result]:
    lanes = _lanes(torch.get_num_threads(), os.getpid())
    futures = [lanes[at % _LANES].submit(work) for at, work in enumerate(works)]
    try:
        return [future.result() for future in futures]
    finally:
        wait(futures)  # A process that exits while a lane is inside torch would abort.
