"""Finished records, one a line, in a file that survives a kill at any moment."""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import orjson

from pppl.types import Record

_SYNC_SECONDS = 2.0


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch()

    def recover(self) -> Iterator[Record]:
        """Yields the whole records, then cuts off whatever a crash left after them."""
        sound = 0
        with self._path.open("rb") as file:
            for line in file:
                try:
                    record = orjson.loads(line)
                except orjson.JSONDecodeError:
                    break
                if not line.endswith(b"\n"):
                    break
                sound += len(line)
                yield record
        os.truncate(self._path, sound)

    def extend(self, records: Iterable[Record]) -> None:
        synced = time.monotonic()
        with self._path.open("ab") as file:
            for record in records:
                file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
                file.flush()  # Enough for a kill; syncing is for a power cut.
                if time.monotonic() - synced > _SYNC_SECONDS:
                    os.fsync(file.fileno())
                    synced = time.monotonic()

    def __iter__(self) -> Iterator[Record]:
        with self._path.open("rb") as file:
            yield from map(orjson.loads, file)
