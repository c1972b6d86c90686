"""Boosting's passes over the rows, in NumPy. `kernels.scorecard` documents them, and has twins.

The twins must give the same bits, which fixes the order of every sum here.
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
    min_gain: float  # The root is split whatever it gains.
    l2_regularization: np.float32


class Levels(NamedTuple):
    """Each level of a tree splits after a threshold rank of one order."""

    orders: np.ndarray
    thresholds: np.ndarray
    gains: np.ndarray

    @classmethod
    def empty(cls, max_depth: int) -> "Levels":
        orders, thresholds = np.empty((2, max_depth), np.int64)
        return cls(orders, thresholds, np.empty(max_depth))


@kernels.dispatch("scorecard.grow_levels")
def grow_levels(
    orders: OrderTable,
    limits: SplitLimits,
    candidates: np.ndarray,
    is_used: np.ndarray,
    rows: np.ndarray,
    leaves: np.ndarray,
    gradient_pairs: np.ndarray,
    histograms: np.ndarray,
    levels: Levels,
    depth: int,
) -> int:
    for level in range(depth, len(levels.orders)):
        if is_used.sum() >= limits.max_columns:
            candidates = candidates[is_used[orders.columns[candidates]]]
        thresholds, gains = _best_splits(
            orders.row_ranks,
            orders.n_ranks,
            orders.directions,
            candidates,
            rows,
            leaves,
            gradient_pairs,
            limits.l2_regularization,
            2**level,
        )
        column_factors = np.where(is_used[orders.columns[candidates]], 1, limits.new_column_factor)
        best = (gains * (column_factors * orders.gain_factors[candidates])).argmax()
        if level and float(gains[best]) < limits.min_gain:
            return level
        order = candidates[best]
        levels.orders[level] = order
        levels.thresholds[level] = thresholds[best]
        levels.gains[level] = gains[best]
        is_used[orders.columns[order]] = True
        leaves += leaves
        leaves += (orders.row_ranks[order] > int(thresholds[best])).view(np.uint8)
    return len(levels.orders)


def _best_splits(
    bin_ranks: np.ndarray,
    n_ranks: np.ndarray,
    directions: np.ndarray,
    candidates: np.ndarray,
    rows: np.ndarray,
    leaves: np.ndarray,
    gradient_pairs: np.ndarray,
    l2_regularization: np.float32,
    n_leaves: int,
) -> tuple[np.ndarray, np.ndarray]:
    n_candidates = len(candidates)
    max_ranks = n_ranks[candidates].max()
    row_leaves = leaves[rows].astype(np.intp)
    histogram_indices = row_leaves * n_candidates + np.arange(n_candidates)[:, None]
    indices = (histogram_indices * max_ranks + bin_ranks[candidates].take(rows, axis=1)).ravel()
    lane_scores = np.zeros((LANES, n_candidates, max_ranks), np.float32)
    for lane in np.flatnonzero(gradient_pairs[:, :LANES].any(axis=0)):
        # A gradient and its Hessian travel as one complex number, to be added in one pass.
        pairs = gradient_pairs[:, lane] + 1j * gradient_pairs[:, lane + LANES]
        histogram = np.zeros((n_leaves, n_candidates, max_ranks), np.complex64)
        np.add.at(histogram.ravel(), indices, np.tile(pairs, n_candidates))
        left = histogram.cumsum(axis=2)
        right = left[..., -1:] - left
        left_divisor = left.imag + l2_regularization
        right_divisor = right.imag + l2_regularization
        numerator = left.real**2 * right_divisor + right.real**2 * left_divisor
        leaf_scores = numerator / (left_divisor * right_divisor)
        if directions.any():
            rises = left.real * right_divisor - right.real * left_divisor
            total = left[..., -1:]
            unsplit = total.real**2 / (total.imag + l2_regularization)
            signs = directions[candidates, lane, None]
            leaf_scores = np.where((signs != 0) & (rises * signs <= 0), unsplit, leaf_scores)
        lane_scores[lane] = leaf_scores.cumsum(axis=0)[-1]  # `sum` would add them pairwise.
    scores = _lane_sum(lane_scores)
    return scores.argmax(axis=1), scores.max(axis=1) - scores[:, -1]


@kernels.dispatch("scorecard.softmax_gradient_pairs")
def softmax_gradient_pairs(
    probabilities: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    classes: np.ndarray,
    gradient_pairs: np.ndarray,
) -> None:
    probability = probabilities[rows[:, None], classes]
    weight = weights[rows, None]
    expected = weight * probability
    observed = weight * (labels[rows, None] == classes)
    gradient_pairs[:, : len(classes)] = expected - observed
    gradient_pairs[:, LANES : LANES + len(classes)] = expected - expected * probability


@kernels.dispatch("scorecard.softmax_leaf_sums")
def softmax_leaf_sums(
    probabilities: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    leaves: np.ndarray,
    sums: np.ndarray,
) -> None:
    n_rows = len(weights)
    width = probabilities.shape[1]
    starts = leaves[:n_rows].astype(np.intp) * width
    indices = (starts[:, None] + np.arange(width)).ravel()
    expected = probabilities[:n_rows] * weights[:, None]
    hessians = expected - expected * probabilities[:n_rows]
    np.add.at(sums[0].ravel(), starts + labels[:n_rows], weights)
    np.add.at(sums[1].ravel(), indices, expected.ravel())
    np.add.at(sums[2].ravel(), indices, hessians.ravel())


@kernels.dispatch("scorecard.softmax_update")
def softmax_update(
    probabilities: np.ndarray, leaves: np.ndarray, factors: np.ndarray, floor: np.float32
) -> None:
    probabilities *= factors.take(leaves, axis=0)
    starts = range(0, probabilities.shape[1], LANES)
    lane_totals = sum(probabilities[:, start : start + LANES] for start in starts)
    probabilities /= _lane_sum(np.transpose(lane_totals))[:, None]
    np.maximum(probabilities, floor, out=probabilities)


def _lane_sum(lanes: np.ndarray) -> np.ndarray:
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])
