import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

from nearbayes import InputError, KNNClassifier, KNNRegressor, evaluate

KNN = KNNRegressor(n_neighbors=5)
SCORES = ("rmse", "mae", "r2", "coverage", "mean_width")


def table(n_rows=200, seed=0):
    random = np.random.default_rng(seed)
    X = pl.DataFrame({name: random.normal(size=n_rows) for name in ("size", "noise")})
    return X, 10 + 3 * X["size"].to_numpy() + random.normal(size=n_rows)


def scores(evaluation, model="knn"):
    return {name: evaluation.to_dict()["models"][model][name] for name in SCORES}


def test_folds_in_file_order_give_scikit_learns_predictions():
    X, y = table()
    result = evaluate(X, y, model=KNNRegressor(n_neighbors=5, scale=None), shuffle=False)
    expected = cross_val_predict(KNeighborsRegressor(5), X.to_numpy(), y, cv=KFold(5))
    predictions = result.predictions()
    assert predictions.columns[-4:] == ["prediction", "lower", "upper", "flags"]
    assert predictions["prediction"].to_numpy() == pytest.approx(expected)
    assert scores(result)["rmse"] == pytest.approx(np.sqrt(np.mean((expected - y) ** 2)))
    lower, upper = predictions.select("lower", "upper").to_numpy().T
    assert scores(result)["coverage"] == pytest.approx(np.mean((lower <= y) & (y <= upper)))
    means = cross_val_predict(DummyRegressor(), X.to_numpy(), y, cv=KFold(5))
    assert scores(result, "baseline")["mae"] == pytest.approx(np.abs(means - y).mean())
    worst = np.argsort(-abs(expected - y))[:10] + 1
    assert result.to_dict()["models"]["knn"]["worst_rows"] == worst.tolist()


def test_row_order_and_the_targets_unit_change_no_fold():
    X, y = table()
    plain = scores(evaluate(X, y, model=KNN))
    order = np.random.default_rng(1).permutation(len(y))
    moved = scores(evaluate(X[order], 1000 * y[order], model=KNN))
    factors = {"r2": 1, "coverage": 1}
    assert moved == pytest.approx({name: plain[name] * factors.get(name, 1000) for name in SCORES})


def test_the_coverage_asked_for_is_that_of_the_models_and_the_baseline():
    result = evaluate(*table(600), model=KNN, coverage=0.6)
    assert scores(result)["coverage"] == pytest.approx(0.6, abs=0.06)
    assert scores(result, "baseline")["coverage"] == pytest.approx(0.6, abs=0.03)
    assert "60% prediction intervals" in result.to_text(width=200)


def test_a_test_table_is_scored_by_its_own_weights():
    X, y = table()
    new, actual = table(80, seed=1)
    weights = np.random.default_rng(2).uniform(0.1, 3, 200)
    test = new.with_columns(w=weights[:80]), actual
    result = evaluate(X.with_columns(w=weights), y, model=KNN, sample_weight="w", test=test)
    errors = np.average(y, weights=weights) - actual
    expected = np.average(abs(errors), weights=weights[:80])
    assert scores(result, "baseline")["mae"] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:Repeated rows")
def test_groups_and_copies_stay_on_one_side():
    random = np.random.default_rng(3)
    groups = np.repeat(np.arange(50), 4)
    X = random.normal(size=(50, 3))[groups]
    y = random.normal(size=50)[groups]
    nearest = KNNRegressor(n_neighbors=1)
    assert scores(evaluate(X, y, model=nearest, groups=False))["r2"] > 0.8
    assert scores(evaluate(X, y, model=nearest))["r2"] < 0
    jittered = X + random.normal(0, 0.01, X.shape)
    assert scores(evaluate(jittered, y, model=nearest, groups=groups))["r2"] < 0


def test_a_trend_over_time_puts_the_latest_rows_first():
    X, y = table(300)
    days = np.datetime64("2024-01-01") + np.arange(300) // 2
    y = y + np.where(np.arange(300) >= 240, 12 * X["size"].to_numpy(), 0)
    result = evaluate(X.with_columns(date=days), y, model=KNN).to_dict()
    assert result["latest"]["leads"]
    assert "an RMSE of" in result["latest"]["text"]
    assert result["models"]["knn"]["rmse"] > result["latest"]["random"]["knn"]["rmse"]


def test_importance_is_the_rise_in_rmse():
    X, y = table(400)
    first, second = evaluate(X, y, model=KNN).importance().to_dicts()
    # Shuffled, the column adds its effect twice over: the variance goes from about 1 to 19.
    assert (first["column"], first["rmse_rise"]) == ("size", pytest.approx(19**0.5 - 1.1, abs=0.5))
    assert abs(second["rmse_rise"]) < 0.1


def test_the_task_follows_the_target_the_estimator_or_the_argument():
    X, y = table(60)
    stars = np.arange(60) % 3
    assert evaluate(X, y, model="knn").to_dict()["task"] == "regress"
    assert evaluate(X, stars, model="knn").to_dict()["task"] == "classify"
    assert evaluate(X, stars, model=KNN).to_dict()["task"] == "regress"
    assert evaluate(X, stars, model="knn", task="regress").to_dict()["task"] == "regress"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "bayes"}, "number"),
        ({"model": ["knn", "bayes"]}, "number"),
        ({"recall": 0.8}, "--recall"),
        ({"accuracy": 0.9}, "--accuracy"),
        ({"positive": 1}, "--positive"),
        ({"model": {"a": KNN, "b": KNNRegressor(coverage=0.5)}}, "`coverage` to evaluate"),
        ({"test": (table(5)[0][:0], [])}, "no rows to score"),
        ({"task": "rank"}, "classify or regress"),
        ({"model": {"a": KNN, "b": KNNClassifier()}}, "only regressors"),
    ],
)
def test_what_does_not_suit_a_number_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(*table(40), **options)


def test_a_constant_target_has_no_winner():
    X, _ = table(40)
    with pytest.warns(UserWarning, match="in every row"):
        result = evaluate(X, np.full(40, 0.1), model=KNN)
    assert scores(result) == {"rmse": 0, "mae": 0, "r2": None, "coverage": 1, "mean_width": 0}
    assert "No clear winner" in result.to_text()
