"""Passes into flat batches with no padding."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from pppl.engines.base import Pass
from pppl.types import Ints


def shape(one: Pass) -> tuple[int, int]:
    return one.rows, len(one.read)


def split_evenly(passes: Sequence[Pass], budget: int) -> Iterator[Sequence[Pass]]:
    """Consecutive batches of about `budget` rows at most, so even that none is left nearly empty."""
    total = sum(one.rows for one in passes)
    share = total / max(1, math.ceil(total / budget))
    start, filled, mark = 0, 0, share
    for stop, one in enumerate(passes, 1):
        filled += one.rows
        if filled >= mark or stop == len(passes):
            yield passes[start:stop]
            start, mark = stop, (filled // share + 1) * share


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


def pack(passes: Sequence[Pass], mask_id: int) -> Batch:
    lengths = np.array([len(one.ids) for one in passes])
    starts = lengths.cumsum() - lengths

    def rows(positions: list[Sequence[int]]) -> Ints:
        within: Ints = np.fromiter(chain.from_iterable(positions), np.int64)
        within += starts.repeat([len(some) for some in positions])
        return within

    ids = np.concatenate([one.ids for one in passes])
    ids[rows([one.hide for one in passes])] = mask_id
    return Batch(
        ids,
        np.arange(len(ids)) - starts.repeat(lengths),
        rows([one.read for one in passes]),
        [Block(len(list(same)), *key) for key, same in groupby(passes, shape)],
    )
