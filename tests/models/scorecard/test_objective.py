"""Fitting works through any `Loss`, and the fast path of the log loss agrees with that."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nearbayes import kernels
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.target import ClassTarget, Target
from nearbayes.models.losses import LOG_LOSS, Loss
from nearbayes.models.out_of_fold import Fold
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.objective import RunningProbabilities, RunningScores
from nearbayes.models.scorecard.training import ScorecardTrainer


@pytest.mark.parametrize("n_classes", [2, 7])
def test_running_probabilities_agree_with_the_loss(n_classes):
    random = np.random.default_rng(0)
    target = ClassTarget(random.integers(n_classes, size=80, dtype=np.int32), n_classes)
    weights = random.uniform(0.5, 2, 80).astype(np.float32)
    examples = BinnedExamples(
        np.empty((0, 80)), target, weights, LOG_LOSS, np.empty(0), (), np.empty(0)
    )
    start = random.normal(size=(80, n_classes)).astype(np.float32)
    leaves = random.integers(4, size=80, dtype=np.uint8)
    leaf_values = random.normal(size=(4, n_classes)).astype(np.float32)
    results = []
    for kind in (RunningProbabilities, RunningScores):
        predictions = kind(examples, 60)
        predictions.start_from(slice(None), start.copy())
        predictions.add(kernels.NUMPY, leaves, leaf_values)
        pairs = np.zeros((30, 8), np.float32)
        predictions.write_gradient_pairs(kernels.NUMPY, np.arange(30), np.array([1, 0]), pairs)
        sums = predictions.leaf_sums(kernels.NUMPY, leaves, 4)
        results.append([pairs, *sums, predictions.validation_loss()])
    for fast, general in zip(*results, strict=True):
        assert_allclose(fast, general, rtol=1e-5, atol=1e-5)


class Numbers(Target):
    n_outputs = 1
    n_strata = 2

    @property
    def strata(self):
        return (self.values > 5).astype(np.int32)

    @property
    def value_codes(self):
        return np.unique(self.values, return_inverse=True)[1]


class SquaredError(Loss):
    def baseline(self, y, n_outputs, sample_weight=None):
        return np.array([np.average(y, weights=sample_weight)])

    def link(self, scores, axis=-1, out=None):
        return scores

    def loss(self, y, scores):
        return (scores[:, 0] - y) ** 2 / 2

    def gradients(self, y, predictions):
        return predictions - y[:, None]

    def hessians(self, predictions):
        return np.ones_like(predictions)


@pytest.mark.slow
def test_the_recipe_fits_one_output_with_squared_error():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 3))
    truth = 5 + X[:, 0] + 2 * np.sign(X[:, 1] * X[:, 2])
    rows = Rows(X, np.empty((2000, 0), np.int32), ())
    examples = Examples(rows, Numbers(truth + random.normal(0, 0.3, 2000)))[:1500]
    hashes = random.integers(2**63, size=1500).astype(np.uint64)
    trainer = ScorecardTrainer(examples, hashes, SquaredError(), seed=0)
    hyperparameters, _ = trainer.tune([Fold(np.arange(1000), np.arange(1000, 1500))])
    card = trainer.scorecard(trainer.fit(hyperparameters))
    bins = card.mapper.transform(rows[1500:])
    (predicted,) = card.baseline + card.contributions(bins, kernels.NUMPY)
    assert np.mean((predicted - truth[1500:]) ** 2) < 0.1 * truth.var()
