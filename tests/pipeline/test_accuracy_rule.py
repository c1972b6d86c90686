"""`accuracy=`: answer the rows that can be answered so accurately, and leave the rest blank."""

import numpy as np
import pandas as pd
import pytest

import nearbayes
from nearbayes import InputError, KNNClassifier, NaiveBayesClassifier
from nearbayes.data.target import ClassTarget
from nearbayes.models.out_of_fold import OutOfFold
from nearbayes.pipeline.rules import DecisionOptions

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")
CLASSIFIERS = [getattr(nearbayes, n) for n in nearbayes.__all__ if n.endswith("Classifier")]


def three(seed, rows):
    random = np.random.default_rng(seed)
    labels = random.integers(3, size=rows)
    return random.normal(1.5 * labels[:, None], 1.2, (rows, 2)), labels


(X, y) = three(0, 600)
(NEW, TRUTH) = three(1, 2000)


@pytest.mark.parametrize("kind", CLASSIFIERS, ids=lambda kind: kind.__name__)
def test_the_answers_are_that_accurate_on_new_rows(kind, tmp_path):
    options = {"n_neighbors": 30} if kind is KNNClassifier else {}
    kind(accuracy=0.88, **options).fit(X, y).save(tmp_path / "model")
    model = nearbayes.load(tmp_path / "model")
    predictions = model.predict(NEW)
    answered = pd.notna(predictions)
    assert 0.3 < answered.mean() < 0.8
    assert np.mean(predictions[answered] == TRUTH[answered]) == pytest.approx(0.88, abs=0.04)
    assert model.assess(NEW)["prediction"].to_list() == predictions.tolist()
    assert model.score(NEW, TRUTH) == np.mean(model.predict_proba(NEW).argmax(axis=1) == TRUTH)


@pytest.mark.parametrize("seed", range(5))
def test_it_answers_as_many_rows_as_a_plain_search_allows(seed):
    random = np.random.default_rng(seed)
    probabilities = random.dirichlet([0.3] * 3, 200).round(1) + np.array([2e-3, 1e-3, 0])
    labels = np.array([random.choice(3, p=row / row.sum()) for row in probabilities], np.int32)
    record = OutOfFold(ClassTarget(labels, 3), probabilities).with_responses(probabilities)
    rule = DecisionOptions(accuracy=0.85).fit_rule(np.arange(3), np.ones(3), lambda: record)

    confidence = probabilities.max(axis=1)
    is_right = probabilities.argmax(axis=1) == labels
    choices = [confidence >= cutoff for cutoff in confidence]
    allowed = [rows for rows in choices if is_right[rows].sum() / (rows.sum() + 1) >= 0.85]
    np.testing.assert_array_equal(rule.answered(probabilities), max(allowed, key=np.sum))


@pytest.mark.parametrize(
    ("classes", "kind"),
    [
        (np.array(["a", "b", "c"]), "O"),
        (np.array([1, 2, 2**60 + 1]), "O"),
        (np.array([False, True, True]), "O"),
        (np.array([1.0, 2.0, 3.0]), "f"),
        (np.array(["2024-01-01", "2024-02-01", "2024-03-01"], "datetime64[us]"), "M"),
    ],
)
def test_the_blank_suits_the_labels_and_the_answers_stay_exact(classes, kind):
    model = NaiveBayesClassifier(accuracy=0.92).fit(X, classes[y])
    predictions = model.predict(NEW)
    assert predictions.dtype.kind == kind == model.predict(NEW[:1]).dtype.kind
    answered = pd.notna(predictions)
    assert 0 < answered.mean() < 1
    expected = model.classes_[model.predict_proba(NEW).argmax(axis=1)][answered]
    assert (predictions[answered] == expected).all()
    column = model.assess(pd.DataFrame(NEW))["prediction"]
    assert (column.notna() == answered).all() and (column[answered] == expected).all()
    assert model.assess(NEW)["prediction"].null_count() == np.sum(~answered)


def test_an_easy_target_answers_every_row_and_a_threshold_replaces_the_rule():
    assert pd.notna(NaiveBayesClassifier(accuracy=0.5).fit(X, y).predict(100 * NEW)).all()
    model = NaiveBayesClassifier(accuracy=0.95).fit(X, y > 0)
    assert model.predict(NEW, threshold=0.5).dtype == bool


def test_an_accuracy_out_of_reach_names_one_within_reach():
    with pytest.raises(InputError, match="nearest is an accuracy of") as raised:
        KNNClassifier(3, accuracy=0.99).fit(X, y)
    nearest = float(str(raised.value).split("accuracy of ")[1].split("%")[0]) / 100
    KNNClassifier(3, accuracy=nearest).fit(X, y)


def test_it_is_one_rule_among_the_others():
    with pytest.raises(InputError, match="--recall and --accuracy are different rules"):
        KNNClassifier(accuracy=0.9, recall=0.5).fit(X, y > 0)
