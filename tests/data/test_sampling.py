from functools import reduce

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from nearbayes.data.sampling import (
    MAX_PRIORITY,
    BottomKSample,
    bottom_k,
    bottom_k_cutoff,
    in_sample,
    sampling_priorities,
)

ITEMS = np.arange(3000)
PRIORITIES = sampling_priorities(ITEMS)


def merged_in_parts(items, n_parts, **limits):
    parts = np.array_split(np.random.default_rng(n_parts).permutation(items), n_parts)
    samples = [BottomKSample.of(part, PRIORITIES[part], sizes=part % 7, **limits) for part in parts]
    return reduce(BottomKSample.merged, samples)


@pytest.mark.parametrize("n_parts", [1, 2, 50])
@pytest.mark.parametrize(
    "limits",
    [{}, {"fraction": 0.1}, {"max_items": 100}, {"max_size": 500}, {"max_items": 3000}],
)
def test_merged_parts_give_the_items_of_lowest_priority_that_fit(n_parts, limits):
    expected = []
    for item in ITEMS[np.argsort(PRIORITIES)].tolist():
        if (
            PRIORITIES[item] > limits.get("fraction", 1) * 2.0**64
            or len(expected) == limits.get("max_items")
            or ("max_size" in limits and sum(i % 7 for i in [*expected, item]) > limits["max_size"])
        ):
            break
        expected.append(item)
    sample = merged_in_parts(ITEMS, n_parts, **limits)
    assert sorted(sample.items) == sorted(expected)
    assert sample.fraction == merged_in_parts(ITEMS, 1, **limits).fraction
    assert (sample.fraction == 1) == (len(expected) == len(ITEMS))


def test_the_rows_of_frames_are_sampled_whole():
    frame = pl.DataFrame({"item": ITEMS, "double": 2 * ITEMS})
    first = BottomKSample.of(frame[:1000], PRIORITIES[:1000], max_items=20)
    second = BottomKSample.of(frame[1000:], PRIORITIES[1000:], max_items=20)
    assert first.merged(second).items.equals(frame[np.sort(np.argsort(PRIORITIES)[:20])])


def test_every_distinct_row_has_its_part_of_a_sample():
    hashes = np.arange(10_000, dtype=np.uint64) % 10
    counts = np.bincount(hashes[in_sample(hashes, 0.05)].astype(int), minlength=10)
    assert np.abs(counts - 50).max() <= 3


def test_a_smaller_sample_lies_within_a_larger_one():
    hashes = ITEMS.astype(np.uint64)
    assert_array_equal(bottom_k(hashes, 10), bottom_k(hashes, 100)[:10])
    assert in_sample(hashes % 50, 0.2)[in_sample(hashes % 50, 0.1)].all()


def test_the_cutoff_counts_distinct_priorities():
    repeated = np.tile(PRIORITIES, 20)
    assert bottom_k_cutoff(repeated, 100) == np.sort(PRIORITIES)[99]
    assert bottom_k_cutoff(repeated, 100, cutoff=5) == 5
    assert bottom_k_cutoff(repeated, len(PRIORITIES)) == MAX_PRIORITY
