"""Left-to-right passes as a prefix tree, so that a beginning that several share is computed once.

The model reads the tree's nodes as one sequence, and an attention mask lets each see only its ancestors.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pppl.engines import hardware
from pppl.engines.base import Pass
from pppl.types import Ints

_NODES_THAT_A_SHARED_ONE_IS_WORTH = 4


class Tree(NamedTuple):
    ids: Ints
    positions: Ints
    sees: NDArray[np.bool_]
    """Nodes by nodes: whether the second is the first or one of its ancestors."""
    read_rows: Ints
    """For each position read, the node that predicts it."""


class _Branch(NamedTuple):
    number: int
    """Its pass's place among those given."""
    shared: int
    """How many nodes it has in common with the branch before it."""
    own: int


def _branches(passes: Sequence[Pass]) -> list[_Branch]:
    """In sorted order, a pass shares the most with the one just before it."""
    inputs = [one.ids[:-1].tolist() for one in passes]  # The last token is only predicted.
    branches, previous = [], list[int]()
    for index in sorted(range(len(passes)), key=inputs.__getitem__):
        ids = inputs[index]
        differences = (at for at, (one, other) in enumerate(zip(ids, previous, strict=False)) if one != other)
        shared = next(differences, len(previous))
        branches.append(_Branch(index, shared, len(ids) - shared))
        previous = ids
    return branches


def split_into_trees(passes: Sequence[Pass], usual: int, most: int) -> Iterator[list[Pass]]:
    """Batches whose trees have about `usual` nodes, or up to `most` where a cut would repeat a long beginning."""
    branches = _branches(passes)
    total = sum(branch.own for branch in branches)
    even_share = total / max(1, math.ceil(total / usual))
    batch, nodes = list[Pass](), 0
    for index, shared, own in branches:
        if batch and (nodes + own > most or nodes >= even_share + _NODES_THAT_A_SHARED_ONE_IS_WORTH * shared):
            yield batch
            batch, nodes = [], shared
        batch.append(passes[index])
        nodes += own
    if batch:
        yield batch


def plant(passes: Sequence[Pass], most: int) -> Tree | None:
    """None if it would have more than `most` nodes."""
    branches = _branches(passes)
    if (size := sum(branch.own for branch in branches)) > most:
        return None
    size = min(size + hardware.spare_rows(size), most)  # Or else every layer would pad its inputs.
    ids, positions = np.zeros((2, size), np.int64)
    sees, path, planted = np.eye(size, dtype=bool), np.arange(0), 0
    read_rows: dict[int, Ints] = {}
    for index, shared, own in branches:
        new = slice(planted, planted := planted + own)
        path = np.concatenate([path[:shared], np.arange(new.start, new.stop)])
        ids[new], positions[new] = passes[index].ids[shared:-1], np.arange(shared, len(path))
        sees[new, path] = np.tri(own, len(path), shared, bool)
        read_rows[index] = path[np.array(passes[index].read, np.int64) - 1]
    return Tree(ids, positions, sees, np.concatenate([read_rows[index] for index in range(len(passes))]))
