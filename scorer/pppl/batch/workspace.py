"""The folder beside an output that holds unfinished work, so that the same command can carry on."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import orjson

from pppl.errors import PpplError
from pppl.files import replacing

FORMAT = 1
_OWN = ("job.json", "lock", "draft", "replaced", ".DS_Store")


class Workspace:
    def __init__(self, output: Path) -> None:
        self.output = output
        resolved = output.resolve()
        self.folder = resolved.with_name(f"{resolved.name}.unfinished")
        self._manifest = self.folder / "job.json"
        self._lock = self.folder / "lock"

    @contextmanager
    def held(self, progress: str) -> Iterator[None]:
        """Only one process at a time gets in. The folder goes afterwards, unless `progress` has content."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        if any(path.name not in (*_OWN, progress) and path.suffix != ".draft" for path in self.folder.iterdir()):
            raise PpplError(f"{self.folder} holds files that are not this job's. Move it, or choose another -o.")
        lock = filelock.FileLock(self._lock, blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise PpplError(f"Another job is writing {self.output}. Wait for it, or choose another -o.") from None
        self._progress = self.folder / progress
        try:
            yield
        finally:
            if not self._has_progress():
                shutil.rmtree(self.folder, ignore_errors=True)
            lock.release()

    def _has_progress(self) -> bool:
        return self._manifest.exists() and self._progress.exists() and self._progress.stat().st_size > 0

    def begin(self, asked: Mapping[str, Any], chosen: Mapping[str, Any], restart: bool) -> dict[str, Any]:
        """Refuses to mix with work that was `asked` otherwise. Returns what that work had `chosen`."""
        if restart or not self._has_progress():
            self.finish()
            with replacing(self._manifest) as file:
                file.write(orjson.dumps({"format": FORMAT, "asked": asked, "chosen": chosen}))
            return dict(chosen)
        try:
            stored = orjson.loads(self._manifest.read_bytes())
            if stored["format"] > FORMAT:
                raise self.conflict("was begun by a newer pppl")
            if changed := [name for name, value in stored["asked"].items() if asked.get(name) != value]:
                raise self.conflict(f"was begun with another {' and '.join(changed[:3])}")
            return dict(stored["chosen"])
        except (orjson.JSONDecodeError, KeyError, TypeError):
            raise self.conflict("is damaged") from None

    def conflict(self, what: str) -> PpplError:
        return PpplError(
            f"The unfinished job in {self.folder} {what}. Run it as before to finish it, "
            "or pass --restart to throw it away."
        )

    def finish(self) -> None:
        self._manifest.unlink(missing_ok=True)
        self._progress.unlink(missing_ok=True)
