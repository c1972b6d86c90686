import numpy as np
import pytest

from nearbayes import evaluate
from nearbayes.evaluation.abstention import accuracy_at
from nearbayes.evaluation.metrics import ClassPredictions
from nearbayes.evaluation.tested_rows import TestedRows


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 900)
    return np.eye(3)[y] * 2 + random.normal(size=(900, 3)), y


@pytest.fixture(scope="module")
def result(table):
    return evaluate(*table, model="bayes", accuracy=0.95)


def test_the_answered_rows_are_scored_beside_all_the_rows(table, result):
    bayes = result.to_dict()["models"]["bayes"]
    answers = result.predictions().drop_nulls("prediction")
    assert bayes["answered"] == pytest.approx(len(answers) / 900)
    assert bayes["answered_accuracy"] == pytest.approx(
        (answers["prediction"] == answers["label"]).mean()
    )
    low, high = bayes["answered_accuracy_interval"]
    assert low < 0.95 < high
    of_first = (answers["label"] == "0").sum() / np.count_nonzero(table[1] == 0)
    assert bayes["classes"]["0"]["answered"] == pytest.approx(of_first)

    without_rule = evaluate(*table, model="bayes").to_dict()["models"]["bayes"]
    for name in ("rows", "accuracy", "log_loss", "auc", "confusion"):
        assert bayes[name] == without_rule[name]
    assert "answered" not in without_rule


def test_the_trade_runs_from_all_the_rows_to_the_surest(result):
    models = result.to_dict()["models"]
    everything, *_, surest = models["bayes"]["accuracy_by_share"]
    assert everything == {"answered": 1, "accuracy": pytest.approx(models["bayes"]["accuracy"])}
    assert surest["accuracy"] > 0.97
    assert (models["baseline"]["answered"], models["baseline"]["answered_accuracy"]) == (0, None)
    assert "Every other score is of all the rows" in result.to_text(width=200)


def test_rows_that_tie_count_in_part():
    confidence = np.array([0.9, 0.7, 0.7, 0.6])
    predicted = ClassPredictions.of(np.column_stack([confidence, 1 - confidence]))
    rows = TestedRows(np.arange(4), np.zeros(4, int), np.array([0, 0, 1, 1]), {"knn": predicted})
    assert accuracy_at(rows, "knn", [0.25, 0.5, 0.75, 1]) == pytest.approx([1, 0.75, 2 / 3, 0.5])
