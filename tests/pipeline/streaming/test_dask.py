"""`nearbayes.dask` on two worker processes."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import text_tables
from scale_tables import mixed, new_rows, rounded, write_parts
from sklearn.base import clone

import nearbayes.dask
from nearbayes import AutoClassifier, InputError, KNNClassifier, NaiveBayesClassifier, load

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]


@pytest.fixture(autouse=True)
def current(client):
    with client.as_current():
        yield


def assert_same_answers(found_by, expected_by):
    new = new_rows(200).to_pandas().drop(columns="id").rename(index=lambda row: 3 * row)
    found = nearbayes.dask.predict(found_by, dd.from_pandas(new, 3), probabilities=True)
    declared = found.dtypes
    found = found.compute()
    assert list(declared) == list(found.dtypes)
    expected = expected_by.assess(new)
    pd.testing.assert_frame_equal(found.iloc[:, :3], expected, check_dtype=False, rtol=1e-9)
    np.testing.assert_allclose(found.iloc[:, 3:], expected_by.predict_proba(new), rtol=1e-9)
    assert found_by.check(new).to_dict() == rounded(expected_by.check(new).to_dict())


@pytest.mark.parametrize(
    ("model", "partitions"),
    [
        (NaiveBayesClassifier(family={"size": "bins", "weight": "kde"}), 7),
        (NaiveBayesClassifier(categorical=["size"], priors={9: 0.1, 10: 0.2, 1: 0.3, 2: 0.4}), 1),
        (KNNClassifier(6, class_weight={9: 2.0}), 7),
        (KNNClassifier("auto", weights="distance"), 2),
    ],
)
def test_a_fit_in_partitions_is_the_fit_in_memory(model, partitions, tmp_path):
    table = mixed(600).to_pandas()
    table["label"] = table["label"].map({"9": 9, "10": 10, "b": 1, "c": 2}).astype("Int64")
    parts = dd.from_pandas(table, partitions)
    table, parts = (t[~t["id"].between(80, 180)].drop(columns="id") for t in (table, parts))
    whole = clone(model).fit(table.drop(columns="label"), table["label"])
    fitted = nearbayes.dask.fit(
        model, parts.drop(columns="label"), parts["label"], path=tmp_path / "m"
    )
    assert fitted is model and model.classes_.tolist() == [1, 2, 9, 10]
    assert_same_answers(model, whole)
    reopened = load(tmp_path / "m")
    assert reopened.get_params() == model.get_params()
    assert_same_answers(reopened, whole)
    if isinstance(model, KNNClassifier):
        np.testing.assert_array_equal(*(m.kneighbors(table[:9], 1, False) for m in (model, whole)))


def test_any_fitted_model_predicts():
    table = mixed(300).drop("id").to_pandas()
    model = AutoClassifier(n_jobs=1).fit(table.drop(columns="label"), table["label"])
    assert_same_answers(model, model)


def test_mistakes_name_the_way_out(tmp_path):
    table = dd.from_pandas(mixed(60).to_pandas(), 3)
    X = table[["size", "colour"]]
    y = table["label"]
    for model, features, labels, path, problem in [
        (AutoClassifier(), X, y, None, "its own `fit`"),
        (KNNClassifier(), X, y, None, "Give a `path`"),
        (KNNClassifier(100), X, y, tmp_path / "m", "k of at most"),
        (NaiveBayesClassifier(), X.compute(), y, None, "not a Dask DataFrame"),
        (NaiveBayesClassifier(), X, y.repartition(npartitions=2), None, "partitioned as X"),
        (NaiveBayesClassifier(), X, y[y == "b"], None, "one label a row"),
        (NaiveBayesClassifier(), X, table["site"], None, "only one class"),
    ]:
        with pytest.raises(InputError, match=problem):
            nearbayes.dask.fit(model, features, labels, path=path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("model", [NaiveBayesClassifier(), KNNClassifier(3)], ids=repr)
def test_rows_keep_their_labels_however_dask_rearranges_them(tmp_path, model, shuffled):
    table = mixed(800).drop("id", "site")
    parts = dd.read_parquet(write_parts(table, tmp_path / "parts", range(100, 800, 100), "parquet"))
    if shuffled:
        parts = parts.shuffle("size", shuffle_method="disk")
    X = parts.drop(columns="label")
    y = parts["label"]
    fitted = nearbayes.dask.fit(clone(model), X, y, path=tmp_path / "m")
    assert_same_answers(fitted, clone(model).fit(table.drop("label"), table["label"]))


def test_texts_are_counted_in_partitions():
    X, y = text_tables.table(300)
    parts = dd.from_pandas(X.with_columns(label=y).to_pandas(), 4)
    model = NaiveBayesClassifier(text="note")
    fitted = nearbayes.dask.fit(clone(model), parts.drop(columns="label"), parts["label"])
    np.testing.assert_allclose(fitted.predict_proba(X), model.fit(X, y).predict_proba(X), rtol=1e-9)
