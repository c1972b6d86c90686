"""A limit on bins gives a plain step table, with round edges and enough rows in every bin."""

from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import scorecard as oracle
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from nearbayes import InputError, ScorecardClassifier, ScorecardRegressor
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN
from nearbayes.models.scorecard.coarse_binning import best_partition
from nearbayes.models.scorecard.round_edges import round_bins

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

JOBS = [f"job {number}" for number in range(20)]


def loans(seed, n_rows=2000):
    """The columns, their true log odds, and whether each loan went bad."""
    random = np.random.default_rng(seed)
    jobs = random.integers(20, size=n_rows)
    X = pd.DataFrame({"income": random.lognormal(10.5, 0.5, n_rows), "use": random.random(n_rows)})
    X["job"] = np.take(JOBS, jobs)
    X.loc[random.random(n_rows) < 0.1, "income"] = np.nan
    log_odds = (15 - 1.5 * np.log(X["income"])).fillna(1) + 1.5 * (X["use"] > 0.7) - jobs % 3
    return X, log_odds.to_numpy(), random.logistic(size=n_rows) < log_odds


@cache
def small_card():
    X, _, is_bad = loans(0)
    return ScorecardClassifier(max_order=1, max_bins=5).fit(X, is_bad)


@pytest.mark.parametrize("max_bins", [2, 6, 30])
@pytest.mark.parametrize("task", ["classify", "regress", "three classes"])
def test_the_bins_are_few_and_each_has_its_share(task, max_bins):
    X, log_odds, is_bad = loans(0, 600)
    y = {"classify": is_bad, "regress": log_odds, "three classes": np.digitize(log_odds, [-2, 0])}
    kind = ScorecardRegressor if task == "regress" else ScorecardClassifier
    model = kind(max_order=1, max_bins=max_bins).fit(X, y[task])._fitted().model
    assert not model.card.interactions
    for rows in model.bin_totals.rows:
        assert 2 <= len(rows[FIRST_VALUE_BIN:]) <= max_bins
        assert rows[FIRST_VALUE_BIN:].min() >= 600 * min(0.05, 0.5 / max_bins)


def test_it_finds_the_round_threshold_and_loses_little():
    income, use = small_card()._fitted().model.card.mapper.edges
    assert not (income % 1000).any()
    assert 0.7 in use
    X, log_odds, is_bad = loans(1)
    found = roc_auc_score(is_bad, small_card().predict_proba(X)[:, 1])
    assert found > roc_auc_score(is_bad, log_odds) - 0.02


def test_a_pencil_gives_the_score_with_blank_and_unseen_cells():
    card = small_card()._fitted().model.card
    levels = small_card()._fitted().schema.category_columns[0].levels
    job_bins = dict(zip(levels, card.mapper.level_bins.by_column[0], strict=True))
    X = loans(1, 60)[0]
    X.loc[:19, "use"] = np.nan
    X.loc[10:29, "job"] = ["astronaut", None] * 10
    X.loc[15:45:2, "income"] = np.nan
    X.loc[50, "use"] = 0.7
    expected = []
    for income, use, job in X.itertuples(index=False):
        bins = [
            oracle.bin_of(income, card.mapper.edges[0], BLANK_BIN),
            oracle.bin_of(use, card.mapper.edges[1], 0),
            job_bins.get(job, 0),
        ]
        points = sum(curve.values[index] for curve, index in zip(card.curves, bins, strict=True))
        low, high = card.baseline + points / 1000
        expected.append(expit(high - low))
    assert_allclose(small_card().predict_proba(X)[:, 1], expected)


def test_each_bin_keeps_its_rows_and_events():
    X, _, is_bad = loans(0)
    model = small_card()._fitted().model
    ranges = pd.cut(X["income"], [0, *model.card.mapper.edges[0], np.inf], labels=False)
    by_bin = pd.Series(is_bad).groupby(ranges.fillna(-1))
    assert_array_equal(model.bin_totals.rows[0][BLANK_BIN:], by_bin.size())
    assert_array_equal(model.bin_totals.target_sums[0][BLANK_BIN:, 1], by_bin.sum())


def test_the_order_of_rows_and_columns_and_the_spelling_of_levels_change_nothing():
    X, _, is_bad = loans(0)
    changed = X.replace(dict(zip(JOBS, JOBS[::-1], strict=True))).iloc[:, ::-1]
    model = ScorecardClassifier(max_order=1, max_bins=5).fit(changed[::-1], is_bad[::-1])
    assert_allclose(model.predict_proba(changed), small_card().predict_proba(X))


def test_levels_of_noise_are_not_grouped_by_their_luck():
    X, _, is_bad = loans(0)
    X["branch"] = np.random.default_rng(0).integers(150, size=len(X)).astype(str)
    model = ScorecardClassifier(max_order=1, max_bins=6, categorical=["branch"]).fit(X, is_bad)
    assert model._fitted().model.card.mapper.n_bins[-1] == FIRST_VALUE_BIN + 1


def test_out_of_fold_predictions_do_not_reuse_the_bins():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 40))
    y = random.normal(size=300)
    model = ScorecardRegressor(max_order=1, max_bins=6).fit(X, y)
    lower, upper = model.predict_interval(random.normal(size=(2000, 40))).T
    new = random.normal(size=2000)
    assert np.mean((lower <= new) & (new <= upper)) > 0.86


@pytest.mark.parametrize("unit", [1e-30, 1e-3, 1, 7, 1e30])
def test_edges_have_few_digits_in_any_unit(unit):
    values = np.random.default_rng(0).normal(1, 2, 1000) * unit
    bins = round_bins(values, 20, is_date=False)
    assert len(bins.edges) == 20
    assert all(edge == float(f"{edge:.3g}") for edge in bins.edges)
    assert np.bincount(bins.codes(values)).max() <= 100


def test_a_frequent_value_can_have_a_bin_of_its_own():
    values = np.r_[np.zeros(500), np.linspace(-50, 50, 500)]
    codes = round_bins(values, 10, is_date=False).codes(values)
    assert np.count_nonzero(codes == codes[0]) == 500


def test_dates_are_cut_at_the_ends_of_months():
    edges = round_bins(np.arange(18000.0, 20000), 20, is_date=True).edges
    assert pd.to_datetime(edges, unit="D").is_month_end.all()
    assert pd.to_datetime(edges, unit="D").is_year_end.sum() == 5


@pytest.mark.parametrize("max_runs", [2, 3, 9])
def test_the_partition_is_the_best(max_runs):
    random = np.random.default_rng(max_runs)
    for _ in range(10):
        gains = random.normal(size=(9, 9))
        gains[np.tri(9, dtype=bool) | (random.random((9, 9)) < 0.2)] = -np.inf
        gains[0, 8] = 0
        starts = best_partition(gains, max_runs)
        total = sum(gains[run] for run in pairwise([*starts, 8]))
        assert len(starts) <= max_runs
        assert total == pytest.approx(oracle.best_partition_total(gains, max_runs))


@pytest.mark.parametrize(
    "limit", [{"max_order": 0}, {"max_order": 4}, {"max_bins": 1}, {"max_bins": 2.5}]
)
def test_a_limit_out_of_range_is_refused(limit):
    with pytest.raises(InputError, match=next(iter(limit))):
        ScorecardClassifier(**limit).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("max_order", [1, 3])
@pytest.mark.parametrize("n_rows", [2, 30])
def test_columns_with_next_to_nothing_in_them(n_rows, max_order):
    X = pd.DataFrame({"one": 1.0, "blank": np.nan, "name": list(map("n{}".format, range(n_rows)))})
    X["sparse"] = [1.0, 2.0] + [np.nan] * (n_rows - 2)
    limits = {"max_bins": 3, "max_order": max_order, "monotone": {"sparse": 1, "one": -1}}
    model = ScorecardRegressor(use=list(X), **limits).fit(X, np.arange(n_rows) + 0.5)
    assert np.isfinite(model.predict(X)).all()
