"""Passes into flat batches with no padding."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from pppl.engines.base import Pass
from pppl.types import Ints


class _HasRows(Protocol):
    @property
    def rows(self) -> int: ...


Work = TypeVar("Work", bound=_HasRows)
_MOST_PADDING = 1 / 8  # Of the budget.


def shape(one: Pass) -> tuple[int, int]:
    return one.rows, len(one.read)


def split_evenly(passes: Sequence[Work], budget: int) -> Iterator[Sequence[Work]]:
    """Consecutive batches of about `budget` rows at most, so even that none is left nearly empty."""
    total = sum(one.rows for one in passes)
    share = total / max(1, math.ceil(total / budget))
    start, filled, mark = 0, 0, share
    for stop, one in enumerate(passes, 1):
        filled += one.rows
        if filled >= mark or stop == len(passes):
            yield passes[start:stop]
            start, mark = stop, (filled // share + 1) * share


def split_for_padding(passes: Sequence[Pass], budget: int) -> Iterator[Sequence[Pass]]:
    """Batches of similar lengths, which have at most `budget` rows once they are padded."""
    batch, filled = list[Pass](), 0
    for one in sorted(passes, key=shape):
        padding = len(batch) * one.rows - filled
        if batch and (filled + padding + one.rows > budget or padding > _MOST_PADDING * budget):
            yield batch
            batch, filled = [], 0
        batch.append(one)
        filled += one.rows
    if batch:
        yield batch


class Block(NamedTuple):
    """Neighbouring passes of one shape, which attend in one call."""

    copies: int
    length: int
    reads: int


@dataclass(frozen=True)
class Batch:
    ids: Ints
    """Every pass's tokens end to end, the hidden ones replaced."""
    positions: Ints
    read_rows: Ints
    blocks: list[Block]


def _rows(positions: Sequence[Sequence[int]], starts: Ints) -> Ints:
    """Positions within passes that begin at `starts`, as indices into their flat array."""
    rows: Ints = np.fromiter(chain.from_iterable(positions), np.int64)
    rows += starts.repeat([len(some) for some in positions])
    return rows


def pack(passes: Sequence[Pass], mask_id: int) -> Batch:
    lengths = np.array([len(one.ids) for one in passes])
    starts = lengths.cumsum() - lengths
    ids = np.concatenate([one.ids for one in passes])
    ids[_rows([one.hide for one in passes], starts)] = mask_id
    return Batch(
        ids,
        np.arange(len(ids)) - starts.repeat(lengths),
        _rows([one.read for one in passes], starts),
        [Block(len(list(same)), *key) for key, same in groupby(passes, shape)],
    )


def padded(sequences: Sequence[Ints]) -> Ints:
    """A matrix, filled with zeros on the right."""
    matrix = np.zeros((len(sequences), max(map(len, sequences))), np.int64)
    for row, sequence in zip(matrix, sequences, strict=True):
        row[: len(sequence)] = sequence
    return matrix


def rows_before_reads(passes: Sequence[Pass], width: int) -> Ints:
    """In a flattened matrix of this width, the rows that predict the positions being read."""
    return _rows([one.read for one in passes], np.arange(len(passes)) * width - 1)


def histories(passes: Sequence[Pass], memory: int, start_id: int) -> tuple[Ints, Ints]:
    """For each position read, the `memory` tokens before it, and its own."""
    opening = np.full(memory, start_id)
    stream = np.concatenate([part for one in passes for part in (opening, one.ids)])
    lengths = np.array([len(one.ids) for one in passes])
    reads = _rows([one.read for one in passes], (lengths + memory).cumsum() - lengths)
    return stream[reads[:, None] + np.arange(-memory, 0)], stream[reads]
