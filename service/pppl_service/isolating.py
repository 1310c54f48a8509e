"""Runs a function in a process of its own, with bounded memory and time. The service outlives whatever it does."""

import pickle
import subprocess
import sys
from collections.abc import Callable

from pppl.errors import PpplError

_MOST_BYTES = 2 << 30
_MOST_SECONDS = 30


def run_isolated(function: Callable[[], bytes]) -> bytes | None:
    """Returns None if it crashed, or ran out of memory or time. A `PpplError` is raised here."""
    try:
        ran = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps(function),
            capture_output=True,
            timeout=_MOST_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        return None
    result: bytes | PpplError = pickle.loads(ran.stdout)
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
