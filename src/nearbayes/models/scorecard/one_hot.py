"""Binned rows as a one-hot matrix, and its products. `kernels.main_effects` has their twins."""

from collections.abc import Callable, Iterator
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from nearbayes import kernels
from nearbayes.kernels.split_search import LANES
from nearbayes.models.scorecard.binned import BinnedExamples

_CHUNK_SCORES = 1 << 20


class OneHot:
    """(some rows, bins of every column in turn). The kernels need only the bins."""

    def __init__(self, examples: BinnedExamples, rows: slice) -> None:
        self.rows = rows
        self.y = examples.target.values[rows]
        self.weights = examples.weights[rows]
        self.bins = np.ascontiguousarray(examples.bins[:, rows])
        self.starts = np.cumsum(examples.n_bins) - examples.n_bins
        self.n_bins = int(examples.n_bins.sum())

    @cached_property
    def matrix(self) -> sparse.csr_array:
        indices = self.bins.T + self.starts.astype(np.int32)
        row_starts = np.arange(len(indices) + 1, dtype=np.int32) * len(self.bins)
        ones = np.ones(indices.size, np.float32)
        return sparse.csr_array((ones, indices.ravel(), row_starts), (len(indices), self.n_bins))

    @cached_property
    def transposed(self) -> sparse.csc_array:
        return self.matrix.T


def one_hot_chunks(examples: BinnedExamples, chunk_size: int | None = None) -> Iterator[OneHot]:
    chunk_size = chunk_size or 1 + _CHUNK_SCORES // examples.n_outputs
    for start in range(0, len(examples), chunk_size):
        yield OneHot(examples, slice(start, start + chunk_size))


def products_backend(examples: BinnedExamples, n_products: int) -> kernels.Backend:
    seconds_per_cell = 1e-9 + 1e-10 * examples.n_outputs
    return kernels.choose_backend(n_products * examples.bins.size * seconds_per_cell)


@kernels.dispatch("main_effects.sum_values")
def sum_values(one_hot: OneHot, values: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """(rows, outputs), column-major, since NumPy is slow to reduce along a short last axis."""
    return np.add(one_hot.matrix @ values, intercept, order="F")


@sum_values.adapter
def _sum_values_compiled(
    kernel: Callable[..., None], one_hot: OneHot, values: np.ndarray, intercept: np.ndarray
) -> np.ndarray:
    padded = _padded_by_bin(one_hot, len(intercept))
    padded[:, : len(intercept)] = values
    scores = np.empty((len(intercept), len(one_hot.y)), np.float32)
    kernel(one_hot.bins, one_hot.starts, padded, intercept, scores)
    return scores.T


@kernels.dispatch("main_effects.sum_log_loss_gradients")
def sum_log_loss_gradients(one_hot: OneHot, odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradients by bin, and each row's probability of its class. It may overwrite `odds`."""
    cells = np.arange(len(odds)), one_hot.y
    gradients = normalize(odds)
    of_true_classes = gradients[cells]
    gradients[cells] = of_true_classes - 1
    gradients *= one_hot.weights[:, None]
    return one_hot.transposed @ gradients, of_true_classes


@sum_log_loss_gradients.adapter
def _sum_log_loss_gradients_compiled(
    kernel: Callable[..., None], one_hot: OneHot, odds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    n_rows, n_classes = odds.shape
    by_bin = _padded_by_bin(one_hot, n_classes)
    of_true_classes = np.empty(n_rows, np.float32)
    bins = one_hot.bins
    kernel(bins, one_hot.starts, odds.T, one_hot.y, one_hot.weights, of_true_classes, by_bin)
    return by_bin[:, :n_classes], of_true_classes


def normalize(odds: np.ndarray) -> np.ndarray:
    """In place, from (rows, classes) of odds to probabilities."""
    odds /= reduce(np.add, odds.T)[:, None]  # `sum` would add the odds of a single row pairwise.
    return odds


def _padded_by_bin(one_hot: OneHot, n_outputs: int) -> np.ndarray:
    return np.zeros((one_hot.n_bins, -(-n_outputs // LANES) * LANES), np.float32)
