"""Many texts through an engine together, lazily and in order."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from pppl.engines.base import Engine, Pass, Reading
from pppl.errors import TextError
from pppl.query import Query
from pppl.score import Score

Runner = Callable[[Engine, Sequence[Pass]], list[Reading]]
"""Gets passes through an engine."""

_CHUNK_TEXTS = 4096
_CHUNK_DISTRIBUTIONS = 256
_CACHED_TOKENS = 100_000


class Plan(NamedTuple):
    """The passes that one text needs, and how their readings become its score."""

    engine: Engine
    passes: Sequence[Pass]
    finish: Callable[[Iterable[Reading]], Score]

    @property
    def rows(self) -> int:
        return sum([one.rows for one in self.passes])


@dataclass
class _Chunk:
    """Texts whose passes share batches."""

    queries: list[Query] = field(default_factory=list)
    plans: dict[Query, Plan] = field(default_factory=dict)
    scores: dict[Query, Score] = field(default_factory=dict)
    """At first only of the texts that need no passes: those that failed, and those that were scored before."""
    rows: int = 0
    distributions: int = 0
    off_cpu: bool = False

    def add_plan(self, query: Query, plan: Plan) -> bool:
        """Returns whether the chunk is now full."""
        self.plans[query] = plan
        self.rows += plan.rows
        self.off_cpu = plan.engine.off_cpu
        if query.distributions:
            self.distributions += sum(len(one.read) for one in plan.passes)
        return self.rows >= plan.engine.stride or self.distributions >= _CHUNK_DISTRIBUTIONS

    def run(self, runner: Runner) -> dict[Engine, Iterator[Reading]]:
        passes: dict[Engine, list[Pass]] = defaultdict(list)
        for plan in self.plans.values():
            passes[plan.engine] += plan.passes
        return {engine: iter(runner(engine, some)) for engine, some in passes.items()}


class _RecentScores(OrderedDict[Query, Score]):
    """Lets a repeated text be scored once."""

    tokens = 0

    def add(self, query: Query, score: Score) -> None:
        if query.distributions or query in self or not score.tokens:
            return
        self[query] = score
        self.tokens += score.length
        while self.tokens > _CACHED_TOKENS:
            self.tokens -= self.popitem(last=False)[1].length


def run_directly(engine: Engine, passes: Sequence[Pass]) -> list[Reading]:
    return engine.run(passes)


def score_in_batches(
    queries: Iterable[Query], plan: Callable[[Query], Plan], runner: Runner = run_directly
) -> Iterator[Score]:
    recent = _RecentScores()
    for chunk, readings in _run_chunks(_chunks(queries, plan, recent), runner):
        for query, planned in chunk.plans.items():
            chunk.scores[query] = planned.finish(list(islice(readings[planned.engine], len(planned.passes))))
            recent.add(query, chunk.scores[query])
        yield from map(chunk.scores.__getitem__, chunk.queries)


def _chunks(queries: Iterable[Query], plan: Callable[[Query], Plan], recent: _RecentScores) -> Iterator[_Chunk]:
    chunk = _Chunk()
    for query in queries:
        chunk.queries.append(query)
        full = len(chunk.queries) >= _CHUNK_TEXTS
        if (known := recent.get(query)) is not None:
            chunk.scores[query] = known
        elif query not in chunk.plans:
            try:
                full |= chunk.add_plan(query, plan(query))
            except TextError as error:
                chunk.scores[query] = Score.failed(query.text, str(error))
        if full:
            yield chunk
            chunk = _Chunk()
    if chunk.queries:
        yield chunk


def _run_chunks(chunks: Iterable[_Chunk], runner: Runner) -> Iterator[tuple[_Chunk, dict[Engine, Iterator[Reading]]]]:
    """A GPU works on one chunk while this thread finishes the one before it and plans the next."""
    running: list[tuple[_Chunk, Future[dict[Engine, Iterator[Reading]]]]] = []
    with ThreadPoolExecutor(1) as background:
        for chunk in chunks:
            earlier, running = running, [(chunk, background.submit(chunk.run, runner))] if chunk.off_cpu else []
            yield from ((done, future.result()) for done, future in earlier)
            if not chunk.off_cpu:
                yield chunk, chunk.run(runner)
        yield from ((done, future.result()) for done, future in running)
