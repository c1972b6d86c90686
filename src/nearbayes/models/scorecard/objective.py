"""Boosting's predictions so far, in float32, and the steps of a round that depend on the loss.

The twins of `kernels.boosting` are here. They must give its bits, which fixes the order of sums.
"""

from typing import NamedTuple, Protocol

import numpy as np

from nearbayes import kernels
from nearbayes.kernels.split_search import LANES, SplitSearch, TreeSample
from nearbayes.models.losses import MultinomialLogLoss
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.histograms import grow_levels, lane_sum, sampled_rows
from nearbayes.models.scorecard.main_effects import MainEffects, total_log_loss
from nearbayes.models.scorecard.one_hot import one_hot_chunks, products_backend

# It keeps probabilities away from 0, whose log is infinite, and from slow subnormal floats.
_MIN_PROBABILITY = np.float32(1e-12)


class LeafSums(NamedTuple):
    """Over the training rows in each leaf, with their weights applied."""

    gradients: np.ndarray  # (leaves, outputs)
    hessians: np.ndarray  # (leaves, outputs)
    weights: np.ndarray  # (leaves,)


class RunningPredictions(Protocol):
    """The ensemble's predictions so far, for training rows followed by validation rows."""

    def grow_tree(
        self, backend: kernels.Backend, search: SplitSearch, sample: TreeSample
    ) -> tuple[int, LeafSums]:
        """Fill the search's `levels` and `leaves`, and return the tree's depth and sums."""

    def add(self, backend: kernels.Backend, leaves: np.ndarray, leaf_values: np.ndarray) -> None:
        """Add a tree's values, (leaves, outputs), to the raw scores."""

    def validation_loss(self) -> float: ...


def running_predictions(
    examples: BinnedExamples, n_training: int, start: MainEffects
) -> RunningPredictions:
    if isinstance(examples.loss, MultinomialLogLoss):
        return RunningProbabilities(examples, n_training, start)
    return RunningScores(examples, n_training, start)


class RunningScores(RunningPredictions):
    """Of a number, under the squared error."""

    def __init__(self, examples: BinnedExamples, n_training: int, start: MainEffects) -> None:
        self._loss = examples.loss
        self._y = examples.target.values
        self._weights, self._validation_weights = np.split(examples.weights, [n_training])
        self._scores = np.empty(len(examples), np.float32)
        _write_predictions(start, examples, self._scores[:, None])

    def grow_tree(
        self, backend: kernels.Backend, search: SplitSearch, sample: TreeSample
    ) -> tuple[int, LeafSums]:
        sums = np.zeros((2, 2 * len(search.histograms)))
        depth = _grow_squared_error_tree(
            backend, search, sample, self._scores, self._y, self._weights, sums
        )
        weights = sums[1, : 2**depth]
        return depth, LeafSums(sums[0, : 2**depth, None], weights[:, None], weights)

    def add(self, backend: kernels.Backend, leaves: np.ndarray, leaf_values: np.ndarray) -> None:
        _add_leaf_values(backend, self._scores, leaves, leaf_values[:, 0].astype(np.float32))

    def validation_loss(self) -> float:
        validation = slice(len(self._weights), None)
        losses = self._loss.loss(self._y[validation], self._scores[validation, None])
        return float((losses * self._validation_weights).sum(dtype=float))


class RunningProbabilities(RunningPredictions):
    """Of classes, under the log loss. It keeps probabilities and no raw scores.

    Adding a tree then takes one exponential for each leaf, and not one for each row.
    """

    def __init__(self, examples: BinnedExamples, n_training: int, start: MainEffects) -> None:
        self._labels = examples.target.values
        self._n_classes = examples.n_outputs
        self._weights, self._validation_weights = np.split(examples.weights, [n_training])
        self._width = -(-self._n_classes // LANES) * LANES
        self._probabilities = kernels.aligned_zeros((len(examples), self._width), np.float32)
        _write_predictions(start, examples, self._probabilities[:, : self._n_classes])
        validation = np.arange(n_training, len(examples))
        self._validation_cells = validation * self._width + self._labels[validation]

    def grow_tree(
        self, backend: kernels.Backend, search: SplitSearch, sample: TreeSample
    ) -> tuple[int, LeafSums]:
        sums = np.zeros((3, 2 * len(search.histograms), self._width), np.float32)
        depth = _grow_softmax_tree(
            backend, search, sample, self._probabilities, self._labels, self._weights, sums
        )
        used = sums[:, : 2**depth, : self._n_classes]
        observed = used[0]
        return depth, LeafSums(used[1] - observed, used[2], np.add.reduce(observed, axis=1))

    def add(self, backend: kernels.Backend, leaves: np.ndarray, leaf_values: np.ndarray) -> None:
        factors = np.zeros((len(leaf_values), self._width), np.float32)
        factors[:, : self._n_classes] = np.exp(leaf_values)
        _softmax_update(backend, self._probabilities, leaves, factors, _MIN_PROBABILITY)

    def validation_loss(self) -> float:
        of_true_classes = self._probabilities.take(self._validation_cells)
        return total_log_loss(of_true_classes, self._validation_weights)


def _write_predictions(start: MainEffects, examples: BinnedExamples, out: np.ndarray) -> None:
    backend = products_backend(examples, 1)
    for one_hot in one_hot_chunks(examples):
        out[one_hot.rows] = start.predict(backend, one_hot, examples.loss)


@kernels.dispatch("boosting.grow_squared_error_tree")
def _grow_squared_error_tree(
    search: SplitSearch,
    sample: TreeSample,
    scores: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> int:
    training = slice(len(weights))
    gradients = (scores[training] - y[training]) * weights
    rows = sampled_rows(search, sample)
    search.gradient_pairs[:, 0] = gradients[rows]
    search.gradient_pairs[:, LANES] = weights[rows]
    depth = grow_levels(search, sample, rows)
    leaves = search.leaves[training].astype(np.intp)
    sums[0] += np.bincount(leaves, gradients, sums.shape[1])
    sums[1] += np.bincount(leaves, weights, sums.shape[1])
    return depth


@kernels.dispatch("boosting.add_leaf_values")
def _add_leaf_values(scores: np.ndarray, leaves: np.ndarray, leaf_values: np.ndarray) -> None:
    scores += leaf_values.take(leaves)


@kernels.dispatch("boosting.grow_softmax_tree")
def _grow_softmax_tree(
    search: SplitSearch,
    sample: TreeSample,
    probabilities: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> int:
    rows = sampled_rows(search, sample)
    classes = sample.outputs
    probability = probabilities[rows[:, None], classes]
    weight = weights[rows, None]
    expected = weight * probability
    observed = weight * (labels[rows, None] == classes)
    search.gradient_pairs[:, : len(classes)] = expected - observed
    search.gradient_pairs[:, LANES : LANES + len(classes)] = expected - expected * probability
    depth = grow_levels(search, sample, rows)
    training = slice(len(weights))
    _sum_leaves(probabilities[training], labels[training], weights, search.leaves[training], sums)
    return depth


def _sum_leaves(
    probabilities: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    leaves: np.ndarray,
    sums: np.ndarray,
) -> None:
    width = probabilities.shape[1]
    starts = leaves.astype(np.intp) * width
    indices = (starts[:, None] + np.arange(width)).ravel()
    expected = probabilities * weights[:, None]
    hessians = expected - expected * probabilities
    np.add.at(sums[0].ravel(), starts + labels, weights)
    np.add.at(sums[1].ravel(), indices, expected.ravel())
    np.add.at(sums[2].ravel(), indices, hessians.ravel())


@kernels.dispatch("boosting.softmax_update")
def _softmax_update(
    probabilities: np.ndarray, leaves: np.ndarray, factors: np.ndarray, floor: np.float32
) -> None:
    probabilities *= factors.take(leaves, axis=0)
    starts = range(0, probabilities.shape[1], LANES)
    lane_totals = sum(probabilities[:, start : start + LANES] for start in starts)
    probabilities /= lane_sum(np.transpose(lane_totals))[:, None]
    np.maximum(probabilities, floor, out=probabilities)
