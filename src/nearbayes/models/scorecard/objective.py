"""How fitting evaluates the loss, in float32: through any `Loss`, or by the log loss's fast path.

This is the only step of the regression and the booster that knows one loss from another.
"""

from typing import NamedTuple, Protocol

import numpy as np

from nearbayes import kernels
from nearbayes.models.losses import Loss, MultinomialLogLoss
from nearbayes.models.scorecard import histograms
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.histograms import LANES

# Both keep probabilities away from 0, whose log is infinite, and from slow subnormal floats.
_MIN_LOG_ODDS = -27
_MIN_PROBABILITY = np.float32(1e-12)


def predictions_and_loss(
    loss: Loss, y: np.ndarray, raw_scores: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """The predictions, and their total loss. `raw_scores`, (rows, outputs), may be overwritten."""
    if isinstance(loss, MultinomialLogLoss):
        probabilities = _clipped_softmax(raw_scores)
        return probabilities, _total_log_loss(probabilities[np.arange(len(y)), y], weights)
    total = float((loss.loss(y, raw_scores) * weights).sum(dtype=float))
    return loss.link(raw_scores), total


class LeafSums(NamedTuple):
    """Over the training rows in each leaf, with their weights applied."""

    gradients: np.ndarray  # (leaves, outputs)
    hessians: np.ndarray  # (leaves, outputs)
    weights: np.ndarray  # (leaves,)


class RunningPredictions(Protocol):
    """The ensemble's predictions so far, for training rows followed by validation rows."""

    def start_from(self, rows: slice, raw_scores: np.ndarray) -> None:
        """Set these rows' raw scores, (rows, outputs), which it may overwrite."""

    def write_gradient_pairs(
        self, backend: kernels.Backend, rows: np.ndarray, outputs: np.ndarray, pairs: np.ndarray
    ) -> None:
        """Fill `pairs`, (rows, 2 * LANES), with these outputs' weighted gradients and Hessians."""

    def leaf_sums(self, backend: kernels.Backend, leaves: np.ndarray, n_leaves: int) -> LeafSums:
        """`leaves` has every row's leaf."""

    def add(self, backend: kernels.Backend, leaves: np.ndarray, leaf_values: np.ndarray) -> None:
        """Add a tree's values, (leaves, outputs), to the raw scores."""

    def validation_loss(self) -> float: ...


def running_predictions(examples: BinnedExamples, n_training: int) -> RunningPredictions:
    if isinstance(examples.loss, MultinomialLogLoss):
        return RunningProbabilities(examples, n_training)
    return RunningScores(examples, n_training)


class RunningScores(RunningPredictions):
    """Keeps raw scores, and asks the `Loss` for everything else."""

    def __init__(self, examples: BinnedExamples, n_training: int) -> None:
        self._loss = examples.loss
        self._y = examples.target.values
        self._weights = examples.weights
        self._n_training = n_training
        self._raw_scores = np.zeros((len(examples), examples.n_outputs), np.float32)

    def start_from(self, rows: slice, raw_scores: np.ndarray) -> None:
        self._raw_scores[rows] = raw_scores

    def write_gradient_pairs(
        self, backend: kernels.Backend, rows: np.ndarray, outputs: np.ndarray, pairs: np.ndarray
    ) -> None:
        gradients, hessians = self._gradients_and_hessians(rows)
        pairs[:, : len(outputs)] = gradients[:, outputs]
        pairs[:, LANES : LANES + len(outputs)] = hessians[:, outputs]

    def leaf_sums(self, backend: kernels.Backend, leaves: np.ndarray, n_leaves: int) -> LeafSums:
        training = slice(self._n_training)
        gradients, hessians = self._gradients_and_hessians(training)

        training_leaves = leaves[training].astype(np.intp)

        def by_leaf(values: np.ndarray) -> np.ndarray:
            return np.bincount(training_leaves, values, n_leaves)

        return LeafSums(
            np.stack(list(map(by_leaf, gradients.T)), axis=1),
            np.stack(list(map(by_leaf, hessians.T)), axis=1),
            by_leaf(self._weights[training]),
        )

    def add(self, backend: kernels.Backend, leaves: np.ndarray, leaf_values: np.ndarray) -> None:
        self._raw_scores += leaf_values.astype(np.float32).take(leaves, axis=0)

    def validation_loss(self) -> float:
        validation = slice(self._n_training, None)
        losses = self._loss.loss(self._y[validation], self._raw_scores[validation])
        return float((losses * self._weights[validation]).sum(dtype=float))

    def _gradients_and_hessians(self, rows: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        predictions = self._loss.link(self._raw_scores[rows])
        weights = self._weights[rows, None]
        gradients = self._loss.gradients(self._y[rows], predictions)
        return gradients * weights, self._loss.hessians(predictions) * weights


class RunningProbabilities(RunningPredictions):
    """The fast path of the log loss, which keeps probabilities and no raw scores.

    Adding a tree then takes one exponential for each leaf, and not one for each row.
    """

    def __init__(self, examples: BinnedExamples, n_training: int) -> None:
        self._labels = examples.target.values
        self._n_classes = examples.n_outputs
        self._weights, self._validation_weights = np.split(examples.weights, [n_training])
        self._width = -(-self._n_classes // LANES) * LANES
        self._probabilities = np.zeros((len(examples), self._width), np.float32)
        validation = np.arange(n_training, len(examples))
        self._validation_cells = validation * self._width + self._labels[validation]

    def start_from(self, rows: slice, raw_scores: np.ndarray) -> None:
        self._probabilities[rows, : self._n_classes] = _clipped_softmax(raw_scores)

    def write_gradient_pairs(
        self, backend: kernels.Backend, rows: np.ndarray, outputs: np.ndarray, pairs: np.ndarray
    ) -> None:
        histograms.softmax_gradient_pairs(
            backend, self._probabilities, self._labels, self._weights, rows, outputs, pairs
        )

    def leaf_sums(self, backend: kernels.Backend, leaves: np.ndarray, n_leaves: int) -> LeafSums:
        sums = np.zeros((3, n_leaves, self._width), np.float32)
        histograms.softmax_leaf_sums(
            backend, self._probabilities, self._labels, self._weights, leaves, sums
        )
        observed, expected, hessians = sums[..., : self._n_classes]
        return LeafSums(expected - observed, hessians, observed.sum(axis=1))

    def add(self, backend: kernels.Backend, leaves: np.ndarray, leaf_values: np.ndarray) -> None:
        factors = np.zeros((len(leaf_values), self._width), np.float32)
        factors[:, : self._n_classes] = np.exp(leaf_values)
        histograms.softmax_update(backend, self._probabilities, leaves, factors, _MIN_PROBABILITY)

    def validation_loss(self) -> float:
        of_true_classes = self._probabilities.take(self._validation_cells)
        return _total_log_loss(of_true_classes, self._validation_weights)


def _clipped_softmax(raw_scores: np.ndarray) -> np.ndarray:
    """The link in place, with a floor on the odds between its steps."""
    raw_scores -= raw_scores.max(axis=1, keepdims=True)
    raw_scores.clip(min=_MIN_LOG_ODDS, out=raw_scores)
    odds = np.exp(raw_scores, out=raw_scores)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def _total_log_loss(of_true_classes: np.ndarray, weights: np.ndarray) -> float:
    return -float((np.log(of_true_classes) * weights).sum(dtype=float))
