"""The passes of naive Bayes over its cells.

The scoring kernels do NumPy's operations in NumPy's order, with no fused multiply-add, so a row
gets the same bits on either path.
"""

import numpy as np

from nearbayes.kernels.compiler import kernel

_BLOCK = 256  # rows scored together; a column of them and their scores stay in the first cache


@kernel
def sum_around_first(
    cells: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int
) -> np.ndarray:
    """By class and column: count, first value, sum and sum of squares around it, low, high."""
    n_rows, n_columns = cells.shape
    sums = np.zeros((6, n_classes, n_columns))
    for label in range(n_classes):
        for column in range(n_columns):
            sums[1, label, column] = np.nan
            sums[4, label, column] = np.inf
            sums[5, label, column] = -np.inf
    for row in range(n_rows):
        label, weight = np.uint64(labels[row]), weights[row]
        for column in range(n_columns):
            x, first = cells[row, column], sums[1, label, column]
            low, high = sums[4, label, column], sums[5, label, column]
            first = first if first == first else x
            gap = x - first if x == x else 0.0
            sums[0, label, column] += weight if x == x else 0.0
            sums[1, label, column] = first
            sums[2, label, column] += weight * gap
            sums[3, label, column] += weight * gap * gap
            sums[4, label, column] = x if x < low else low
            sums[5, label, column] = x if x > high else high
    return sums


@kernel
def count_levels(
    codes: np.ndarray,
    starts: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
) -> None:
    for row in range(len(codes)):
        label, weight = np.uint64(labels[row]), weights[row]
        for column in range(len(starts)):
            table[label, np.uint64(starts[column] + codes[row, column])] += weight


@kernel
def gaussian_scores(cells: np.ndarray, used: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    n_rows, n_classes = len(cells), coefficients.shape[2]
    scores = np.zeros((n_classes, n_rows))
    values = np.empty(_BLOCK)
    for start in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - start)
        for at in range(len(used)):
            column = np.uint64(used[at])
            for row in range(size):
                values[row] = cells[np.uint64(start + row), column]
            for label in range(n_classes):
                mean, scale = coefficients[0, at, label], coefficients[1, at, label]
                shift, height = coefficients[2, at, label], coefficients[3, at, label]
                block = scores[label, start:]
                for row in range(size):
                    x = values[row]
                    z = (x - mean) * scale - shift
                    block[row] += height - z * z if x == x else 0.0
    return scores


@kernel
def table_scores(codes: np.ndarray, starts: np.ndarray, table: np.ndarray) -> np.ndarray:
    scores = np.zeros((len(codes), table.shape[1]))
    for row in range(len(codes)):
        for column in range(len(starts)):
            slot = np.uint64(starts[column] + codes[row, column])
            for label in range(table.shape[1]):
                scores[row, label] += table[slot, label]
    return scores
