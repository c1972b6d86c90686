from dataclasses import astuple
from functools import reduce
from operator import add

import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score

from nearbayes.evaluation.comparison import by_rmse
from nearbayes.evaluation.number_metrics import (
    NumberMetrics,
    NumberPredictions,
    NumberTotals,
    score_intervals,
)
from nearbayes.evaluation.tested_rows import TestedRows


def around(predictions, margin=1.0):
    return NumberPredictions(predictions, predictions - margin, predictions + margin)


def verdict(y, **predictions):
    by_model = {name: around(values) for name, values in predictions.items()}
    totals = NumberTotals({name: NumberMetrics.of(y, model) for name, model in by_model.items()})
    return by_rmse(totals, TestedRows(np.arange(len(y)), np.zeros(len(y), int), y, by_model))


def test_the_metrics_equal_scikit_learns_whole_or_in_batches():
    random = np.random.default_rng(0)
    y = np.sort(random.lognormal(size=300)) + 1e6
    predicted = around(y + random.normal(0.2, 1, 300))
    weights = random.uniform(0.1, 5, 300)
    whole = NumberMetrics.of(y, predicted, weights)
    pair = y, predicted.predictions
    assert whole.rmse**2 == pytest.approx(mean_squared_error(*pair, sample_weight=weights))
    assert whole.mae == pytest.approx(mean_absolute_error(*pair, sample_weight=weights))
    assert whole.r2 == pytest.approx(r2_score(*pair, sample_weight=weights))
    errors = predicted.predictions - y
    assert whole.bias == pytest.approx(np.average(errors, weights=weights))
    assert whole.coverage == pytest.approx(np.average(abs(errors) <= 1, weights=weights))
    assert whole.mean_width == pytest.approx(2)

    batches = np.split(np.arange(300), [1, 40, 200])
    parts = [NumberMetrics.of(y[rows], predicted.take(rows), weights[rows]) for rows in batches]
    assert astuple(reduce(add, parts)) == pytest.approx(astuple(whole))


@pytest.mark.parametrize("unit", [1e-200, 1e90])
def test_a_change_of_unit_only_rescales_scores_intervals_and_tests(unit):
    y, near, far = np.random.default_rng(1).normal(size=(3, 80))
    ones = np.ones(80)
    plain = score_intervals(y, around(y + near), ones, None)
    scaled = score_intervals(y * unit, around((y + near) * unit, unit), ones, None)
    for name in ("rmse", "mae", "bias"):
        assert np.divide(scaled[name], unit) == pytest.approx(plain[name])
    assert scaled["r2"] == pytest.approx(plain["r2"])
    expected = verdict(y, baseline=y + 2 * far, knn=y + near).p_values
    found = verdict(y * unit, baseline=(y + 2 * far) * unit, knn=(y + near) * unit).p_values
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(("n_groups", "size"), [(12, 1), (200, 1), (40, 10)])
def test_the_intervals_hold_the_true_scores_95_times_in_100(n_groups, size):
    random = np.random.default_rng(2)
    truth = {"rmse": 1, "mae": (2 / np.pi) ** 0.5, "r2": 0.8, "bias": 0, "coverage": 0.6827}
    groups = np.repeat(np.arange(n_groups), size)
    hits = []
    for _ in range(300):
        signal, noise = random.normal(size=(2, n_groups))[:, groups]
        y = 2 * signal + noise
        intervals = score_intervals(y, around(2 * signal), np.ones(len(y)), groups)
        hits.append([low <= truth[name] <= high for name, (low, high) in intervals.items()])
    assert np.mean(hits, axis=0) == pytest.approx(0.95, abs=0.05)


def test_the_lead_is_tested_as_scipys_paired_t_test_does():
    y, first, second = np.random.default_rng(3).normal(size=(3, 150))
    result = verdict(y, baseline=y + 3 * first, knn=y + 1.1 * first, auto=y + second)
    expected = ttest_rel((1.1 * first) ** 2, second**2).pvalue
    assert result.p_values[result.as_good[0]] == pytest.approx(expected, rel=0.01)
    assert (result.beats_baseline, result.winner) == (True, None)


def test_rounding_is_no_error_of_a_constant_target():
    y = np.full(30, 0.1)
    metrics = NumberMetrics.of(y, around(np.nextafter(y, 1), 0))
    assert (metrics.rmse, metrics.deviation, metrics.coverage) == (0, 0, 1)
    assert np.isnan(metrics.r2)
    assert not verdict(y, baseline=np.nextafter(y, 1), knn=y).beats_baseline
