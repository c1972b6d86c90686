"""The arguments of boosting's split search, for both twins. This module does not import Numba.

Compiled code knows their fields by position, so they are here, where the cache's key covers them.
"""

from typing import NamedTuple

import numpy as np

from nearbayes import kernels

LANES = 4  # A gradient pair has the gradients of this many outputs, and then their Hessians.


class OrderTable(NamedTuple):
    """An entry for each order of a column's bins, along which a tree may split."""

    row_ranks: np.ndarray  # (orders, rows), uint8
    n_ranks: np.ndarray
    directions: np.ndarray  # (orders, LANES), float32
    columns: np.ndarray
    gain_factors: np.ndarray


class SplitLimits(NamedTuple):
    max_columns: int  # of a tree
    new_column_factor: float  # of the gain of a split on a column that the tree does not use yet
    l2_regularization: np.float32


class Levels(NamedTuple):
    """Each level of a tree splits after a threshold rank of one order."""

    orders: np.ndarray
    thresholds: np.ndarray
    gains: np.ndarray


class SplitSearch(NamedTuple):
    """What all of a booster's rounds share: its rows, the latest tree, and room to work in."""

    bins: np.ndarray  # (columns, rows), with the training rows first
    n_training: int
    orders: OrderTable
    limits: SplitLimits
    levels: Levels
    leaves: np.ndarray  # of every row
    is_used: np.ndarray  # by column
    gradient_pairs: np.ndarray  # (sampled rows, 2 * LANES)
    # Only the kernel uses these.
    candidates: np.ndarray
    histograms: np.ndarray  # (leaves, 3 orders, ranks, 2 * LANES)
    scores: np.ndarray

    @classmethod
    def of(
        cls,
        bins: np.ndarray,
        n_training: int,
        orders: OrderTable,
        limits: SplitLimits,
        max_depth: int,
        n_sampled: int,
    ) -> "SplitSearch":
        max_ranks = orders.n_ranks.max()
        level_orders, thresholds = np.empty((2, max_depth), np.int64)
        return cls(
            bins,
            n_training,
            orders,
            limits,
            Levels(level_orders, thresholds, np.empty(max_depth)),
            leaves=np.zeros(bins.shape[1], np.uint8),
            is_used=np.zeros(len(bins), bool),
            gradient_pairs=kernels.aligned_zeros((n_sampled, 2 * LANES), np.float32),
            candidates=np.empty(len(orders.columns), np.int64),
            histograms=kernels.aligned_zeros(
                (2 ** (max_depth - 1), 3, max_ranks, 2 * LANES), np.float32
            ),
            scores=np.empty(LANES * max_ranks, np.float32),
        )


class TreeSample(NamedTuple):
    """What one tree's splits are chosen on, and the splits that it must start with."""

    first_row: int  # of a run of the training rows that wraps around. They are shuffled already.
    has_column: np.ndarray
    outputs: np.ndarray  # at most LANES
    min_gain: float  # The root is split whatever it gains.
    forced_columns: np.ndarray
    forced_sides: np.ndarray  # (forced splits, bins), uint8: 1 where a bin goes right
