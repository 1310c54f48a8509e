"""Keeps a model's output on disk, so that an evaluation that is run again computes only the passes that are new."""

import hashlib
import pickle
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pppl.engines.base import Engine, EngineOutput, Pass

_KEPT_ABOVE = -16.0  # `check` tells no lower log-probabilities apart.


class PassCache:
    """A scorer's runner. Use one file for each model and precision."""

    def __init__(self, path: Path) -> None:
        self._table = sqlite3.connect(path, timeout=60)
        self._table.execute("create table if not exists readings (key primary key, reading)")
        self.rows = 0
        """How many were asked for, whether or not they had to be computed."""

    def __call__(self, engine: Engine, passes: Sequence[Pass]) -> list[EngineOutput]:
        self.rows += sum(one.rows for one in passes)
        keys = [_key(one) for one in passes]
        find = "select reading from readings where key = ?"
        stored = {key: row[0] for key in keys for row in self._table.execute(find, [key])}
        if new := {key: one for key, one in zip(keys, passes, strict=True) if key not in stored}:
            stored |= dict(zip(new, map(_packed, engine.run(list(new.values()))), strict=True))
            with self._table:
                self._table.executemany("insert or replace into readings values (?, ?)", [(k, stored[k]) for k in new])
        return [_unpacked(stored[key]) for key in keys]


def _key(one: Pass) -> bytes:
    return hashlib.sha256(repr((one.ids.tolist(), list(one.read), list(one.hide), one.distributions)).encode()).digest()


def _packed(reading: EngineOutput) -> bytes:
    if reading.distributions is None:
        return pickle.dumps((reading.logprobs, None, None, None))
    kept = reading.distributions > _KEPT_ABOVE
    values = reading.distributions[kept].astype(np.float16)
    return pickle.dumps((reading.logprobs, kept.shape, np.packbits(kept), values))


def _unpacked(stored: bytes) -> EngineOutput:
    logprobs, shape, kept, values = pickle.loads(stored)
    if shape is None:
        return EngineOutput(logprobs)
    distributions = np.full(shape, _KEPT_ABOVE, np.float32)
    distributions[np.unpackbits(kept, count=distributions.size).view(bool).reshape(shape)] = values
    return EngineOutput(logprobs, distributions)
