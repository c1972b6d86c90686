import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from nearbayes.evaluation.ranking import Ranking
from nearbayes.evaluation.uncertainty import Estimate

FIGURES = ("auc", "average_precision", "recall_in_top")


def scored(seed, rows=400, decimals=8):
    random = np.random.default_rng(seed)
    shares = (random.random(rows) ** 4).round(decimals)
    return (random.random(rows) < shares).astype(int), np.c_[1 - shares, shares]


@pytest.mark.parametrize("decimals", [0, 1, 8])
@pytest.mark.parametrize("weights", [None, np.random.default_rng(0).lognormal(size=400)])
def test_scores_equal_scikit_learns(decimals, weights):
    labels, shares = scored(1, decimals=decimals)
    found = Ranking.of(labels, shares, 1, weights)
    given = {"y_true": labels, "y_score": shares[:, 1], "sample_weight": weights}
    assert found.auc.value == pytest.approx(metrics.roc_auc_score(**given), abs=1e-12)
    expected = metrics.average_precision_score(**given)
    assert found.average_precision.value == pytest.approx(expected, abs=1e-12)


def test_many_classes_are_each_ranked_against_the_rest():
    shares = np.random.default_rng(0).dirichlet(np.ones(4), 300)
    labels = (shares + np.random.default_rng(1).random(shares.shape)).argmax(axis=1)
    found = Ranking.of(labels, shares, None)
    assert found.auc.value == pytest.approx(
        metrics.roc_auc_score(labels, shares, multi_class="ovr")
    )
    expected = metrics.average_precision_score(np.eye(4)[labels], shares)
    assert found.average_precision.value == pytest.approx(expected)


def test_lift_is_of_the_top_tenth():
    labels, shares = scored(2)
    top = np.argsort(-shares[:, 1])[:40]
    assert Ranking.of(labels, shares, 1).lift == pytest.approx(labels[top].mean() / labels.mean())
    assert Ranking.of(labels, np.full_like(shares, 0.5), 1).lift == pytest.approx(1)


@pytest.mark.parametrize("figure", FIGURES[:2])
def test_a_rows_influence_is_the_derivative_in_its_weight(figure):
    labels, shares = scored(3, rows=60, decimals=1)
    found = getattr(Ranking.of(labels, shares, 1), figure)
    nudged = [
        getattr(Ranking.of(labels, shares, 1, w), figure).value for w in 1 + 1e-6 * np.eye(60)
    ]
    np.testing.assert_allclose(found.influence, (np.array(nudged) - found.value) / 1e-6, atol=1e-6)


@pytest.mark.parametrize("figure", FIGURES)
def test_intervals_hold_the_truth_about_as_often_as_they_claim(figure):
    truth = getattr(Ranking.of(*scored(0, 400_000), 1), figure).value
    rankings = (Ranking.of(*scored(seed), 1) for seed in range(1, 401))
    intervals = np.array([found.interval(getattr(found, figure)) for found in rankings])
    assert 0.92 < np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) < 0.985


def test_copies_in_a_group_and_large_weights_narrow_no_interval():
    labels, shares = scored(4)
    again = np.tile(np.arange(400), 5)
    copied = Ranking.of(labels[again], shares[again], 1, np.full(2000, 1e4), again).as_json()
    for name, value in Ranking.of(labels, shares, 1).as_json().items():
        np.testing.assert_allclose(copied[name], value)


@pytest.mark.parametrize("count", [5, 12, 200])
def test_p_values_are_students(count):
    values = np.random.default_rng(count).normal(2 / count**0.5, 1, count)
    expected = stats.ttest_1samp(values, 0).pvalue
    assert Estimate.mean(values, np.ones(count), None).p_value == pytest.approx(expected, rel=0.1)
