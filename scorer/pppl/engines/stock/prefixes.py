"""Left-to-right passes as a prefix tree, so that a shared beginning is computed once, and attention under its mask.

The model reads the tree's nodes as one sequence, and an attention mask lets each see only its ancestors.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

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


def share(passes: Sequence[Pass], least: float) -> bool:
    """Whether a tree would spare at least this part of the passes' rows."""
    return not least or sum(each.shared for each in _branches(passes)) >= least * sum(one.rows for one in passes)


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


def build_trie(passes: Sequence[Pass], most: int) -> Tree | None:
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


_NAME = "pppl_sparse"
_QUERIES_IN_A_BLOCK = 32
_KEY_COUNT_STEP = 16  # Blocks whose keys round up to one count attend in one call.


class _Blocks(NamedTuple):
    """Each has a row for each block."""

    queries: Tensor
    keys: Tensor
    masks: Tensor


class SparseMask:
    """A mask for one sequence, whole and in blocks of neighbouring queries with the keys that they see."""

    def __init__(self, sees: NDArray[np.bool_], to_device: Callable[[np.ndarray], Tensor]) -> None:
        self._sees, self._to_device = sees, to_device
        self.whole = self._additive(sees[None])

    def _additive(self, seen: NDArray[np.bool_]) -> Tensor:
        return self._to_device(~seen)[:, None].float().mul_(torch.finfo(torch.float32).min)

    @cached_property
    def blocks(self) -> list[_Blocks]:
        """A model with dense attention never asks for them."""
        sees = self._sees
        by_count = defaultdict(list)
        for first in range(0, len(sees), _QUERIES_IN_A_BLOCK):
            queries = np.arange(first, first + _QUERIES_IN_A_BLOCK).clip(max=len(sees) - 1)
            rows = sees[queries]
            keys = np.flatnonzero(rows.any(0))
            spare = -len(keys) % _KEY_COUNT_STEP
            seen = np.zeros((len(queries), len(keys) + spare), bool)
            seen[:, : len(keys)] = rows[:, keys]
            by_count[len(keys) + spare].append((queries, np.append(keys, [0] * spare).astype(np.int64), seen))
        return [
            _Blocks(self._to_device(queries), self._to_device(keys), self._additive(seen))
            for queries, keys, seen in (map(np.stack, zip(*some, strict=True)) for some in by_count.values())
        ]


def use_sparse_attention(model: Any) -> bool:
    """Returns whether the model now takes a `SparseMask` as `sparse_mask`, beside its `whole` as `attention_mask`."""
    if model.is_backend_compatible() and model.config._attn_implementation == "sdpa":
        transformers.AttentionInterface.register(_NAME, _attend)
        transformers.AttentionMaskInterface.register(_NAME, sdpa_mask)
        model.set_attn_implementation(_NAME)
    return bool(model.config._attn_implementation == _NAME)


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    sparse_mask: SparseMask | None = None,
    **settings: Any,
) -> tuple[Tensor, None]:
    # A model may change the mask on the way, or add a bias for each pair of positions.
    if not sparse_mask or attention_mask is not sparse_mask.whole or settings.get("position_bias") is not None:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **settings)
    attended = query.new_empty(query.shape[2], query.shape[1], value.shape[3])
    for queries, keys, masks in sparse_mask.blocks:
        gathered = _gathered(query, queries), _gathered(key, keys), _gathered(value, keys)
        rows, _ = sdpa_attention_forward(module, *gathered, masks, **settings)
        attended.index_copy_(0, queries.flatten(), rows.flatten(0, 1))
    return attended[None], None


def _gathered(by_head: Tensor, positions: Tensor) -> Tensor:
    """From one sequence's heads by positions, to blocks by heads by positions."""
    rows = by_head[0].transpose(0, 1).index_select(0, positions.flatten())
    return rows.view(*positions.shape, *rows.shape[1:]).transpose(1, 2)
