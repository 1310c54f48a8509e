"""Left-to-right passes as prefix trees, so that a beginning that several share is computed once.

A *line* is one row of the matrix that the model reads. It holds the nodes of a tree, and an attention mask lets each
node see only its ancestors. Short, unrelated passes share a line too, which leaves almost no padding.
"""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pppl.engines.base import Pass
from pppl.types import Ints

_WIDTHS = (16, 24, 32, 48, 64)
_WIDTH_THAT_DOUBLES_COST = 600
_CACHED_ROWS_THAT_COST_ONE = 20
_WORTH_SHARING = 3  # Shorter beginnings are shared only by passes that happen to fall into one line.


@dataclass
class Group:
    """Passes that begin alike, by their indices, and the number of nodes in their tree."""

    members: list[int]
    rows: int


class Forest(NamedTuple):
    ids: Ints
    positions: Ints
    sees: NDArray[np.bool_]
    """Lines by nodes by nodes: whether the second node is the first or one of its ancestors."""
    read_rows: Ints
    """For each position read, the node that predicts it, in the flattened matrix."""


def group_by_prefix(passes: Sequence[Pass], widest: int) -> list[Group]:
    """Only a single pass makes a group of more than `widest` nodes."""
    inputs = [one.ids[:-1].tolist() for one in passes]  # The last token is only predicted.
    groups: list[Group] = []
    previous: list[int] = []
    for index in sorted(range(len(passes)), key=inputs.__getitem__):
        ids = inputs[index]
        shared = next((at for at, pair in enumerate(zip(ids, previous, strict=False)) if pair[0] != pair[1]), None)
        shared = min(len(ids), len(previous)) if shared is None else shared
        # A wider line makes attention dearer, so only a long beginning is worth one.
        room = min(widest, 2 * _WIDTHS[-1] + 4 * shared)
        if shared >= _WORTH_SHARING and groups[-1].rows + len(ids) - shared <= room:
            groups[-1].members.append(index)
            groups[-1].rows += len(ids) - shared
        else:
            groups.append(Group([index], len(ids)))
        previous = ids
    return groups


def _fill_lines(groups: Sequence[Group], count: int) -> list[Group]:
    """Each group goes into the emptiest line, the largest first."""
    lines = [Group([], 0) for _ in range(count)]
    by_rows = [(0, number) for number in range(count)]
    for group in sorted(groups, key=lambda group: -group.rows):
        emptiest = lines[number := by_rows[0][1]]
        emptiest.members += group.members
        emptiest.rows += group.rows - bool(emptiest.rows)  # The start token is there already.
        heapq.heapreplace(by_rows, (emptiest.rows, number))
    return lines


def _cheapest_lines(groups: Sequence[Group], cached: int, widest: int) -> list[Group]:
    """Few lines are wide, which makes attention dear. Many are uneven, and each is padded to the widest."""

    def cost(lines: Sequence[Group]) -> float:
        if (width := max(line.rows for line in lines)) > widest:
            return math.inf
        return len(lines) * (width * (1 + width / _WIDTH_THAT_DOUBLES_COST) + cached / _CACHED_ROWS_THAT_COST_ONE)

    total, largest = sum(group.rows for group in groups), max(group.rows for group in groups)
    counts = {min(len(groups), math.ceil(total / max(width, largest))) for width in _WIDTHS}
    return min((_fill_lines(groups, count) for count in {1, max(1, min(counts) - 1), *counts, len(groups)}), key=cost)


def plant(passes: Sequence[Pass], widest: int, cached: int = 0) -> Forest:
    """`cached` is the length of a context that each line will need a copy of."""
    lines = _cheapest_lines(group_by_prefix(passes, widest), cached, widest)
    paths: dict[int, tuple[int, Ints]] = {}
    for number, line in enumerate(lines):
        children: dict[tuple[int, int], int] = {}
        for index in line.members:
            path = [-1]
            for token in passes[index].ids[:-1].tolist():
                path.append(children.setdefault((path[-1], token), len(children)))
            paths[index] = number, np.array(path[1:])
    width = 1 + max(path[-1] for _, path in paths.values())
    ids, positions = np.zeros((2, len(lines), width), np.int64)
    sees = np.tile(np.eye(width, dtype=bool), (len(lines), 1, 1))
    read_rows = []
    for index, one in enumerate(passes):
        number, nodes = paths[index]
        ids[number, nodes], positions[number, nodes] = one.ids[:-1], np.arange(len(nodes))
        sees[number][np.ix_(nodes, nodes)] = np.tri(len(nodes), dtype=bool)
        read_rows.append(number * width + nodes[np.array(one.read, np.int64) - 1])
    return Forest(ids, positions, sees, np.concatenate(read_rows))
