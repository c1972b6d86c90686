"""The scorecard's passes over its rows: histogram boosting, binning and table lookup.

Each does NumPy's operations in NumPy's order and precision, so both give the same bits. The twins
are in `models.scorecard.histograms`, and beside the callers of `find_bins` and `sum_points`.

A gradient pair is eight float32 lanes: the gradients of up to four outputs, then their Hessians.
The split search reads only those, so it serves any loss. The kernels named `softmax_*` are the
fast path of the log loss. Their `probabilities` are (rows, classes padded to a multiple of four).
"""

import numpy as np

from nearbayes.kernels.jit import inlined, kernel
from nearbayes.kernels.simd import (
    FLOAT64_LANES,
    item,
    lane_sum,
    load_eight,
    load_four,
    maximum,
    store,
    where,
)

_BLOCK = 1024  # rows that go through all the tables together; few enough to stay in the cache


@kernel
def grow_levels(
    orders: tuple[np.ndarray, ...],
    limits: tuple[int, float, float, np.float32],
    candidates: np.ndarray,
    is_used: np.ndarray,
    rows: np.ndarray,
    leaves: np.ndarray,
    gradient_pairs: np.ndarray,
    histograms: np.ndarray,
    levels: tuple[np.ndarray, ...],
    depth: int,
) -> int:
    """Add the best split to a tree of `depth` levels while one gains enough, and return its depth.

    It fills `levels` from there on, and updates `leaves` and `is_used`, which is by column. The
    tuples are the twin's `OrderTable`, `SplitLimits` and `Levels`. `histograms`, (leaves, 3, ranks,
    8), is scratch, and is left full of zeros.
    """
    row_ranks, n_ranks, directions, columns, gain_factors = orders
    max_columns, new_column_factor, min_gain, l2_regularization = limits
    level_orders, level_thresholds, level_gains = levels
    allowed = np.empty(len(candidates), np.int64)
    thresholds = np.empty(len(candidates), np.int64)
    gains = np.empty(len(candidates), np.float32)
    stride = 8 * histograms.shape[2]
    starts = np.empty(len(rows), np.int32)
    scores = np.empty(4 * histograms.shape[2], np.float32)
    for level in range(depth, len(level_orders)):
        has_room = is_used.sum() < max_columns
        n_allowed = 0
        for order in candidates:
            if has_room or is_used[columns[order]]:
                allowed[n_allowed] = order
                n_allowed += 1
        for position in range(len(rows)):
            starts[position] = 3 * stride * item(leaves, (rows[position],))
        _best_splits(
            row_ranks,
            n_ranks,
            directions,
            allowed[:n_allowed],
            rows,
            starts,
            gradient_pairs.reshape(-1),
            l2_regularization,
            histograms[: 1 << level].reshape(-1),
            stride,
            scores,
            thresholds,
            gains,
        )
        best = 0
        best_score = -np.inf
        for position in range(n_allowed):
            order = allowed[position]
            column_factor = 1.0 if is_used[columns[order]] else new_column_factor
            score = gains[position] * (column_factor * gain_factors[order])
            if score > best_score:
                best = position
                best_score = score
        if level and gains[best] < min_gain:
            return level
        order = allowed[best]
        threshold = thresholds[best]
        level_orders[level] = order
        level_thresholds[level] = threshold
        level_gains[level] = gains[best]
        is_used[columns[order]] = True
        ranks = row_ranks[order]
        for row in range(len(leaves)):
            leaves[row] = 2 * leaves[row] + (ranks[row] > threshold)
    return len(level_orders)


@inlined
def _best_splits(
    bin_ranks: np.ndarray,
    n_ranks: np.ndarray,
    directions: np.ndarray,
    candidates: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    gradient_pairs: np.ndarray,
    l2_regularization: np.float32,
    histograms: np.ndarray,
    stride: int,
    scores: np.ndarray,
    thresholds: np.ndarray,
    gains: np.ndarray,
) -> None:
    """For each candidate order, write the best rank to split every leaf after, and the gain.

    `gradient_pairs` and `histograms` are flat, and `starts` has where each row's leaf starts in the
    latter. Three orders go together, because one alone would keep waiting on its last sum.

    `directions` is (orders, 4). A leaf gains nothing if its output would move against one of them.
    """
    last = len(candidates) - 1
    for first in range(0, len(candidates), 3):
        second = min(first + 1, last)
        third = min(first + 2, last)
        orders = candidates[first], candidates[second], candidates[third]
        ranks = bin_ranks[orders[0]], bin_ranks[orders[1]], bin_ranks[orders[2]]
        _build_histograms(ranks, rows, starts, gradient_pairs, histograms, stride)
        for offset in range(3):
            size = n_ranks[orders[offset]]
            for lane in range(4 * size):
                scores[lane] = 0
            lane_directions = directions[orders[offset]]
            for start in range(offset * stride, len(histograms), 3 * stride):
                _add_split_scores(
                    histograms, start, size, l2_regularization, lane_directions, scores
                )
            best_rank = 0
            best_score = np.float32(-1)
            for rank in range(size):
                score = lane_sum(load_four(scores, (4 * rank,)))
                if score > best_score:
                    best_rank = rank
                    best_score = score
            # A split after the last rank separates nothing, so it scores the leaves as they are.
            unsplit_score = lane_sum(load_four(scores, (4 * size - 4,)))
            candidate = min(first + offset, last)
            thresholds[candidate] = best_rank
            gains[candidate] = best_score - unsplit_score


@inlined
def _build_histograms(
    ranks: tuple[np.ndarray, np.ndarray, np.ndarray],
    rows: np.ndarray,
    starts: np.ndarray,
    gradient_pairs: np.ndarray,
    histograms: np.ndarray,
    stride: int,
) -> None:
    for position in range(len(rows)):
        row = item(rows, (position,))
        start = item(starts, (position,))
        pair = load_eight(gradient_pairs, (8 * position,))
        first = (start + 8 * item(ranks[0], (row,)),)
        second = (start + 8 * item(ranks[1], (row,)) + stride,)
        third = (start + 8 * item(ranks[2], (row,)) + 2 * stride,)
        store(histograms, first, load_eight(histograms, first) + pair)
        store(histograms, second, load_eight(histograms, second) + pair)
        store(histograms, third, load_eight(histograms, third) + pair)


@inlined
def _add_split_scores(
    histograms: np.ndarray,
    start: int,
    size: int,
    l2_regularization: np.float32,
    directions: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add one leaf's G²/(H + l2), left plus right, at each rank, and clear its histogram."""
    end = start + 8 * (size - 1)
    cumulative = load_eight(histograms, (start,))
    for index in range(start + 8, end + 8, 8):
        cumulative = cumulative + load_eight(histograms, (index,))
        store(histograms, (index,), cumulative)
    total_gradient = load_four(histograms, (end,))
    total_hessian = load_four(histograms, (end + 4,))
    zeros = cumulative - cumulative
    is_monotone = item(directions, (0,)) != 0
    for rank in range(size):
        index = start + 8 * rank
        left = load_four(histograms, (index,))
        left_hessian = load_four(histograms, (index + 4,))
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
        store(histograms, (index,), zeros)


@kernel
def softmax_gradient_pairs(
    probabilities: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    classes: np.ndarray,
    gradient_pairs: np.ndarray,
) -> None:
    """For each of `rows`, write w(p - y) and wp(1 - p) of up to four classes."""
    for position in range(len(rows)):
        row = rows[position]
        label = item(labels, (row,))
        weight = item(weights, (row,))
        for lane in range(len(classes)):
            probability = item(probabilities, (row, classes[lane]))
            expected = weight * probability
            observed = weight * np.float32(label == classes[lane])
            store(gradient_pairs, (position, lane), expected - observed)
            store(gradient_pairs, (position, lane + 4), expected - expected * probability)


@kernel
def softmax_leaf_sums(
    probabilities: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    leaves: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums`, (3, leaves, classes), the observed counts, expected counts and Hessians."""
    for row in range(len(weights)):
        leaf = leaves[row]
        weight = weights[row]
        observed_index = 0, leaf, labels[row]
        store(sums, observed_index, item(sums, observed_index) + weight)
        for label in range(0, probabilities.shape[1], 4):
            probability = load_four(probabilities, (row, label))
            expected = probability * weight
            hessian = expected - expected * probability
            store(sums, (1, leaf, label), load_four(sums, (1, leaf, label)) + expected)
            store(sums, (2, leaf, label), load_four(sums, (2, leaf, label)) + hessian)


@kernel
def softmax_update(
    probabilities: np.ndarray, leaves: np.ndarray, factors: np.ndarray, floor: np.float32
) -> None:
    """Multiply each row by its leaf's `factors`, exp(leaf values), and normalise it again."""
    for row in range(len(probabilities)):
        leaf = leaves[row]
        totals = load_four(probabilities, (row, 0)) * load_four(factors, (leaf, 0))
        for label in range(4, probabilities.shape[1], 4):
            odds = load_four(probabilities, (row, label)) * load_four(factors, (leaf, label))
            totals = totals + odds
        total = lane_sum(totals)
        for label in range(0, probabilities.shape[1], 4):
            odds = load_four(probabilities, (row, label)) * load_four(factors, (leaf, label))
            store(probabilities, (row, label), maximum(odds / total, floor))


@kernel
def find_bins(
    numbers: np.ndarray, edges: np.ndarray, blank_bins: np.ndarray, first_bin: int, bins: np.ndarray
) -> None:
    """`edges` is (columns, 256), padded with infinity, so a search is eight steps and no branch."""
    for start in range(0, len(numbers), _BLOCK):
        for column in range(len(edges)):
            for row in range(start, min(start + _BLOCK, len(numbers))):
                value = item(numbers, (row, column))
                below = 0
                for stride in (128, 64, 32, 16, 8, 4, 2, 1):
                    below += stride * (item(edges, (column, below + stride - 1)) < value)
                bin_index = first_bin + below if value == value else blank_bins[column]
                store(bins, (column, row), np.int32(bin_index))


@kernel
def sum_points(
    bins: np.ndarray, layout: np.ndarray, offsets: np.ndarray, points: np.ndarray, sums: np.ndarray
) -> None:
    """Add to `sums` the points of each row's cell in every table. See `PackedTables`."""
    for start in range(0, len(sums), _BLOCK):
        stop = min(start + _BLOCK, len(sums))
        for table in range(len(layout)):
            columns = layout[table, 0, 0], layout[table, 0, 1], layout[table, 0, 2]
            starts = layout[table, 1, 0], layout[table, 1, 1], layout[table, 1, 2]
            if points.shape[1] == 1:
                for row in range(start, stop):
                    cell = _cell_index(bins, row, columns, starts, offsets)
                    store(sums, (row, 0), item(sums, (row, 0)) + item(points, (cell, 0)))
                continue
            for row in range(start, stop):
                cell = _cell_index(bins, row, columns, starts, offsets)
                for output in range(0, points.shape[1], FLOAT64_LANES):
                    total = load_eight(sums, (row, output)) + load_eight(points, (cell, output))
                    store(sums, (row, output), total)


@inlined
def _cell_index(
    bins: np.ndarray,
    row: int,
    columns: tuple[int, int, int],
    starts: tuple[int, int, int],
    offsets: np.ndarray,
) -> int:
    return (
        item(offsets, (starts[0] + item(bins, (columns[0], row)),))
        + item(offsets, (starts[1] + item(bins, (columns[1], row)),))
        + item(offsets, (starts[2] + item(bins, (columns[2], row)),))
    )
