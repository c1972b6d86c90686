"""Oblivious trees as lookup tables, with an axis for each of their columns.

Bins that fall on the same side of every split of their column form one group. Hundreds of small
trees would spend their time in NumPy's calls, so they go through each step together.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nearbayes.models.scorecard.boosting import MAX_DEPTH, ObliviousTree

MAX_LEAVES = 2**MAX_DEPTH


class ColumnAxes(NamedTuple):
    """A column's axes in all the tables that have it."""

    axes: slice  # their numbers
    groups: np.ndarray  # (axes, bins), uint8


class TableStack(NamedTuple):
    """Tables of one shape."""

    trees: list[int]
    axes: np.ndarray  # (tables, columns): the number of each axis
    values: np.ndarray  # (tables, an axis for each column, outputs)
    weights: np.ndarray  # of the training rows in each cell


class TreeTables:
    """The axes of all the tables are numbered together, column after column."""

    def __init__(self, trees: Sequence[ObliviousTree]) -> None:
        self._trees = trees
        self.by_column: dict[int, ColumnAxes] = {}
        self.tree_axes: list[dict[int, int]] = []  # each tree's, by column
        splits_by_column = defaultdict(list)
        for position, tree in enumerate(trees):
            self.tree_axes.append(dict.fromkeys([split.column for split in tree.splits[::-1]], 0))
            for bit, split in enumerate(reversed(tree.splits)):
                splits_by_column[split.column].append((position, 1 << bit, split.goes_right))

        self.n_axes = sum(map(len, self.tree_axes))
        # For each axis, which bits of a leaf's index some bin sets together.
        self._occurs = np.zeros((self.n_axes, MAX_LEAVES), bool)
        start = 0
        for column, splits in splits_by_column.items():
            positions, bin_bits = _leaf_bits(splits)
            axes = slice(start, start + len(positions))
            cells = bin_bits + MAX_LEAVES * np.arange(len(positions))[:, None]
            occurs = self._occurs[axes]
            occurs.ravel()[cells] = True
            groups = (occurs.cumsum(axis=1, dtype=np.uint8) - 1).take(cells)
            self.by_column[column] = ColumnAxes(axes, groups)
            for axis, position in enumerate(positions, start):
                self.tree_axes[position][column] = axis
            start = axes.stop
        self._sizes = self._occurs.sum(axis=1).tolist()
        self.max_groups = max(self._sizes)

    def stacks(self) -> Iterator[TableStack]:
        by_shape = defaultdict(list)
        for position, axes_by_column in enumerate(self.tree_axes):
            by_shape[tuple(self._sizes[axis] for axis in axes_by_column.values())].append(position)
        group_bits = np.argsort(~self._occurs, axis=1, kind="stable")
        leaf_values = np.concatenate([tree.leaf_values for tree in self._trees])
        leaf_weights = np.concatenate([tree.leaf_weights for tree in self._trees])
        first_leaves = np.cumsum([0, *(len(tree.leaf_weights) for tree in self._trees)])
        for shape, positions in by_shape.items():
            axes = np.array([list(self.tree_axes[position].values()) for position in positions])
            leaves = first_leaves[positions][:, None]
            for numbers, size in zip(axes.T, shape, strict=True):
                leaves = leaves[:, :, None] + group_bits[numbers, None, :size]
                leaves = leaves.reshape(len(positions), -1)
            leaves = leaves.reshape(-1, *shape)
            yield TableStack(positions, axes, leaf_values[leaves], leaf_weights[leaves])


def _leaf_bits(splits: list[tuple[int, int, np.ndarray]]) -> tuple[list[int], np.ndarray]:
    """The trees that split on a column, and what each of its bins adds to their leaves' indices.

    Each split is its tree's position, its bit, and the bins that go right.
    """
    positions, bits, goes_right = map(np.array, zip(*splits, strict=True))
    trees, starts, counts = np.unique(positions, return_index=True, return_counts=True)
    goes_right *= bits.astype(np.uint8)[:, None]
    bin_bits = goes_right[starts]
    for later in range(1, counts.max()):
        has_more = np.flatnonzero(counts > later)
        bin_bits[has_more] += goes_right[starts[has_more] + later]
    return trees.tolist(), bin_bits
