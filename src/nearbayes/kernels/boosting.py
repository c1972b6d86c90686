"""A round of boosting, in two calls: one grows a tree and sums its leaves, and one adds it.

Between them NumPy takes the leaves' exponentials, which compiled code would round otherwise. Each
kernel does NumPy's operations in NumPy's order and precision, so both give the same bits. The
twins are in `models.scorecard.objective`.

`probabilities` are (rows, classes padded to a multiple of four). The training rows come first, and
only they have `weights`.
"""

import numpy as np

from nearbayes.kernels.jit import inlined, kernel
from nearbayes.kernels.simd import item, lane_sum, load_four, maximum, store
from nearbayes.kernels.split_search import SplitSearch, TreeSample
from nearbayes.kernels.splits import grow_levels

_ONE_HOT = np.eye(4, dtype=np.float32)


@kernel
def grow_softmax_tree(
    search: SplitSearch,
    sample: TreeSample,
    probabilities: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> int:
    """Return its depth, and add to `sums`, which is (3, leaves, padded classes).

    Those are the observed counts, the expected counts and the Hessians.
    """
    pairs = search.gradient_pairs
    leaves = search.leaves
    is_one_vector = probabilities.shape[1] == 4
    if is_one_vector:
        _pairs_of_all_classes(probabilities, labels, weights, sample.first_row, pairs)
    else:
        _pairs_of_classes(probabilities, labels, weights, sample.first_row, sample.outputs, pairs)
    depth = grow_levels(search, sample)
    if is_one_vector:  # With a constant width, the loop over the classes is compiled away.
        _softmax_leaf_sums(probabilities, 4, labels, weights, leaves, sums)
    else:
        _softmax_leaf_sums(probabilities, probabilities.shape[1], labels, weights, leaves, sums)
    return depth


@inlined
def _pairs_of_all_classes(
    probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray, row: int, pairs: np.ndarray
) -> None:
    """From this row on, write w(p - y) and wp(1 - p)."""
    for position in range(len(pairs)):
        weight = item(weights, (row,))
        probability = load_four(probabilities, (0, 4 * row))
        expected = probability * weight
        observed = load_four(_ONE_HOT, (item(labels, (row,)), 0)) * weight
        store(pairs, (0, 8 * position), expected - observed)
        store(pairs, (0, 8 * position + 4), expected - expected * probability)
        row = _next_row(row, len(weights))


@inlined
def _pairs_of_classes(
    probabilities: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    row: int,
    classes: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """The same for four classes out of more."""
    for position in range(len(pairs)):
        label = item(labels, (row,))
        weight = item(weights, (row,))
        for lane in range(4):
            probability = item(probabilities, (row, classes[lane]))
            expected = weight * probability
            observed = weight * np.float32(label == classes[lane])
            store(pairs, (position, lane), expected - observed)
            store(pairs, (position, lane + 4), expected - expected * probability)
        row = _next_row(row, len(weights))


@inlined
def _next_row(row: int, n_rows: int) -> int:
    return row + 1 if row + 1 < n_rows else 0


@inlined
def _softmax_leaf_sums(
    probabilities: np.ndarray,
    width: int,
    labels: np.ndarray,
    weights: np.ndarray,
    leaves: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(weights)):
        start = width * leaves[row]
        weight = weights[row]
        observed_index = 0, 0, start + labels[row]
        store(sums, observed_index, item(sums, observed_index) + weight)
        for label in range(0, width, 4):
            probability = load_four(probabilities, (0, width * row + label))
            expected = probability * weight
            hessian = expected - expected * probability
            cell = start + label
            store(sums, (1, 0, cell), load_four(sums, (1, 0, cell)) + expected)
            store(sums, (2, 0, cell), load_four(sums, (2, 0, cell)) + hessian)


@kernel
def softmax_update(
    probabilities: np.ndarray, leaves: np.ndarray, factors: np.ndarray, floor: np.float32
) -> None:
    """Multiply each row by its leaf's `factors`, exp(leaf values), and normalise it again."""
    if probabilities.shape[1] == 4:
        _softmax_update(probabilities, 4, leaves, factors, floor)
    else:
        _softmax_update(probabilities, probabilities.shape[1], leaves, factors, floor)


@inlined
def _softmax_update(
    probabilities: np.ndarray,
    width: int,
    leaves: np.ndarray,
    factors: np.ndarray,
    floor: np.float32,
) -> None:
    for row in range(len(probabilities)):
        start = width * row
        leaf_start = width * leaves[row]
        totals = load_four(probabilities, (0, start)) * load_four(factors, (0, leaf_start))
        for label in range(4, width, 4):
            factor = load_four(factors, (0, leaf_start + label))
            totals = totals + load_four(probabilities, (0, start + label)) * factor
        total = lane_sum(totals)
        for label in range(0, width, 4):
            factor = load_four(factors, (0, leaf_start + label))
            odds = load_four(probabilities, (0, start + label)) * factor
            store(probabilities, (0, start + label), maximum(odds / total, floor))


@kernel
def grow_squared_error_tree(
    search: SplitSearch,
    sample: TreeSample,
    scores: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> int:
    """Return its depth, and add each leaf's gradients and weights to `sums`, (2, leaves)."""
    pairs = search.gradient_pairs
    row = sample.first_row
    for position in range(len(pairs)):
        weight = item(weights, (row,))
        pairs[position, 0] = (item(scores, (row,)) - item(y, (row,))) * weight
        pairs[position, 4] = weight
        row = _next_row(row, len(weights))
    depth = grow_levels(search, sample)
    leaves = search.leaves
    for row in range(len(weights)):
        sums[0, leaves[row]] += (scores[row] - y[row]) * weights[row]
        sums[1, leaves[row]] += weights[row]
    return depth


@kernel
def add_leaf_values(scores: np.ndarray, leaves: np.ndarray, leaf_values: np.ndarray) -> None:
    for row in range(len(scores)):
        scores[row] += leaf_values[leaves[row]]
