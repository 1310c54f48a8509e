"""The same records from Ray Data, with one model in each worker."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any
from unittest import mock

import numpy as np
import orjson

from pppl.batch.job import ScoreRows
from pppl.batch.lines import Row
from pppl.batch.records import score_rows
from pppl.errors import PpplError, first_line
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options, OptionSet, option
from pppl.scorer import Scorer
from pppl.types import OnRows, Record

LOCAL = "local"
_BLOCK_WORK = 1500  # About a second of one core, so that a kill loses little.
_GPU_BLOCK_WORK = 200 * _BLOCK_WORK
_BLOCKS_PER_WORKER = 1024  # Bounds the driver's memory: the input goes to Ray one such round at a time.


@dataclass(frozen=True, kw_only=True)
class RayOptions(OptionSet):
    """Many machines."""

    ray: str | None = option(None, "Score on Ray: on the cluster at this address, or on a local Ray if none is given.")
    workers: int | None = option(None, "Ray workers; by default as many as the cluster can hold.", ge=1)

    def scoring(self, load: LoadOptions) -> ScoreRows:
        if self.workers and not self.ray:
            raise PpplError("--workers needs --ray. On one machine, use --threads.")
        return OnRay(self, load) if self.ray else score_rows


class Worker:
    def __init__(self, model: str, load: LoadOptions, options: Options, detail: bool) -> None:
        self._open: Callable[[], Scorer] = lambda: open_scorer(model, load)
        self._scorer: Scorer | None = None
        self._options, self._detail = options, detail

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Blocks travel as JSON, since rows' fields need not fit one Arrow schema."""
        answers = [orjson.dumps(self._answer(orjson.loads(block))) for block in batch["item"]]
        return {"item": np.array(answers, dtype=object)}

    def _answer(self, block: list[Any]) -> list[Record] | str:
        try:
            self._scorer = self._scorer or self._open()
            return list(score_rows(self._scorer, [Row(*row) for row in block], self._options, self._detail))
        except PpplError as error:
            return str(error)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    if address == LOCAL:
        # Read when Ray is imported. The second makes it use loopback on every system.
        os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    try:
        import ray
        import ray.data
    except ImportError:
        raise PpplError("--ray needs the ray extra: pip install '.[ray]'.") from None
    if ray.is_initialized():
        yield ray
        return
    try:
        # Even with statistics off, Ray's API server asks the clouds' metadata addresses where it runs.
        with mock.patch("ray._private.node.Node.start_api_server"):
            local: dict[str, Any] = {"include_dashboard": False} if address == LOCAL else {}
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **local)
    except (ConnectionError, ValueError) as error:
        raise PpplError(f"Cannot reach Ray at {address}: {first_line(error)}") from None
    try:
        yield ray
    except ray.exceptions.RayError as error:
        raise PpplError(f"Ray failed: {first_line(error)} With -o, the same command carries on.") from error
    finally:
        ray.shutdown()


@dataclass(frozen=True)
class OnRay:
    """Takes the place of `score_rows` in a job. A model folder must have the same path on every node."""

    cluster: RayOptions
    load: LoadOptions

    def __call__(
        self, scorer: Scorer, rows: Iterable[Row], options: Options, detail: bool, on_work: OnRows | None
    ) -> Iterator[Record]:
        with _connected(self.cluster.ray or LOCAL) as ray:
            logging.getLogger("ray.data").setLevel(logging.CRITICAL)
            context = ray.data.DataContext.get_current()
            context.execution_options.preserve_order = True
            context.enable_progress_bars = False
            resources, threads = ray.cluster_resources(), self.load.threads or 1
            gpus = 0 if self.load.device == "cpu" else int(resources.get("GPU", 0))
            room = gpus or int(resources.get("CPU", 0)) // threads
            workers = self.cluster.workers or room
            if not 0 < workers <= room:
                raise PpplError(f"The cluster has room for {room} workers. Lower --workers or --threads.")
            blocks = _blocks(rows, scorer, options, _GPU_BLOCK_WORK if gpus else _BLOCK_WORK)
            while some := list(islice(blocks, _BLOCKS_PER_WORKER * workers)):
                scored = ray.data.from_items([block for block, _ in some], override_num_blocks=len(some))
                scored = scored.map_batches(
                    Worker,
                    fn_constructor_args=(scorer.name, replace(self.load, threads=threads), options, detail),
                    batch_size=None,
                    compute=ray.data.ActorPoolStrategy(size=min(workers, len(some))),
                    num_cpus=threads,
                    num_gpus=min(gpus, 1),
                )
                for (_, work), batch in zip(some, scored.iter_batches(batch_size=1, prefetch_batches=0), strict=True):
                    if isinstance(answer := orjson.loads(batch["item"][0]), str):
                        raise PpplError(answer)
                    yield from answer
                    if on_work:
                        on_work(work)


def _blocks(rows: Iterable[Row], scorer: Scorer, options: Options, size: float) -> Iterator[tuple[bytes, float]]:
    block: list[tuple[Any, ...]] = []
    work, scorer = 0.0, scorer.using(options)
    for row in rows:
        block.append(tuple(row._replace(raw="")))
        work += scorer.work(row.usable)
        if work >= size or len(block) >= size:
            yield orjson.dumps(block), work
            block, work = [], 0.0
    if block:
        yield orjson.dumps(block), work
