"""The two-sample tests against SciPy."""

import numpy as np
import pytest
from scipy import stats

from nearbayes.monitor.drift.significance import bernstein_bound, g_test, mann_whitney_test


def test_the_g_test_goes_by_the_g_statistic():
    table = [[30, 170], [95, 305]]
    g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert g_test(30 / 200, 95 / 400, 200, 400) == pytest.approx(np.exp(-g / 2))


@pytest.mark.parametrize(("size", "other_size"), [(30, 30), (2000, 20), (40, 1000)])
@pytest.mark.parametrize("share", [0.002, 0.05, 0.5])
def test_the_g_test_keeps_its_false_alarm_rate(size, other_size, share):
    counts = np.arange(size + 1)[:, None]
    other_counts = np.arange(other_size + 1)
    likelihoods = stats.binom.pmf(counts, size, share)
    likelihoods = likelihoods * stats.binom.pmf(other_counts, other_size, share)
    p_values = g_test(counts / size, other_counts / other_size, size, other_size)
    assert all(likelihoods[p_values < alpha].sum() <= alpha for alpha in (0.01, 0.001, 1e-5))


def test_mann_whitney_on_histograms_equals_that_on_the_values():
    random = np.random.default_rng(0)
    first = random.integers(6, size=300)
    second = random.integers(7, size=120)
    shares = (np.bincount(values, minlength=7) / len(values) for values in (first, second))
    expected = stats.mannwhitneyu(first, second, use_continuity=False, method="asymptotic").pvalue
    assert mann_whitney_test(*shares, 300, 120) == pytest.approx(expected)


def test_bernsteins_bound_is_above_the_exact_probability_for_coins():
    exact = 2 * stats.binom.sf(129, 200, 0.5)
    assert exact < bernstein_bound(0.3, 2, 1e12, 200) < 0.01
