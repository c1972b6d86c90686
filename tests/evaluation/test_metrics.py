import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from nearbayes.evaluation.metrics import ClassMetrics, ClassPredictions, PairedMetrics


def guesses(seed, rows=200, classes=4):
    return np.random.default_rng(seed).dirichlet(np.full(classes, 0.2), rows)


def counted(confusion):
    return ClassMetrics(confusion, confusion, 0.0, *np.zeros((2, len(confusion))))


LABELS = guesses(0).argmax(axis=1)


def test_scores_equal_scikit_learns():
    probabilities = (guesses(0) + 2 * guesses(1)) / 3
    predicted = probabilities.argmax(axis=1)
    floored = probabilities.clip(0.001)
    scores = ClassMetrics.of(LABELS, ClassPredictions.of(probabilities))

    assert np.array_equal(scores.confusion, metrics.confusion_matrix(LABELS, predicted))
    assert scores.errors == (predicted != LABELS).sum()
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(LABELS, predicted))
    assert scores.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(LABELS, predicted)
    )
    assert scores.log_loss == pytest.approx(
        metrics.log_loss(LABELS, floored / floored.sum(axis=1, keepdims=True))
    )
    precision, recall, _, rows = metrics.precision_recall_fscore_support(LABELS, predicted)
    np.testing.assert_allclose(scores.precision, precision)
    np.testing.assert_allclose(scores.recall, recall)
    assert np.array_equal(scores.class_rows, rows)


@pytest.mark.parametrize(("right", "wrong"), [(95, 5), (6, 0), (0, 3), (1, 1), (90_000, 1_000)])
def test_the_interval_is_wilsons(right, wrong):
    expected = binomtest(right, right + wrong).proportion_ci(method="wilson")
    scores = counted(np.array([[right, wrong], [0, 0]]))
    assert scores.accuracy_interval == pytest.approx((expected.low, expected.high), abs=1e-12)


def test_a_class_that_was_not_tested_does_not_lower_balanced_accuracy():
    scores = counted(np.array([[3, 0, 1], [0, 2, 0], [0, 0, 0]]))
    assert np.isnan(scores.recall[2])
    assert scores.balanced_accuracy == 0.875


def test_commonest_mistakes_come_first():
    scores = counted(np.array([[9, 1, 0], [4, 9, 2], [0, 0, 9]]))
    assert scores.commonest_mistakes(2) == [(1, 0, 4), (1, 2, 2)]


def test_tallies_of_batches_add_up_to_the_whole():
    models = {"a": guesses(1), "b": guesses(2)}
    whole = PairedMetrics.of(
        LABELS, {name: ClassPredictions.of(given) for name, given in models.items()}
    )
    first, rest = (
        PairedMetrics.of(
            LABELS[part], {name: ClassPredictions.of(given[part]) for name, given in models.items()}
        )
        for part in (slice(3), slice(3, None))
    )
    added = first + rest

    a_right, b_right = (given.argmax(axis=1) == LABELS for given in models.values())
    assert added.only_right("a", "b") == (a_right & ~b_right).sum()
    assert added.only_right("b", "a") == (b_right & ~a_right).sum()
    for name in models:
        assert np.array_equal(added.scores[name].confusion, whole.scores[name].confusion)
        assert added.scores[name].log_loss == pytest.approx(whole.scores[name].log_loss)
