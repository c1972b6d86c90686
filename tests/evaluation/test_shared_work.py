import numpy as np
import pytest

from nearbayes import evaluate
from nearbayes.core import progress
from nearbayes.models.scorecard.training import ScorecardTrainer


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    X = random.normal(size=(120, 2))
    return X, X[:, 0] + random.normal(size=120) > 0


def test_auto_reuses_the_scorecards_tuning_and_answers_as_it_does_alone(table, monkeypatch):
    alone = evaluate(*table, model="auto", holdout=0.3)
    tunings = []
    tune = ScorecardTrainer._tune

    def counted(trainer, folds):
        tunings.append(len(folds))
        return tune(trainer, folds)

    monkeypatch.setattr(ScorecardTrainer, "_tune", counted)
    both = evaluate(*table, model=["scorecard", "auto"], holdout=0.3)
    assert len(tunings) == 1
    assert both.predictions("auto").equals(alone.predictions())


def test_each_models_score_is_remarked_on_before_the_next_is_fitted(table, monkeypatch):
    remarks = []
    monkeypatch.setattr(progress, "remark", remarks.append)
    accuracy = evaluate(*table, model=["knn", "bayes"]).to_dict()["models"]["knn"]["accuracy"]
    assert remarks == [f"Tested knn, which has an accuracy of {accuracy:.1%}."]
