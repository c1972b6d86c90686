"""Loss functions, the link from raw scores to responses, and the rule for ties.

Raw scores are (rows, outputs), and their link gives the responses. A classifier has one output for
each class, and the softmax turns them into probabilities. A regressor has one output, which is the
predicted number. As in scikit-learn's `BaseLoss`, gradients and Hessians are taken with respect to
the raw scores. They are computed from the predictions, which every caller has at hand already.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from nearbayes.data.target import NumericTarget, Target

# Log probabilities this close differ only by the order in which their terms were added.
SCORE_TIE = 1e-10


class Loss(Protocol):
    """What fitting and predicting need to know about a kind of target.

    `y` has the target's value for each row. No method but `baseline` applies sample weights.
    """

    # Whether the link ignores a constant that is added to all of a row's outputs.
    is_shift_invariant: ClassVar[bool] = False

    def centered(self, scores: np.ndarray) -> np.ndarray:
        """Equivalent raw scores, which sum to 0 over the last axis if the link ignores shifts."""
        if not self.is_shift_invariant:
            return scores
        return scores - scores.mean(axis=-1, keepdims=True)

    def baseline(
        self, y: np.ndarray, n_outputs: int, sample_weight: np.ndarray | None = None
    ) -> np.ndarray:
        """The constant raw scores that fit best, (outputs,)."""

    def link(self, scores: np.ndarray, axis: int = -1, out: np.ndarray | None = None) -> np.ndarray:
        """Predictions from raw scores, whose outputs lie along `axis`. `out` may be `scores`."""

    def loss(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each row's loss, (rows,)."""

    def gradients(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """(rows, outputs)"""

    def hessians(self, predictions: np.ndarray) -> np.ndarray:
        """The diagonal of each row's Hessian, (rows, outputs)."""

    def projected_hessian(
        self, directions: np.ndarray, predictions: np.ndarray, sample_weight: np.ndarray
    ) -> np.ndarray:
        """The Hessian of the total loss in the coefficients of some directions of the scores.

        `directions` is (n, rows, outputs), and the result is (n, n).
        """


class MultinomialLogLoss(Loss):
    """Cross-entropy: `-log softmax(scores)[y]`, where `y` holds class codes."""

    is_shift_invariant = True

    def baseline(
        self, y: np.ndarray, n_outputs: int, sample_weight: np.ndarray | None = None
    ) -> np.ndarray:
        return smoothed_log_prior(y, n_outputs, sample_weight)

    def link(self, scores: np.ndarray, axis: int = -1, out: np.ndarray | None = None) -> np.ndarray:
        return softmax(scores, axis, out)

    def loss(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return -log_softmax(scores)[np.arange(len(y)), y]

    def gradients(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        gradients = predictions.copy(order="K")
        gradients[np.arange(len(y)), y] -= 1
        return gradients

    def hessians(self, predictions: np.ndarray) -> np.ndarray:
        return predictions * (1 - predictions)

    def projected_hessian(
        self, directions: np.ndarray, predictions: np.ndarray, sample_weight: np.ndarray
    ) -> np.ndarray:
        # A row's Hessian is diag(p) - p pᵀ, so this is a sum of covariances under p.
        root_weights = np.sqrt(predictions * sample_weight[:, None])
        scaled = directions.reshape(len(directions), -1) * root_weights.ravel()
        means = np.einsum("snc,nc->sn", directions, predictions)
        return scaled @ scaled.T - (means * sample_weight) @ means.T


@dataclass(frozen=True)
class HalfSquaredError(Loss):
    """`(y - score)² / 2`, for one output.

    With `nonnegative`, the link raises a negative score to 0. Fitting ignores that, so it uses
    `SQUARED_ERROR`, whose link is the identity.
    """

    nonnegative: bool = False

    def baseline(
        self, y: np.ndarray, n_outputs: int, sample_weight: np.ndarray | None = None
    ) -> np.ndarray:
        return np.array([np.average(y, weights=sample_weight)])

    def link(self, scores: np.ndarray, axis: int = -1, out: np.ndarray | None = None) -> np.ndarray:
        return np.maximum(scores, 0 if self.nonnegative else -np.inf, out=out)

    def loss(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.square(scores[:, 0] - y) / 2

    def gradients(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return predictions - y[:, None]

    def hessians(self, predictions: np.ndarray) -> np.ndarray:
        return np.ones_like(predictions)

    def projected_hessian(
        self, directions: np.ndarray, predictions: np.ndarray, sample_weight: np.ndarray
    ) -> np.ndarray:
        columns = directions[:, :, 0]
        return (columns * sample_weight) @ columns.T


LOG_LOSS = MultinomialLogLoss()
SQUARED_ERROR = HalfSquaredError()


def loss_for(target: Target) -> Loss:
    """The loss whose link gives the responses of a model of this target."""
    if isinstance(target, NumericTarget):
        return HalfSquaredError(nonnegative=bool((target.values >= 0).all()))
    return LOG_LOSS


def softmax(scores: np.ndarray, axis: int = -1, out: np.ndarray | None = None) -> np.ndarray:
    """`out` may be `scores` itself."""
    odds = _subtract_largest(scores, axis, out)
    np.exp(odds, out=odds)
    odds *= np.reciprocal(_totals(odds, axis))
    return odds


def log_softmax(scores: np.ndarray, axis: int = -1, out: np.ndarray | None = None) -> np.ndarray:
    """Finite even where the probability is too small for a float. `out` may be `scores` itself."""
    shifted = _subtract_largest(scores, axis, out)
    shifted -= np.log(_totals(np.exp(shifted), axis))
    return shifted


def _subtract_largest(scores: np.ndarray, axis: int, out: np.ndarray | None) -> np.ndarray:
    # On a single row, a ufunc's `reduce` takes half as long as the array's own method.
    return np.subtract(scores, np.maximum.reduce(scores, axis, keepdims=True), out=out)


def _totals(odds: np.ndarray, axis: int) -> np.ndarray:
    """A row's total has the same bits alone as it has in a batch."""
    if axis == 0 and odds.size == len(odds):  # `reduce` would add these adjacent values in pairs.
        return np.add.accumulate(odds)[-1:]
    return np.add.reduce(odds, axis, keepdims=True)


def smoothed_log_prior(
    labels: np.ndarray, n_classes: int, sample_weight: np.ndarray | None = None
) -> np.ndarray:
    """Half a row is added to each class, since a fold may lack one."""
    counts = np.bincount(labels, sample_weight, n_classes) + 0.5
    return np.log(counts / counts.sum())


# Given the positions of some rows and a mask of their tied classes, it returns each row's winner.
TieBreaker = Callable[[np.ndarray, np.ndarray], np.ndarray]


def break_ties(
    probabilities: np.ndarray, precedence: np.ndarray | TieBreaker, tolerance: float = SCORE_TIE
) -> np.ndarray:
    """Settle ties in place, so that a plain `argmax` gives each row's predicted class.

    Classes are tied if they are within a relative `tolerance` of the row's largest probability.
    They all get that probability, and the winner gets the next float above it. `precedence` lists
    the classes in the order that wins, or is a function that chooses for each row.
    """
    largest = np.maximum.reduce(probabilities, axis=1, keepdims=True)
    tied = probabilities >= largest * (1 - tolerance)
    if np.count_nonzero(tied) == len(tied):
        return probabilities
    rows = np.flatnonzero(tied.sum(axis=1) > 1)
    tied = tied[rows]
    if callable(precedence):
        winners = precedence(rows, tied)
    else:
        winners = precedence[tied[:, precedence].argmax(axis=1)]
    probabilities[rows] = np.where(tied, largest[rows], probabilities[rows])
    probabilities[rows, winners] = np.nextafter(largest[rows, 0], 2)
    return probabilities
