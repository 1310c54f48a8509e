"""Workers on Ray. Each call is a Ray task, so lost calls run again, and waiting calls scale a cluster up."""

import logging
import os
import secrets
import site
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from pppl.errors import Option, PpplError, first_line
from pppl.jobs.job import AnyJob
from pppl.jobs.workers import Returned, Workers, pickled, run_pickled
from pppl.options import LoadOptions
from pppl.types import Record

LOCAL = "local"
_RETRIES = 10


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
def ray_workers(address: str, most: int | None, load: LoadOptions, note: Callable[[str], None]) -> Iterator[Workers]:
    with connected(address) as ray:
        workers = RayWorkers(ray, most, load)
        if not workers.room():
            wanted = " and ".join(f"{amount} {name}" for name, amount in workers.resources.items())
            if address == LOCAL:
                raise PpplError(f"This machine has no room for a worker with {wanted}.")
            note(f"Waiting for the cluster to have room for a worker with {wanted}.")
        yield workers


class RayWorkers(Workers):
    are_remote = True

    def __init__(self, ray: Any, most: int | None, load: LoadOptions) -> None:
        self._ray, self._most = ray, most
        on_gpu = load.device.startswith("cuda") or (load.device == "auto" and "GPU" in ray.cluster_resources())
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
                    running.append(remote.remote(Path.cwd(), pickled(call, self._ray.cloudpickle.Pickler)))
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
        return self._in_blocks(job, iter(items), self.map)


_first_gpus = cache(lambda: os.environ.get("CUDA_VISIBLE_DEVICES"))


def _call(folder: Path, call: bytes) -> Any:
    """Runs on a worker. An error for the user is returned, since Ray would wrap it in a traceback."""
    if (gpus := os.environ.get("CUDA_VISIBLE_DEVICES")) and gpus != _first_gpus():
        os._exit(1)  # CUDA stays on a process's first GPU, so Ray must run this call again in a new one.
    with suppress(OSError):  # Where a node has the user's folder, relative paths mean the same there.
        os.chdir(folder)
    try:
        return run_pickled(call)
    except (PpplError, OSError) as error:
        return error
