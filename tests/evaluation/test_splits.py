from datetime import date

import numpy as np
import polars as pl
import pytest

from nearbayes import InputError
from nearbayes.data.folds import NEVER_TESTED
from nearbayes.data.hashing import frame_hashes
from nearbayes.evaluation.splits import SplitOptions, assign_folds


def mixed_frame(rows=300):
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "size": [None if i % 11 == 0 else float(random.integers(6)) for i in range(rows)],
            "colour": [[None, "red", "蓝"][i] for i in random.integers(3, size=rows)],
            "day": [date(2024, 1, 1 + i) for i in random.integers(2, size=rows)],
            "label": random.choice(["0", "1", "2"], rows, p=[0.7, 0.2, 0.1]),
        }
    )


def labels_of(frame):
    return frame["label"].cast(pl.Int32).to_numpy()


def folds_of(frame, **splitting):
    return assign_folds(frame_hashes(frame), labels_of(frame), SplitOptions(**splitting))


@pytest.mark.parametrize("splitting", [{}, {"holdout": 0.25}])
def test_shuffled_folds_follow_content_and_seed_but_not_order(splitting):
    def placed(frame, seed):
        folds = folds_of(frame, seed=seed, **splitting)
        return frame.with_columns(fold=folds).select("size", "colour", "day", "label", "fold")

    def same(first, second):
        return first.sort(pl.all()).equals(second.sort(pl.all()))

    frame = mixed_frame()
    reordered = frame.sample(fraction=1, shuffle=True, seed=1).select(reversed(frame.columns))
    assert same(placed(frame, 0), placed(reordered, 0))
    assert not same(placed(frame, 0), placed(frame, 1))


def test_keys_are_the_same_in_batches_and_tell_rows_apart():
    frame = mixed_frame()
    keys = frame_hashes(frame)
    assert np.array_equal(
        keys, np.concatenate([frame_hashes(part) for part in frame.iter_slices(7)])
    )
    assert len(set(keys)) == frame.n_unique()
    assert len(set(frame_hashes(pl.DataFrame({"a": [0.0, 1.0], "b": [1.0, 0.0]})))) == 2


@pytest.mark.parametrize("shuffle", [True, False])
def test_every_fold_gets_its_share_of_every_class(shuffle):
    frame = mixed_frame(303)
    folds = folds_of(frame, shuffle=shuffle)
    assert np.ptp(np.bincount(folds)) <= 1
    for label in range(3):
        assert np.ptp(np.bincount(folds[labels_of(frame) == label], minlength=5)) <= 1


def test_unshuffled_folds_are_consecutive_within_each_class():
    frame = pl.DataFrame({"label": list("01010101")})
    assert folds_of(frame, folds=2, shuffle=False).tolist() == [0, 0, 0, 0, 1, 1, 1, 1]


def test_copies_of_a_row_are_spread_over_the_folds():
    frame = pl.DataFrame({"value": list("abcd") * 250, "label": list("01") * 500})
    counts = frame.with_columns(fold=folds_of(frame)).group_by("value", "fold").len()["len"]
    assert len(counts) == 20
    assert counts.min() > 30


def test_an_unshuffled_holdout_is_the_first_rows():
    folds = folds_of(mixed_frame(39), holdout=0.1, shuffle=False)
    assert folds.tolist() == [0] * 3 + [NEVER_TESTED] * 36


def test_a_shuffled_holdout_is_stratified():
    frame = mixed_frame()
    tested = labels_of(frame)[folds_of(frame, holdout=0.2) == 0]
    assert len(tested) == 60
    assert np.abs(np.bincount(tested) - np.bincount(labels_of(frame)) * 0.2).max() < 1


@pytest.mark.parametrize(
    ("splitting", "message"),
    [
        ({"folds": 1}, "2 or more"),
        ({"folds": 9}, "--folds 8"),
        ({"holdout": 20}, "between 0 and 1"),
        ({"holdout": float("nan")}, "between 0 and 1"),
        ({"holdout": 0.1}, "none to test on"),
    ],
)
def test_impossible_splits_are_refused(splitting, message):
    with pytest.raises(InputError, match=message):
        folds_of(mixed_frame(8), **splitting)
