"""Stacking: non-negative weights for several sources of raw scores, fitted to a loss."""

import numpy as np

from nearbayes.core.threads import raise_if_cancelled
from nearbayes.data.examples import Examples, effective_sample_size
from nearbayes.models.losses import LOG_LOSS, HalfSquaredError, Loss, MultinomialLogLoss

_MAX_ITERATIONS = 50
_TOLERANCE = 1e-5  # of the decrease in loss that a step promises, per row
_MIN_DISPERSION = 1e-6


def row_weights(examples: Examples) -> np.ndarray:
    """The sample weights, or ones."""
    return np.ones(len(examples)) if examples.weights is None else examples.weights


def effective_weights(examples: Examples) -> np.ndarray:
    """The sample weights, scaled to sum to the effective sample size.

    Penalties and smoothing are measured in rows, and rows of unequal weight are less informative
    than their number suggests.
    """
    weights = examples.weights
    if weights is None:
        return np.ones(len(examples))
    return weights * (effective_sample_size(weights, len(weights)) / weights.sum())


def dispersion(loss: Loss, y: np.ndarray, scores: np.ndarray, sample_weight: np.ndarray) -> float:
    """What the loss is divided by to be a log likelihood, against which a penalty can be set.

    For a standardised numeric target, it is the variance of the residuals.
    """
    if not isinstance(loss, HalfSquaredError):
        return 1.0
    return max(2 * float(np.average(loss.loss(y, scores), weights=sample_weight)), _MIN_DISPERSION)


def fit_blend_weights(
    contributions: np.ndarray,
    y: np.ndarray,
    baseline: np.ndarray,
    default_weights: float | np.ndarray,
    l2_regularization: float,
    sample_weight: np.ndarray | float = 1.0,
    loss: Loss = LOG_LOSS,
) -> np.ndarray:
    """Minimise, over `weights >= 0`,

        loss(y, baseline + weights @ contributions)
            + l2_regularization / 2 * |weights - default_weights|²

    `contributions` is (sources, rows, outputs). The problem is strictly convex, so Newton's method
    with step halving reaches its one minimum in a few steps.
    """
    if isinstance(loss, MultinomialLogLoss) and contributions.shape[2] == 2:
        contributions = contributions[..., 1:] - contributions[..., :1]
        baseline = baseline[..., 1:] - baseline[..., :1]
        loss = _BinomialLogLoss()
    n_sources, n_rows, n_outputs = contributions.shape
    weights = np.zeros(n_sources)
    if not n_sources:
        return weights
    flat = contributions.reshape(n_sources, n_rows * n_outputs)
    by_row = np.broadcast_to(sample_weight, n_rows)

    def objective_and_scores(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = baseline + (weights @ flat).reshape(n_rows, n_outputs)
        penalty = l2_regularization / 2 * np.square(weights - default_weights).sum()
        return penalty + loss.loss(y, scores) @ by_row, scores

    objective, scores = objective_and_scores(weights)
    for _ in range(_MAX_ITERATIONS):
        raise_if_cancelled()
        predictions = loss.link(scores, out=scores)
        row_gradients = loss.gradients(y, predictions) * by_row[:, None]
        gradient = flat @ row_gradients.ravel() + l2_regularization * (weights - default_weights)
        hessian = loss.projected_hessian(contributions, predictions, by_row)
        hessian += l2_regularization * np.eye(n_sources)
        step = _non_negative_newton_step(weights, gradient, hessian)
        if -gradient @ step < _TOLERANCE * n_rows:
            return weights + step
        new_objective, scores = objective_and_scores(weights + step)
        while new_objective > objective:
            step /= 2
            new_objective, scores = objective_and_scores(weights + step)
        weights = weights + step
        objective = new_objective
    return weights


def _non_negative_newton_step(
    weights: np.ndarray, gradient: np.ndarray, hessian: np.ndarray
) -> np.ndarray:
    """The step to the quadratic model's minimum over `weights >= 0`, posed as least squares."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    root = np.linalg.cholesky(hessian)
    right_side = solve_triangular(root, hessian @ weights - gradient, lower=True)
    minimum, _ = nnls(root.T, right_side, maxiter=100 * len(weights))
    return minimum - weights


class _BinomialLogLoss(Loss):
    """The log loss of two classes, with a single output: the log odds of the second."""

    def baseline(
        self, y: np.ndarray, n_outputs: int, sample_weight: np.ndarray | None = None
    ) -> np.ndarray:
        return np.diff(LOG_LOSS.baseline(y, 2, sample_weight))

    def link(self, scores: np.ndarray, axis: int = -1, out: np.ndarray | None = None) -> np.ndarray:
        return np.divide(1 + np.tanh(scores / 2), 2, out=out)

    def loss(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        log_odds = scores[:, 0]
        return np.maximum(log_odds, 0) - y * log_odds + np.log1p(np.exp(-np.abs(log_odds)))

    def gradients(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return predictions - y[:, None]

    def hessians(self, predictions: np.ndarray) -> np.ndarray:
        return predictions * (1 - predictions)

    def projected_hessian(
        self, directions: np.ndarray, predictions: np.ndarray, sample_weight: np.ndarray
    ) -> np.ndarray:
        scaled = directions[:, :, 0] * np.sqrt(self.hessians(predictions[:, 0]) * sample_weight)
        return scaled @ scaled.T
