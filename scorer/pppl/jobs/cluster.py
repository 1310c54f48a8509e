"""Workers on Ray. Each call is a Ray task, so lost calls run again, and waiting calls scale a cluster up."""

import io
import logging
import os
import pickle
import secrets
import site
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from pppl.errors import Option, PpplError, first_line
from pppl.jobs.job import AnyJob
from pppl.jobs.workers import Returned, Workers
from pppl.model import Model
from pppl.options import LoadOptions, OptionSet, option
from pppl.scorer import ModelByLanguage
from pppl.types import Record

LOCAL = "local"
_BLOCK_SECONDS = 2  # A kill loses no more than this of each worker's time.
_FIRST_BLOCK, _LARGEST_BLOCK = 16, 8192
_RETRIES = 10


@dataclass(frozen=True, kw_only=True)
class RunOptions(OptionSet):
    """How a job is run."""

    restart: bool = option(False, "Throw away unfinished work on this output.")
    ray: str | None = option(None, "Score on Ray: on the cluster at this address, or on a local Ray if none is given.")
    workers: int | None = option(None, "The most Ray workers at once; by default as many as the cluster has.", ge=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers and not self.ray:
            advice = ". On one machine, use ", Option("threads"), "."
            raise PpplError(Option("workers"), " needs ", Option("ray"), *advice)

    def loading(self, load: LoadOptions) -> LoadOptions:
        """On Ray, each worker takes the GPU that it is given, which this machine need not have."""
        if not self.ray:
            return load
        return replace(load, threads=load.threads or 1, device="cpu" if load.device == "cpu" else "auto")


@contextmanager
def _environment(changes: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})


@contextmanager
def local_environment() -> Iterator[dict[str, str]]:
    """For starting a Ray that listens on loopback and contacts nobody.

    Even with usage statistics off, Ray asks the clouds' metadata addresses where it runs, unless it finds the
    cluster launcher's file in the home folder. It has no switch for that, so it gets a home folder with such a file.
    """
    with tempfile.TemporaryDirectory(prefix="pppl-ray-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        yield {
            "HOME": home,
            "USERPROFILE": home,
            "PYTHONUSERBASE": site.getuserbase(),
            # Ray would keep its token in the home folder, which its workers do not share.
            "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On every system, this keeps Ray on loopback.
        }


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Gives the `ray` module."""
    with ExitStack() as stack:
        variables = {"RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")}
        how: dict[str, Any] = {}
        if address == LOCAL:
            variables |= stack.enter_context(local_environment())
            real_home = dict.fromkeys(("HOME", "USERPROFILE"), str(Path.home()))  # Workers find their models there.
            how = {"include_dashboard": False, "runtime_env": {"env_vars": real_home}}
        with _environment(variables):
            try:
                import ray
            except ImportError:
                raise PpplError(Option("ray"), " needs the ray extra: pip install 'pppl[ray]'.") from None
            try:
                if not ray.is_initialized():
                    stack.callback(ray.shutdown)
                    ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **how)
            except (ConnectionError, ValueError) as error:
                raise PpplError(f"Cannot reach Ray at {address}: {first_line(error)}") from None
        try:
            yield ray
        except ray.exceptions.RayError as error:
            cause = first_line(getattr(error, "cause", error))
            raise PpplError(f"Ray failed: {cause} With ", Option("output"), ", the same command carries on.") from error


@contextmanager
def open_workers(options: RunOptions, load: LoadOptions, note: Callable[[str], None]) -> Iterator[Workers]:
    if not options.ray:
        yield Workers()
        return
    with connected(options.ray) as ray:
        workers = RayWorkers(ray, options.workers, load)
        if not workers.room():
            wanted = " and ".join(f"{amount} {name}" for name, amount in workers.resources.items())
            if options.ray == LOCAL:
                raise PpplError(f"This machine has no room for a worker with {wanted}.")
            note(f"Waiting for the cluster to have room for a worker with {wanted}.")
        yield workers


class RayWorkers(Workers):
    are_remote = True

    def __init__(self, ray: Any, most: int | None, load: LoadOptions) -> None:
        self._ray, self._most = ray, most
        on_gpu = load.device == "cuda" or (load.device == "auto" and "GPU" in ray.cluster_resources())
        self.resources = {"CPU": load.threads or 1} | ({"GPU": 1} if on_gpu else {})
        self._remote = ray.remote(max_calls=0, max_retries=_RETRIES)(_call)

    def room(self) -> int:
        """How many workers the cluster holds now."""
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        return sum(min(int(node.get(name, 0)) // each for name, each in self.resources.items()) for node in nodes)

    def map(self, calls: Iterable[Callable[[], Returned]], with_model: bool = True) -> Iterator[Returned]:
        resources = self.resources if with_model else {"CPU": 1}
        remote = self._remote.options(num_cpus=resources["CPU"], num_gpus=resources.get("GPU", 0))
        waiting, running = iter(calls), list[Any]()
        try:
            while True:
                # More calls are sent than fit, since an autoscaler goes by those that wait.
                for call in islice(waiting, max(0, (self._most or 2 * self.room() + 1) - len(running))):
                    running.append(remote.remote(Path.cwd(), self._pickled(call)))
                if not running:
                    return
                ended, running = self._ray.wait(running, timeout=1)
                for returned in self._ray.get(ended):
                    if isinstance(returned, PpplError | OSError):
                        raise returned
                    yield returned
        finally:
            for each in running if self._ray.is_initialized() else ():
                self._ray.cancel(each, force=True)

    def records(self, job: AnyJob, items: Iterable[Any]) -> Iterator[Record]:
        """Items travel in blocks, which grow until each takes a few seconds."""
        waiting, size = iter(items), _FIRST_BLOCK
        blocks = iter(lambda: list(islice(waiting, size)), [])
        early: dict[int, list[Record]] = {}
        due = 0
        calls = (partial(_run_block, job, *numbered) for numbered in enumerate(blocks))
        for number, records, seconds in self.map(calls):
            size = max(1, min(_LARGEST_BLOCK, 2 * len(records), int(len(records) * _BLOCK_SECONDS / seconds)))
            early[number] = records
            while due in early:
                yield from early.pop(due)
                due += 1

    def _pickled(self, call: Callable[[], Any]) -> bytes:
        """Models are pickled apart, so that a worker can tell which it has loaded already."""

        class Pickler(self._ray.cloudpickle.Pickler):  # type: ignore[misc, name-defined]
            def persistent_id(self, value: Any) -> bytes | None:
                return pickle.dumps(value) if isinstance(value, Model | ModelByLanguage) else None

        Pickler(stream := io.BytesIO()).dump(call)
        return stream.getvalue()


_open_model = lru_cache(maxsize=8)(pickle.loads)


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, pickled: bytes) -> Any:
        return _open_model(pickled)


def _call(folder: Path, pickled: bytes) -> Any:
    """Runs on a worker. An error for the user is returned, since Ray would wrap it in a traceback."""
    with suppress(OSError):  # Where a node has the user's folder, relative paths mean the same there.
        os.chdir(folder)
    try:
        return _Unpickler(io.BytesIO(pickled)).load()()
    except (PpplError, OSError) as error:
        return error


def _run_block(job: AnyJob, number: int, items: list[Any]) -> tuple[int, list[Record], float]:
    start = time.perf_counter()
    records = list(job.records(items))
    return number, records, time.perf_counter() - start
