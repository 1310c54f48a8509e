"""Texts -> plans -> shared batches -> scores, lazily and in order."""

import copy
from abc import ABC, abstractmethod
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Self

from pppl.engines.base import Engine, Pass, Reading
from pppl.engines.packing import split_evenly
from pppl.errors import PpplError, TextError
from pppl.options import Options
from pppl.scoring.passages import check_many
from pppl.types import Distribution, OnWork, Query, Score

Runner = Callable[[Engine, Sequence[Pass], OnWork], list[Reading]]
"""Gets passes through an engine, telling a callback how many rows are done."""

_CHUNK_TEXTS = 4096
_CHUNK_DISTRIBUTIONS = 256
_REMEMBERED_TOKENS = 100_000


@dataclass(frozen=True)
class Plan:
    engine: Engine
    passes: Sequence[Pass]
    finish: Callable[[Sequence[Reading]], Score]

    @property
    def rows(self) -> int:
        return sum([one.rows for one in self.passes])


def run_directly(engine: Engine, passes: Sequence[Pass], on_rows: OnWork) -> list[Reading]:
    readings = []
    for some in split_evenly(passes, 2 * engine.stride):
        readings += engine.run(some)
        on_rows(sum([one.rows for one in some]))
    return readings


@dataclass
class _Chunk:
    """Texts that run together."""

    queries: list[Query] = field(default_factory=list)
    plans: dict[Query, Plan] = field(default_factory=dict)
    scores: dict[Query, Score] = field(default_factory=dict)
    rows: int = 0
    distributions: int = 0
    off_cpu: bool = False


class _Memory:
    """The latest scores, so that a repeated text is scored once."""

    def __init__(self) -> None:
        self._scores: OrderedDict[Query, Score] = OrderedDict()
        self._tokens = 0

    def get(self, query: Query) -> Score | None:
        return self._scores.get(query)

    def add(self, query: Query, score: Score) -> None:
        if query.distributions or query in self._scores or not score.tokens:
            return
        self._scores[query] = score
        self._tokens += score.length
        while self._tokens > _REMEMBERED_TOKENS:
            self._tokens -= self._scores.popitem(last=False)[1].length


class Pipeline(ABC):
    """The base of every scorer. A subclass only says which passes a text needs."""

    name: str
    pseudo = False
    maskable = False
    _runner: Runner = staticmethod(run_directly)

    @abstractmethod
    def plan(self, query: Query, options: Options) -> Plan:
        """`options` are settled. Raises `TextError` for a text that cannot be scored."""

    @abstractmethod
    def settle(self, options: Options) -> Options: ...

    @abstractmethod
    def signature(self, options: Options) -> str: ...

    @abstractmethod
    def estimate(self, text: str, options: Options) -> float: ...

    def continuation(self, text: str, choose: Callable[[Distribution], int], limit: int, options: Options) -> str:
        raise PpplError(f"{self.name} does not continue text. Use a GPT-style model, or one from pppl train.")

    def for_group(self, texts: Iterable[str]) -> "Pipeline":
        return self

    def through(self, runner: Runner) -> Self:
        """The same scorer, with its passes run by `runner`: the service queues them."""
        twin = copy.copy(self)
        twin._runner = runner
        return twin

    def score(self, text: str | Query, **options: Any) -> Score:
        return next(self.score_many([text], **options))

    def score_many(
        self, texts: Iterable[str | Query], *, on_work: OnWork | None = None, **options: Any
    ) -> Iterator[Score]:
        check_many(texts)
        return self._scores(texts, self.settle(Options.of(options)), on_work)

    def _scores(self, texts: Iterable[str | Query], options: Options, on_work: OnWork | None) -> Iterator[Score]:
        memory = _Memory()

        def finish(chunk: _Chunk, readings: dict[Engine, Iterator[Reading]]) -> Iterator[Score]:
            for query, plan in chunk.plans.items():
                chunk.scores[query] = plan.finish(list(islice(readings[plan.engine], len(plan.passes))))
                memory.add(query, chunk.scores[query])
            return map(chunk.scores.__getitem__, chunk.queries)

        # A GPU works on one chunk while this thread finishes the one before and plans the next.
        running: list[tuple[_Chunk, Future[dict[Engine, Iterator[Reading]]]]] = []
        with ThreadPoolExecutor(1) as background:
            for chunk in self._chunks(texts, options, memory):
                earlier, running = running, []
                if chunk.off_cpu:
                    running = [(chunk, background.submit(self._run, chunk, options, on_work))]
                for done, future in earlier:
                    yield from finish(done, future.result())
                if not chunk.off_cpu:
                    yield from finish(chunk, self._run(chunk, options, on_work))
            for done, future in running:
                yield from finish(done, future.result())

    def _chunks(self, texts: Iterable[str | Query], options: Options, memory: _Memory) -> Iterator[_Chunk]:
        chunk = _Chunk()
        for text in texts:
            query = text if isinstance(text, Query) else Query(text if isinstance(text, str) else "")
            chunk.queries.append(query)
            full = len(chunk.queries) >= _CHUNK_TEXTS
            if (known := memory.get(query)) is not None:
                chunk.scores[query] = known
            elif query not in chunk.plans:
                try:
                    plan = chunk.plans[query] = self.plan(query, options)
                except TextError as error:
                    chunk.scores[query] = Score.failed(query.text, str(error))
                else:
                    chunk.rows += plan.rows
                    chunk.off_cpu = plan.engine.off_cpu
                    if query.distributions:
                        chunk.distributions += sum(len(one.read) for one in plan.passes)
                    full |= chunk.rows >= plan.engine.stride or chunk.distributions >= _CHUNK_DISTRIBUTIONS
            if full:
                yield chunk
                chunk = _Chunk()
        if chunk.queries:
            yield chunk

    def _run(self, chunk: _Chunk, options: Options, on_work: OnWork | None) -> dict[Engine, Iterator[Reading]]:
        work = sum(self.estimate(query.text, options) for query in chunk.queries) if on_work else 0.0

        def on_rows(rows: float) -> None:
            if on_work:
                on_work(work * rows / chunk.rows)

        if on_work and not chunk.rows:
            on_work(work)
        passes: dict[Engine, list[Pass]] = defaultdict(list)
        for plan in chunk.plans.values():
            passes[plan.engine] += plan.passes
        return {engine: iter(self._runner(engine, some, on_rows)) for engine, some in passes.items()}
