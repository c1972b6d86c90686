"""What the scorecard does for a numeric target, beyond the contract of every regressor."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error

from nearbayes import ScorecardRegressor, kernels, load
from nearbayes.models.scorecard import regularization
from nearbayes.models.scorecard.least_squares import _solve_with_signs

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")


def houses(seed, n_rows):
    """The columns, their expected prices, and the prices."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"area": random.lognormal(4.5, 0.4, n_rows), "age": random.random(n_rows)})
    X["rooms"] = (X["area"] / 30 + random.normal(0, 0.3, n_rows)).round()
    X["town"] = random.choice(list("abc"), n_rows)
    expected = (X["area"] * X["town"].map({"a": 1, "b": 2, "c": 3}) - 60 * X["age"] + 80).to_numpy()
    return X, expected, expected + random.normal(0, 10, n_rows)


@pytest.mark.parametrize("is_exact", [True, False])
def test_it_learns_curves_and_an_interaction(is_exact, monkeypatch):
    if not is_exact:
        monkeypatch.setattr(regularization, "MAX_FUNCTIONS", 0)
    X, _, y = houses(0, 600)
    new, expected, _ = houses(1, 500)
    errors = ScorecardRegressor().fit(X, y).predict(new) - expected
    additive_errors = ScorecardRegressor(max_order=1).fit(X, y).predict(new) - expected
    assert np.abs(errors).mean() < min(10, np.abs(additive_errors).mean() / 2)


def test_it_finds_a_small_difference_between_columns_that_are_nearly_copies():
    random = np.random.default_rng(0)
    y = random.normal(size=600)
    X = random.lognormal(0, 0.4, (600, 1)) + 0.01 * np.outer(y, np.linspace(-1, 1, 20))
    X += random.normal(0, 0.01, X.shape)
    ours, ridge = (
        root_mean_squared_error(y[150:], model.fit(X[:150], y[:150]).predict(X[150:]))
        for model in (ScorecardRegressor(), RidgeCV(np.logspace(-6, 2, 9)))
    )
    assert ours < 1.5 * ridge < 0.7


def test_a_line_goes_on_into_a_long_tail():
    random = np.random.default_rng(0)
    delays = random.lognormal(0, 1.2, (1000, 1))
    model = ScorecardRegressor().fit(delays, delays[:, 0] + random.normal(0, 1, 1000))
    far = np.sort(delays, axis=0)[-8:-1]
    assert_allclose(model.predict(far), far[:, 0], rtol=0.1)


def test_a_blank_cell_is_made_up_for_by_a_correlated_column():
    X, _, y = houses(0, 600)
    new, expected, _ = houses(1, 500)
    blanked = ScorecardRegressor().fit(X, y).predict(new.assign(area=np.nan))
    assert root_mean_squared_error(expected, blanked) < 0.6 * expected.std()


def test_rare_amounts_among_zeros_keep_their_mean():
    random = np.random.default_rng(0)
    X = random.random((2000, 2))
    y = (random.random(2000) < 0.1 * X[:, 0]) * random.lognormal(7, 1, 2000)
    predictions = ScorecardRegressor().fit(X, y).predict(X)
    assert predictions.min() >= 0
    assert predictions.mean() == pytest.approx(y.mean(), rel=0.05)
    assert predictions[X[:, 0] > 0.5].mean() > 1.5 * predictions[X[:, 0] < 0.5].mean()


def test_a_typo_is_clipped_for_fitting_but_counts_in_validation():
    X, expected, y = houses(0, 300)
    y[0] *= 1000
    model = ScorecardRegressor().fit(X, y)
    assert np.abs(model.predict(X) - expected).mean() < 20
    record = model._fitted().model.out_of_bag
    assert_array_equal(record.target.values, y[record.positions])


def test_no_total_discloses_the_target_of_one_row():
    X, _, y = houses(0, 100)
    totals = ScorecardRegressor().fit(X, y)._fitted().model.bin_totals
    assert (totals.rows[0] == 1).any()
    assert not np.isin(y, np.concatenate(totals.target_sums)).any()


def test_least_squares_with_signs():
    random = np.random.default_rng(0)
    design = random.normal(size=(30, 9))
    y = random.normal(size=30)
    signs = np.arange(9) % 3 - 1
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    expected = lsq_linear(design, y, bounds, method="bvls").x
    assert not expected.all()
    assert_allclose(_solve_with_signs(design.T @ design, y @ design, signs), expected, atol=1e-9)


@pytest.mark.slow
def test_numpy_and_numba_give_the_same_bits(monkeypatch):
    X, _, y = houses(0, 300)
    predictions = []
    for seconds in (math.inf, 0):
        monkeypatch.setattr(kernels, "LOADING_SECONDS", seconds)
        predictions.append(ScorecardRegressor(monotone={"area": 1}).fit(X, y).predict(X))
    assert_array_equal(*predictions)


def test_a_small_card_with_a_dropped_level_can_be_saved(tmp_path):
    X, _, y = houses(0, 60)
    X.loc[3, "town"] = "alone"
    model = ScorecardRegressor(max_order=1, max_bins=4).fit(X, y)
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(X), model.predict(X))


def test_no_subtraction_gives_a_lone_rows_target():
    X, _, y = houses(0, 60)
    X.loc[3, "area"] = np.nan
    totals = ScorecardRegressor(max_order=1, max_bins=4).fit(X, y)._fitted().model.bin_totals
    assert 1 in totals.rows[0]
    assert all(np.isnan(sums).sum() != 1 for sums in totals.target_sums)
    assert np.isnan(totals.target_sums[0]).sum() == 2


def test_one_mistyped_target_hardly_widens_the_intervals():
    X, _, y = houses(0, 200)
    widths = []
    for first in (y[0], 1e12):
        model = ScorecardRegressor(max_order=1).fit(X, np.r_[first, y[1:]])
        widths.append(np.diff(model.predict_interval(X)).mean())
    assert widths[1] < 1.5 * widths[0]
