"""The kernels and their NumPy twins, against the oracle and against each other."""

import math

import numpy as np
import pytest
from mixed_tables import mixed_table
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from oracles import scorecard as oracle

from nearbayes import ScorecardClassifier, kernels
from nearbayes.data.encoder import encode
from nearbayes.models.scorecard import passes as twins

pytestmark = pytest.mark.slow


@pytest.fixture
def passes(backend):
    if backend == "numpy":
        return twins
    from nearbayes.kernels import scorecard

    return scorecard


def random_rows(n_classes, n_rows=90):
    random = np.random.default_rng(n_classes)
    shares = np.zeros((n_rows, -(-n_classes // 4) * 4), np.float32)
    shares[:, :n_classes] = random.dirichlet(np.ones(n_classes), n_rows)
    labels = random.integers(n_classes, size=n_rows, dtype=np.int32)
    cells = random.integers(4, size=n_rows, dtype=np.uint8)
    return shares, labels, random.uniform(0.5, 2, n_rows).astype(np.float32), cells


@pytest.mark.parametrize("n_classes", [2, 3, 4])
def test_the_best_cuts(passes, n_classes):
    shares, labels, weights, cells = random_rows(n_classes)
    sizes, rows = np.array([2, 9, 5, 17, 3]), np.arange(20, 80)
    slots = np.random.default_rng(0).integers(sizes[:, None], size=(5, 90)).astype(np.uint8)
    slopes, room = np.zeros((len(rows), 8), np.float32), np.zeros((4, 3, 17, 8), np.float32)
    passes.gather_slopes(shares, labels, weights, rows, np.arange(n_classes), slopes)
    rulers = np.array([0, 1, 3, 4])
    found = np.empty(4, np.int64), np.empty(4, np.float32)
    passes.best_cuts(slots, sizes, rulers, rows, cells, slopes, np.float32(1), room, *found)
    for ruler, slot, gain in zip(rulers, *found, strict=True):
        given = (own[rows].tolist() for own in (slots[ruler], cells, shares, labels, weights))
        gains = oracle.cut_gains(*given, ridge=1)
        assert (slot, gain) == (np.argmax(gains), pytest.approx(max(gains), abs=1e-4))
    assert not room.any()


@pytest.mark.parametrize("n_classes", [2, 9])
def test_a_round_sums_the_cells_and_moves_the_odds(passes, n_classes):
    shares, labels, weights, cells = random_rows(n_classes)
    sums = np.zeros((3, 4, shares.shape[1]), np.float32)
    passes.sum_by_cell(shares, labels, weights[:70], cells, sums)
    given = (own[:70].tolist() for own in (cells, shares, labels, weights))
    for at, expected in oracle.cell_sums(*given).items():
        assert_allclose([sums[0][at] - sums[1][at], sums[2][at]], expected, atol=1e-4)
    factors = np.random.default_rng(0).uniform(0.5, 2, sums.shape[1:]).astype(np.float32)
    odds = shares * factors[cells]
    passes.multiply_odds(shares, cells, factors, np.float32(0))
    assert_allclose(shares, odds / odds.sum(axis=1, keepdims=True), rtol=1e-5)


def table(seed, n_rows, n_classes):
    X, _ = mixed_table(seed, n_rows)
    X["whole"] = whole = np.random.default_rng(seed).normal(size=n_rows)
    joint = (whole * (X["mass"].fillna(4500) - 4500)).rank().to_numpy()
    return X, (joint * n_classes // (n_rows + 1)).astype(int)


@pytest.mark.parametrize("n_classes", [2, 3, 11])
def test_probabilities(backend, n_classes):
    model, new = ScorecardClassifier().fit(*table(0, 300, n_classes)), table(1, 40, n_classes)[0]
    new.loc[:9, "whole"], new.loc[5:15, "colour"] = np.nan, "violet"
    card, rows = model._fitted().model.card, encode(new, model._fitted().schema)
    tables = [(columns, groups, values.tolist()) for columns, groups, values in card.tables]
    assert any(len(columns) > 1 for columns, _, _ in tables)
    marginals = [curve.values.tolist() for curve in card.marginals.curves]
    cuts = [*card.bins.cuts, *[None] * len(rows.levels)]
    for numbers, codes, found in zip(
        rows.numbers, rows.codes, model.predict_proba(new), strict=True
    ):
        bins = list(map(oracle.bin_of, [*numbers, *codes], cuts, card.bins.blanks))
        bins = oracle.without_new_blanks(bins, *card.bins.patterns)
        expected = oracle.probabilities(
            bins, card.log_prior, tables, card.fading, marginals, card.marginals.redundancies
        )
        assert_allclose(found, expected)


@pytest.mark.parametrize("n_classes", [2, 6])
def test_numpy_and_numba_give_the_same_bits(monkeypatch, n_classes):
    (X, y), states, answers = table(0, 700, n_classes), [], []
    for seconds in (math.inf, 0):
        monkeypatch.setattr(kernels, "LOADING_SECONDS", seconds)
        model = ScorecardClassifier().fit(X, y, sample_weight=1 + np.arange(700) % 3)
        states.append(model._fitted().model.card.state())
        answers.append(model.predict_proba(X))
    assert_equal(*states)
    assert_array_equal(*answers)
