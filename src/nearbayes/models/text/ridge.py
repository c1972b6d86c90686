"""Ridge regression on a column's words or vectors, for a numeric target.

The weights w minimise

    sum of text weight x (y - dense weight x dense score - features @ w)² + penalty x |w|²

where the dense score is the prediction from the number and category columns. So the words learn
what those leave unexplained, and take over what those only echo. The penalty and the dense weight
are chosen on validation rows.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core.threads import raise_if_cancelled

# For features of about length 1. They are tried in turn, until one does worse than the last.
PENALTIES = (64.0, 16.0, 4.0, 1.0, 0.25, 0.06, 0.015)
_MAX_ITERATIONS = 100
_TOLERANCE = 1e-3  # of the gradient's length, relative to that at 0

Features = Any  # (texts, features), dense or sparse


class RidgeFold(NamedTuple):
    """Both arrays of targets have two columns: y, and the dense score."""

    features: Features
    targets: np.ndarray
    weights: np.ndarray
    validation_features: Features
    validation_targets: np.ndarray
    validation_weights: np.ndarray


class RidgeChoice(NamedTuple):
    penalty: float = 1.0
    dense_weight: float = 1.0
    loss: float = np.inf  # the sum of the validation rows' squared errors


def fit_ridge(
    features: Features,
    targets: np.ndarray,
    weights: np.ndarray,
    penalty: float,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """(features, m) for `targets` of (texts, m), by conjugate gradients on the normal equations."""

    def times_hessian(directions: np.ndarray) -> np.ndarray:
        return features.T @ (weights[:, None] * (features @ directions)) + penalty * directions

    def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->j", first, second)

    right_side = features.T @ (weights[:, None] * targets)
    solution = np.zeros(right_side.shape) if start is None else start.copy()
    residual = right_side - times_hessian(solution)
    direction = residual.copy()
    squares = dot(residual, residual)
    enough = _TOLERANCE**2 * dot(right_side, right_side)
    for _ in range(_MAX_ITERATIONS):
        is_open = squares > enough
        if not is_open.any():
            break
        raise_if_cancelled()
        curved = times_hessian(direction)
        step = np.divide(squares, dot(direction, curved), out=np.zeros(len(squares)), where=is_open)
        solution += step * direction
        residual -= step * curved
        new_squares = dot(residual, residual)
        direction *= np.divide(new_squares, squares, out=np.zeros(len(squares)), where=is_open)
        direction += residual
        squares = new_squares
    return solution


def choose_ridge(folds: Sequence[RidgeFold]) -> RidgeChoice:
    """The penalty and the dense weight of least validation error. With no folds, the defaults."""
    best = RidgeChoice()
    if not folds:
        return best
    weights = np.concatenate([fold.validation_weights for fold in folds])
    for penalty, *by_fold in zip(PENALTIES, *map(_validation_errors, folds), strict=True):
        # Ridge is linear in its target, so the errors for y - a x dense score are these combined.
        y_errors, dense_errors = np.concatenate(by_fold).T
        curvature = weights @ np.square(dense_errors)
        dense_weight = 1.0
        if curvature:
            dense_weight = float(np.clip(weights @ (y_errors * dense_errors) / curvature, 0, 1))
        loss = float(weights @ np.square(y_errors - dense_weight * dense_errors))
        if loss >= best.loss:
            break
        best = RidgeChoice(penalty, round(dense_weight, 6), loss)
    return best


def _validation_errors(fold: RidgeFold) -> Iterator[np.ndarray]:
    """(validation rows, 2) for each penalty. Each fit starts from the one before."""
    solution = None
    for penalty in PENALTIES:
        solution = fit_ridge(fold.features, fold.targets, fold.weights, penalty, solution)
        yield fold.validation_targets - fold.validation_features @ solution
