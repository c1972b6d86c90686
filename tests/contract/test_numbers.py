"""Every regressor copes with the targets that real tables have."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from nearbayes import AutoRegressor, InputError, KNNRegressor, ScorecardRegressor, load

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-2, 2, (500, 3))
NOISE = RANDOM.normal(size=500)
SIGNAL = X[:, 0] + X[:, 1] ** 2 / 2
TRAINING = slice(300)
TEST = slice(300, None)


@pytest.fixture(params=[KNNRegressor, ScorecardRegressor, AutoRegressor])
def model(request):
    return request.param(n_jobs=1)


@pytest.mark.parametrize(
    "y",
    [np.exp(SIGNAL + NOISE / 4), RANDOM.poisson(np.exp(SIGNAL - 2))],
    ids=["skewed", "mostly zero"],
)
def test_a_target_that_is_never_negative(model, y):
    model.fit(X[TRAINING], y[TRAINING])
    assert model.score(X[TEST], y[TEST]) > 0.35
    far = np.vstack([X[TEST], X[TEST] * 100])
    assert model.predict(far).min() >= 0
    lower, upper = model.predict_interval(X[TEST]).T
    assert lower.min() >= 0
    assert np.mean((lower <= y[TEST]) & (y[TEST] <= upper)) > 0.82


def test_an_outlier_spoils_few_predictions(model):
    y = SIGNAL + NOISE / 4
    y[0] = 1e6
    errors = np.abs(model.fit(X[TRAINING], y[TRAINING]).predict(X[TEST]) - y[TEST])
    assert np.quantile(errors, 0.9) < 1


@pytest.mark.parametrize("value", [0, -2.5, 1e9 + 0.1])
def test_a_constant_target(model, value, tmp_path):
    model.fit(X[:40], np.full(40, value)).save(tmp_path / "model")
    for copy in model, load(tmp_path / "model"):
        assert_allclose(copy.predict(X[TEST]), value, rtol=1e-14)
        assert_allclose(copy.predict_interval(X[TEST]), value, rtol=1e-14)


def test_a_large_offset_loses_no_precision(model):
    y = np.round(SIGNAL * 64) / 64 - 10
    expected = clone(model).fit(X[:100], y[:100]).predict(X[TEST])
    shifted = model.fit(X[:100], y[:100] - 2.0**32).predict(X[TEST])
    assert_allclose(shifted + 2.0**32, expected, atol=1e-3)


def test_the_forms_of_y(model):
    y = np.round(SIGNAL[:40] * 10)
    expected = clone(model).fit(X[1:40], y[1:]).predict(X[TEST])
    with_blank = [None, *y[1:].astype(int).tolist()]
    for given in with_blank, pl.Series(with_blank), pd.Series(with_blank, dtype="Int64"):
        assert_array_equal(model.fit(X[:40], given).predict(X[TEST]), expected)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["cheap", "dear", "dear"], "'cheap', which is not a number"),
        (np.array(["2024-01-01"] * 3, "datetime64[ns]"), "not a number"),
        ([1, np.inf, 2], "infinity"),
        ([None] * 3, "Every label is blank"),
        ([1, 2], "3 rows but y has 2"),
    ],
)
def test_a_bad_target_is_refused(model, y, message):
    with pytest.raises(InputError, match=message):
        model.fit(X[:3], y)
