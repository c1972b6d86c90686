"""The main effects: a smooth curve for each column, fitted jointly as a penalised GAM.

    minimise  loss(y, intercept + one_hot(bins) @ basis @ coefficients) + l2 / 2 |coefficients|²

Boosting starts from these. Alone, it would draw a trend as a staircase that goes flat where the
rows thin out.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from nearbayes import kernels
from nearbayes.core.threads import raise_if_cancelled
from nearbayes.models.losses import Loss, MultinomialLogLoss
from nearbayes.models.scorecard.basis import Basis
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.one_hot import (
    OneHot,
    normalize,
    one_hot_chunks,
    products_backend,
    sum_log_loss_gradients,
    sum_values,
)

INTERCEPT_L2_REGULARIZATION = 0.01
# It keeps probabilities away from 0, whose log is infinite, and from slow subnormal floats.
_MIN_LOG_ODDS = -27


class MainEffects(NamedTuple):
    values: np.ndarray  # float32, (bins of every column in turn, outputs)
    intercept: np.ndarray

    def predict(self, backend: kernels.Backend, one_hot: OneHot, loss: Loss) -> np.ndarray:
        """(rows, outputs): the probabilities, or the number."""
        if isinstance(loss, MultinomialLogLoss):
            return normalize(self.odds(backend, one_hot))
        raise_if_cancelled()
        return sum_values(backend, one_hot, self.values, self.intercept)

    def odds(self, backend: kernels.Backend, one_hot: OneHot) -> np.ndarray:
        """(rows, classes): the softmax before its division.

        The `Loss`'s link cannot serve here. In float32 the odds need a floor between its steps,
        and the kernel that sums the gradients does the division in the same pass.
        """
        raise_if_cancelled()
        scores = sum_values(backend, one_hot, self.values, self.intercept)
        scores -= np.maximum.reduce(scores, axis=1, keepdims=True)
        np.maximum(scores, _MIN_LOG_ODDS, out=scores)
        return np.exp(scores, out=scores)

    def total_loss(self, examples: BinnedExamples) -> float:
        backend = products_backend(examples, 1)
        return sum(
            loss_of(self.predict(backend, one_hot, examples.loss), one_hot, examples.loss)
            for one_hot in one_hot_chunks(examples)
        )


def loss_of(predictions: np.ndarray, one_hot: OneHot, loss: Loss) -> float:
    """The total over the rows, with their weights."""
    if isinstance(loss, MultinomialLogLoss):
        return total_log_loss(predictions[np.arange(len(predictions)), one_hot.y], one_hot.weights)
    return float((loss.loss(one_hot.y, predictions) * one_hot.weights).sum(dtype=float))


def total_log_loss(of_true_classes: np.ndarray, weights: np.ndarray) -> float:
    return -float((np.log(of_true_classes) * weights).sum(dtype=float))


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
        self._chunks = list(one_hot_chunks(training))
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
        backend = products_backend(self._training, 2 * max_iter)

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = scaled.reshape(scales.shape) * scales
            loss, gradient = self._loss_and_gradient(backend, self._main_effects(coefficients))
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

    def _loss_and_gradient(
        self, backend: kernels.Backend, main_effects: MainEffects
    ) -> tuple[float, np.ndarray]:
        training = self._training
        loss = training.loss
        total_loss = 0.0
        by_bin = np.zeros(main_effects.values.shape)
        for one_hot in self._chunks:
            if isinstance(loss, MultinomialLogLoss):
                odds = main_effects.odds(backend, one_hot)
                gradients, of_true_classes = sum_log_loss_gradients(backend, one_hot, odds)
                total_loss += total_log_loss(of_true_classes, one_hot.weights)
            else:
                predictions = main_effects.predict(backend, one_hot, loss)
                by_row = loss.gradients(one_hot.y, predictions) * one_hot.weights[:, None]
                gradients = one_hot.transposed @ by_row
                total_loss += loss_of(predictions, one_hot, loss)
            by_bin += gradients
        of_intercept = by_bin[: training.n_bins[0]].sum(axis=0)  # One column's bins hold every row.
        of_basis = self._basis_transposed @ by_bin - np.outer(self._basis_means, of_intercept)
        return total_loss, np.vstack([of_intercept, of_basis])
