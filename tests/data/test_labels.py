import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from nearbayes import InputError
from nearbayes.data.audit.task import infer_task
from nearbayes.data.labels import encode_labels


def inferred_task(classes, rows):
    return infer_task(classes, np.bincount(np.arange(rows) % len(classes)))


@pytest.mark.parametrize(
    "pool",
    [
        np.arange(4),
        np.array([-128, 5, 127], np.int8),
        np.array([3, 2**63 + 1], np.uint64),
        np.array([1.0, 7.0], np.float32),
        np.array([True, False]),
        np.array(["乙", "甲", "007", "7"]),
        np.array(["b", "a"], object),
        np.array(["2024-01-01", "2020-01-01"], "datetime64[D]"),
    ],
    ids=str,
)
def test_arrays_agree_with_sorting(pool):
    y = np.random.default_rng(0).choice(pool, 50)
    classes, labels = encode_labels(y)
    assert (classes.dtype, labels.dtype) == (y.dtype, np.int32)
    assert_array_equal(classes, np.unique(y))
    assert_array_equal(classes[labels], y)


@pytest.mark.parametrize(
    "values", [["b", None, "a", "b"], [9, None, 2, 9], [True, None, False, True]]
)
@pytest.mark.parametrize(
    "make",
    [list, pd.Series, pd.array, pl.Series, pa.array, lambda v: pd.Series(v, dtype="category")],
)
def test_blanks_have_no_class(make, values):
    classes, labels = encode_labels(make(values))
    assert classes.tolist() == [values[2], values[0]]
    assert labels.tolist() == [1, -1, 0, 1]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, "a"], "int and str"),
        ([0.5, 1.0], "continuous"),
        (np.array([1, np.inf]), "continuous"),
        (np.zeros((3, 2)), "1d array"),
        ([[1, 2], [3]], "Each label"),
        (np.arange(20_000), "limit is 10,000"),
    ],
)
def test_what_cannot_be_classes_is_refused(y, message):
    with pytest.raises(InputError, match=message):
        encode_labels(y)


@pytest.mark.parametrize(
    ("labels", "rows"), [(np.arange(30) / 7, 1000), (np.arange(8) + 0.5, 12), (np.arange(90), 100)]
)
def test_a_files_amounts_are_not_labels(labels, rows):
    assert inferred_task(labels.astype(str), rows) == "regress"


@pytest.mark.parametrize(("labels", "rows"), [(np.arange(10) / 2, 500), (np.arange(100.0), 1000)])
def test_ratings_and_numbered_classes_are_labels(labels, rows):
    assert inferred_task(labels.astype(str), rows) == "classify"
