"""Confidence where training had little to say: blanks that it never saw, and the tails."""

import numpy as np
import pandas as pd
import pytest
from locations import EXAMPLES
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_predict, train_test_split

from nearbayes import AutoClassifier

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]

IRIS = pd.read_csv(EXAMPLES / "iris.csv")
TABLES = """adult breast_cancer dna glass house_votes_84 ionosphere iris letter penguins
pima_diabetes2 satellite sonar soybean vehicle wine"""


def overconfidence(model, X, y):
    return model.predict_proba(X).max(axis=1).mean() - np.mean(model.predict(X) == y)


def test_a_new_blank_adds_no_evidence_and_is_flagged():
    X, y = IRIS.iloc[:, :4], IRIS["species"]
    model = AutoClassifier().fit(X, y)
    assert_allclose(model.predict_proba([[None] * 4]), 1 / 3)
    no_petals = X.assign(petal_length=np.nan, petal_width=np.nan)
    assert abs(overconfidence(model, no_petals, y)) < 0.06
    (explanation,) = model.explain(no_petals[60:61])
    assert "unexpected_blank:petal_length;unexpected_blank:petal_width" in explanation.flags
    terms = [set(term["evidence"].values()) for term in explanation.to_dict()["terms"]]
    assert terms[2:] == [{0}, {0}] != terms[:2]


def test_a_blank_that_training_had_still_counts_unless_the_row_has_new_ones():
    random = np.random.default_rng(0)
    y = random.integers(2, size=400)
    X = random.normal(size=(400, 3))
    X[(y == 1) & (random.random(400) < 0.8), 0] = np.nan
    usual, novel = AutoClassifier().fit(X, y).predict_proba([[np.nan, 0, 0], [np.nan] * 3])[:, 1]
    assert usual > 0.9
    assert novel == pytest.approx(y.mean(), abs=0.01)


@pytest.mark.parametrize("name", TABLES.split())
def test_confidence_matches_accuracy_with_cells_blanked_at_random(shared_data, name):
    table = pd.read_csv(
        shared_data / "tables" / f"{name}.csv", keep_default_na=False, na_values=[""]
    )
    table = table.sample(min(len(table), 3000), random_state=0)
    train, test = train_test_split(table, test_size=0.3, random_state=0)
    model = AutoClassifier().fit(train.iloc[:, :-1], train.iloc[:, -1])
    luck = 1 / np.sqrt(len(test))  # Two standard errors of the accuracy, at most.
    test = pd.concat([test] * (1 + 500 // len(test)))
    X, y = test.iloc[:, :-1], test.iloc[:, -1]
    for share in (0.2, 0.5):
        blanked = X.mask(np.random.default_rng(0).random(X.shape) < share)
        assert abs(overconfidence(model, blanked, y)) < 0.04 + luck


def test_probabilities_follow_a_trend_into_the_tail():
    def risk(X):
        return 1 / (1 + np.exp(6 - 2.6 * X[:, 0]))

    tail = np.c_[[2.0, 2.5, 3.0], np.zeros(3)]
    predicted = []
    for seed in range(3):  # One table has only about a dozen rows beyond the last point.
        random = np.random.default_rng(seed)
        X = random.normal(size=(10_000, 2))
        model = AutoClassifier().fit(X, random.random(len(X)) < risk(X))
        predicted.append(model.predict_proba(tail)[:, 1])
    assert_allclose(np.mean(predicted, axis=0), risk(tail), atol=0.1)


def test_high_balances_get_the_rate_at_which_they_default(shared_data):
    table = pd.read_csv(shared_data / "large" / "card_default.csv.gz")
    X, y, high = table.iloc[:, :-1], table.iloc[:, -1] == "Yes", table["balance"] > 2000
    predicted = cross_val_predict(AutoClassifier(), X, y, cv=3, method="predict_proba")
    assert predicted[high, 1].mean() == pytest.approx(y[high].mean(), abs=0.08)
