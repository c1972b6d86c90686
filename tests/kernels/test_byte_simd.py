"""The intrinsics for bytes, on the processor that runs the tests, against integer arithmetic."""

import numba
import numpy as np
import pytest

from nearbayes.kernels.search.byte_simd import (
    MAX_CODE,
    SUMS_IN_HALVES,
    ZERO_POINT,
    add_dots,
    add_squared_differences,
    finish_dots,
    gather,
    start_dots,
    store_tile,
    subtract_minima,
    tile_of,
)
from nearbayes.kernels.simd import LANES, TILE, load, store, zeros_int32

pytestmark = pytest.mark.slow

# Sums that are kept in halves hold only one word of codes at their limits.
N_WORDS = 1 if SUMS_IN_HALVES else 9


def tile_scorer(word_loop):
    @numba.njit
    def score(panels, words, offsets, tile, out):
        members = tile_of(tile)
        sums = start_dots(zeros_int32(), gather(offsets, members, 0))
        sums = word_loop(sums, panels, 0, words, members, (0, words.shape[1]))
        store_tile(out, 0, finish_dots(sums))

    return score


dot_products = tile_scorer(add_dots)
negated_minima = tile_scorer(subtract_minima)


@numba.njit
def squared_distances(left, right, out):
    totals = add_squared_differences(zeros_int32(), load(left, (0,)), load(right, (0,)))
    store(out, (0,), totals)


def random_codes(seed, n_rows, n_words):
    """The first two rows are at the limits, where a sum would overflow."""
    codes = np.random.default_rng(seed).integers(-MAX_CODE, MAX_CODE + 1, (n_rows, 4 * n_words))
    codes[0] = MAX_CODE
    codes[1] = -MAX_CODE
    return codes


def as_words(values):
    return values.astype(np.uint8).view(np.int32)


def tile_scores(scorer, points, queries):
    panels = np.ascontiguousarray(as_words(points).T[None])
    out = np.empty((1, TILE, LANES), np.int32)
    scorer(panels, as_words(queries), np.zeros((TILE, 1), np.int32), np.arange(TILE), out)
    return out[0]


def test_dot_products():
    points = random_codes(0, LANES, N_WORDS) + ZERO_POINT
    queries = random_codes(1, TILE, N_WORDS)
    np.testing.assert_array_equal(tile_scores(dot_products, points, queries), queries @ points.T)


def test_minima():
    points = random_codes(0, LANES, N_WORDS) + ZERO_POINT
    queries = random_codes(1, TILE, N_WORDS) + ZERO_POINT
    expected = -np.minimum(queries[:, None], points).sum(axis=2)
    np.testing.assert_array_equal(tile_scores(negated_minima, points, queries), expected)


def test_squared_differences():
    left = random_codes(0, LANES, 1) + ZERO_POINT
    right = -random_codes(1, LANES, 1) + ZERO_POINT
    out = np.empty(LANES, np.int32)
    squared_distances(as_words(left).ravel(), as_words(right).ravel(), out)
    np.testing.assert_array_equal(out, np.square(left - right).sum(axis=1))
