"""The kernels and their NumPy twins, against the oracle and against each other."""

import math

import numpy as np
import pytest
from mixed_tables import mixed_table
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from oracles import scorecard as oracle
from tree_levels import third_level

from nearbayes import ScorecardClassifier, kernels
from nearbayes.core import fields
from nearbayes.data.encoder import encode
from nearbayes.models.scorecard import histograms

pytestmark = pytest.mark.slow


@pytest.fixture
def kernel_backend(backend):
    return kernels.NUMPY if backend == "numpy" else kernels.NUMBA


def random_rows(n_classes, n_rows=90):
    random = np.random.default_rng(n_classes)
    probabilities = np.zeros((n_rows, -(-n_classes // 4) * 4), np.float32)
    probabilities[:, :n_classes] = random.dirichlet(np.ones(n_classes), n_rows)
    labels = random.integers(n_classes, size=n_rows, dtype=np.int32)
    leaves = random.integers(4, size=n_rows, dtype=np.uint8)
    return probabilities, labels, random.uniform(0.5, 2, n_rows).astype(np.float32), leaves


@pytest.mark.parametrize("n_classes", [2, 3, 4])
def test_the_best_splits(kernel_backend, n_classes):
    probabilities, labels, weights, leaves = random_rows(n_classes)
    n_ranks = np.array([2, 9, 5, 17, 3])
    rows = np.arange(20, 80)
    ranks = np.random.default_rng(0).integers(n_ranks[:, None], size=(5, 90)).astype(np.uint8)
    pairs = np.zeros((len(rows), 8), np.float32)
    histograms.softmax_gradient_pairs(
        kernel_backend, probabilities, labels, weights, rows, np.arange(n_classes), pairs
    )
    scratch = np.zeros((4, 3, 17, 8), np.float32)
    directions = np.zeros((5, 4), np.float32)
    orders = histograms.OrderTable(ranks, n_ranks, directions, np.arange(5), np.ones(5))
    expected = []
    for order_ranks in ranks:
        arrays = order_ranks, leaves, probabilities, labels, weights
        expected.append(oracle.split_gains(*(array[rows].tolist() for array in arrays), 1))
    # Each order alone, and then in each place of a group of three.
    for candidates in [*np.arange(5)[:, None], *(np.roll([0, 1, 3, 4], by) for by in range(4))]:
        grown = leaves.copy()
        order, threshold, gain = third_level(
            kernel_backend, orders, candidates, rows, grown, pairs, scratch
        )
        assert order == max(candidates, key=lambda candidate: max(expected[candidate]))
        assert threshold == np.argmax(expected[order])
        assert gain == pytest.approx(max(expected[order]), abs=1e-4)
        assert_array_equal(grown, 2 * leaves + (ranks[order] > threshold))
    assert not scratch.any()


@pytest.mark.parametrize("n_classes", [2, 9])
def test_a_round_sums_the_leaves_and_updates_the_probabilities(kernel_backend, n_classes):
    probabilities, labels, weights, leaves = random_rows(n_classes)
    sums = np.zeros((3, 4, probabilities.shape[1]), np.float32)
    histograms.softmax_leaf_sums(kernel_backend, probabilities, labels, weights[:70], leaves, sums)
    observed, expected, hessians = sums
    training = (array[:70].tolist() for array in (leaves, probabilities, labels, weights))
    for cell, pair in oracle.leaf_sums(*training).items():
        assert_allclose([expected[cell] - observed[cell], hessians[cell]], pair, atol=1e-4)
    factors = np.random.default_rng(0).uniform(0.5, 2, sums.shape[1:]).astype(np.float32)
    odds = probabilities * factors[leaves]
    histograms.softmax_update(kernel_backend, probabilities, leaves, factors, np.float32(0))
    assert_allclose(probabilities, odds / odds.sum(axis=1, keepdims=True), rtol=1e-5)


def table(seed, n_rows, n_classes):
    X, _ = mixed_table(seed, n_rows)
    X["whole"] = np.random.default_rng(seed).normal(size=n_rows)
    joint = (X["whole"] * (X["mass"].fillna(4500) - 4500)).rank().to_numpy()
    return X, (joint * n_classes // (n_rows + 1)).astype(int)


@pytest.mark.parametrize("n_classes", [2, 3, 11])
def test_probabilities(backend, n_classes):
    model = ScorecardClassifier().fit(*table(0, 300, n_classes))
    new, _ = table(1, 40, n_classes)
    new.loc[:9, "whole"] = np.nan
    new.loc[5:15, "colour"] = "violet"
    card = model._fitted().model.card
    rows = encode(new, model._fitted().schema)
    tables = [(columns, groups, values.tolist()) for columns, groups, values in card.tables]
    assert card.interactions
    marginals = [curve.values.tolist() for curve in card.backoff.marginals]
    edges = [*card.mapper.edges, *[None] * len(rows.levels)]
    for numbers, codes, got in zip(rows.numbers, rows.codes, model.predict_proba(new), strict=True):
        bins = list(map(oracle.bin_of, [*numbers, *codes], edges, card.mapper.blank_bins))
        bins = oracle.without_new_blanks(bins, *card.mapper.patterns)
        expected = oracle.probabilities(
            bins, card.baseline, tables, card.log_shrinkage, marginals, card.backoff.redundancies
        )
        assert_allclose(got, expected)


@pytest.mark.parametrize("n_classes", [2, 6])
def test_numpy_and_numba_give_the_same_bits(monkeypatch, n_classes):
    X, y = table(0, 700, n_classes)
    states = []
    probabilities = []
    for seconds in (math.inf, 0):
        monkeypatch.setattr(kernels, "LOADING_SECONDS", seconds)
        model = ScorecardClassifier().fit(X, y, sample_weight=1 + np.arange(700) % 3)
        states.append(fields.encode(model._fitted().model.card))
        probabilities.append(model.predict_proba(X))
    assert_equal(*states)
    assert_array_equal(*probabilities)
