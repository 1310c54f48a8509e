"""Runs a function in a process of its own, with bounded memory and time. The service outlives whatever it does."""

import pickle
import subprocess
import sys
from collections.abc import Callable

from pppl.errors import PpplError
from pppl_service.abandoning import ENDED

_MOST_BYTES = 2 << 30
_MOST_SECONDS = 30


def run_isolated(function: Callable[[], bytes]) -> bytes | None:
    """Returns None if it crashed, or ran out of memory or time. A `PpplError` is raised here."""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=pipe, stdout=pipe, stderr=pipe) as process:
        ENDED.get().add_done_callback(lambda _: process.kill())
        try:
            output, _ = process.communicate(pickle.dumps(function), _MOST_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            return None
    if process.returncode:
        return None
    result: bytes | PpplError = pickle.loads(output)
    if isinstance(result, PpplError):
        raise result
    return result


def _main() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would hold the user's file.
    try:
        result = pickle.load(sys.stdin.buffer)()
    except PpplError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _main()
