"""The fast paths for long arrays of integers, against plain Python."""

from collections import Counter

import numpy as np
import pytest

from nearbayes.core.codes import count_codes, dense_codes, distinct_values, sort_hashes
from nearbayes.core.hashing import occurrence_numbers

N_VALUES = 2500


def integers(low, high, dtype):
    return np.random.default_rng(0).integers(low, high, N_VALUES, dtype, endpoint=True)


def hashes(n_distinct, low_bits=0):
    """With `low_bits`, some differ only in the bits that `sort_hashes` gives to positions."""
    distinct = integers(0, 2**64 - 1, np.uint64)[:n_distinct]
    return distinct[integers(0, n_distinct - 1, np.intp)] ^ integers(0, 2**low_bits - 1, np.uint64)


HASHES = {
    "distinct": integers(0, 2**64 - 1, np.uint64),
    "repeated": hashes(300),
    "alike but for their lowest bits": hashes(5, low_bits=14),
    "small": integers(0, 40, np.uint64),
}
VALUES = HASHES | {
    "few": integers(-3, 3, np.int32) * 2,
    "all of a type": integers(-128, 127, np.int8),
    "narrow at the bottom": integers(-(2**63), 99 - 2**63, np.int64),
    "narrow at the top": integers(2**15 - 500, 2**15 - 1, np.int16),
    "wide": integers(-(2**63), 2**63 - 1, np.int64),
    "floats": integers(-9, 9, np.int64) / 4,
}


@pytest.mark.parametrize("name", VALUES)
def test_distinct_values_and_their_ranks(name):
    values = VALUES[name]
    distinct = sorted(set(values.tolist()))
    ranks = {value: rank for rank, value in enumerate(distinct)}
    assert distinct_values(values).tolist() == distinct
    assert distinct_values(values).dtype == values.dtype
    assert dense_codes(values).tolist() == [ranks[value] for value in values.tolist()]


@pytest.mark.parametrize("name", HASHES)
def test_equal_hashes_keep_their_order(name):
    values = HASHES[name].tolist()
    order, ordered = sort_hashes(HASHES[name])
    assert order.tolist() == sorted(range(N_VALUES), key=values.__getitem__)
    assert ordered.tolist() == sorted(values)
    seen = Counter()
    for value, number in zip(values, occurrence_numbers(HASHES[name]).tolist(), strict=True):
        assert number == seen[value]
        seen[value] += 1


@pytest.mark.parametrize("n_codes", [0, 5, 400])
@pytest.mark.parametrize("highest", [0, 3, 23, 24, 258])
def test_codes_are_counted(highest, n_codes):
    codes = integers(0, highest, np.int32)
    counts = Counter(codes.tolist())
    expected = [counts[code] for code in range(max(n_codes, highest + 1))]
    assert count_codes(codes, n_codes).tolist() == expected


def test_a_negative_code_is_refused():
    with pytest.raises(ValueError, match="negative"):
        count_codes(integers(-1, 3, np.int32))
