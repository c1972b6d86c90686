import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearbayes import ModelFileError
from nearbayes.core.codes import BLANK
from nearbayes.core.fields import decode, encode
from nearbayes.data.bins import (
    NumberBins,
    equal_weight_bins,
    midpoint_bins,
    tail_dense_bins,
)


def mostly_zeros():
    random = np.random.default_rng(0)
    return np.where(random.random(1000) < 0.6, 0, random.normal(size=1000))


def by_weight(column):
    values, counts = np.unique(column, return_counts=True)
    return equal_weight_bins(values, counts / counts.sum(), 8)[0]


POLICIES = [
    lambda column: tail_dense_bins(column, 32, 2),
    by_weight,
]


def test_a_bin_has_its_upper_edge():
    bins = NumberBins(np.array([1.0, 2.0]))
    assert bins.n_bins == 3
    assert bins.codes(np.array([0, 1, 1.5, 2, 3, np.nan])).tolist() == [0, 0, 1, 1, 2, BLANK]


@pytest.mark.parametrize("policy", POLICIES)
def test_bins_are_the_same_in_any_unit(policy):
    column = mostly_zeros()
    converted = 1.8 * column + 32
    assert_array_equal(policy(converted).codes(converted), policy(column).codes(column))


@pytest.mark.parametrize("policy", POLICIES[1:])
def test_a_dominant_value_has_a_bin_to_itself(policy):
    column = mostly_zeros()
    codes = policy(column).codes(column)
    assert_array_equal(codes == codes[column == 0][0], column == 0)


def test_no_tail_dense_bin_has_too_few_rows():
    column = mostly_zeros()
    assert np.bincount(tail_dense_bins(column, 250, 5).codes(column)).min() >= 5


def test_neighbouring_floats_are_kept_apart():
    values = 1 + np.arange(8) * np.spacing(1.0)
    assert_array_equal(midpoint_bins(values[:-1], values[1:]).codes(values), np.arange(8))
    assert_array_equal(by_weight(values).codes(values), np.arange(8))


@pytest.mark.parametrize("edges", [[2.0, 1.0], [1.0, 1.0], [np.nan], [np.inf]])
def test_saved_edges_must_be_finite_and_rising(edges):
    with pytest.raises(ModelFileError):
        decode(NumberBins, encode(NumberBins(np.array(edges))))
