"""What the float filter and the byte filter read, and the scores that no neighbour can exceed.

A score is an int32, smaller for nearer points. Floats that are not negative sort as their bits do,
so one loop can select candidates from both filters.
"""

from typing import NamedTuple

import numpy as np
from numba import float64, uint64

from nearbayes.kernels.jit import inlined
from nearbayes.kernels.search.byte_simd import MAX_CODE, SUMS_IN_HALVES
from nearbayes.kernels.search.coordinates import BLOCK_BIAS

UNIT_ROUNDOFF = 2.0**-24  # u: the relative error of one float32 operation
NO_BOUND = 2**31 - 1
COLUMN_SCORE_UNIT = 16 if SUMS_IN_HALVES else 32  # for squares; it is 1 for Manhattan
# The layout of a query's row of `QueryGroup.special_columns`.
BLANKS_STOP = 0  # where the list of blank columns stops, and that of outlying columns starts
OUTLIERS_STOP = 1
LISTS_START = 2

_MAX_CLIPPED_CODE = 1.5 * MAX_CODE  # Clipping a value from beyond here lets too many points pass.


class FloatPoints(NamedTuple):
    """The points' float32 coordinates."""

    n_numbers: int
    manhattan: bool
    weights: np.ndarray  # by column, of which only the categories' are read
    boxes: np.ndarray  # (nodes, 2, columns): lowest and highest coordinates
    panels: np.ndarray  # (panels, columns, LANES)


class QuantizedPoints(NamedTuple):
    """The points' `ByteCodes`, in panels. There are no panels where only floats are used."""

    origin: np.ndarray  # float32: the coordinates whose code is 0
    scale: float  # steps of the code in one unit of distance
    projected: bool  # whether the columns are other than those of the floats
    max_error: float  # the farthest that quantisation moved any point, in steps
    block_words: int  # as in `CodeGrid`
    words: np.ndarray  # (panels, words, LANES)
    offsets: np.ndarray  # (panels, blocks, LANES)
    # (columns, points) uint8: one column's score against a code of 0, in COLUMN_SCORE_UNITs rounded
    # up. It is subtracted where a query has a blank, and is made for the first such query.
    column_scores: np.ndarray


class QueryGroup(NamedTuple):
    """The filters' state for each member of a group of queries."""

    # (columns + categories, members) float32: coordinates, then the rdist to each blank category
    coordinates: np.ndarray
    float_errors: np.ndarray  # how far the rounding of coordinates can move a distance
    quantization_errors: np.ndarray  # how far quantisation can move one, in steps
    bounds: np.ndarray  # (2, members) int32: the highest passing score in floats, and in bytes
    float_bounds: np.ndarray  # a view of `bounds[0]`, as float32
    byte_bounds: np.ndarray  # a view of `bounds[1]`, as a column
    likely_bounds: np.ndarray  # int32: a point whose byte score is above this is probably far
    # How many more false positives the byte filter may give. At 0 the member moves to the floats.
    byte_budgets: np.ndarray
    special_columns: np.ndarray  # int32: those that bytes cannot serve, being blank or outlying
    scores: np.ndarray  # (panels, TILE, LANES) int32: of one leaf, for each query of a tile


@inlined
def load_query(
    floats: FloatPoints,
    quantized: QuantizedPoints,
    group: QueryGroup,
    member: int,
    coordinates: np.ndarray,
    projection_error: float,
) -> None:
    """Put a query into the group, with no bounds yet."""
    index = uint64(member)
    norm = 0.0
    stop = uint64(LISTS_START)
    for column in range(uint64(len(group.coordinates))):
        value = coordinates[column]
        group.coordinates[column, index] = value
        group.special_columns[index, stop] = column
        stop += uint64(value != value)
        if value == value and column < uint64(floats.n_numbers):
            norm += abs(float64(value)) if floats.manhattan else float64(value) * value
    group.special_columns[index, BLANKS_STOP] = stop
    for column in range(uint64(0 if quantized.projected else len(quantized.origin))):
        group.special_columns[index, stop] = column
        unclipped_code = abs(coordinates[column] - quantized.origin[column]) * quantized.scale
        stop += uint64(unclipped_code > _MAX_CLIPPED_CODE)
    group.special_columns[index, OUTLIERS_STOP] = stop
    # Rounding moves the query q by at most u|q|, and a point at distance r by at most u(|q| + r).
    # `tighten_bounds` covers the u r. The factor 3, not 2, leaves room for float64's rounding.
    # Underflow loses under 1e-37 a column, whose root stays below 1e-15.
    norm = norm if floats.manhattan else np.sqrt(norm)
    group.float_errors[index] = projection_error + 3 * UNIT_ROUNDOFF * norm + 1e-15
    group.float_bounds[index] = np.inf
    group.bounds[1, index] = NO_BOUND
    group.likely_bounds[index] = NO_BOUND


@inlined
def tighten_bounds(
    floats: FloatPoints,
    quantized: QuantizedPoints,
    group: QueryGroup,
    member: int,
    radius: float,
    projected_fraction: float,
) -> None:
    """Set a query's bounds so that every point within the rdist `radius` passes both filters.

    `projected_fraction` is how much of a neighbour's rdist the bytes typically see.
    """
    index = uint64(member)
    # A float32 score rounds at most columns + 3 times along any path: the difference (twice,
    # being squared), the product and the sums. Five more cover the point's u r, squared, and
    # storing the bound. Doubling covers the products of those errors, below 2^23 columns.
    growth = 1 + 2 * UNIT_ROUNDOFF * (floats.panels.shape[1] + 8)
    float_radius = (radius if floats.manhattan else np.sqrt(radius)) + group.float_errors[index]
    # By the triangle inequality the two codes are at most `code_radius` apart. `quantize_rows`
    # shows that their score is then at most half that rdist, plus the bias.
    scaled_radius = float_radius * growth * quantized.scale
    code_radius = scaled_radius + group.quantization_errors[index]
    if not 2 * group.quantization_errors[index] < scaled_radius:  # Bytes are too coarse to help.
        group.byte_budgets[index] = 0
    if not floats.manhattan:
        float_radius *= float_radius
        scaled_radius *= scaled_radius
        code_radius *= code_radius
    bias = quantized.offsets.shape[1] * (2 + BLOCK_BIAS)
    group.float_bounds[index] = float_radius * growth
    if code_radius / 2 + bias + 1 < NO_BOUND:
        group.likely_bounds[index] = projected_fraction * scaled_radius / 2 + bias
        group.bounds[1, index] = code_radius / 2 + bias + 1
