"""Confidence matches accuracy however many cells are blank, and whatever blanks training had."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from nearbayes import AutoClassifier, ScorecardClassifier

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]


def correlated_table(seed, n_rows, n_classes):
    """Its columns share a nuisance, so each says much more beside the others than alone."""
    random = np.random.default_rng(seed)
    y = random.integers(n_classes, size=n_rows)
    means = np.random.default_rng(0).normal(size=(n_classes, 8))
    cells = means[y] + random.normal(0, 2, (n_rows, 1)) + random.normal(0, 0.7, (n_rows, 8))
    return pd.DataFrame(cells).add_prefix("x"), y


def with_only(X, count):
    return X.where(np.random.default_rng(count).random(X.shape).argsort(axis=1) < count)


def overconfidence(model, X, y):
    return model.predict_proba(X).max(axis=1).mean() - model.score(X, y)


@pytest.mark.parametrize("kind", [ScorecardClassifier, AutoClassifier])
@pytest.mark.parametrize("n_classes", [2, 6])
def test_confidence_matches_accuracy_at_every_number_of_blanks(kind, n_classes):
    model = kind().fit(*correlated_table(1, 900, n_classes))
    new, truth = correlated_table(2, 2000, n_classes)
    for count in range(9):
        # Halfway, a scorecard averages its tables with naive Bayes, which errs towards caution.
        assert -0.08 < overconfidence(model, with_only(new, count), truth) < 0.05, count


@pytest.mark.parametrize("kind", [ScorecardClassifier, AutoClassifier])
@pytest.mark.parametrize("blank_rate", [0.02, 0.25], ids=["few patterns", "many patterns"])
def test_blanks_that_meant_something_in_training_do_not_pile_up(kind, blank_rate):
    X, y = correlated_table(1, 900, 2)
    rates = np.where(y == 1, blank_rate, blank_rate / 8)[:, None]
    model = kind().fit(X.mask(np.random.default_rng(0).random(X.shape) < rates), y)
    new, truth = correlated_table(2, 2000, 2)
    for count in (0, 1, 2):
        assert abs(overconfidence(model, with_only(new, count), truth)) < 0.05, count


def test_one_cell_gets_the_rate_that_its_value_has_in_the_data():
    random = np.random.default_rng(0)
    income = random.normal(size=3000)
    X = pd.DataFrame({"income": income, "spending": income + random.normal(0, 0.3, 3000)})
    y = random.random(3000) < expit(8 * (X.spending - X.income) + 0.4 * X.income)
    model = ScorecardClassifier().fit(X, y)
    high = X.spending > 1
    predicted = model.predict_proba(X[high].assign(income=np.nan))[:, 1]
    assert predicted.mean() == pytest.approx(y[high].mean(), abs=0.05)


def test_a_blank_in_a_tick_box_stays_an_answer_beside_new_blanks():
    X, y = correlated_table(1, 400, 2)
    X["ticked"] = np.where(np.random.default_rng(0).random(400) < 0.1 + 0.8 * y, "x", None)
    model = ScorecardClassifier().fit(X, y)
    assert_allclose(model.predict_proba(dict.fromkeys(X))[0, 1], 0.1, atol=0.07)
