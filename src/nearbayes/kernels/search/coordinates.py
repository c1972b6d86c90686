"""Rows in the forms that the filters read: float32 coordinates, byte codes and projections."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from nearbayes.kernels.jit import kernel
from nearbayes.kernels.search.byte_simd import SUMS_IN_HALVES, ZERO_POINT
from nearbayes.kernels.search.kdtree import FloatMatrix, prefetch_row
from nearbayes.kernels.simd import (
    FLOAT64_LANES,
    LANES,
    absolute,
    as_bytes,
    as_float32,
    item,
    lane_sum,
    load,
    load_eight,
    load_masked,
    maximum,
    minimum,
    multiply_add,
    rint,
    store,
    where,
    zeros_float32,
    zeros_float64,
)

# Coordinates are clipped here, so that a float32 sum of their squares stays finite.
MAX_COORDINATE = 1e15
# One sum of byte products runs over a block of words. Halves must end before they overflow.
MAX_BLOCK_WORDS = 32 if SUMS_IN_HALVES else 2**20
BLOCK_BIAS = -(2**16) if SUMS_IN_HALVES else 0  # in each block's score: see `quantize_rows`
PROJECTION_ROWS = 6  # `project` takes this many at a time

_PREFETCH_DISTANCE = 4  # Rows are read in random order, so each is prefetched this early.
_IN_LOW_HALF = np.array([1.0, 1, 0, 0] * 2)


class ByteCodes(NamedTuple):
    """Rows after scalar quantisation to one byte a column."""

    words: np.ndarray  # (rows, words) int32: four columns each
    offsets: np.ndarray  # (rows, blocks) int32: the part of a block's score from this row alone
    errors: np.ndarray  # how far quantisation moved each row, in steps of the code


class CodeGrid(NamedTuple):
    """How rows become codes, and how the codes are grouped."""

    transform: np.ndarray  # (3, padded columns): the centers, the scales and the shifts
    manhattan: bool
    max_code: int
    block_words: int  # how many words are scored at a time


@kernel
def scale_rows(
    data: FloatMatrix, rows: np.ndarray, centers: np.ndarray, scales: np.ndarray, out: np.ndarray
) -> None:
    """Write these rows' `(value - center) * scale` to `out`: float32, padded to whole vectors."""
    for position in range(len(rows)):
        prefetch_row(data, item(rows, (min(position + _PREFETCH_DISTANCE, len(rows) - 1),)))
        for column in range(0, len(scales), FLOAT64_LANES):
            remaining = len(scales) - column
            values = load_masked(data, (item(rows, (position,)), column), remaining)
            values = values - load_masked(centers, (column,), remaining)
            values = values * load_masked(scales, (column,), remaining)
            clipped = minimum(MAX_COORDINATE, maximum(-MAX_COORDINATE, values))
            store(out, (position, column), as_float32(clipped))


@kernel
def quantize_rows(
    data: FloatMatrix,
    rows: np.ndarray,
    grid: CodeGrid,
    as_queries: bool,
    out: ByteCodes,
) -> None:
    """Round `(value - center) * scale - shift` to an integer code within ±`max_code`.

    NaN becomes 0. Clipping counts as no error, since it can only bring two rows closer.

    With x for a point's code, q for a query's and Z for the zero point, the two offsets and a
    product of the two bytes make a score of half the reduced distance:

        (x - q)² / 2  =  x² / 2        +  (q² / 2 + Z q)  +  (x + Z) (-q)
        |x - q| / 2   =  (x + Z) / 2   +  (q + Z) / 2     -  min(x + Z, q + Z)

    Each half of an offset is rounded up, which adds at most 2 to a block's score and keeps each
    half from being negative. A query's halves are lowered by 2^15, so that the sum can only
    overflow upwards, and then comes out too low. So a far row may pass, but no near one fails.
    """
    n_columns = data.float64.shape[1] + data.float32.shape[1]
    transform, manhattan, max_code, block_words = grid
    zero_point = max_code if ZERO_POINT else 0
    for position in range(len(rows)):
        row = item(rows, (position,))
        errors = zeros_float64()
        prefetch_row(data, item(rows, (min(position + _PREFETCH_DISTANCE, len(rows) - 1),)))
        for block in range(out.offsets.shape[1]):
            sums = zeros_float64()  # twice the offset, lane by lane
            column = 4 * block_words * block
            stop = min(column + 4 * block_words, n_columns)
            while column < stop:
                exact = load_masked(data, (row, column), n_columns - column)
                exact = exact - load_eight(transform, (0, column))
                exact = exact * load_eight(transform, (1, column))
                exact = exact - load_eight(transform, (2, column))
                exact = where(exact == exact, minimum(max_code, maximum(-max_code, exact)), 0)
                code = rint(exact)
                error = exact - code
                byte = code + zero_point
                if manhattan:
                    errors = errors + absolute(error)
                    sums = sums + byte
                else:
                    errors = multiply_add(error, error, errors)
                    sums = multiply_add(code, byte + zero_point if as_queries else code, sums)
                    byte = 0 - code if as_queries else byte
                store(out.words, (position, column >> 2), as_bytes(byte))
                column += FLOAT64_LANES
            low_sum = int64(lane_sum(sums * load_eight(_IN_LOW_HALF, (0,))))
            low = (low_sum + 1) >> 1
            high = (int64(lane_sum(sums)) - low_sum + 1) >> 1
            if SUMS_IN_HALVES:
                low = (low - (as_queries << 15)) & 0xFFFF
                high = (high - (as_queries << 15)) << 16
            out.offsets[uint64(position), uint64(block)] = low + high
        distance_moved = lane_sum(errors) if manhattan else lane_sum(errors) ** 0.5
        # The 1e-6 of a step covers the float64 rounding of all arithmetic on codes.
        out.errors[uint64(position)] = distance_moved + 1e-6


@kernel
def transpose_to_panels(rows: np.ndarray, panels: np.ndarray) -> None:
    """Copy (rows, columns) 32-bit values to (panels, columns, LANES)."""
    for panel in range(uint64(len(panels))):
        first_row = panel * uint64(LANES)
        for column in range(uint64(panels.shape[1])):
            for lane in range(uint64(LANES)):
                panels[panel, column, lane] = rows[first_row + lane, column]


@kernel
def project(rows: np.ndarray, components: np.ndarray, out: np.ndarray) -> None:
    """A float32 matrix product that, unlike BLAS, stays on the caller's thread.

    `components` is (panels, columns, LANES), and the rows come in multiples of PROJECTION_ROWS.
    Each of those rows has a variable for its sum, so that all the sums stay in registers.
    """
    for panel in range(len(components)):
        for row in range(0, len(rows), PROJECTION_ROWS):
            sum0 = zeros_float32()
            sum1 = zeros_float32()
            sum2 = zeros_float32()
            sum3 = zeros_float32()
            sum4 = zeros_float32()
            sum5 = zeros_float32()
            for column in range(components.shape[1]):
                loadings = load(components, (panel, column, 0))
                sum0 = multiply_add(loadings, item(rows, (row, column)), sum0)
                sum1 = multiply_add(loadings, item(rows, (row + 1, column)), sum1)
                sum2 = multiply_add(loadings, item(rows, (row + 2, column)), sum2)
                sum3 = multiply_add(loadings, item(rows, (row + 3, column)), sum3)
                sum4 = multiply_add(loadings, item(rows, (row + 4, column)), sum4)
                sum5 = multiply_add(loadings, item(rows, (row + 5, column)), sum5)
            store(out, (row, panel * LANES), sum0)
            store(out, (row + 1, panel * LANES), sum1)
            store(out, (row + 2, panel * LANES), sum2)
            store(out, (row + 3, panel * LANES), sum3)
            store(out, (row + 4, panel * LANES), sum4)
            store(out, (row + 5, panel * LANES), sum5)
