"""Kernels for naive Bayes: sufficient statistics, log likelihoods and normalisation.

Those that predict do NumPy's operations in NumPy's order, with no fused multiply-add, so a row
gets the same bits on either path. Their `scores` are (classes, rows).
"""

from typing import Any

import numpy as np

from nearbayes.kernels.jit import inlined, kernel
from nearbayes.kernels.simd import (
    FLOAT64_LANES,
    bitmask,
    item,
    lane_sum,
    load_eight,
    load_masked,
    maximum,
    minimum,
    prefetch,
    store,
    where,
    zeros_float64,
)

BLOCK = 4 * FLOAT64_LANES  # rows that share each load of a class's coefficients
TILE = 256  # rows grouped by class at a time; few enough to stay in the cache
_ALL_LANES = 2**FLOAT64_LANES - 1


@kernel
def sum_around_first(
    cells: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    first_rows: np.ndarray,
    next_rows: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Update `sums`, (6, classes, columns padded to whole vectors), with the filled cells.

    The six are the count, the first value, the sum and sum of squares around it, low and high.
    The rows of a class form a linked list, so that its sums stay in registers. `first_rows`,
    (classes,), and `next_rows`, (TILE,), are scratch space for the lists.
    """
    for start in range(0, len(cells), TILE):
        for label in range(len(first_rows)):
            first_rows[label] = -1
        for row in range(min(start + TILE, len(cells)) - 1, start - 1, -1):
            label = item(labels, (row,))
            store(next_rows, (row - start,), item(first_rows, (label,)))
            store(first_rows, (label,), row)
        n_prefetched = 0  # cells of the next tile, which memory delivers fastest in their order
        for label in range(len(first_rows)):
            if first_rows[label] < 0:
                continue
            for column in range(0, cells.shape[1], FLOAT64_LANES):
                count = load_eight(sums, (0, label, column))
                first = load_eight(sums, (1, label, column))
                total = load_eight(sums, (2, label, column))
                squares = load_eight(sums, (3, label, column))
                low = load_eight(sums, (4, label, column))
                high = load_eight(sums, (5, label, column))
                row = first_rows[label]
                while row >= 0 and bitmask(first == first) != _ALL_LANES:
                    x = load_masked(cells, (row, column), cells.shape[1] - column)
                    first = where(first == first, first, x)
                    row = item(next_rows, (row - start,))
                row = first_rows[label]
                while row >= 0:
                    prefetch(cells, (start + TILE, n_prefetched))
                    n_prefetched += FLOAT64_LANES
                    x = load_masked(cells, (row, column), cells.shape[1] - column)
                    weight = item(weights, (row,))
                    deviation = where(x == x, x - first, 0.0)
                    count = where(x == x, count + weight, count)
                    total = total + weight * deviation
                    squares = squares + weight * deviation * deviation
                    low = minimum(x, low)
                    high = maximum(x, high)
                    row = item(next_rows, (row - start,))
                for statistic, vector in enumerate((count, first, total, squares, low, high)):
                    store(sums, (statistic, label, column), vector)


@kernel
def count_levels(
    codes: np.ndarray,
    starts: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
) -> None:
    """Add each row's weight to `table`, (classes, slots). `starts` has each column's first slot."""
    for row in range(len(codes)):
        label = np.uint64(labels[row])  # Unsigned, so Numba does not test for a negative index.
        weight = weights[row]
        for column in range(len(starts)):
            table[label, np.uint64(starts[column] + codes[row, column])] += weight


@kernel
def sum_parabolas(
    cells: np.ndarray,
    columns: np.ndarray,
    origins: np.ndarray,
    coefficients: np.ndarray,
    block: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Sum `height - ((cell - origin - mean) * scale) ** 2` over the filled cells of `columns`.

    `coefficients` is (classes, columns, 3). `block`, (columns + 1, BLOCK), is scratch space that
    lays rows across the SIMD lanes, so that none is idle however few the classes are. Its last
    line takes the sums.
    """
    # Each class prefetches its share of the next block.
    prefetch_cells = BLOCK * cells.shape[1] // len(coefficients) + 1
    for start in range(0, len(cells), BLOCK):
        size = min(BLOCK, len(cells) - start)
        for row in range(size):
            for j in range(len(columns)):
                store(block, (j, row), item(cells, (start + row, item(columns, (j,)))))
        nan_check = zeros_float64()
        for j in range(len(columns)):
            for row in range(0, BLOCK, FLOAT64_LANES):
                x = load_eight(block, (j, row)) - origins[j]
                store(block, (j, row), x)
                nan_check = nan_check + x
        has_blanks = np.isnan(lane_sum(nan_check))
        for label in range(len(coefficients)):
            for cell in range(label * prefetch_cells, (label + 1) * prefetch_cells, FLOAT64_LANES):
                prefetch(cells, (start + BLOCK, cell))
            # Two calls, so that the second is compiled with no test for blanks.
            if has_blanks:
                height = _sum_squares(block, coefficients, label, True)
            else:
                height = _sum_squares(block, coefficients, label, False)
            for row in range(size):
                store(scores, (label, start + row), height - item(block, (len(columns), row)))


@inlined
def _sum_squares(
    block: np.ndarray, coefficients: np.ndarray, label: int, has_blanks: bool
) -> float:
    """Fill the block's last line, and return the sum of the heights."""
    last = len(block) - 1
    heights = 0.0
    # Four accumulators, one for each vector of the block's rows.
    a = zeros_float64()
    b = zeros_float64()
    c = zeros_float64()
    d = zeros_float64()
    for j in range(last):
        mean = item(coefficients, (label, j, 0))
        scale = item(coefficients, (label, j, 1))
        height = item(coefficients, (label, j, 2))
        a = a + _square(load_eight(block, (j, 0)), mean, scale, height, has_blanks)
        b = b + _square(load_eight(block, (j, FLOAT64_LANES)), mean, scale, height, has_blanks)
        c = c + _square(load_eight(block, (j, 2 * FLOAT64_LANES)), mean, scale, height, has_blanks)
        d = d + _square(load_eight(block, (j, 3 * FLOAT64_LANES)), mean, scale, height, has_blanks)
        heights += height
    for quarter, vector in enumerate((a, b, c, d)):
        store(block, (last, quarter * FLOAT64_LANES), vector)
    return heights


@inlined
def _square(x: Any, mean: float, scale: float, height: float, has_blanks: bool) -> Any:
    """In place of its square, a blank has the height, which then cancels."""
    z = (x - mean) * scale
    return where(x == x, z * z, height) if has_blanks else z * z


@kernel
def sum_slots(codes: np.ndarray, starts: np.ndarray, table: np.ndarray, scores: np.ndarray) -> None:
    """Sum the rows that a row's codes pick from `table`, (slots, classes padded to vectors)."""
    totals = np.empty(2 * FLOAT64_LANES)
    for row in range(len(codes)):
        for column in range(0, len(starts), 2 * FLOAT64_LANES):
            prefetch(codes, (row + 16, column))
        for label in range(0, len(scores), 2 * FLOAT64_LANES):
            left = zeros_float64()
            right = zeros_float64()
            for column in range(len(starts)):
                slot = starts[column] + codes[row, column]
                left = left + load_eight(table, (slot, label))
                if label + FLOAT64_LANES < len(scores):
                    right = right + load_eight(table, (slot, label + FLOAT64_LANES))
            store(totals, (0,), left)
            store(totals, (FLOAT64_LANES,), right)
            for lane in range(min(2 * FLOAT64_LANES, len(scores) - label)):
                store(scores, (label + lane, row), totals[lane])


@kernel
def subtract_best(scores: np.ndarray, log_prior: np.ndarray, best: np.ndarray) -> None:
    """Add the prior, raise `best` to each row's largest score, and take that from the row."""
    for label in range(len(scores)):
        prior = log_prior[label]
        for row in range(len(best)):
            score = scores[label, row] + prior
            best[row] = score if score > best[row] else best[row]
    for label in range(len(scores)):
        prior = log_prior[label]
        for row in range(len(best)):
            scores[label, row] = scores[label, row] + prior - best[row]


@kernel
def normalise(odds: np.ndarray, totals: np.ndarray, out: np.ndarray) -> None:
    """The last step of the softmax: each row's odds over their total, in `out`, (rows, classes)."""
    for label in range(len(odds)):
        for row in range(len(out)):
            totals[row] += odds[label, row]
    for row in range(len(out)):
        reciprocal = 1 / totals[row]
        for label in range(len(odds)):
            store(out, (row, label), odds[label, row] * reciprocal)
