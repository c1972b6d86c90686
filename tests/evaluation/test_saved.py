import numpy as np
import polars as pl
import pytest
from locations import EXAMPLES

from nearbayes import KNNClassifier, KNNRegressor, NaiveBayesClassifier
from nearbayes.evaluation.saved import evaluate_on_arrays
from nearbayes.pipeline.fitting import ModelSpec


def table(n_rows, seed):
    random = np.random.default_rng(seed)
    X = pl.DataFrame({name: random.normal(size=n_rows) for name in "abc"})
    return X, np.where(X["a"].to_numpy() + random.normal(size=n_rows) > 1, "late", "paid")


def scored(model, X, y, sample_weight=None, segment=()):
    return evaluate_on_arrays(model._fitted(), X, y, sample_weight, segment, 1)


def warnings_of(model, X, y):
    return " ".join(scored(model, X, y).to_dict()["warnings"])


def test_the_model_is_scored_by_its_own_rule_and_nothing_is_fitted(monkeypatch):
    model = NaiveBayesClassifier(recall=0.9).fit(*table(400, 0))
    monkeypatch.delattr(ModelSpec, "fit")
    X, y = table(300, 1)
    X = X.with_columns(shop=np.arange(300) % 2)
    result = scored(model, X, y, segment=["shop"])
    figures = result.to_dict()
    predictions = model.predict(X)
    assert result.predictions()["prediction"].to_list() == predictions.tolist()
    bayes = figures["models"]["bayes"]
    assert bayes["accuracy"] == np.mean(predictions == y)
    assert bayes["chosen_threshold"] == [model.threshold_]
    assert (figures["saved"], figures["positive"]) == (True, "late")
    assert figures["verdict"]["basis"] == "ranking"
    assert [segment["rows"] for segment in figures["segments"]["shop"]] == [150, 150]
    assert result.importance()["column"][0] == "a"


def test_a_regressor_keeps_its_coverage_and_rows_without_a_target_or_weight_are_left_out():
    X, _ = table(300, 0)
    y = X["a"].to_numpy() + np.random.default_rng(5).normal(size=300)
    model = KNNRegressor(coverage=0.7).fit(X[:200], y[:200])
    weights = np.arange(100) % 3
    actual = np.where(np.arange(100) == 1, np.nan, y[200:])
    with pytest.warns(UserWarning, match="Left out 1 of 100"):
        result = scored(model, X[200:], actual, weights)
    knn = result.to_dict()["models"]["knn"]
    weights[1] = 0
    errors = abs(model.predict(X[200:]) - y[200:])
    assert (knn["rows"], knn["mae"]) == (65, pytest.approx(np.average(errors, weights=weights)))
    assert "70% prediction intervals" in result.to_text(width=200)


def test_a_label_that_the_model_never_saw_counts_as_an_error():
    model = NaiveBayesClassifier().fit(*table(200, 0))
    X, y = table(100, 1)
    y[:10] = "lost"
    with pytest.warns(UserWarning, match="'lost'"):
        figures = scored(model, X, y).to_dict()
    assert figures["models"]["bayes"]["accuracy"] == np.mean(model.predict(X) == y)
    assert figures["positive"] == "late"


@pytest.mark.parametrize("estimator", [KNNClassifier, NaiveBayesClassifier])
def test_training_rows_are_noticed_and_new_rows_are_not(estimator):
    X, y = table(400, 0)
    model = estimator().fit(X[:200], y[:200])
    assert "the very rows" in warnings_of(model, X[:200].reverse(), y[:200][::-1])
    assert "flatter" in warnings_of(model, X, y)
    assert not warnings_of(model, X[200:], y[200:])


def test_training_texts_are_noticed_and_the_report_warns(tmp_path):
    tickets = pl.read_csv(EXAMPLES / "tickets.csv")
    old, new = tickets.gather_every(2), tickets.gather_every(2, 1)
    model = NaiveBayesClassifier().fit(old.drop("team"), old["team"])
    assert not warnings_of(model, new.drop("team"), new["team"])
    with pytest.warns(UserWarning, match="the very rows"):
        model.report(old.drop("team"), old["team"], tmp_path / "report.html")


@pytest.mark.parametrize("estimator", [KNNClassifier, NaiveBayesClassifier])
def test_rows_that_are_equal_by_chance_are_new(estimator):
    X, y = table(400, 0)
    X = X.select((pl.all() > 0).cast(pl.String))
    model = estimator().fit(X[:200], y[:200])
    assert "the very rows" in warnings_of(model, X[:200], y[:200])
    assert not warnings_of(model, X[200:], y[200:])
