"""What every kind of model promises: above all, that a prediction depends only on the data."""

import itertools
import json
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from auto_tables import as_examples, as_rows, mixed
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone

from nearbayes import KNNClassifier, NaiveBayesClassifier, kernels, load
from nearbayes.core.fields import decode, encode
from nearbayes.data import encoder
from nearbayes.data.rows import Rows, Shape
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


def random_table(random, n_rows):
    """Mixed columns with blanks. Coarse values make ties, and stay exact in other units."""
    labels = random.permutation(np.arange(n_rows) % 3)
    frame = pd.DataFrame(
        {
            "coarse": random.integers(3, size=n_rows) + labels * 1.0,
            "colour": np.array(["red", "green", "blue", "灰"])[
                random.integers(2, size=n_rows) + labels
            ],
            "fine": np.round(random.normal(labels, 1.5) * 64) / 64,
            "skewed": np.round(random.lognormal(labels / 2) * 4),
            "ripe": random.choice(["yes", "no"], n_rows),
        }
    )
    return frame.mask(random.random(frame.shape) < 0.08), np.array(["x", "y", "z"])[labels]


def joint_table(random, n_rows):
    """With two columns that matter only together, and a category with many rare levels."""
    frame, labels = random_table(random, n_rows)
    frame["left"] = np.round(random.normal(size=n_rows) * 64) / 64
    frame["right"] = np.sign(frame.left) * (labels == "x") + random.integers(-4, 5, n_rows) / 8
    frame["shop"] = [f"shop {code}" for code in random.geometric(0.05, n_rows)]
    return frame, labels


def text_table(random, n_rows):
    """With a note in English and Chinese, in which a few words lean towards each class."""
    frame, labels = random_table(random, n_rows)
    words = ["ripe", "sweet", "sour", "firm", "soft", "bruised", "late", "fresh"]
    words += ["the", "was", "very", "and", "新鲜", "太酸", "好吃", "很软"]
    leanings = {"x": words[0::5], "y": words[1::5], "z": words[2::5]}
    notes = [" ".join(random.choice(words + leanings[label], 9)) for label in labels]
    frame["note"] = pd.Series(notes).mask(random.random(n_rows) < 0.05)
    return frame, labels


# Auto gains its scorecard at 1,000 rows.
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


class Case:
    def __init__(self, estimator, table):
        self.random = np.random.default_rng(list(TABLES).index(table))
        draw, n_rows = TABLES[table]
        self.X, self.y = draw(self.random, n_rows)
        self.queries = pd.concat([draw(self.random, 60)[0], self.X[:5]], ignore_index=True)
        if "note" in self.X:
            estimator = clone(estimator).set_params(text=["note"])
        self.queries.loc[0, "colour"] = "violet"
        self.queries.loc[1] = None
        self.model = clone(estimator).set_params(n_jobs=1).fit(self.X, self.y)
        self.expected = self.model.predict_proba(self.queries)

    def refit(self, X, y, **changes):
        return clone(self.model).set_params(**changes).fit(X, y)

    def assert_same(self, probabilities):
        assert_allclose(probabilities, self.expected, rtol=0, atol=1e-7)
        assert_array_equal(probabilities.argmax(axis=1), self.expected.argmax(axis=1))


@pytest.fixture(scope="module", params=CASES, ids=str)
def case(request):
    name, table = request.param
    return Case(MODELS[name], table)


def test_row_order(case):
    order = case.random.permutation(len(case.y))
    case.assert_same(case.refit(case.X.iloc[order], case.y[order]).predict_proba(case.queries))


def test_column_order(case):
    reverse = case.X.columns[::-1]
    case.assert_same(case.refit(case.X[reverse], case.y).predict_proba(case.queries))
    case.assert_same(case.model.predict_proba(case.queries[reverse]))


def test_units(case):
    def converted(frame):
        return frame.assign(
            coarse=frame.coarse * 2.0**-40, fine=frame.fine * 8 + 2**20, skewed=frame.skewed * 2**50
        )

    case.assert_same(case.refit(converted(case.X), case.y).predict_proba(converted(case.queries)))


def test_spelling_of_categories(case):
    def respelled(frame):
        return frame.assign(colour=frame.colour.str[::-1], ripe=frame.ripe.str[::-1])

    case.assert_same(case.refit(respelled(case.X), case.y).predict_proba(respelled(case.queries)))


def test_spelling_of_labels(case):
    respelled = [{"x": "c", "y": "b", "z": "a"}[label] for label in case.y]
    probabilities = case.refit(case.X, respelled).predict_proba(case.queries)
    assert_allclose(probabilities[:, ::-1], case.expected, rtol=0, atol=1e-7)


def test_batch_size(case):
    parts = [case.queries[start:stop] for start, stop in [(0, 1), (1, 2), (2, 2), (2, 9), (9, 65)]]
    case.assert_same(np.vstack([case.model.predict_proba(part) for part in parts]))


def test_threads_and_concurrent_callers(case):
    model = case.refit(case.X, case.y, n_jobs=3)
    many = pd.concat([case.queries] * 40)
    with ThreadPoolExecutor(2) as pool:
        for probabilities in pool.map(model.predict_proba, [many, many]):
            case.assert_same(probabilities[-len(case.queries) :])


@pytest.mark.parametrize("loading_seconds", [math.inf, 0], ids=["numpy", "numba"])
def test_backend(case, monkeypatch, loading_seconds):
    monkeypatch.setattr(kernels, "LOADING_SECONDS", loading_seconds)
    case.assert_same(case.refit(case.X, case.y).predict_proba(case.queries))


def test_saving_and_pickling(case, tmp_path):
    case.model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(case.model))):
        case.assert_same(copy.predict_proba(case.queries))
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
        case.assert_same(model.predict_proba(form(case.queries)))


def test_predictions_probabilities_and_assessment_agree(case):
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


def test_log_probabilities(case):
    logs = case.model.predict_log_proba(case.queries)
    assert_allclose(np.exp(logs), case.expected, rtol=1e-12, atol=1e-300)


def test_the_probabilities_are_the_link_of_the_scores(case):
    fitted = case.model._fitted()
    scores = fitted.model.scores(encoder.encode(case.queries, fitted.schema, 1), 1)
    assert_allclose(softmax(scores, axis=1), case.expected, rtol=0, atol=1e-9)


def test_it_explains_its_own_predictions_and_describes_itself(case):
    assessed = case.model.assess(case.queries[:9])
    for explanation, row in zip(
        case.model.explain(case.queries[:9]), assessed.itertuples(), strict=True
    ):
        assert (explanation.prediction, explanation.flags) == (row.prediction, row.flags)
        assert json.loads(json.dumps(explanation.to_dict()))["prediction"] in explanation.to_text(
            steps=True
        )
    description = case.model._fitted().describe()
    assert [column["name"] for column in description.to_dict()["columns"]] == list(case.X.columns)
    assert "skewed" in "".join(description.lines(80))


def test_explanations_add_up(case):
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


# The same invariances on encoded rows. These tables are so regular that a tie is tempted to decide,
# and their units can go to the ends of float64.


def repeated_rows():
    random = np.random.default_rng(1)
    cells = random.integers(2, size=(900, 4))
    return as_rows(cells[:, :2], cells[:, 2:]), (cells.sum(axis=1) + random.random(900) * 2) // 2


def symmetric_columns():
    """Every column is like every other, so nothing but its position tells one from the next."""
    cells = np.array(list(itertools.product(range(3), repeat=6)))
    return as_rows(cells), cells.sum(axis=1) > 6


def more_columns_than_rows():
    cells = np.random.default_rng(2).integers(2, size=(40, 150))
    return as_rows(cells), cells[:, :3].sum(axis=1) > 1


ENCODED_TABLES = {
    "tiny": lambda: mixed(9),
    "mixed": lambda: mixed(200),
    "repeated": repeated_rows,
    "symmetric": symmetric_columns,
    "wide": more_columns_than_rows,
}


class EncodedCase:
    def __init__(self, kind, table):
        self.settings = KINDS[kind].from_options({}, 0)
        self.rows, labels = ENCODED_TABLES[table]()
        self.labels = labels.astype(np.int32)
        seen = self.rows[:40]
        shifted = seen.numbers + np.random.default_rng(0).integers(-2, 3, seen.numbers.shape) / 4
        numbers = np.vstack([seen.numbers, shifted])
        self.queries = Rows(numbers, np.vstack([seen.codes] * 2), seen.levels)
        self.model = self.fit(self.rows, self.labels)
        self.expected = self.model.responses(self.queries, 1)

    def fit(self, rows, labels, threads=1):
        return self.settings.fit(as_examples(rows, labels), threads)

    def assert_unchanged_by(self, change):
        model = self.fit(change(self.rows), self.labels)
        probabilities = model.responses(change(self.queries), 1)
        assert_allclose(probabilities, self.expected, atol=1e-9)
        assert_array_equal(probabilities.argmax(axis=1), self.expected.argmax(axis=1))


@pytest.fixture(scope="module", params=list(itertools.product(KINDS, ENCODED_TABLES)), ids=str)
def encoded(request):
    return EncodedCase(*request.param)


def test_encoded_row_order_and_threads(encoded):
    order = np.random.default_rng(0).permutation(len(encoded.labels))
    model = encoded.fit(encoded.rows[order], encoded.labels[order], threads=3)
    # Naive Bayes adds up its rows in the order given. The others give the same bits.
    tolerance = 1e-11 if encoded.settings.name == "bayes" else 0
    assert_allclose(model.responses(encoded.queries, 3), encoded.expected, rtol=tolerance)


def test_encoded_column_order(encoded):
    def reversed_columns(rows):
        return Rows(rows.numbers[:, ::-1].copy(), rows.codes[:, ::-1].copy(), rows.levels[::-1])

    encoded.assert_unchanged_by(reversed_columns)


def test_encoded_units(encoded):
    width = encoded.rows.numbers.shape[1]
    scales = np.resize([1e300, 1e-300, 4, 2.54], width)
    offsets = np.resize([0, 0, 2**40, 0], width)

    def converted(rows):
        return Rows(rows.numbers * scales + offsets, rows.codes, rows.levels)

    encoded.assert_unchanged_by(converted)


def test_encoded_class_codes(encoded):
    model = encoded.fit(encoded.rows, encoded.labels.max() - encoded.labels)
    assert_allclose(model.responses(encoded.queries, 1)[:, ::-1], encoded.expected, atol=1e-9)


def test_encoded_level_codes(encoded):
    def reversed_levels(rows):
        highest = np.array(rows.levels, np.int32) - 1
        codes = np.where(rows.codes < 0, rows.codes, highest - rows.codes)
        return Rows(rows.numbers, codes, rows.levels)

    encoded.assert_unchanged_by(reversed_levels)


def test_a_row_alone_gets_the_same_bits(encoded):
    queries = encoded.queries
    alone = [encoded.model.responses(queries[i : i + 1], 1)[0] for i in range(len(queries))]
    assert_array_equal(alone, encoded.expected)
    assert encoded.model.responses(queries[:0], 1).shape == (0, encoded.expected.shape[1])


def test_a_decoded_or_pickled_model_gives_the_same_bits(encoded, backend, tmp_path):
    shape = Shape(encoded.rows.numbers.shape[1], encoded.rows.levels, encoded.expected.shape[1])
    settings = encoded.settings
    state = encode(encoded.model)
    known = shape.dimensions() | {"settings": settings, "home": tmp_path}
    decoded = decode(settings.model_class(state, "classify"), state, known)
    for copy in decoded, pickle.loads(pickle.dumps(encoded.model)):
        assert_array_equal(copy.responses(encoded.queries, 1), encoded.expected)
