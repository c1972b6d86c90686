"""What every kind of model promises: above all, that a prediction depends only on the data."""

import itertools
import json
import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from contract_tables import amounts, joint_table, random_table, text_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone, is_regressor

from nearbayes import KNNClassifier, KNNRegressor, NaiveBayesClassifier, kernels, load
from nearbayes.data import encoder
from nearbayes.estimators.loading import ESTIMATORS
from nearbayes.models.kinds import KINDS

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]

# Every kind as it comes, so a new one is held to all of this by being listed; then other settings.
MODELS = {name: ESTIMATORS[name, "classify"]() for name in KINDS} | {
    "knn even": KNNClassifier(4),
    "knn weighted": KNNClassifier(
        3, weights="distance", metric="manhattan", scale="standard", class_weight="balanced"
    ),
    "knn auto": KNNClassifier("auto"),
    "bins": NaiveBayesClassifier(family="bins", alpha=0),
    "kde": NaiveBayesClassifier(family="kde"),
}


REGRESSORS = {
    f"{name} regressor": estimator()
    for (name, task), estimator in ESTIMATORS.items()
    if task == "regress"
}
REGRESSORS["knn regressor, weighted"] = KNNRegressor("auto", weights="distance")
TABLES = {
    "tiny": (random_table, 15),
    "small": (random_table, 90),
    "medium": (random_table, 400),
    "large": (joint_table, 1100),
    "text": (text_table, 150),
    "large text": (text_table, 1050),
}
CASES = [
    (name, table)
    for name in MODELS
    for table in TABLES
    if name in KINDS or TABLES[table][0] is random_table
]
REGRESSION_CASES = list(itertools.product(REGRESSORS, ["tiny", "medium", "text"]))


def responses(model, X):
    """Probabilities, or each predicted number beside the ends of its interval."""
    if is_regressor(model):
        return np.column_stack([model.predict(X), model.predict_interval(X)])
    return model.predict_proba(X)


class Case:
    def __init__(self, estimator, table):
        self.random = np.random.default_rng(list(TABLES).index(table))
        draw, n_rows = TABLES[table]
        self.X, self.y = draw(self.random, n_rows)
        if is_regressor(estimator):
            self.y = amounts(self.random, self.y)
        self.queries = pd.concat([draw(self.random, 60)[0], self.X[:5]], ignore_index=True)
        if "note" in self.X:
            estimator = clone(estimator).set_params(text=["note"])
        self.queries.loc[0, "colour"] = "violet"
        self.queries.loc[1] = None
        self.model = clone(estimator).set_params(n_jobs=1).fit(self.X, self.y)
        self.expected = responses(self.model, self.queries)

    def refit(self, X, y, **changes):
        return clone(self.model).set_params(**changes).fit(X, y)

    def assert_same(self, model, queries=None):
        self.assert_equal(responses(model, self.queries if queries is None else queries))

    def assert_equal(self, actual):
        assert_allclose(actual, self.expected, rtol=0, atol=1e-7)
        if not is_regressor(self.model):
            assert_array_equal(actual.argmax(axis=1), self.expected.argmax(axis=1))


@cache
def fitted_case(name, table):
    return Case((MODELS | REGRESSORS)[name], table)


@pytest.fixture(scope="module", params=CASES + REGRESSION_CASES, ids=str)
def case(request):
    return fitted_case(*request.param)


@pytest.fixture(scope="module", params=CASES, ids=str)
def class_case(request):
    return fitted_case(*request.param)


@pytest.fixture(scope="module", params=REGRESSION_CASES, ids=str)
def number_case(request):
    return fitted_case(*request.param)


def test_row_order(case):
    order = case.random.permutation(len(case.y))
    case.assert_same(case.refit(case.X.iloc[order], case.y[order]))


def test_column_order(case):
    reverse = case.X.columns[::-1]
    case.assert_same(case.refit(case.X[reverse], case.y))
    case.assert_same(case.model, case.queries[reverse])


def test_units(case):
    def converted(frame):
        return frame.assign(
            coarse=frame.coarse * 2.0**-40, fine=frame.fine * 8 + 2**20, skewed=frame.skewed * 2**50
        )

    case.assert_same(case.refit(converted(case.X), case.y), converted(case.queries))


def test_spelling_of_categories(case):
    def respelled(frame):
        return frame.assign(colour=frame.colour.str[::-1], ripe=frame.ripe.str[::-1])

    case.assert_same(case.refit(respelled(case.X), case.y), respelled(case.queries))


def test_spelling_of_labels(class_case):
    case = class_case
    respelled = [{"x": "c", "y": "b", "z": "a"}[label] for label in case.y]
    probabilities = case.refit(case.X, respelled).predict_proba(case.queries)
    assert_allclose(probabilities[:, ::-1], case.expected, rtol=0, atol=1e-7)


def test_batch_size(case):
    parts = [case.queries[start:stop] for start, stop in [(0, 1), (1, 2), (2, 2), (2, 9), (9, 65)]]
    case.assert_equal(np.vstack([responses(case.model, part) for part in parts]))


def test_threads_and_concurrent_callers(case):
    model = case.refit(case.X, case.y, n_jobs=3)
    many = pd.concat([case.queries] * 40)
    with ThreadPoolExecutor(2) as pool:
        for actual in pool.map(responses, [model, model], [many, many]):
            case.assert_equal(actual[-len(case.queries) :])


@pytest.mark.parametrize("loading_seconds", [math.inf, 0], ids=["numpy", "numba"])
def test_backend(case, monkeypatch, loading_seconds):
    monkeypatch.setattr(kernels, "LOADING_SECONDS", loading_seconds)
    case.assert_same(case.refit(case.X, case.y))


def test_saving_and_pickling(case, tmp_path):
    case.model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(case.model))):
        case.assert_same(copy)
        assert (type(copy), copy.get_params()) == (type(case.model), case.model.get_params())
        assert_array_equal(copy.feature_names_in_, case.X.columns)
        assert copy.assess(case.queries).equals(case.model.assess(case.queries))
        explanations = (model.explain(case.queries[2:3])[0] for model in (copy, case.model))
        assert next(explanations).to_dict() == next(explanations).to_dict()
        assert copy.check(case.queries).to_dict() == case.model.check(case.queries).to_dict()


def test_form_of_the_table(case):
    by_position = {"text": [case.X.columns.get_loc("note")]} if "note" in case.X else {}
    for form in (pl.from_pandas, pa.Table.from_pandas, lambda frame: frame.to_numpy().tolist()):
        model = case.refit(form(case.X), case.y, **by_position)
        case.assert_same(model, form(case.queries))


def test_predictions_probabilities_and_assessment_agree(class_case):
    case = class_case
    assert_allclose(case.expected.sum(axis=1), 1)
    predictions = case.model.classes_[case.expected.argmax(axis=1)]
    assert_array_equal(case.model.predict(case.queries), predictions)
    for table in (case.queries, pl.from_pandas(case.queries)):
        assessed = case.model.assess(table)
        assert type(assessed) is type(table)
        assert list(assessed.columns) == ["prediction", "probability", "flags"]
        assert assessed["prediction"].to_list() == predictions.tolist()
        assert_allclose(assessed["probability"], case.expected.max(axis=1))
        assert "unseen_category:colour" in assessed["flags"][0].split(";")


def test_log_probabilities(class_case):
    case = class_case
    logs = case.model.predict_log_proba(case.queries)
    assert_allclose(np.exp(logs), case.expected, rtol=1e-12, atol=1e-300)


def test_the_probabilities_are_the_link_of_the_scores(class_case):
    case = class_case
    fitted = case.model._fitted()
    scores = fitted.model.scores(encoder.encode(case.queries, fitted.schema, 1), 1)
    assert_allclose(softmax(scores, axis=1), case.expected, rtol=0, atol=1e-9)


def test_it_explains_its_own_predictions_and_describes_itself(case):
    assessed = case.model.assess(case.queries[:9])
    for explanation, row in zip(
        case.model.explain(case.queries[:9]), assessed.itertuples(), strict=True
    ):
        assert (explanation.prediction, explanation.flags) == (row.prediction, row.flags)
        prediction = json.loads(json.dumps(explanation.to_dict()))["prediction"]
        text = explanation.to_text(steps=True)
        if is_regressor(case.model):
            assert float(text.split()[1]) == pytest.approx(prediction, rel=0.01, abs=0.01)
        else:
            assert prediction in text
    description = case.model._fitted().describe()
    assert [column["name"] for column in description.to_dict()["columns"]] == list(case.X.columns)
    assert "skewed" in "".join(description.lines(80))


def test_explanations_add_up(class_case):
    case = class_case
    classes = case.model.classes_
    for explanation, expected in zip(
        case.model.explain(case.queries[:20]), case.expected, strict=False
    ):
        parts = explanation.to_dict()
        if "neighbors" in parts:
            votes = [
                sum(row["vote"] for row in parts["neighbors"] if row["label"] == label)
                for label in classes
            ]
            assert_allclose(np.divide(votes, sum(votes)), expected, rtol=0, atol=1e-9)
            continue
        addends = [parts["log_prior"]]
        addends += [term.get("evidence") or term["log_likelihood"] for term in parts["terms"]]
        if "rest" in parts:
            addends.append(parts["rest"]["evidence"])
        if "neighbor_evidence" in parts:
            addends.append(parts["neighbor_evidence"])
        logs = np.array([[addend[label] for label in classes] for addend in addends], float)
        scores = np.nan_to_num(logs, nan=-np.inf, neginf=-np.inf).sum(axis=0)  # None is log(0).
        if "no_class_fits" in explanation.flags:
            scores = logs[0]
        assert_allclose(softmax(scores), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("scale", [1000, 1 / 7, 2.0**-200, 1e80])
def test_the_unit_of_the_target(number_case, scale):
    case = number_case
    case.assert_equal(responses(case.refit(case.X, case.y * scale), case.queries) / scale)


def test_numbers_intervals_and_assessment_agree(number_case):
    case = number_case
    predictions, lower, upper = case.expected.T
    assert ((lower >= 0) & (lower <= predictions) & (predictions <= upper)).all()
    for table in (case.queries, pl.from_pandas(case.queries)):
        assessed = case.model.assess(table)
        assert type(assessed) is type(table)
        assert list(assessed.columns) == ["prediction", "lower", "upper", "flags"]
        assert_array_equal(assessed[["prediction", "lower", "upper"]].to_numpy(), case.expected)
        assert "unseen_category:colour" in assessed["flags"][0].split(";")


def test_contributions_add_up_to_the_number(number_case):
    case = number_case
    for explanation, expected in zip(case.model.explain(case.queries), case.expected, strict=True):
        parts = explanation.to_dict()
        total = parts["base_value"] + sum(term["contribution"] for term in parts["terms"])
        assert total + parts["clipped"] == pytest.approx(expected[0], abs=1e-9)
        assert {term["column"]: term["value"] for term in parts["terms"]} == parts["values"]


@pytest.fixture(params=KINDS)
def model(request):
    return clone(MODELS[request.param])


@pytest.mark.parametrize(
    "classes", [[False, True], [2, 10], [-1.0, 1.0], ["007", "7"], np.int8([1, 2])], ids=str
)
def test_labels_keep_their_type(model, classes, tmp_path):
    rows = [[0.5], [1], [1.5], [8], [9], [9.5]]
    labels = [classes[i // 3] for i in range(6)]
    model.fit(rows, labels).save(tmp_path / "model")
    for copy in (model, load(tmp_path / "model")):
        assert copy.score(rows, labels) == 1
        assert copy.predict(rows).dtype == (object if classes[1] == "7" else np.array(labels).dtype)
        assert copy.assess(rows)["prediction"].to_list() == labels


def test_inputs_are_neither_changed_nor_kept(model):
    rows = np.random.default_rng(0).normal(size=(40, 3))
    labels = (rows[:, 0] > 0).astype(np.int32)
    original = rows.copy()
    expected = clone(model).fit(rows, labels).predict_proba(rows)
    model.fit(rows, labels)
    assert_array_equal(rows, original)
    rows[:] = 0
    labels[:] = 0
    assert_array_equal(model.predict_proba(original), expected)


def test_each_unseen_category_is_flagged_by_column(model):
    rows = [{"a": a, "b": b} for a in "uv" for b in "uv"] * 3
    model.fit(rows, [row["a"] for row in rows])
    flags = model.assess([{"b": "?", "a": " U"}, {"b": "w", "a": "w"}])["flags"]
    assert "unseen_category" not in flags[0]
    assert "unseen_category:a;unseen_category:b" in flags[1]


@pytest.mark.parametrize(
    "chosen",
    [
        pd.Series([True, False], ["a", "b"]),
        pd.Series(["a"]),
        pd.Index(["a"]),
        np.array([True, False]),
        pl.Series(["a"]),
        ("a",),
        {"a"},
        np.int64(0),
    ],
    ids=lambda chosen: type(chosen).__name__,
)
def test_a_choice_of_columns_survives_saving(model, chosen, tmp_path):
    X = pd.DataFrame({"a": [1, 2, 3] * 4, "b": np.arange(12) / 3})
    y = [0, 1, 1] * 4
    model.set_params(categorical=chosen).fit(X, y).save(tmp_path / "model")
    again = clone(load(tmp_path / "model")).fit(X, y)
    assert [column.kind for column in again._fitted().schema.columns] == ["category", "number"]
    if isinstance(chosen, tuple | set):
        assert again.categorical == chosen
