"""The kernels and their NumPy twins, against the oracle and against each other."""

import math
from itertools import chain, combinations

import numpy as np
import pytest
from mixed_tables import mixed_table
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from oracles import scorecard as oracle
from tree_levels import third_level

from nearbayes import ScorecardClassifier, ScorecardRegressor, kernels
from nearbayes.core import fields
from nearbayes.data.encoder import encode
from nearbayes.kernels.split_search import OrderTable, SplitLimits, SplitSearch, TreeSample
from nearbayes.models.scorecard import objective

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
    rows = np.arange(50, 110) % 90
    ranks = np.random.default_rng(0).integers(n_ranks[:, None], size=(5, 90)).astype(np.uint8)
    directions = np.zeros((5, 4), np.float32)
    orders = OrderTable(ranks, n_ranks, directions, np.arange(5), np.ones(5))

    def grow_tree(search, sample):
        arrays = probabilities, labels, weights, np.zeros((3, 8, 4), np.float32)
        return objective._grow_softmax_tree(kernel_backend, search, sample, *arrays)

    expected = []
    for order_ranks in ranks:
        arrays = order_ranks, leaves, probabilities, labels, weights
        expected.append(oracle.split_gains(*(array[rows].tolist() for array in arrays), 1))
    # In groups of one, two and three, and in each place of a group.
    for candidates in chain.from_iterable(combinations(range(5), size) for size in range(1, 6)):
        order, threshold, gain = third_level(
            grow_tree, orders, candidates, rows, leaves, range(n_classes)
        )
        assert order == max(candidates, key=lambda candidate: max(expected[candidate]))
        assert threshold == np.argmax(expected[order])
        assert gain == pytest.approx(max(expected[order]), abs=1e-4)


@pytest.mark.parametrize("n_classes", [2, 9])
def test_a_round_sums_the_leaves_and_updates_the_probabilities(kernel_backend, n_classes):
    probabilities, labels, weights, leaves = random_rows(n_classes)
    sums = np.zeros((3, 4, probabilities.shape[1]), np.float32)
    bins = leaves[None].astype(np.int32)
    directions = np.zeros((1, 4), np.float32)
    orders = OrderTable(leaves[None], np.array([4]), directions, np.array([0]), np.ones(1))
    search = SplitSearch.of(bins, 70, orders, SplitLimits(1, 1.0, np.float32(1)), 2, 50)
    forced = np.zeros(2, int), np.array([[0, 0, 1, 1], [0, 1, 0, 1]], np.uint8)
    sample = TreeSample(0, np.ones(1, bool), np.arange(n_classes)[:4], 0.0, *forced)
    arrays = probabilities, labels, weights[:70], sums
    assert objective._grow_softmax_tree(kernel_backend, search, sample, *arrays) == 2
    observed, expected, hessians = sums
    training = (array[:70].tolist() for array in (leaves, probabilities, labels, weights))
    for cell, pair in oracle.leaf_sums(*training).items():
        assert_allclose([expected[cell] - observed[cell], hessians[cell]], pair, atol=1e-4)
    factors = np.random.default_rng(0).uniform(0.5, 2, sums.shape[1:]).astype(np.float32)
    odds = probabilities * factors[leaves]
    objective._softmax_update(kernel_backend, probabilities, leaves, factors, np.float32(0))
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


@pytest.mark.parametrize("n_classes", [2, 6, None])
def test_numpy_and_numba_give_the_same_bits(monkeypatch, n_classes):
    X, y = table(0, 700, n_classes or 500)
    kind = ScorecardClassifier if n_classes else ScorecardRegressor
    states = []
    responses = []
    for seconds in (math.inf, 0):
        monkeypatch.setattr(kernels, "LOADING_SECONDS", seconds)
        model = kind().fit(X, y, sample_weight=1 + np.arange(700) % 3)
        states.append(fields.encode(model._fitted().model.card))
        responses.append(model.predict_proba(X) if n_classes else model.predict(X))
    assert_equal(*states)
    assert_array_equal(*responses)
