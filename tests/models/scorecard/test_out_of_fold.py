"""The baseline that `check` compares a batch with comes from rows that the model did not learn."""

from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearbayes import ScorecardClassifier
from nearbayes.models.scorecard.model import ScorecardModel
from nearbayes.models.scorecard.settings import ScorecardSettings
from nearbayes.pipeline.dataset import from_arrays

pytestmark = pytest.mark.slow


def test_the_baseline_error_is_that_of_new_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(2600, 25))
    y = (X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=len(X)) > 0).astype(int)
    examples = from_arrays(X, y).examples
    training = examples[:600]
    new = examples[600:]
    model = ScorecardSettings().fit(training, 1)

    def error(probabilities, labels):
        return np.mean(probabilities.argmax(axis=1) != labels)

    baseline = model.out_of_fold(training, 1)
    expected = error(baseline.responses, baseline.labels)
    assert baseline.held_out
    assert expected == pytest.approx(error(model.responses(new.rows, 1), new.labels), abs=0.05)
    assert expected > error(model.responses(training.rows, 1), training.labels) + 0.03


def test_a_rule_fits_nothing_again_and_holds_on_new_rows(monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(12_000, 6))
    y = X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=len(X)) > 1.5
    fit = Mock(side_effect=ScorecardSettings.fit)
    monkeypatch.setattr(ScorecardSettings, "fit", lambda *arguments: fit(*arguments))
    model = ScorecardClassifier(recall=0.8).fit(X[:3000], y[:3000])
    assert fit.call_count == 1
    assert model.predict(X[3000:])[y[3000:]].mean() == pytest.approx(0.8, abs=0.04)


def test_kept_predictions_know_their_rows():
    random = np.random.default_rng(0)
    examples = from_arrays(random.normal(size=(200, 2)), random.integers(3, size=200)).examples
    record = ScorecardSettings().fit(examples, 1).out_of_bag
    assert sorted(record.positions) == list(range(200))
    assert_array_equal(record.labels, examples.target.values[record.positions])


def test_prediction_sets_are_not_set_on_the_unmapped_predictions(monkeypatch):
    monkeypatch.setattr(ScorecardModel, "out_of_bag", property(lambda _: pytest.fail("used")))
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 2))
    y = X[:, 0] + random.normal(size=len(X)) > 1.5
    sets = ScorecardClassifier(coverage=0.9).fit(X[:1000], y[:1000]).assess(X[1000:][y[1000:]])
    assert sets["prediction_set"].str.contains("True").mean() == pytest.approx(0.9, abs=0.06)
