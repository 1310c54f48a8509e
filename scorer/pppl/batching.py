"""Many texts through an engine together, lazily and in order."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from pppl.engines.base import Engine, EngineOutput, Pass
from pppl.errors import TextError

RunPasses = Callable[[Engine, Sequence[Pass]], list[EngineOutput]]
Asked = TypeVar("Asked", bound=Hashable)
Result = TypeVar("Result")
_Outputs = dict[Engine, Iterator[EngineOutput]]

_CHUNK_TEXTS = 4096
_CHUNK_DISTRIBUTIONS = 256
_CACHED_TOKENS = 100_000


class Plan(NamedTuple, Generic[Result]):
    """The passes that one text needs, and how the engine's outputs become its result."""

    engine: Engine
    passes: Sequence[Pass]
    finish: Callable[[Sequence[EngineOutput]], Result]

    @property
    def rows(self) -> int:
        return sum([one.rows for one in self.passes])


@dataclass
class _Chunk(Generic[Asked, Result]):
    """Texts whose passes share batches."""

    asked: list[Asked] = field(default_factory=list)
    plans: dict[Asked, Plan[Result]] = field(default_factory=dict)
    results: dict[Asked, Result] = field(default_factory=dict)
    """At first only of the texts that need no passes: those that failed, and those that were seen before."""
    passes: dict[Engine, list[Pass]] = field(default_factory=lambda: defaultdict(list))
    rows: int = 0
    distributions: int = 0

    def add_plan(self, asked: Asked, plan: Plan[Result]) -> bool:
        """Returns whether the chunk is now full."""
        self.plans[asked] = plan
        self.passes[plan.engine] += plan.passes
        for one in plan.passes:
            self.rows += one.rows
            if one.distributions:
                self.distributions += len(one.read)
        return self.rows >= plan.engine.token_budget or self.distributions >= _CHUNK_DISTRIBUTIONS

    def run(self, run_passes: RunPasses) -> _Outputs:
        return {engine: iter(run_passes(engine, some)) for engine, some in self.passes.items()}


class _RecentResults(dict[Asked, Result]):
    """Lets a repeated text be scored once. It forgets a chunk at a time, oldest first."""

    def __init__(self) -> None:
        self._chunks: list[tuple[list[Asked], int]] = []

    def add(self, chunk: _Chunk[Asked, Result]) -> None:
        if chunk.distributions or not chunk.plans:
            return
        self.update({asked: chunk.results[asked] for asked in chunk.plans})
        tokens = sum([len(one.read) for some in chunk.passes.values() for one in some])
        self._chunks.append((list(chunk.plans), tokens))
        while sum(tokens for _, tokens in self._chunks) > _CACHED_TOKENS:
            for asked in self._chunks.pop(0)[0]:
                self.pop(asked, None)


def run_directly(engine: Engine, passes: Sequence[Pass]) -> list[EngineOutput]:
    return engine.run(passes)


def run_in_batches(
    items: Iterable[Asked],
    plan: Callable[[Asked], Plan[Result]],
    failed: Callable[[Asked, str], Result],
    run_passes: RunPasses = run_directly,
) -> Iterator[Result]:
    """`failed` gives the result of an item whose plan raises `TextError`."""
    recent = _RecentResults[Asked, Result]()

    def chunks() -> Iterator[_Chunk[Asked, Result]]:
        chunk = _Chunk[Asked, Result]()
        for asked in items:
            chunk.asked.append(asked)
            full = len(chunk.asked) >= _CHUNK_TEXTS
            if asked in recent:
                chunk.results[asked] = recent[asked]
            elif asked not in chunk.plans:
                try:
                    full |= chunk.add_plan(asked, plan(asked))
                except TextError as error:
                    chunk.results[asked] = failed(asked, str(error))
            if full:
                yield chunk
                chunk = _Chunk()
        if chunk.asked:
            yield chunk

    for chunk, outputs in _run_chunks(chunks(), run_passes):
        for asked, (engine, passes, finish) in chunk.plans.items():
            try:
                chunk.results[asked] = finish(list(islice(outputs[engine], len(passes))))
            except TextError as error:
                chunk.results[asked] = failed(asked, str(error))
        recent.add(chunk)
        yield from map(chunk.results.__getitem__, chunk.asked)


def _run_chunks(
    chunks: Iterable[_Chunk[Asked, Result]], run_passes: RunPasses
) -> Iterator[tuple[_Chunk[Asked, Result], _Outputs]]:
    """A GPU works on one chunk while this thread finishes the one before it and plans the next."""
    running: list[tuple[_Chunk[Asked, Result], Future[_Outputs]]] = []
    with ThreadPoolExecutor(1) as background:
        for chunk in chunks:
            off_cpu = any(engine.off_cpu for engine in chunk.passes)
            earlier, running = running, [(chunk, background.submit(chunk.run, run_passes))] if off_cpu else []
            yield from ((done, future.result()) for done, future in earlier)
            if not off_cpu:
                yield chunk, chunk.run(run_passes)
        yield from ((done, future.result()) for done, future in running)
