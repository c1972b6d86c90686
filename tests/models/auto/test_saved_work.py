"""Work that auto puts off or shares must not change its answers."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearbayes import AutoClassifier, AutoRegressor, evaluate
from nearbayes.data import folds
from nearbayes.models.auto import stacking
from nearbayes.models.scorecard import training

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("is_regression", [False, True])
def test_weights_for_blanks_are_fitted_once_and_only_when_needed(is_regression, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 3))
    y = X.sum(axis=1) if is_regression else X.sum(axis=1) > 0
    with_blanks = np.where(random.random(X.shape) < 0.3, np.nan, X)
    masks = []
    random_mask = stacking.random_mask

    def recorded_mask(*hashes):
        masks.append(hashes)
        return random_mask(*hashes)

    def fit():
        return (AutoRegressor if is_regression else AutoClassifier)(n_jobs=1).fit(X, y)

    def answers(model, rows):
        return model.predict(rows) if is_regression else model.predict_proba(rows)

    monkeypatch.setattr(stacking, "random_mask", recorded_mask)
    deferred = fit()
    answers(deferred, X)
    assert not masks
    copy = pickle.loads(pickle.dumps(deferred))
    got = [answers(deferred, with_blanks), answers(copy, with_blanks)]
    assert len(masks) == folds.N_INNER_FOLDS

    monkeypatch.setattr(stacking, "MAX_CELLS_TO_DEFER", 0)
    at_once = fit()
    assert len(masks) == 2 * folds.N_INNER_FOLDS
    assert_array_equal(got, [answers(at_once, with_blanks)] * 2)


@pytest.mark.parametrize("validation_rows", [10, 60])
def test_a_large_table_tunes_its_scorecard_once(validation_rows, monkeypatch):
    """Large, that is, for the number of validation rows that is wanted."""
    monkeypatch.setattr(folds, "MIN_VALIDATION_ROWS", validation_rows)
    monkeypatch.setattr(folds, "MIN_VALIDATION_EVENTS", 1)
    paths = []
    regularization_path = training.regularization_path

    def recorded_path(*arguments):
        paths.append(arguments)
        return regularization_path(*arguments)

    monkeypatch.setattr(training, "regularization_path", recorded_path)
    X = np.random.default_rng(0).normal(size=(250, 2))
    evaluate(X, X.sum(axis=1) > 0, model=["scorecard", "auto"], holdout=0.2, n_jobs=1)
    assert len(paths) == 1
