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
from nearbayes.models.scorecard.basis import Basis
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.objective import predictions_and_loss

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


def one_hot_chunks(
    examples: BinnedExamples, chunk_size: int | None = None
) -> Iterator[tuple[slice, sparse.csr_array]]:
    """Some rows at a time, as (rows, bins of every column in turn)."""
    starts = np.r_[0, np.cumsum(examples.n_bins)]
    chunk_size = chunk_size or 1 + _CHUNK_SCORES // examples.n_outputs
    for start in range(0, len(examples), chunk_size):
        chunk = slice(start, start + chunk_size)
        indices = examples.bins[:, chunk].T + starts[:-1].astype(np.int32)
        row_starts = np.arange(len(indices) + 1, dtype=np.int32) * examples.n_columns
        ones = np.ones(indices.size, np.float32)
        shape = len(indices), starts[-1]
        yield chunk, sparse.csr_array((ones, indices.ravel(), row_starts), shape)


class PenalizedRegression:
    """L-BFGS with a diagonal preconditioner. Each fit is warm-started from the one before.

    The coefficients are (1 + basis functions, outputs). The first line is the intercept's distance
    from the baseline, and the basis is centred implicitly, so that it stays sparse.
    """

    def __init__(self, training: BinnedExamples, basis: Basis) -> None:
        self._training = training
        self._basis = basis.matrix
        self._basis_transposed = basis.matrix.T
        self._bounds = None
        if basis.signs.any():
            signs = np.r_[np.zeros(training.n_outputs), basis.signs.ravel()]
            lower = np.where(signs > 0, 0, -np.inf)
            upper = np.where(signs < 0, 0, np.inf)
            self._bounds = optimize.Bounds(lower, upper)
        self._chunks = [(chunk, one_hot, one_hot.T) for chunk, one_hot in one_hot_chunks(training)]
        self._baseline = training.baseline

        counts = training.flat_counts()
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
            bounds=self._bounds,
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
