from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from nearbayes import InputError, KNNClassifier, KNNRegressor, evaluate

N_ROWS = 600
KNN = KNNClassifier(n_neighbors=9)


@pytest.fixture(scope="module")
def table():
    """The labels of the south are noise."""
    random = np.random.default_rng(0)
    x = random.normal(size=N_ROWS)
    region = random.choice(["north", "south", "east", "isles"], N_ROWS, p=[0.4, 0.3, 0.28, 0.02])
    y = np.where(region == "south", random.random(N_ROWS) < 0.5, x > 0)
    return pl.DataFrame({"x": x, "region": region}), y


def segments_by(cells, table):
    X, y = table
    X = X.select("x", by=pl.Series(cells))
    result = evaluate(
        X, y, model=KNN, ignore="by", segment="by", folds=2, groups=False, times=False
    )
    return {each["segment"]: each["rows"] for each in result.to_dict()["segments"]["by"]}


def test_each_level_is_scored_on_its_own_rows_though_no_model_learns_from_it(table):
    result = evaluate(*table, model=KNN, ignore="region", segment="Region")
    rows = result.predictions().with_columns(right=pl.col("prediction") == pl.col("label"))
    segments = {each["segment"]: each for each in result.to_dict()["segments"]["region"]}
    assert list(segments) == ["east", "isles", "north", "south"]
    for (name,), part in rows.group_by("region"):
        scores = segments[name]["models"]["knn"]
        assert (scores["rows"], scores["accuracy"]) == (len(part), part["right"].mean())
        low, high = scores["accuracy_interval"]
        assert low < scores["accuracy"] <= high
    assert [name for name in segments if segments[name]["worse"]] == ["south"]
    assert [name for name in segments if segments[name]["small"]] == ["isles"]
    assert "knn does clearly worse on “south”" in result.to_text(width=200)


def test_numbers_are_scored_by_segment_of_a_column_that_only_the_test_rows_have(table):
    X, _ = table
    noise = np.random.default_rng(1).normal(size=N_ROWS) * np.where(X["region"] == "east", 2, 0.2)
    y = X["x"].to_numpy() + noise
    test = X[300:], y[300:]
    result = evaluate(
        X[:300].select("x"), y[:300], model=KNNRegressor(), test=test, segment="region"
    )
    east, *others = result.to_dict()["segments"]["region"]
    errors = result.predictions()["prediction"].to_numpy() - y[300:]
    expected = np.sqrt(np.mean(errors[X["region"][300:] == "east"] ** 2))
    assert east["models"]["knn"]["rmse"] == pytest.approx(expected)
    assert east["worse"]
    assert not any(segment["worse"] for segment in others)


def test_one_outlier_does_not_make_its_segment_worse(table):
    X, _ = table
    y = X["x"].to_numpy() + np.random.default_rng(2).normal(size=N_ROWS)
    y[-1] = 1000
    test = X[300:], y[300:]
    result = evaluate(X[:300], y[:300], model=KNNRegressor(), test=test, segment="region")
    assert not any(segment["worse"] for segment in result.to_dict()["segments"]["region"])


def test_a_number_is_cut_at_round_edges_and_its_blanks_come_last(table):
    ages = [None] * 50 + np.linspace(18.3, 71.9, N_ROWS - 50).tolist()
    segments = segments_by(ages, table)
    inner = ["30 to 40", "40 to 50", "50 to 60"]
    assert list(segments) == ["≤ 30", *inner, "> 60", "(blank)"]
    assert segments["≤ 30"] == sum(age <= 30 for age in ages[50:])
    assert sum(segments.values()) == N_ROWS


def test_dates_are_cut_at_the_ends_of_months(table):
    days = [date(2024, 1, 1) + timedelta(day) for day in range(N_ROWS)]
    assert list(segments_by(days, table))[:2] == [
        "≤ 2024-04-30",
        "2024-04-30 to 2024-08-31",
    ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([0.5, 2, 10] * 200, {"0.5": 200, "2": 200, "10": 200}),
        ([0] * 550 + list(range(1, 51)), {"≤ 0": 550, "> 0": 50}),
        (list(range(50)) + [99] * 550, {"≤ 49": 50, "> 49": 550}),
        (["a"] * 500 + [f"b{n}" for n in range(100)], {"a": 500, "(100 rarer values)": 100}),
        ([None] * N_ROWS, {"(blank)": N_ROWS}),
    ],
)
def test_few_values_a_dominant_value_and_many_levels(table, cells, expected):
    assert segments_by(pl.Series(cells, strict=False), table) == expected


def test_a_segment_must_name_a_column(table):
    with pytest.raises(InputError, match="Did you mean 'region'"):
        evaluate(*table, segment="regoin")
    with pytest.raises(InputError, match="name of a column"):
        evaluate(*table, segment=table[0]["region"])
