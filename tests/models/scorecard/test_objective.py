"""Fitting's own float32 arithmetic agrees with the `Loss`, and with the oracle."""

from itertools import chain

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from oracles import scorecard as oracle

from nearbayes import kernels
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.target import ClassTarget, NumericTarget, Target
from nearbayes.models.losses import LOG_LOSS, SQUARED_ERROR, Loss
from nearbayes.models.out_of_fold import Fold
from nearbayes.models.scorecard import purification
from nearbayes.models.scorecard.basis import make_basis
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.boosting import Booster, boost_together
from nearbayes.models.scorecard.main_effects import MainEffects
from nearbayes.models.scorecard.one_hot import OneHot, sum_log_loss_gradients
from nearbayes.models.scorecard.regularization import regularization_path
from nearbayes.models.scorecard.tables import group_into_terms
from nearbayes.models.scorecard.training import ScorecardTrainer


def random_problem(n_outputs, n_rows=300):
    """Three category columns, and main effects to start from. One output is a number."""
    random = np.random.default_rng(n_outputs)
    n_bins = np.array([4, 9, 6])
    bins = random.integers(2, n_bins[:, None], size=(3, n_rows), dtype=np.int32)
    target = NumericTarget(random.normal(size=n_rows).astype(np.float32))
    if n_outputs > 1:
        target = ClassTarget(random.integers(n_outputs, size=n_rows, dtype=np.int32), n_outputs)
    loss = LOG_LOSS if n_outputs > 1 else SQUARED_ERROR
    weights = random.uniform(0.5, 2, n_rows).astype(np.float32)
    directions = np.zeros((3, n_outputs), int)
    examples = BinnedExamples(bins, target, weights, loss, n_bins, (None,) * 3, directions)
    values = random.normal(0, 0.5, (n_bins.sum() + 1, n_outputs)).astype(np.float32)
    start = MainEffects(values[1:], values[0])
    cells = bins + np.array([[0], [4], [13]])
    return examples, start, cells, start.intercept + start.values[cells].sum(axis=0, dtype=float)


def leaves_of(splits, examples):
    leaves = np.zeros(len(examples), int)
    for column, goes_right in splits:
        leaves = 2 * leaves + goes_right[examples.bins[column]]
    return leaves


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 7])
def test_the_main_effects_gradients_by_bin(backend, n_classes):
    chosen = kernels.NUMPY if backend == "numpy" else kernels.NUMBA
    examples, start, cells, scores = random_problem(n_classes)
    one_hot = OneHot(examples, slice(None))
    by_bin, of_true_classes = sum_log_loss_gradients(chosen, one_hot, start.odds(chosen, one_hot))
    probabilities = LOG_LOSS.link(scores)
    assert_allclose(of_true_classes, probabilities[np.arange(300), one_hot.y], rtol=1e-5)
    expected = np.zeros(by_bin.shape)
    for of_column in cells:
        sums = oracle.leaf_sums(of_column, probabilities, one_hot.y, one_hot.weights)
        for cell, (gradient, _) in sums.items():
            expected[cell] = gradient
    assert_allclose(by_bin, expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("n_outputs", [1, 2, 7])
def test_each_round_takes_a_newton_step_of_the_loss(backend, n_outputs):
    examples, start, _, scores = random_problem(n_outputs)
    loss, y, weights = examples.loss, examples.target.values, examples.weights
    booster = Booster(examples, 200, start, learning_rate=0.5, seed=0)
    booster.force_random_splits()
    boost_together([booster], 3, threads=1)
    rate, l2 = {1: (0.5, 2), 2: (0.25, 1), 7: (0.5, 1)}[n_outputs]
    expected_losses = [loss.loss(y, scores)[200:] @ weights[200:]]
    for splits, leaf_values, leaf_weights in booster.trees:
        leaves = leaves_of(splits, examples)
        in_leaf = (
            (leaves == np.arange(len(leaf_values))[:, None]) * weights * (np.arange(300) < 200)
        )
        predictions = loss.link(scores)
        steps = -(in_leaf @ loss.gradients(y, predictions))
        steps /= in_leaf @ loss.hessians(predictions) + l2
        assert_allclose(leaf_values, rate * steps.clip(-4, 4), atol=1e-4)
        assert_allclose(leaf_weights, in_leaf.sum(axis=1), rtol=1e-5)
        scores += leaf_values[leaves]
        expected_losses.append(loss.loss(y, scores)[200:] @ weights[200:])
    assert_allclose(booster.validation_losses, expected_losses, rtol=1e-5)


def test_boosters_that_take_turns_on_threads_grow_the_same_trees():
    examples, start, *_ = random_problem(2)
    results = []
    for threads in (1, 2):
        boosters = [Booster(examples, 200, start, 0.3, seed) for seed in range(3)]
        boost_together(boosters, 19, threads)
        assert [len(booster.trees) for booster in boosters] == [19] * 3
        results.append([(booster.trees, booster.validation_losses) for booster in boosters])
    assert_equal(*results)


def test_folds_that_run_ahead_on_threads_do_not_change_the_path():
    examples, *_ = random_problem(2)
    rows = np.arange(len(examples))
    folds = [Fold(rows[rows % 3 != part], rows[rows % 3 == part]) for part in range(3)]
    basis = make_basis(examples)
    assert_equal(*(regularization_path(examples, basis, folds, threads) for threads in (1, 3)))


@pytest.mark.parametrize("chunk_cells", [1 << 21, 1000])
def test_purified_tables_add_up_to_the_trees_and_average_zero(monkeypatch, chunk_cells):
    monkeypatch.setattr(purification, "_CHUNK_CELLS", chunk_cells)
    monkeypatch.setattr(purification, "PSEUDO_COUNT", 1e-3)  # Only the rows then have weight.
    examples, start, _, scores = random_problem(3)
    booster = Booster(examples, 300, start, 0.3, seed=0)
    boost_together([booster], 20, threads=1)
    for splits, leaf_values, _ in booster.trees:
        scores += leaf_values[leaves_of(splits, examples)]
    fit = purification.purify(examples, start, booster.trees)
    total = fit.intercept + purification.sum_tables(fit.tables, examples.bins)
    assert_allclose(total, scores, atol=1e-5)
    assert len({table.values.shape for table in fit.interactions}) > 1
    for table in chain.from_iterable(group_into_terms(fit.interactions).values()):
        weighted = table.look_up(examples.bins) * examples.weights[:, None]
        for column, groups in zip(table.columns, table.groups, strict=True):
            in_group = groups[examples.bins[column]] == np.unique(groups)[:, None]
            assert np.abs(in_group @ weighted).max() < 1e-3 * examples.weights.sum()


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
