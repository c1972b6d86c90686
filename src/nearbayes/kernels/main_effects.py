"""The passes over the rows that fit a scorecard's main effects, before and after NumPy's `exp`.

Each does NumPy's operations in NumPy's order and precision, so both give the same bits. The twins
are in `models.scorecard.one_hot`.

`bins` is (columns, rows), and `starts` has each column's first line in an array by bin, which is
(bins of every column in turn, outputs padded to a multiple of four).
"""

import numpy as np

from nearbayes.kernels.jit import kernel
from nearbayes.kernels.simd import item, load_four, store

_BLOCK = 256  # rows that take each step together; few enough to stay in the cache


@kernel
def sum_values(
    bins: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    intercept: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Write to `scores`, (outputs, rows), the values of each row's bins plus the intercept."""
    n_outputs, n_rows = scores.shape
    width = values.shape[1]
    totals = np.empty(_BLOCK * width, np.float32)
    for first in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - first)
        totals[:] = 0
        for column in range(len(bins)):
            column_bins = bins[column, first : first + size]
            column_values = values[starts[column] :]
            for output in range(0, width, 4):
                for row in range(size):
                    cell = (output * _BLOCK + 4 * row,)
                    value = load_four(column_values, (column_bins[row], output))
                    store(totals, cell, load_four(totals, cell) + value)
        for output in range(n_outputs):
            lane = output % 4
            start = (output - lane) * _BLOCK + lane
            block = scores[output, first : first + size]
            for row in range(size):
                block[row] = item(totals, (start + 4 * row,)) + intercept[output]


@kernel
def sum_log_loss_gradients(
    bins: np.ndarray,
    starts: np.ndarray,
    odds: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    of_true_classes: np.ndarray,
    by_bin: np.ndarray,
) -> None:
    """Add each row's w(p - y) to its bins, and write the probability of its class.

    `odds` is (classes, rows).
    """
    n_classes, n_rows = odds.shape
    width = by_bin.shape[1]
    totals = np.empty(_BLOCK, np.float32)
    gradients = np.zeros((_BLOCK, width), np.float32)
    for first in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - first)
        block_labels = labels[first:]
        block_weights = weights[first:]
        totals[:] = 0
        for label in range(n_classes):
            block_odds = odds[label, first:]
            for row in range(size):
                totals[row] += block_odds[row]
        for label in range(n_classes):
            block_odds = odds[label, first:]
            for row in range(size):
                error = block_odds[row] / totals[row] - np.float32(block_labels[row] == label)
                gradients[row, label] = error * block_weights[row]
        for row in range(size):
            probability = item(odds, (block_labels[row], first + row)) / totals[row]
            store(of_true_classes, (first + row,), probability)
        # Across the columns, since the rows of one column would keep waiting on the same few sums.
        for label in range(0, width, 4):
            for row in range(size):
                gradient = load_four(gradients, (row, label))
                for column in range(len(bins)):
                    cell = starts[column] + item(bins, (column, first + row)), label
                    store(by_bin, cell, load_four(by_bin, cell) + gradient)
