"""Answers are the oracle's, and depend on the data alone."""

import math

import numpy as np
import pytest
from bayes_tables import MIXED, fit, random_table, rows_of
from numpy.testing import assert_allclose, assert_array_equal
from oracles.bayes import probabilities as oracle

from nearbayes import kernels

pytestmark = pytest.mark.filterwarnings("error", "ignore:Naive Bayes reads weights")

DISTORTIONS = {
    "plain": lambda x, labels: x,
    "huge": lambda x, labels: x * 2.0**1000,
    "tiny": lambda x, labels: x * 2.0**-1000,
    "every float": lambda x, labels: np.clip(x - 1, -1.99, 1.99) * 2.0**1023,
    "offset": lambda x, labels: x + 2.0**42,
    "skew": lambda x, labels: np.exp(9 * x),
    "first row far out": lambda x, labels: np.r_[np.full((1, 3), 1e12), x[1:]],
    "one class far off": lambda x, labels: x + 2.0**40 * (labels[:, None] == 0),
    "one class tiny": lambda x, labels: x * np.where(labels[:, None] == 0, 1e-200, 1),
    "one class flat": lambda x, labels: np.where(labels[:, None] == 0, 1, x),
    "one class blank": lambda x, labels: np.where(labels[:, None] == 0, np.nan, x),
}


def cells(rows):
    numbers = [[None if np.isnan(x) else x for x in column] for column in rows.numbers.T.tolist()]
    return numbers + [[None if x < 0 else x for x in column] for column in rows.codes.T.tolist()]


def check(rows, labels, queries, weights=None, family=MIXED, **settings):
    model = fit(rows, labels, weights, family=family, **settings)
    expected = oracle(
        cells(rows),
        [*family, *["category"] * len(rows.levels)],
        list(labels),
        list(zip(*cells(queries), strict=True)),
        weights=weights,
        **settings,
    )
    assert_allclose(model.responses(queries), expected, rtol=1e-8, atol=1e-200)


@pytest.mark.parametrize("distortion", DISTORTIONS)
@pytest.mark.parametrize("family", [MIXED, ("gaussian",) * 3])
def test_hard_numbers_against_the_oracle(backend, distortion, family):
    rows, labels = random_table(len(distortion), n=70)
    rows = rows_of(DISTORTIONS[distortion](rows.numbers, labels), rows.codes, rows.levels)
    check(rows[:50], labels[:50], rows[30:], family=family)


@pytest.mark.parametrize("seed", range(12))
def test_settings_and_weights_against_the_oracle(backend, seed):
    rng = np.random.default_rng(seed)
    rows, labels = random_table(seed, n=[6, 15, 50][seed % 3])
    weights = rng.choice([0, 0.25, 1, 3], len(rows)).tolist()
    settings = {"alpha": seed % 4 / 2, "ddof": seed % 2, "n_bins": 2 + seed}
    priors = (0.75, 0, 0.25) if seed % 5 == 0 else None
    check(rows, labels, random_table(seed + 99, n=20)[0], weights, priors=priors, **settings)


def test_far_queries_against_the_oracle(backend):
    rows, labels = random_table(0)
    queries = rows_of(
        rows.numbers * np.geomspace(10, 1e100, len(rows))[:, None], rows.codes, rows.levels
    )
    check(rows, labels, queries, family=("gaussian",) * 3, alpha=0)


@pytest.mark.parametrize(("n_classes", "n_numbers"), [(1, 9), (2, 1), (9, 17), (19, 8)])
def test_batches_threads_and_kernels_do_not_change_a_bit(monkeypatch, n_classes, n_numbers):
    rows, labels = random_table(1, 40_001, n_classes, n_numbers)
    rows.numbers[:500] = np.nan_to_num(rows.numbers[:500])
    model = fit(rows[:999], labels[:999], family=(("gaussian",) * 15 + MIXED[1:])[:n_numbers])
    rows.numbers[3, 0] = 1e30
    monkeypatch.setattr(kernels, "LOADING_SECONDS", math.inf)
    expected = model.responses(rows)
    for seconds in (math.inf, 0):
        monkeypatch.setattr(kernels, "LOADING_SECONDS", seconds)
        assert_array_equal(model.responses(rows, threads=3), expected)
        for batch in (slice(0, 0), slice(1, 2), slice(3, 4), slice(7, 9), slice(480, 550)):
            assert_array_equal(model.responses(rows[batch]), expected[batch])


def test_a_long_fit_is_the_same_on_any_threads_and_near_on_either_path(monkeypatch):
    rows, labels = random_table(2, 150_000, n_numbers=11)
    results = []
    for seconds, threads in ((0, 1), (0, 3), (math.inf, 1)):
        monkeypatch.setattr(kernels, "LOADING_SECONDS", seconds)
        results.append(fit(rows, labels, threads=threads).responses(rows[:99]))
    assert_array_equal(results[0], results[1])
    assert_allclose(results[0], results[2], rtol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_order_units_and_spelling_change_nothing(backend, seed):
    rng = np.random.default_rng(seed)
    rows, labels = random_table(seed, n=200)
    weights = np.full(150, 0.1) if seed % 2 else None
    expected = fit(rows[:150], labels[:150], weights, family=MIXED).responses(rows)
    order = rng.permutation(150)
    spelling = rng.permutation(3)
    numbers = (rows.numbers * [0.3048, 1e-7, 1.8] + [0, 0, 32])[:, ::-1]
    other = rows_of(numbers, rows.codes[:, ::-1], rows.levels[::-1])
    model = fit(other[order], spelling[labels[order]], weights, family=MIXED[::-1])
    assert_allclose(model.responses(other)[:, spelling], expected, rtol=1e-9)


def test_weights_are_frequencies(backend):
    rows, labels = random_table(3)
    weights = np.random.default_rng(3).integers(0, 4, len(rows))
    repeats = np.repeat(np.arange(len(rows)), weights)
    expected = fit(rows[repeats], labels[repeats], family=MIXED).responses(rows)
    assert_allclose(fit(rows, labels, weights, family=MIXED).responses(rows), expected)


def test_the_terms_add_up_to_the_prediction():
    rows, labels = random_table(4)
    model = fit(rows[:30], labels[:30], family=MIXED)
    odds = np.exp(model.log_prior + model.log_likelihoods(rows).sum(axis=1))
    assert_allclose(odds / odds.sum(axis=1, keepdims=True), model.responses(rows), rtol=1e-10)


def test_no_mixture_of_extreme_values_gives_nan(backend):
    sizes = [0, 5e-324, 1e-310, 1e-300, 1, 1 + 2e-16, 1e17, 1e154, 1e300, np.finfo(float).max]
    values = np.r_[sizes, np.negative(sizes), np.nan]
    rng = np.random.default_rng(0)
    queries = rows_of(rng.choice(values, (40, 3)), rng.integers(-2, 2, 40), (2,))
    for trial in range(150):
        rows = rows_of(rng.choice(rng.choice(values, 3), (6, 3)), rng.integers(-1, 2, 6), (2,))
        weights = rng.choice([1e-200, 0.5, 1e200], 6) if trial % 3 == 0 else None
        family = MIXED if trial % 2 else "gaussian"
        model = fit(rows, rng.integers(0, 3, 6), weights, family=family, alpha=trial % 5)
        assert_allclose(model.merged(model).responses(queries).sum(axis=1), 1)
        assert not np.isnan(model.log_likelihoods(queries)).any()
