import numpy as np
import pytest
from scipy.stats import binomtest

from nearbayes.evaluation.comparison import by_accuracy, sign_test
from nearbayes.evaluation.metrics import ClassPredictions, PairedMetrics


def verdict(**wrong_rows):
    """Compare models that get 200 rows right, except the given ones."""
    answers = {name: np.isin(np.arange(200), wrong) for name, wrong in wrong_rows.items()}
    probabilities = {
        name: ClassPredictions.of(np.eye(2)[given.astype(int)]) for name, given in answers.items()
    }
    return by_accuracy(PairedMetrics.of(np.zeros(200, int), probabilities))


@pytest.mark.parametrize(
    ("wins", "losses"), [(1, 0), (6, 0), (5, 5), (3, 12), (540, 460), (502_000, 498_000), (9000, 1)]
)
def test_the_sign_test_equals_scipys(wins, losses):
    assert sign_test(wins, losses) == pytest.approx(binomtest(wins, wins + losses).pvalue, rel=1e-6)


def test_models_that_never_disagree_are_not_told_apart():
    result = verdict(baseline=range(100), knn=range(5), bayes=range(5))
    assert (result.winner, result.as_good) == (None, ("bayes",))
    assert "No clear winner" in str(result)


def test_the_same_lead_counts_only_when_the_rows_support_it():
    nested = verdict(baseline=range(100), knn=range(30), bayes=range(40))
    disjoint = verdict(baseline=range(100), knn=range(30), bayes=range(50, 90))
    assert (nested.best, nested.winner) == ("knn", "knn")
    assert (disjoint.best, disjoint.winner) == ("knn", None)


def test_a_model_clearly_worse_than_the_baseline_does_not_win():
    result = verdict(baseline=range(10), knn=range(60))
    assert result.p_values["baseline"] < 1e-9
    assert result.winner is None
    assert "baseline" in str(result)
