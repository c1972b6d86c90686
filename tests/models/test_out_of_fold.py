import numpy as np
import pytest
from bayes_tables import examples_of, fit, random_table, rows_of
from numpy.testing import assert_array_equal

from nearbayes.models.out_of_fold import OutOfFold, cross_validate, cross_validate_model

FOLDS = [(np.array([0, 1, 2]), np.array([4, 3])), (np.array([3, 4]), np.array([1]))]
EXAMPLES = examples_of(rows_of(np.arange(5)), [0, 1, 0, 1, 0], 2, np.arange(1.0, 6))


@pytest.mark.parametrize("threads", [1, 3])
def test_each_row_is_scored_by_the_model_of_its_fold(threads):
    def score(model, fold):
        return np.c_[fold.validation, np.full(len(fold.validation), model)]

    record = cross_validate(EXAMPLES, iter(FOLDS), lambda fold: fold.training.sum(), score, threads)
    assert record.models == (3, 7)
    assert record.scores.tolist() == [[4, 3], [3, 3], [1, 7]]
    assert record.positions.tolist() == [4, 3, 1]
    assert record.labels.tolist() == [0, 1, 1]
    assert [part.tolist() for part in record.by_fold(record.weights)] == [[5, 4], [2]]
    assert record.without_models().models == ()


def test_there_is_no_record_without_folds():
    assert cross_validate(EXAMPLES, [], pytest.fail, pytest.fail) is None


def test_given_probabilities_keep_their_bits_until_the_scores_change():
    probabilities = np.array([[0.5, np.nextafter(0.5, 1)], [0, 1]])
    record = OutOfFold.of_responses(EXAMPLES[:2], probabilities)
    assert_array_equal(record.responses, probabilities)
    assert_array_equal(record.with_scores(np.zeros((2, 2))).responses, 0.5)


def test_a_whole_model_is_refitted_without_the_rows_that_it_predicts():
    rows, labels = random_table(0, n=100)
    record = cross_validate_model(fit(rows, labels), examples_of(rows, labels, 3), 1)
    assert sorted(record.positions) == list(range(100))
    assert_array_equal(record.labels, labels[record.positions])
    for fold, probabilities in zip(record.folds, record.by_fold(record.responses), strict=True):
        assert not set(fold.training) & set(fold.validation)
        refitted = fit(rows[fold.training], labels[fold.training])
        assert_array_equal(probabilities, refitted.responses(rows[fold.validation]))
