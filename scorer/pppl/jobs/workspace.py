"""The folder beside an output that holds unfinished work, so that the same command can carry on after a kill."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import filelock
import orjson

from pppl.errors import Option, PpplError
from pppl.io.files import replacing, with_suffix_added
from pppl.io.table import dump_json
from pppl.jobs.legacy import migrated_job
from pppl.jobs.receipts import differences
from pppl.types import Record

FORMAT = 2
_OWN = ("job.json", "lock", "draft", "replaced", ".DS_Store")


class Workspace:
    def __init__(self, output: Path, folder: Path | None = None, wait_seconds: float = 0) -> None:
        self.output = output
        resolved = output.resolve()
        self.folder = folder or resolved.with_name(with_suffix_added(resolved.name, ".unfinished"))
        self.draft = self.folder / "draft"
        self._manifest = self.folder / "job.json"
        self._lock = self.folder / "lock"
        self._wait_seconds = wait_seconds

    @contextmanager
    def held(self, *progress: str) -> Iterator[None]:
        """Only one process at a time gets in. The folder goes afterwards, unless a `progress` file has content."""
        elsewhere = ("choose another ", Option("output"), ".")
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        if any(path.name not in (*_OWN, *progress) and path.suffix != ".draft" for path in self.folder.iterdir()):
            raise PpplError(f"{self.folder} holds files that are not this job's. Move it, or ", *elsewhere)
        lock = filelock.FileLock(self._lock, timeout=self._wait_seconds)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise PpplError(f"Another job is writing {self.output}. Wait for it, or ", *elsewhere) from None
        self._progress = [self.folder / name for name in progress]
        try:
            yield
        finally:
            if spent := not self._has_progress():
                self._empty()
            lock.release()  # Windows cannot delete a file that is open.
            if spent:
                with suppress(OSError):  # Another job may have come in already.
                    self._lock.unlink(missing_ok=True)
                    self.folder.rmdir()

    def _empty(self) -> None:
        with suppress(OSError):
            for path in set(self.folder.iterdir()) - {self._lock}:
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def _has_progress(self) -> bool:
        return self._manifest.exists() and any(path.exists() and path.stat().st_size for path in self._progress)

    def stored(self) -> dict[str, Any]:
        """The manifest of the unfinished work, or an empty one if there is none."""
        if not self._has_progress():
            return {}
        try:
            stored = orjson.loads(self._manifest.read_bytes())
            if stored["format"] > FORMAT:
                raise self.conflict("was begun by a newer pppl")
            return {"asked": migrated_job(dict(stored["asked"])), "chosen": dict(stored["chosen"])}
        except (ValueError, KeyError, TypeError):
            raise self.conflict("is damaged") from None

    def begin(self, asked: Record, chosen: Record, restart: bool, defaults: Record | None = None) -> Record:
        """Raises if the unfinished work had other options. Returns its precisions, so that this run picks the same."""
        if restart or not (stored := self.stored()):
            self.finish()
            with replacing(self._manifest) as file:
                file.write(dump_json({"format": FORMAT, "asked": asked, "chosen": chosen}))
            return dict(chosen)
        if changed := differences(stored["asked"], asked, asked if defaults is None else defaults):
            raise self.conflict(f"was begun with another {' and '.join(changed[:3]).replace('_', ' ')}")
        return dict(stored["chosen"])

    def conflict(self, what: str) -> PpplError:
        return PpplError(
            f"The unfinished job in {self.folder} {what}. Run it as before to finish it, or pass ",
            *(Option("restart", True), " to throw it away."),
        )

    def finish(self) -> None:
        for path in self._manifest, *self._progress:
            path.unlink(missing_ok=True)


_SYNC_SECONDS = 2.0


def _fingerprint(item: Any) -> str:
    return hashlib.blake2b(repr(item).encode(), digest_size=8).hexdigest()


class Journal:
    """Each record is stored with its item's fingerprint, so that it is never reused for another item."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.replayed_bytes = file, 0
        self._unsaved: list[bytes] = []
        self._synced = time.monotonic()
        file.seek(0)

    def replay(self, item: Any) -> Record | None:
        """The next stored record, if it is whole and is this item's. If not, the journal is cut off here."""
        line = self._file.readline()
        try:
            fingerprint, record = orjson.loads(line)
        except (ValueError, TypeError):
            fingerprint = None
        if fingerprint != _fingerprint(item) or not line.endswith(b"\n"):
            self._file.seek(self.replayed_bytes)
            self._file.truncate()
            return None
        self.replayed_bytes += len(line)
        return record  # type: ignore[no-any-return]

    def add(self, item: Any, record: Record) -> None:
        self._unsaved.append(dump_json((_fingerprint(item), record), orjson.OPT_APPEND_NEWLINE))

    def save(self) -> None:
        """Saving a batch's records together lets a resumed job form the same batches as an unbroken one."""
        unsaved, self._unsaved = self._unsaved, []
        self._file.write(b"".join(unsaved))
        self._file.flush()  # This is enough for a kill. Syncing is for a power cut.
        if time.monotonic() - self._synced > _SYNC_SECONDS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()
