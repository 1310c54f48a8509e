"""Finished records, one a line, in a file that survives a kill at any moment."""

import hashlib
import os
import time
from typing import IO, Any

import orjson

from pppl.tables.table import dump_json
from pppl.types import Record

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
