"""The member for deep interactions: boosted oblivious trees of up to six columns each.

A row's contribution is divided among the columns along its path through each tree (Saabas's
method): each split gets the change that it makes in the mean value of the leaves below. A path
ends early at a split on an unknown cell.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from nearbayes import kernels
from nearbayes.core.fields import Array, Between, Known
from nearbayes.core.messages import say
from nearbayes.core.state import require
from nearbayes.models.auto.differences import Differences
from nearbayes.models.auto.member import JointlyFitted, MemberInput, TrainingTable
from nearbayes.models.scorecard.binning import BinMapper

POINTS_PER_UNIT = 2**14  # Values are whole points, so that their sum is exact in any order.
MAX_POINTS = 2**19
_CHUNK_POINTS = 2**17
_IMPORTANCE_ROWS = 128
_NUMPY_SECONDS_PER_CELL = 5e-8


@dataclass(frozen=True)
class ColumnSplits:
    """Every split on one column. A level of a tree is one bit of its leaf's index."""

    column: Annotated[int, Between(0, lambda known: len(known.mapper.n_bins) - 1)]
    trees: Annotated[np.ndarray, Array(np.int32, "n_uses", low=0, below="n_trees", increasing=True)]
    # For each of those trees, the bits of the levels that split on this column.
    levels: Annotated[np.ndarray, Array(np.uint8, "n_uses", below="n_leaves")]
    # Those of the bits that are set for a group of bins, which all go the same way.
    bits: Annotated[np.ndarray, Array(np.uint8, "n_uses", "n_groups", below="n_leaves")]
    groups: Annotated[
        np.ndarray,
        Array(np.int32, lambda known: known.mapper.n_bins[known.column], low=0, below="n_groups"),
    ]


@dataclass(frozen=True, eq=False)
class BoostedTrees(JointlyFitted):
    """The columns of `mapper` and of `splits` are those of the rows extended by `differences`."""

    name = "boosted_trees"
    default_share = 2.0

    differences: Differences
    mapper: BinMapper
    leaf_points: Annotated[
        np.ndarray,
        Array(np.int32, "n_trees", "n_leaves", "n_outputs", low=-MAX_POINTS, high=MAX_POINTS),
    ]
    leaf_weights: Annotated[np.ndarray, Array(np.float32, "n_trees", "n_leaves", low=0)]
    splits: tuple[ColumnSplits, ...]
    points_per_unit: Annotated[int, Between(1, 1e9)] = POINTS_PER_UNIT

    @staticmethod
    def title() -> str:
        return say("boosted trees")

    @classmethod
    def fit_folds(cls, table: TrainingTable) -> Sequence[Self]:
        # Predicting needs none of SciPy, which this imports.
        from nearbayes.models.auto.tree_training import fit_trees

        return [cls(*fields) for fields in fit_trees(table)]

    def validate(self, known: Known) -> None:
        require(known.n_leaves in 2 ** np.arange(1, 8), "its trees are not complete")
        n_numbers = len(known.features.numbers)
        require(self.differences.n_numbers_given == n_numbers, "its trees have other columns")

    def contributions(self, inputs: MemberInput, threads: int) -> np.ndarray:
        n_trees, n_leaves, n_outputs = self.leaf_points.shape
        totals = np.zeros((len(inputs.rows), n_outputs))
        for chunk, leaves, skipped in self._paths(inputs):
            if skipped is None:
                first_leaves = n_leaves * np.arange(n_trees)[:, None]
                points = self.leaf_points.reshape(-1, n_outputs).take(leaves + first_leaves, axis=0)
            else:
                points = self._points_at(self._known_depths[skipped], leaves)
            totals[chunk] = points.sum(axis=0)
        return totals / self.points_per_unit

    def column_contributions(self, inputs: MemberInput) -> np.ndarray:
        """A difference is shared equally between its two columns."""
        n_outputs = self.leaf_points.shape[2]
        by_column = np.zeros((inputs.rows.n_dense, len(inputs.rows), n_outputs))
        for chunk, leaves, skipped in self._paths(inputs):
            end = self._depth if skipped is None else self._known_depths[skipped]
            above = np.zeros(1, np.int32)
            for level, shares in enumerate(self._level_shares):
                below = self._points_at(np.minimum(level + 1, end), leaves)
                by_column[:, chunk] += np.tensordot(shares, below - above, 1)
                above = below
        return by_column.swapaxes(0, 1) / self.points_per_unit

    def importance(self, inputs: MemberInput) -> np.ndarray:
        return super().importance(inputs.head(_IMPORTANCE_ROWS))

    def _paths(self, inputs: MemberInput) -> Iterator[tuple[slice, np.ndarray, np.ndarray | None]]:
        """Some rows at a time, as (trees, rows): the leaves, and the levels of unknown cells."""
        rows = self.differences.extended(inputs.rows)
        backend = kernels.choose_backend(_NUMPY_SECONDS_PER_CELL * rows.numbers.size)
        bins = self.mapper.transform(rows, backend)
        n_trees, _, n_outputs = self.leaf_points.shape
        leaves = np.zeros((n_trees, len(rows)), np.uint8)
        for splits in self.splits:
            # Copies of a column have the same bits, so a row goes right if any of them does.
            leaves[splits.trees] |= splits.bits.take(splits.groups[bins[splits.column]], axis=1)

        skipped = None
        if inputs.unknown is not None:
            skipped = np.zeros_like(leaves)
            unknown = inputs.unknown.T[self._sources].any(axis=1)
            for splits in self.splits:
                skipped[splits.trees] |= splits.levels[:, None] * unknown[splits.column]

        chunk_size = 1 + _CHUNK_POINTS // (1 + n_trees * n_outputs)
        for start in range(0, len(rows), chunk_size):
            chunk = slice(start, start + chunk_size)
            yield chunk, leaves[:, chunk], None if skipped is None else skipped[:, chunk]

    def _points_at(self, depths: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        """(trees, rows, outputs): the points of the nodes at these depths above the leaves."""
        n_trees, n_nodes, n_outputs = self._node_points.shape
        nodes = (leaves.astype(np.intp) + n_nodes // 2) >> (self._depth - depths)
        nodes += n_nodes * np.arange(n_trees)[:, None]
        return self._node_points.reshape(-1, n_outputs).take(nodes, axis=0)

    @property
    def _depth(self) -> int:
        return self.leaf_points.shape[1].bit_length() - 1

    @cached_property
    def _known_depths(self) -> np.ndarray:
        """For each set of skipped levels, as bits, the number of levels above the first."""
        return np.array([self._depth - bits.bit_length() for bits in range(2**self._depth)])

    @cached_property
    def _node_points(self) -> np.ndarray:
        """(trees, nodes, outputs), where node n has the children 2n and 2n + 1. The root has 0."""
        n_trees, n_leaves, n_outputs = self.leaf_points.shape
        weights = self.leaf_weights.astype(float)[..., None] + 1e-9
        totals = self.leaf_points * weights
        nodes = np.zeros((n_trees, 2 * n_leaves, n_outputs), np.int32)
        for width in 2 ** np.arange(self._depth, 0, -1):
            nodes[:, width : 2 * width] = np.rint(totals / weights)
            totals = totals[:, 0::2] + totals[:, 1::2]
            weights = weights[:, 0::2] + weights[:, 1::2]
        return nodes

    @cached_property
    def _sources(self) -> np.ndarray:
        return self.differences.sources(len(self.mapper.n_bins) - len(self.differences.columns))

    @cached_property
    def _level_shares(self) -> np.ndarray:
        """(levels, columns, trees): each column's share of each split."""
        n_columns = len(self._sources) - len(self.differences.columns)
        shares = np.zeros((self._depth, n_columns, len(self.leaf_points)))
        shifts = np.arange(self._depth)[::-1, None]
        for splits in self.splits:
            for source in self._sources[splits.column]:
                shares[:, source, splits.trees] += (splits.levels >> shifts) & 1
        return shares / shares.sum(axis=1, keepdims=True).clip(1)
