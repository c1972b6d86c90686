"""Texts and vectors, for a numeric target."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from text_tables import WORDS, table

import nearbayes
from nearbayes import ScorecardRegressor
from nearbayes.core.fields import decode, encode
from nearbayes.models.text.model import TextModel, fit_text_model
from nearbayes.models.text.ridge import RidgeFold, choose_ridge, fit_ridge
from nearbayes.pipeline.dataset import from_arrays

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")


def prices(n_rows, seed):
    """The words say the grade, which adds 1,000 a step. The area adds far more."""
    X, grades = table(n_rows, seed, signal=0.5)
    area = np.random.default_rng([seed, 2]).integers(0, 4, n_rows)
    return X.select("note").with_columns(area=area), 1000.0 * grades + 10_000 * area


X, Y = prices(300, 0)
NEW, TRUTH = prices(200, 1)


@cache
def fitted():
    return ScorecardRegressor().fit(X, Y)


def rmse(predictions, truth):
    return np.sqrt(np.mean(np.square(predictions - truth)))


@pytest.mark.parametrize("as_matrix", [np.asarray, csr_array])
def test_ridge_solves_the_normal_equations(as_matrix):
    random = np.random.default_rng(0)
    features = random.normal(size=(40, 6))
    targets = np.column_stack([random.normal(size=40), np.zeros(40)])
    weights = random.uniform(0.5, 2, 40)
    weighted = features.T * weights
    expected = np.linalg.solve(weighted @ features + 3 * np.eye(6), weighted @ targets)
    assert fit_ridge(as_matrix(features), targets, weights, 3) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("share", [0.0, 0.5, 1.0])
def test_the_dense_weight_is_the_share_that_the_features_cannot_replace(share):
    random = np.random.default_rng(0)
    features = random.normal(size=(400, 5)) / 2
    dense = features[:, 0] + random.normal(size=400)
    targets = np.column_stack([features.sum(axis=1) + share * dense, dense])
    halves = [
        (features[rows], targets[rows], np.ones(200)) for rows in (slice(200), slice(200, 400))
    ]
    choice = choose_ridge([RidgeFold(*halves[0], *halves[1])])
    assert choice.dense_weight == pytest.approx(share, abs=0.02)
    assert choice.penalty < 1


def test_words_explain_what_the_other_columns_leave():
    without_words = ScorecardRegressor().fit(X.drop("note"), Y).predict(NEW)
    assert rmse(fitted().predict(NEW), TRUTH) < 0.6 * rmse(without_words, TRUTH)


def test_row_order_the_unit_and_saving_change_nothing(tmp_path):
    order = np.random.default_rng(0).permutation(len(Y))
    ScorecardRegressor(n_jobs=1).fit(X[order], Y[order] * 3e-9).save(tmp_path / "model")
    predictions = nearbayes.load(tmp_path / "model").predict(NEW)
    assert predictions / 3e-9 == pytest.approx(fitted().predict(NEW), abs=1e-3)


def test_a_constant_target_stays_constant():
    model = ScorecardRegressor().fit(X[:60], np.full(60, 0.1))
    assert model.predict(NEW) == pytest.approx(0.1, rel=1e-12)


def test_the_words_add_up_and_are_shown_in_the_unit_of_the_target():
    (explanation,) = fitted().explain({"note": f"{WORDS[60]} {WORDS[0]} {WORDS[61]}", "area": 2})
    (term,) = [term for term in explanation.to_dict()["terms"] if "words" in term]
    parts = [word["contribution"] for word in term["words"]]
    assert parts[0] > 0 > parts[1]
    assert sum(parts) + term["beside_words"] == pytest.approx(term["contribution"])
    assert f"⟦{WORDS[60]} +{int(parts[0]) // 10}" in explanation.to_text(width=200)


def test_a_column_of_vectors_is_learned_from():
    vectors = np.random.default_rng(0).normal(size=(300, 16))
    y = 50 + vectors[:, :4].sum(axis=1)
    frame = pl.DataFrame({"embedding": vectors.tolist()})
    model = ScorecardRegressor().fit(frame[:200], y[:200])
    assert rmse(model.predict(frame[200:]), y[200:]) < 0.1 * y.std()


def test_a_model_that_keeps_its_rows_lists_their_own_targets_and_can_be_saved():
    dataset = from_arrays(X.select("note"), Y % 10_000, task="regress", text=["note"])
    examples = dataset.examples
    folds = [(np.arange(200), np.arange(200, 300))]
    model, record = fit_text_model(
        examples, folds, np.zeros((100, 1)), np.array([1000.0]), keeps_rows=True, threads=1
    )
    assert np.array_equal(record.target.values, examples.y[200:])
    assert rmse(record.responses[:, 0], examples.y[200:]) < 0.6 * examples.y.std()
    loaded = decode(TextModel, encode(model), dataset.shape.dimensions() | {"examples": examples})
    rows = examples.rows[:3]
    assert np.array_equal(loaded.contributions(rows, 1), model.contributions(rows, 1))
    for row, neighbors in enumerate(loaded.similar_rows(rows, 1)):
        assert neighbors[0].row == row
        assert [neighbor.target for neighbor in neighbors] == [examples.y[n.row] for n in neighbors]
