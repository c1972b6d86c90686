"""The baseline that `check` compares a batch with comes from rows that the model did not learn."""

import numpy as np
import pytest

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
    expected = error(baseline.probabilities, baseline.labels)
    assert baseline.held_out
    assert expected == pytest.approx(error(model.probabilities(new.rows, 1), new.labels), abs=0.05)
    assert expected > error(model.probabilities(training.rows, 1), training.labels) + 0.03
