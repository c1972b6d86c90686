"""The split search of histogram boosting, in NumPy. `kernels.splits` is its twin.

The twins must give the same bits, which fixes the order of every sum here.
"""

import numpy as np

from nearbayes.kernels.split_search import LANES, SplitSearch, TreeSample


def sampled_rows(search: SplitSearch, sample: TreeSample) -> np.ndarray:
    rows = np.arange(sample.first_row, sample.first_row + len(search.gradient_pairs))
    rows[search.n_training - sample.first_row :] -= search.n_training
    return rows


def grow_levels(search: SplitSearch, sample: TreeSample, rows: np.ndarray) -> int:
    """Grow a tree on the gradient pairs of the `sampled_rows`, and return its depth."""
    orders = search.orders
    limits = search.limits
    levels = search.levels
    leaves = search.leaves
    is_used = search.is_used
    leaves[:] = 0
    is_used[:] = False
    for column, goes_right in zip(sample.forced_columns, sample.forced_sides, strict=True):
        is_used[column] = True
        leaves += leaves
        leaves += goes_right.take(search.bins[column])
    candidates = sample.has_column[orders.columns].nonzero()[0]
    for level in range(len(sample.forced_columns), len(levels.orders)):
        if is_used.sum() >= limits.max_columns:
            candidates = candidates[is_used[orders.columns[candidates]]]
        thresholds, gains = _best_splits(
            orders.row_ranks,
            orders.n_ranks,
            orders.directions,
            candidates,
            rows,
            leaves,
            search.gradient_pairs,
            limits.l2_regularization,
            2**level,
        )
        column_factors = np.where(is_used[orders.columns[candidates]], 1, limits.new_column_factor)
        best = (gains * (column_factors * orders.gain_factors[candidates])).argmax()
        if level and float(gains[best]) < sample.min_gain:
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
    scores = lane_sum(lane_scores)
    return scores.argmax(axis=1), scores.max(axis=1) - scores[:, -1]


def lane_sum(lanes: np.ndarray) -> np.ndarray:
    """In the order in which a SIMD vector's four lanes are added."""
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])
