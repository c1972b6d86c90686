"""Each mistake gets one InputError that names the cause and the way out."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nearbayes import (
    AutoClassifier,
    InputError,
    KNNClassifier,
    KNNDensity,
    NaiveBayesClassifier,
    NearbayesWarning,
)
from nearbayes.core.messages import language

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

X = pd.DataFrame({"height": [1.5, 2, 3, 7, 8, 9], "colour": list("uuvvuv")})
Y = list("aaabbb")


@pytest.fixture(params=[KNNClassifier, NaiveBayesClassifier, AutoClassifier])
def model(request):
    return request.param()


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (X[:0], [], "no rows"),
        (X, ["a"] * 6, "only one class, 'a'.*Add rows"),
        (X, X.height, "continuous.*1.5.*regressor"),
        (X, Y[:5], "6 rows but y has 5"),
        (X, [None] * 6, "Every label is blank"),
        (X.replace(7, np.inf), Y, "Row 3 of column 'height' is infinity.*NaN"),
        ([[1], [2], [3], ["-inf"], [5], [6]], Y, "'x1', row 3.*infinite"),
        (X.set_axis(["a", "a"], axis=1), Y, "2 columns are named 'a'"),
        (X.assign(colour=[[1]] * 6), Y, "'colour' holds lists"),
        (X.assign(colour=pd.Series([np.array(1.0)] * 6, dtype=object)), Y, "'colour' holds lists"),
        (pl.DataFrame({"parts": [[1]] * 6}), Y, "'parts' holds lists"),
        (X.height, Y, "Reshape"),
        (pl.Series(range(6)), Y, "Reshape"),
        ([1.5] * 6, Y, "Reshape"),
        ([[1, 2], [3]], "ab", "Row 1 of X has 1 cell,"),
        ("table.csv", Y, "read_table"),
    ],
)
def test_bad_training_data(model, rows, labels, message):
    with pytest.raises(InputError, match=message):
        model.fit(rows, labels)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (X.rename(columns={"height": "heigth"}), "no column 'height'.*mean 'heigth'"),
        (pd.concat([X, X.height], axis=1), "2 columns are named 'height'"),
        ([[1, "u", "a"]], "3 features.*expecting 2"),
        ([[np.inf, "u"]], "Row 0 of column 'height' is infinity"),
        (X.assign(height=pd.Timestamp(0)), "'height' holds.*number column"),
    ],
)
def test_bad_new_rows(model, rows, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, Y).predict(rows)


def test_a_failed_fit_keeps_the_fitted_model(model):
    model.fit(X, Y)
    with pytest.raises(InputError):
        model.fit(X[["height"]], ["c"] * 6)
    assert model.score(X, Y) > 0.5


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (KNNClassifier(0), "n_neighbors"),
        (KNNClassifier(categorical=["color"]), "mean 'colour'"),
        (KNNClassifier(n_jobs=0), "n_jobs"),
        (NaiveBayesClassifier(priors={"a": 1}), "no entry for the class 'b'"),
        (NaiveBayesClassifier(family={"height": "normal"}), "gaussian, bins, kde"),
        (AutoClassifier(use="weight"), "no column 'weight'"),
        (KNNDensity(), "'colour' is a category"),
    ],
)
def test_bad_arguments(estimator, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(X, Y)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, -1, 1, 1, 1], "row 2 is -1"),
        ([1, 1, np.nan, 1, 1, 1], "row 2 is nan"),
        ([1, np.inf, 1, 1, 1, 1], "row 1 is inf"),
        ([1, 1], "6 rows"),
        (list("abcdef"), "must hold numbers"),
        ([0] * 6, "zero"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(InputError, match=message):
        NaiveBayesClassifier().fit(X, Y, weights)


@pytest.mark.parametrize("y", [["a", None, "b", "a"], np.array([0, None, 1, 0], object)])
def test_score_leaves_out_the_rows_that_fit_would(y):
    rows = [[0], [1], [5], [6]]
    with pytest.warns(NearbayesWarning, match="1 of 4"):
        assert KNNClassifier(1).fit(rows[:3], y[:3]).score(rows, y) == 2 / 3


def test_a_misspelled_label_is_reported_wholly_in_chinese():
    model = KNNClassifier(1, class_weight={"a": 1, "B": 2})
    with language("zh"), pytest.raises(InputError, match="缺少类别 'b'，却包含不是类别的 'B'"):
        model.fit([[0], [1], [2], [3]], list("abab"))
