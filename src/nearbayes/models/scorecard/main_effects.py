"""The main effects: a smooth curve for each column, fitted jointly as a penalised GAM.

    minimise  loss(y, intercept + one_hot(bins) @ basis @ coefficients) + l2 / 2 |coefficients|²

Boosting starts from these. Alone, it would draw a trend as a staircase that goes flat where the
rows thin out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from nearbayes.core.threads import raise_if_cancelled
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.objective import predictions_and_loss

# A larger basis function is penalised less. Without this, a line would sag in a sparse tail.
LINEAR_SCALE = 4
MAX_COSINES = 6  # in a curve, besides its line; each is smaller than the one before
INTERCEPT_L2_REGULARIZATION = 0.01
_CHUNK_SCORES = 1 << 20


class MainEffects(NamedTuple):
    values: np.ndarray  # float32, (bins of every column in turn, outputs)
    intercept: np.ndarray

    def raw_scores(self, one_hot: sparse.csr_array) -> np.ndarray:
        """(rows, outputs), column-major, since NumPy is slow to reduce along a short last axis."""
        raise_if_cancelled()
        return np.add(one_hot @ self.values, self.intercept, order="F")

    def total_loss(self, examples: BinnedExamples) -> float:
        total = 0.0
        for chunk, one_hot in one_hot_chunks(examples):
            y = examples.target.values[chunk]
            raw_scores = self.raw_scores(one_hot)
            total += predictions_and_loss(examples.loss, y, raw_scores, examples.weights[chunk])[1]
        return total


def one_hot_chunks(examples: BinnedExamples) -> Iterator[tuple[slice, sparse.csr_array]]:
    """Some rows at a time, as (rows, bins of every column in turn)."""
    starts = np.r_[0, np.cumsum(examples.n_bins)]
    chunk_size = 1 + _CHUNK_SCORES // examples.n_outputs
    for start in range(0, len(examples), chunk_size):
        chunk = slice(start, start + chunk_size)
        indices = examples.bins[:, chunk].T + starts[:-1].astype(np.int32)
        row_starts = np.arange(len(indices) + 1, dtype=np.int32) * examples.n_columns
        ones = np.ones(indices.size, np.float32)
        shape = len(indices), starts[-1]
        yield chunk, sparse.csr_array((ones, indices.ravel(), row_starts), shape)


def make_basis(examples: BinnedExamples) -> sparse.csr_array:
    """(bins, basis functions), with a block for each column."""
    blocks = []
    for column, centers in enumerate(examples.bin_centers):
        if centers is None:
            # An indicator for each bin but the unknown one, penalised more in a noisy column.
            n_bins = examples.n_bins[column]
            scale = examples.level_shrinkage(column)
            block = sparse.eye_array(n_bins, n_bins - 1, k=-1) * scale
        else:
            block = _number_basis(centers, examples.counts(column))
        blocks.append(sparse.coo_array(block))
    return sparse.csr_array(sparse.block_diag(blocks, format="csr"))


class PenalizedRegression:
    """L-BFGS with a diagonal preconditioner. Each fit is warm-started from the one before.

    The coefficients are (1 + basis functions, outputs). The first line is the intercept's distance
    from the baseline, and the basis is centred implicitly, so that it stays sparse.
    """

    def __init__(self, training: BinnedExamples, basis: sparse.csr_array) -> None:
        self._training = training
        self._basis = basis
        self._basis_transposed = basis.T
        self._chunks = [(chunk, one_hot, one_hot.T) for chunk, one_hot in one_hot_chunks(training)]
        self._baseline = training.baseline

        counts = np.concatenate([training.counts(column) for column in range(training.n_columns)])
        total_weight = training.weights.sum(dtype=float)
        self._basis_means = self._basis_transposed @ counts / total_weight
        raw_squares = self._basis_transposed.power(2) @ counts
        centered_squares = (raw_squares - total_weight * np.square(self._basis_means)).clip(0)
        # Those of a fitted model are roughly a third of the Hessians at the baseline.
        row_hessians = training.loss.hessians(training.loss.link(self._baseline[None]))
        self._hessian_diagonal = np.outer(np.r_[total_weight, centered_squares], row_hessians) / 3
        self._coefficients = np.zeros(self._hessian_diagonal.shape)

    def fit(self, l2_regularization: float, max_iter: int) -> MainEffects:
        penalties = np.full((len(self._coefficients), 1), l2_regularization)
        penalties[0] = INTERCEPT_L2_REGULARIZATION
        scales = 1 / np.sqrt(self._hessian_diagonal + penalties)

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = scaled.reshape(scales.shape) * scales
            loss, gradient = self._loss_and_gradient(self._main_effects(coefficients))
            penalty_gradient = penalties * coefficients
            penalty = (penalty_gradient * coefficients).sum() / 2
            return loss + penalty, ((gradient + penalty_gradient) * scales).ravel()

        result = optimize.minimize(
            objective,
            (self._coefficients / scales).ravel(),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": max_iter, "ftol": 1e-4, "maxcor": 6},
        )
        self._coefficients = result.x.reshape(scales.shape) * scales
        return self._main_effects(self._coefficients)

    def _main_effects(self, coefficients: np.ndarray) -> MainEffects:
        intercept = self._baseline + coefficients[0] - self._basis_means @ coefficients[1:]
        values = self._basis @ coefficients[1:]
        return MainEffects(values.astype(np.float32), intercept.astype(np.float32))

    def _loss_and_gradient(self, main_effects: MainEffects) -> tuple[float, np.ndarray]:
        training = self._training
        total_loss = 0.0
        by_bin = np.zeros(main_effects.values.shape)
        for chunk, one_hot, transposed in self._chunks:
            y = training.target.values[chunk]
            weights = training.weights[chunk]
            raw_scores = main_effects.raw_scores(one_hot)
            predictions, chunk_loss = predictions_and_loss(training.loss, y, raw_scores, weights)
            total_loss += chunk_loss
            gradients = training.loss.gradients(y, predictions)
            gradients *= weights[:, None]
            by_bin += transposed @ gradients
        of_intercept = by_bin[: training.n_bins[0]].sum(axis=0)  # One column's bins hold every row.
        of_basis = self._basis_transposed @ by_bin - np.outer(self._basis_means, of_intercept)
        return total_loss, np.vstack([of_intercept, of_basis])


def _number_basis(centers: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(bins, functions) of a number column: an indicator of blanks, a line, and some cosines."""
    frequencies = np.arange(1, min(MAX_COSINES, len(centers) - 1) + 1)
    basis = np.zeros((len(counts), 2 + len(frequencies)))
    basis[BLANK_BIN, 0] = 1
    range_counts = counts[FIRST_VALUE_BIN:]
    if np.count_nonzero(range_counts) < 2:
        return basis
    proportions = range_counts / range_counts.sum()
    ranks = np.cumsum(proportions) - proportions / 2

    def standardize(values: np.ndarray) -> np.ndarray:
        centered = values - proportions @ values
        return centered / (np.sqrt(proportions @ np.square(centered)) or 1)

    # Values carry a trend into the tail, and ranks spread the cosines over a skewed column.
    line = standardize(standardize(centers).clip(-4, 4))
    phases = ((line - line[0]) / np.ptp(line) + ranks) / 2
    cosines = np.cos(np.pi * np.outer(phases, frequencies)) * np.sqrt(2) / frequencies
    basis[FIRST_VALUE_BIN:, 1] = LINEAR_SCALE * line / max(1, np.abs(line).max() / 4)
    basis[FIRST_VALUE_BIN:, 2:] = cosines
    # Unknown and blank cells get the mean of each function.
    basis[:FIRST_VALUE_BIN, 1:] = proportions @ basis[FIRST_VALUE_BIN:, 1:]
    return basis
