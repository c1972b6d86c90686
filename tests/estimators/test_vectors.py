import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracles.vectors import nearest
from sklearn.linear_model import LogisticRegression
from vector_tables import WIDTH, topic_vectors

import nearbayes
from nearbayes import AutoClassifier, KNNClassifier, NaiveBayesClassifier, ScorecardClassifier
from nearbayes.core.errors import InputError
from nearbayes.models.text import vectors as vector_models

pytestmark = pytest.mark.filterwarnings("ignore:.*holds the training rows")

X, Y = topic_vectors()
NEW, TRUTH = topic_vectors(60, seed=1)
MODELS = [AutoClassifier, ScorecardClassifier, KNNClassifier]
FORMS = {
    "pandas arrays": lambda vectors: pd.DataFrame({"v": list(vectors)}),
    "pandas on Arrow": lambda vectors: pa.table({"v": vectors.tolist()}).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "polars lists": lambda vectors: pl.DataFrame({"v": vectors.tolist()}),
    "polars arrays": lambda vectors: pl.DataFrame({"v": vectors.astype(np.float32)}),
    "pandas series": lambda vectors: pd.Series(list(vectors), name="v"),
    "polars series": lambda vectors: pl.Series("v", vectors.tolist()),
    "Arrow": lambda vectors: pa.table({"v": vectors.tolist()}),
    "dicts": lambda vectors: [{"v": vector} for vector in vectors.tolist()],
    "strings": lambda vectors: pd.DataFrame({"v": list(map(str, vectors.tolist()))}),
}


def frame(vectors):
    return pd.DataFrame({"v": list(vectors)})


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return request.param().fit(frame(X), Y)


@pytest.fixture(scope="module")
def auto():
    return AutoClassifier().fit(frame(X), Y)


def test_every_model_learns_from_one_column_of_vectors(model):
    assert model.score(frame(NEW), TRUTH) > 0.85
    assert model.n_features_in_ == 1


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_table_gives_the_same_model(auto, form):
    probabilities = AutoClassifier().fit(form(X), Y).predict_proba(form(NEW))
    np.testing.assert_array_equal(probabilities, auto.predict_proba(frame(NEW)))


def test_a_dict_and_a_bare_array_are_predicted_like_a_frame(model):
    expected = model.predict_proba(frame(NEW))
    np.testing.assert_array_equal(model.predict_proba({"v": NEW[3].tolist()}), expected[3:4])
    np.testing.assert_array_equal(model.predict_proba(NEW), expected)


def test_row_order_and_threads_change_nothing(model):
    order = np.random.default_rng(0).permutation(len(X))
    shuffled = type(model)(n_jobs=2).fit(frame(X[order]), Y[order])
    expected = model.predict_proba(frame(NEW))
    np.testing.assert_allclose(shuffled.predict_proba(frame(NEW)), expected, atol=1e-9)


def test_a_saved_or_pickled_model_predicts_the_same(model, tmp_path):
    model.save(tmp_path / "m")
    expected = model.predict_proba(frame(NEW))
    for copy in (nearbayes.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(frame(NEW)), expected)


@pytest.mark.parametrize("blank", [None, np.nan, [], [np.nan] * WIDTH, [0] * WIDTH, [None] * WIDTH])
def test_a_blank_vector_says_nothing_and_is_flagged(auto, blank):
    (explanation,) = auto.explain([{"v": blank}])
    assert list(explanation.probabilities.values()) == pytest.approx([1 / 3] * 3, abs=0.01)
    assert "blank" in explanation.flags


@pytest.mark.parametrize("kind", MODELS)
def test_blanks_in_training_and_other_columns(kind):
    table = frame(X).assign(size=np.arange(len(X)) % 7 / 2)
    table["v"] = [None if row % 10 == 0 else vector for row, vector in enumerate(X)]
    assert kind().fit(table, Y).score(frame(NEW).assign(size=1.0), TRUTH) > 0.85


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([1.0] * (WIDTH - 1), "have 12 numbers, but .* has 11"),
        ([1.0, np.inf] * (WIDTH // 2), "number 2 of the vector .* is inf"),
        ([1.0, None] * (WIDTH // 2), "number 2 of the vector .* is nan"),
        ([1e300] * WIDTH, "below 1e38"),
        ("kitchen", "'kitchen', which is not a vector"),
        (0.5, "not a vector"),
    ],
)
def test_a_bad_vector_is_refused_in_training_and_in_prediction(auto, cell, message):
    with pytest.raises(InputError, match=message):
        AutoClassifier().fit(frame([*X[:-1], cell]), Y)
    with pytest.raises(InputError, match=message):
        auto.predict([{"v": cell}])


def test_a_column_of_zeros_keeps_its_length(tmp_path):
    KNNClassifier().fit(frame(0 * X).assign(size=X[:, 0]), Y).save(tmp_path / "m")
    assert len(nearbayes.load(tmp_path / "m").predict(frame(X).assign(size=0.5))) == len(X)


def test_intervals_and_lists_of_any_length_are_not_vectors():
    intervals = [f"[{row % 3}, {row % 3 + 1}]" for row in range(len(Y))]
    tags = [str(list(range(1, 2 + row % 5))) for row in range(len(Y))]
    model = KNNClassifier().fit(pd.DataFrame({"interval": intervals, "tags": tags}), Y)
    assert [column.kind for column in model._fitted().schema.columns] == ["category"] * 2


def test_naive_bayes_and_exports_refuse(tmp_path):
    with pytest.raises(InputError, match="cannot use the vectors in column 'v'"):
        NaiveBayesClassifier().fit(frame(X), Y)
    with pytest.raises(InputError, match="cannot use the vectors in column 'v'"):
        NaiveBayesClassifier().partial_fit(frame(X), Y)
    with pytest.raises(InputError, match="cannot carry text, vectors"):
        ScorecardClassifier().fit(frame(X), Y).export(tmp_path / "m.sql")


def test_the_similar_rows_are_the_nearest_by_cosine(auto):
    distances, positions = KNNClassifier(5).fit(frame(X), Y).kneighbors(frame(NEW[:5]))
    for row, explanation in enumerate(auto.explain(frame(NEW[:5]))):
        expected_rows, expected_distances = nearest(NEW[row], X, 5)
        similar = explanation.to_dict()["similar_rows"]
        assert [neighbor["row"] for neighbor in similar] == expected_rows
        assert [neighbor["distance"] for neighbor in similar] == pytest.approx(expected_distances)
        assert positions[row].tolist() == expected_rows
        assert np.square(distances[row]) == pytest.approx(expected_distances)


def test_an_explanation_adds_up(auto):
    for explanation in auto.explain(frame(NEW[:5])):
        parts = explanation.to_dict()
        (term,) = parts["terms"]
        addends = [parts["log_prior"], term["vector"], term["beside_words"]]
        addends.append(parts["neighbor_evidence"])
        odds = np.exp(np.sum([list(addend.values()) for addend in addends], axis=0))
        assert odds / odds.sum() == pytest.approx(list(parts["probabilities"].values()))


def test_the_linear_model_is_scikit_learns():
    model = ScorecardClassifier().fit(frame(X), Y)._fitted().model
    regression = model.text_model.columns[0].vectors.regression
    features = np.column_stack([(X - regression.center) / regression.scale, np.ones(len(X))])
    inverse = 3 / vector_models.L2_REGULARIZATION
    peer = LogisticRegression(C=inverse, fit_intercept=False, tol=1e-9).fit(features, Y)
    np.testing.assert_allclose(regression.coefficients.T, peer.coef_, atol=1e-3)


def test_one_huge_vector_does_not_spoil_the_fit():
    model = ScorecardClassifier().fit(frame([*X[:-1], 1e30 * X[0]]), Y)
    assert model.score(frame(NEW), TRUTH) > 0.85


def test_drift_and_novelty_notice_vectors_from_elsewhere():
    def around_one_direction(seed, direction):
        vectors, topics = topic_vectors(300, seed)
        return frame(vectors + direction), topics

    model = ScorecardClassifier().fit(*around_one_direction(0, 2))
    usual, _ = around_one_direction(1, 2)
    strange, _ = around_one_direction(1, np.resize([2, -1], WIDTH))
    assert not model.check(usual).matters
    assert "distance from the centre" in repr(model.check(strange))
    assert np.median(model.novelty(strange)) > np.quantile(model.novelty(usual), 0.95)


def test_evaluate_leaves_out_naive_bayes():
    with pytest.warns(UserWarning, match="Left out bayes"):
        evaluation = nearbayes.evaluate(frame(X), Y, model=["bayes", "knn"], folds=2)
    assert list(evaluation._result.scores) == ["baseline", "knn"]
