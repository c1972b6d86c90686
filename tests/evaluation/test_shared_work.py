import numpy as np
import pytest

from nearbayes import ScorecardClassifier, evaluate
from nearbayes.core import progress
from nearbayes.models.scorecard import bagging, training


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    X = random.normal(size=(120, 2))
    return X, X[:, 0] + random.normal(size=120) > 0


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_auto_reuses_the_scorecards_work_and_answers_as_it_does_alone(task, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(120, 2))
    y = 1000 + 70 * np.sign(X[:, 0] * X[:, 1]) + random.normal(0, 20, size=120)
    y = y > 1000 if task == "classify" else y
    options = {"task": task, "holdout": 0.3}
    alone = evaluate(X, y, model="auto", **options)
    boosters = []

    class CountedBooster(bagging.Booster):
        def __init__(self, *arguments, **options):
            boosters.append(self)
            super().__init__(*arguments, **options)

    monkeypatch.setattr(bagging, "Booster", CountedBooster)
    evaluate(X, y, model="scorecard", **options)
    n_alone = len(boosters)
    assert n_alone > 5  # The inner folds, and then a bag.
    both = evaluate(X, y, model=["scorecard", "auto"], **options)
    assert len(boosters) == 2 * n_alone
    assert both.predictions("auto").equals(alone.predictions())


def test_threads_do_not_change_a_scorecard(table, monkeypatch):
    monkeypatch.setattr(training, "MIN_ROWS_FOR_THREADS", 0)
    X, _ = table
    y = X[:, 0] * X[:, 1] > 0
    one, three = (ScorecardClassifier(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert (one.predict_proba(X) == three.predict_proba(X)).all()


def test_each_models_score_is_remarked_on_before_the_next_is_fitted(table, monkeypatch):
    remarks = []
    monkeypatch.setattr(progress, "remark", remarks.append)
    accuracy = evaluate(*table, model=["knn", "bayes"]).to_dict()["models"]["knn"]["accuracy"]
    scores = [remark for remark in remarks if remark.startswith("Tested")]
    assert scores == [f"Tested knn, which has an accuracy of {accuracy:.1%}."]
