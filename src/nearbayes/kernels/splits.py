"""The split search of histogram boosting, which the kernels of `boosting` inline.

A gradient pair is eight float32 lanes: the gradients of up to four outputs, then their Hessians.
The search reads only those, so it serves any loss. The twin is `models.scorecard.histograms`.
"""

import numpy as np

from nearbayes.kernels.jit import inlined
from nearbayes.kernels.simd import item, lane_sum, load_eight, load_four, store, where
from nearbayes.kernels.split_search import SplitSearch, TreeSample


@inlined
def grow_levels(search: SplitSearch, sample: TreeSample) -> int:
    """Make the forced splits, add the best split while one gains enough, and return the depth.

    It fills the search's `leaves`, and its `levels` below the forced ones. The histograms must be
    zeros, and are left so.
    """
    orders = search.orders
    leaves = search.leaves
    is_used = search.is_used
    _force_splits(search, sample)
    for level in range(len(sample.forced_columns), len(search.levels.orders)):
        n_candidates = _list_candidates(search, sample)
        order, threshold, gain = _best_split(search, sample, n_candidates, 1 << level)
        if level and gain < sample.min_gain:
            return level
        search.levels.orders[level] = order
        search.levels.thresholds[level] = threshold
        search.levels.gains[level] = gain
        is_used[orders.columns[order]] = True
        ranks = orders.row_ranks[order]
        last_left = np.uint8(threshold)
        for row in range(len(leaves)):
            leaves[row] = 2 * leaves[row] + (ranks[row] > last_left)
    return len(search.levels.orders)


@inlined
def _force_splits(search: SplitSearch, sample: TreeSample) -> None:
    leaves = search.leaves
    for row in range(len(leaves)):
        leaves[row] = 0
    for column in range(len(search.is_used)):
        search.is_used[column] = False
    for level in range(len(sample.forced_columns)):
        column = sample.forced_columns[level]
        search.is_used[column] = True
        bins = search.bins[column]
        goes_right = sample.forced_sides[level]
        for row in range(len(leaves)):
            leaves[row] = 2 * leaves[row] + item(goes_right, (bins[row],))


@inlined
def _list_candidates(search: SplitSearch, sample: TreeSample) -> int:
    """Write the orders that the next level may split to `candidates`, and return their number."""
    n_used = 0
    for column in range(len(search.is_used)):
        n_used += search.is_used[column]
    has_room = n_used < search.limits.max_columns
    n_candidates = 0
    for order in range(len(search.orders.columns)):
        column = search.orders.columns[order]
        if sample.has_column[column] and (has_room or search.is_used[column]):
            search.candidates[n_candidates] = order
            n_candidates += 1
    return n_candidates


@inlined
def _best_split(
    search: SplitSearch, sample: TreeSample, n_candidates: int, n_leaves: int
) -> tuple[int, int, np.float32]:
    """The order, the rank to split every leaf after, and the gain.

    Three orders go together, because one alone would keep waiting on its last sum.
    """
    orders = search.orders
    best = 0, 0, np.float32(0)
    best_score = -np.inf
    for first in range(0, n_candidates, 3):
        group = search.candidates[first : min(first + 3, n_candidates)]
        _build_histograms(search, sample, group)
        for position in range(len(group)):
            order = group[position]
            threshold, gain = _best_threshold(search, order, position, n_leaves)
            is_used = search.is_used[orders.columns[order]]
            column_factor = 1.0 if is_used else search.limits.new_column_factor
            score = gain * (column_factor * orders.gain_factors[order])
            if score > best_score:
                best = order, threshold, gain
                best_score = score
    return best


@inlined
def _build_histograms(search: SplitSearch, sample: TreeSample, group: np.ndarray) -> None:
    """Of one to three orders, over the sample's rows, which wrap around."""
    n_sampled = len(search.gradient_pairs)
    n_before_end = min(n_sampled, search.n_training - sample.first_row)
    for first_row, start, stop in (sample.first_row, 0, n_before_end), (0, n_before_end, n_sampled):
        _add_rows(search, group, first_row, search.gradient_pairs[start:stop])


@inlined
def _add_rows(search: SplitSearch, group: np.ndarray, first_row: int, pairs: np.ndarray) -> None:
    histograms = search.histograms
    stride = 8 * histograms.shape[2]
    leaves = search.leaves[first_row:]
    first_ranks = search.orders.row_ranks[group[0], first_row:]
    second_ranks = search.orders.row_ranks[group[len(group) // 2], first_row:]
    third_ranks = search.orders.row_ranks[group[len(group) - 1], first_row:]
    for row in range(len(pairs)):
        pair = load_eight(pairs, (0, 8 * row))
        start = 3 * stride * item(leaves, (row,))
        first = 0, 0, 0, start + 8 * item(first_ranks, (row,))
        second = 0, 0, 0, start + 8 * item(second_ranks, (row,)) + stride
        third = 0, 0, 0, start + 8 * item(third_ranks, (row,)) + 2 * stride
        store(histograms, first, load_eight(histograms, first) + pair)
        if len(group) > 1:
            store(histograms, second, load_eight(histograms, second) + pair)
        if len(group) > 2:
            store(histograms, third, load_eight(histograms, third) + pair)


@inlined
def _best_threshold(
    search: SplitSearch, order: int, position: int, n_leaves: int
) -> tuple[int, np.float32]:
    """And its gain, from the histograms at this position of the group."""
    size = search.orders.n_ranks[order]
    scores = search.scores
    for lane in range(4 * size):
        scores[lane] = 0
    directions = search.orders.directions[order]
    for leaf in range(n_leaves):
        histogram = search.histograms[leaf, position]
        _add_split_scores(histogram, size, search.limits.l2_regularization, directions, scores)
    best_rank = 0
    best_score = np.float32(-1)
    for rank in range(size):
        score = lane_sum(load_four(scores, (4 * rank,)))
        if score > best_score:
            best_rank = rank
            best_score = score
    # A split after the last rank separates nothing, so it scores the leaves as they are.
    return best_rank, best_score - lane_sum(load_four(scores, (4 * size - 4,)))


@inlined
def _add_split_scores(
    histogram: np.ndarray,
    size: int,
    l2_regularization: np.float32,
    directions: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add one leaf's G²/(H + l2), left plus right, at each rank, and clear its histogram.

    The leaf gains nothing where its output would move against one of the `directions`.
    """
    end = 8 * (size - 1)
    cumulative = load_eight(histogram, (0, 0))
    for index in range(8, end + 8, 8):
        cumulative = cumulative + load_eight(histogram, (0, index))
        store(histogram, (0, index), cumulative)
    total_gradient = load_four(histogram, (0, end))
    total_hessian = load_four(histogram, (0, end + 4))
    zeros = cumulative - cumulative
    is_monotone = item(directions, (0,)) != 0
    for rank in range(size):
        left = load_four(histogram, (0, 8 * rank))
        left_hessian = load_four(histogram, (0, 8 * rank + 4))
        right = total_gradient - left
        right_divisor = total_hessian - left_hessian + l2_regularization
        left_divisor = left_hessian + l2_regularization
        # Over a common denominator, to divide only once.
        numerator = left * left * right_divisor + right * right * left_divisor
        score = numerator / (left_divisor * right_divisor)
        if is_monotone:
            rise = (left * right_divisor - right * left_divisor) * load_four(directions, (0,))
            unsplit = total_gradient * total_gradient / (total_hessian + l2_regularization)
            score = where(rise <= np.float32(0), unsplit, score)
        store(scores, (4 * rank,), load_four(scores, (4 * rank,)) + score)
        store(histogram, (0, 8 * rank), zeros)
