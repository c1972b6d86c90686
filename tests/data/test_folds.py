import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import StratifiedKFold

from nearbayes.core.hashing import hash_integers
from nearbayes.data.encoder import fit_encode
from nearbayes.data.examples import Examples
from nearbayes.data.folds import NEVER_TESTED, deal_folds, inner_folds
from nearbayes.data.sampling import shuffle_by_content
from nearbayes.data.target import ClassTarget

N_ROWS = 203
STRATA = np.sort(np.random.default_rng(0).integers(3, size=N_ROWS, dtype=np.int32))
HASHES = hash_integers(np.arange(N_ROWS))


def random_examples(n_rows, **metadata):
    random = np.random.default_rng(0)
    _, rows = fit_encode(random.normal(size=(n_rows, 2)))
    return Examples(rows, ClassTarget(random.integers(3, size=n_rows), 3), **metadata)


def all_folds(examples):
    order, hashes = shuffle_by_content(examples, 0)
    folds = inner_folds(examples[order], hashes, size_factor=len(examples))
    return [(order[training], order[validation]) for training, validation in folds]


@pytest.mark.parametrize("contiguous", [False, True])
def test_every_fold_has_its_part_of_every_stratum(contiguous):
    folds = deal_folds(HASHES, STRATA, n_folds=4, contiguous=contiguous).folds
    counts = [np.bincount(STRATA[folds == fold]) for fold in range(4)]
    assert np.sum(counts) == N_ROWS
    assert np.ptp(counts, axis=0).max() <= 1


def test_unshuffled_folds_are_those_of_scikit_learn():
    folds = deal_folds(None, STRATA, n_folds=4).folds
    for fold, (_, tested) in enumerate(StratifiedKFold(4).split(STRATA, STRATA)):
        assert_array_equal(np.flatnonzero(folds == fold), tested)


def test_a_holdout_is_stratified_unless_it_is_unshuffled():
    tested = deal_folds(HASHES, STRATA, holdout=0.2).folds != NEVER_TESTED
    assert np.abs(np.bincount(STRATA[tested]) - 0.2 * np.bincount(STRATA)).max() <= 1
    unshuffled = deal_folds(None, STRATA, holdout=0.2).folds
    assert_array_equal(np.flatnonzero(unshuffled == 0), np.arange(40))


@pytest.mark.parametrize("times", [None, np.arange(N_ROWS) // 3])
def test_no_group_is_on_both_sides_and_no_training_row_is_later(times):
    groups = np.arange(N_ROWS) % 29
    folds = deal_folds(HASHES, STRATA, groups, times)
    assert len(list(folds.usable())) == 5
    for fold in folds.usable():
        training, tested = folds.masks(fold)
        assert not set(groups[training]) & set(groups[tested])
        assert times is None or times[training].max() < times[tested].min()


@pytest.mark.parametrize("has_target", [True, False])
def test_all_folds_validate_every_row_of_a_large_table_once(has_target):
    examples = random_examples(30_000)
    folds = all_folds(examples if has_target else Examples(examples.rows))
    assert len(folds) == 5
    assert_array_equal(np.sort(np.concatenate([fold[1] for fold in folds])), np.arange(30_000))
    assert all(len(np.union1d(*fold)) == sum(map(len, fold)) == 30_000 for fold in folds)


def test_all_folds_ignore_row_order():
    examples = random_examples(100, groups=np.arange(100) % 20)
    order = np.random.default_rng(1).permutation(100)
    for fold, shuffled_fold in zip(all_folds(examples), all_folds(examples[order]), strict=True):
        assert_array_equal(order[shuffled_fold[1]], fold[1])
