"""The tests of chance against SciPy, and the sample and the copula against slow versions."""

import itertools
from collections import Counter
from functools import reduce

import numpy as np
import pytest
from mixed_tables import mixed_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from nearbayes import kernels
from nearbayes.data.hashing import row_keys
from nearbayes.monitor.drift import sample, significance
from nearbayes.monitor.drift.reference import DriftReference
from nearbayes.monitor.drift.sample import RowSample
from nearbayes.pipeline.dataset import from_arrays


def test_shares_go_by_the_g_statistic():
    table = [[30, 170], [95, 305]]
    g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert significance.of_shares(30 / 200, 95 / 400, 200, 400) == pytest.approx(np.exp(-g / 2))


@pytest.mark.parametrize(("size", "other"), [(30, 30), (2000, 20), (40, 1000)])
@pytest.mark.parametrize("share", [0.002, 0.05, 0.5])
def test_chance_passes_the_level_no_more_often_than_it_should(size, other, share):
    one, two = np.arange(size + 1)[:, None], np.arange(other + 1)
    likelihoods = stats.binom.pmf(one, size, share) * stats.binom.pmf(two, other, share)
    found = significance.of_shares(one / size, two / other, size, other)
    assert all(likelihoods[found < level].sum() <= level for level in (0.01, 0.001, 1e-5))


def test_ranks_are_mann_and_whitneys():
    random = np.random.default_rng(0)
    one, other = random.integers(6, size=300), random.integers(7, size=120)
    shares = (np.bincount(each, minlength=7) / len(each) for each in (one, other))
    expected = stats.mannwhitneyu(one, other, use_continuity=False, method="asymptotic").pvalue
    assert significance.of_ranks(*shares, 300, 120) == pytest.approx(expected)


def test_the_bound_on_means_is_above_the_exact_chance_for_coins():
    exact = 2 * stats.binom.sf(129, 200, 0.5)
    assert exact < significance.of_means(0.3, 2, 1e12, 200) < 0.01


def test_the_kernels_give_the_keys_that_numpy_does(monkeypatch):
    X, y = mixed_table(0, 300)
    X.loc[:3, "mass"] = [0.0, -0.0, 1e308, -5e-324]
    keys = []
    for seconds in (np.inf, 0):
        monkeypatch.setattr(kernels, "LOADING_SECONDS", seconds)
        training = from_arrays(X, y)
        rows = training.examples.rows
        keys += [row_keys(each, training.schema) for each in (rows, rows[:])]
    assert all(np.array_equal(keys[0], other) for other in keys)
    assert len(set(keys[0].tolist())) == len(X.drop_duplicates())


@pytest.fixture
def little_room(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 200)


@pytest.mark.usefixtures("little_room")
@pytest.mark.parametrize("distinct", [50, 3000])
def test_a_sample_is_the_rows_with_the_smallest_keys_however_they_come(distinct):
    random = np.random.default_rng(0)
    X, y = mixed_table(0, distinct)
    chosen = random.integers(distinct, size=3000)
    training = from_arrays(X.iloc[chosen], y[chosen], sample_weight=random.random(3000))
    examples, schema = training.examples, training.schema
    keys = row_keys(examples.rows, schema) >> np.uint64(14)
    counted = Counter(zip(keys.tolist(), examples.labels.tolist(), strict=True))
    whole = RowSample.of(examples, schema)
    assert whole.copies.tolist() == [count for _, count in sorted(counted.items())[:200]]

    parts = np.split(random.permutation(3000), [1, 40, 2000])
    merged = reduce(RowSample.merged, (RowSample.of(examples[part], schema) for part in parts))
    assert_array_equal(merged.rows.numbers, whole.rows.numbers)
    assert_allclose(merged.weights, whole.weights)
    assert merged.size == pytest.approx(whole.size)


@pytest.mark.usefixtures("little_room")
def test_a_sample_that_misses_a_very_common_row_is_worth_little():
    values = np.r_[np.zeros(5000), np.arange(1, 5001)]
    training = from_arrays(values[:, None], np.zeros(10_000))
    assert RowSample.of(training.examples, training.schema).size < 20


def profile_of(X, y):
    training = from_arrays(X, y)
    return DriftReference.of(
        RowSample.of(training.examples, training.schema), None
    ), training.examples.rows


def test_buckets_hold_the_shares_and_moments_of_the_column():
    profile, rows = profile_of(*mixed_table(1, 500))
    for column, cells in zip(profile.columns, rows.columns(), strict=True):
        counts = np.bincount(column.places(cells), minlength=len(column.shares))
        assert_allclose(column.shares, counts / 500, atol=1e-12)
    for column, values in zip(profile.numbers, rows.numbers.T, strict=True):
        assert_allclose([column.mean, column.std], [np.nanmean(values), np.nanstd(values)])


def test_discord_is_the_gaussian_copulas_on_the_filled_cells():
    X, y = mixed_table(2, 400, blanks=0.2)
    profile, rows = profile_of(X, y)
    joint = profile.joint
    spreads, doubt = np.sqrt(joint.products.diagonal()), 0.02 + len(joint.terms) / 800
    correlations = (1 - doubt) * joint.products / np.outer(spreads, spreads)
    np.fill_diagonal(correlations, 1)
    found = joint.discord(profile.columns, rows, 400)
    for scores, discord in itertools.islice(
        zip(joint._scores(profile.columns, rows), found, strict=True), 60
    ):
        filled = ~np.isnan(scores)
        z = scores[filled]
        squares = z @ np.linalg.solve(correlations[np.ix_(filled, filled)], z)
        assert discord == pytest.approx((squares - z @ z) / 2, abs=1e-9)
