"""The cheap scores that rule points out: in float32 for any query, or in bytes for a tile of them.

A NaN in a query skips its column. `quantize_rows` shows what a byte score means.
"""

from typing import Any

import numpy as np
from numba import float32, int64
from numba.cpython.unsafe.numbers import trailing_zeros

from nearbayes.core.codes import BLANK
from nearbayes.kernels.jit import inlined
from nearbayes.kernels.search.bounds import (
    BLANKS_STOP,
    COLUMN_SCORE_UNIT,
    LISTS_START,
    OUTLIERS_STOP,
    FloatPoints,
    QuantizedPoints,
    QueryGroup,
)
from nearbayes.kernels.search.byte_simd import (
    MAX_CODE,
    add_dots,
    add_saturating,
    add_squared_differences,
    add_tile,
    finish_dots,
    gather,
    start_dots,
    store_tile,
    subtract_minima,
    tile_of,
)
from nearbayes.kernels.search.coordinates import BLOCK_BIAS, ByteCodes
from nearbayes.kernels.simd import (
    LANES,
    absolute,
    any_at_most,
    as_int32,
    bitmask,
    item,
    lane_sum,
    load,
    maximum,
    minimum,
    multiply_add,
    store,
    where,
    zeros_float32,
    zeros_int32,
)


@inlined
def _accumulate(total: Any, difference: Any, manhattan: bool) -> Any:
    if manhattan:
        return total + absolute(difference)
    return multiply_add(difference, difference, total)


@inlined
def members_near_box(floats: FloatPoints, group: QueryGroup, node: int, first_member: int) -> int:
    """A bitmask of those of LANES queries that may have a neighbour in the node's bounding box.

    The distance to the box is a lower bound: no term exceeds that of any point in the box, and
    rounding keeps that order.
    """
    total = zeros_float32()
    for column in range(floats.n_numbers):
        values = load(group.coordinates, (column, first_member))
        below = item(floats.boxes, (node, 0, column)) - values
        above = values - item(floats.boxes, (node, 1, column))
        total = _accumulate(total, maximum(maximum(below, above), 0), floats.manhattan)
    for column in range(floats.n_numbers, floats.panels.shape[1]):
        lowest_code = item(floats.boxes, (node, 0, column))
        if lowest_code != BLANK:
            values = load(group.coordinates, (column, first_member))
            outside = maximum(lowest_code - values, values - item(floats.boxes, (node, 1, column)))
            mismatch = 0.5 <= outside  # noqa: SIM300  (Vectors have no `>=`.)
            total = where(mismatch, total + item(floats.weights, (column,)), total)
    return bitmask(total <= load(group.float_bounds, (first_member,)))


@inlined
def score_floats(
    floats: FloatPoints, group: QueryGroup, member: int, first_panel: int, n_panels: int
) -> int:
    """Score a leaf for one query. Returns a bitmask of the panels in which a point passes."""
    n_columns = floats.panels.shape[1]
    passing = int64(0)
    for panel in range(n_panels):
        total = zeros_float32()
        for column in range(floats.n_numbers):
            value = item(group.coordinates, (column, member))
            if value == value:
                difference = load(floats.panels, (first_panel + panel, column, 0)) - value
                total = _accumulate(total, difference, floats.manhattan)
        for column in range(floats.n_numbers, n_columns):
            value = item(group.coordinates, (column, member))
            if value == value:
                codes = load(floats.panels, (first_panel + panel, column, 0))
                to_blank = item(group.coordinates, (column + n_columns - floats.n_numbers, member))
                term = where(codes == BLANK, to_blank, float32(item(floats.weights, (column,))))
                total = where(codes == value, total, total + term)
        store(group.scores, (panel, 0, 0), total)
        passing |= any_at_most((total,), (item(group.bounds, (0, member)),)) << panel
    return passing


@inlined
def write_corrections(
    floats: FloatPoints,
    quantized: QuantizedPoints,
    group: QueryGroup,
    tile: np.ndarray,
    first_panel: int,
    n_panels: int,
) -> bool:
    """Start a tile's scores with corrections for special columns. Returns whether it has any.

    The bytes will score a blank as if its code were 0, and an outlying value as if it were at the
    end of the codes' range. Those terms are subtracted, and the outlier's float32 term is added.
    """
    needed = False
    for slot in range(len(tile)):
        needed |= item(group.special_columns, (item(tile, (slot,)), OUTLIERS_STOP)) > LISTS_START
    if not needed:
        return False
    manhattan = floats.manhattan
    edge = float32(MAX_CODE / quantized.scale)
    to_score = (quantized.scale if manhattan else quantized.scale * quantized.scale) / 2
    # A difference of g steps rounds to at most g + 1/2, whose square is at most 1.04 g² + 6.5. The
    # rest of these margins covers float32's rounding of the clipped terms. `tighten_bounds` covers
    # that of the true terms.
    clipped_to_score = (1.01 if manhattan else 1.05) * to_score
    margin = 2 if manhattan else 5
    for slot in range(len(tile)):
        member = item(tile, (slot,))
        blanks_stop = item(group.special_columns, (member, BLANKS_STOP))
        outliers_stop = item(group.special_columns, (member, OUTLIERS_STOP))
        for panel in range(first_panel, first_panel + n_panels):
            blank_terms = zeros_int32()
            entry = LISTS_START
            while entry < blanks_stop:
                column = item(group.special_columns, (member, entry))
                column_scores = load(quantized.column_scores, (column, panel * LANES))
                blank_terms = blank_terms + as_int32(column_scores)
                entry += 1
            correction = blank_terms * (-1 if manhattan else -COLUMN_SCORE_UNIT)
            clipped_terms = zeros_float32()
            true_terms = zeros_float32()
            while entry < outliers_stop:
                column = item(group.special_columns, (member, entry))
                values = load(floats.panels, (panel, column, 0))
                outlier = item(group.coordinates, (column, member))
                origin = item(quantized.origin, (column,))
                outwards = (values - origin) * (1 if outlier > origin else -1)
                to_edge = edge - minimum(maximum(outwards, -edge), edge)
                clipped_terms = _accumulate(clipped_terms, to_edge, manhattan)
                true_terms = _accumulate(true_terms, values - outlier, manhattan)
                entry += 1
            if blanks_stop < outliers_stop:
                # No byte score reaches 2^30, so if at most that is added, the sum fits.
                added = minimum(true_terms * to_score, 2**30)
                added = added - margin * (outliers_stop - blanks_stop)
                correction = correction + as_int32(added - clipped_terms * clipped_to_score)
            store(group.scores, (panel - first_panel, slot, 0), correction)
    return True


@inlined
def score_bytes(
    points: QuantizedPoints,
    group: QueryGroup,
    queries: ByteCodes,
    manhattan: bool,
    tile: np.ndarray,
    first_panel: int,
    n_panels: int,
    corrected: bool,
) -> int:
    """Score a leaf for TILE queries. If `corrected`, add to what `write_corrections` wrote.

    The columns are scored a block at a time. Under a projection, a panel is dropped as soon as all
    its points are too far from the whole tile.

    A short `tile` is followed in memory by stale members, which are scored too. Returns a bitmask
    of the panels in which a point passes for any of them.
    """
    members = tile_of(tile)
    n_words = points.words.shape[1]
    n_blocks = points.offsets.shape[1]
    bounds = gather(group.byte_bounds, members, 0)
    passing = int64(0)
    # The common case: the general loop below, for one block, storing only the scores that pass.
    if n_blocks == 1 and not (manhattan or corrected):
        query_offsets = gather(queries.offsets, members, 0)
        for panel in range(n_panels):
            source = first_panel + panel
            sums = start_dots(load(points.offsets, (source, 0, 0)), query_offsets)
            sums = add_dots(sums, points.words, source, queries.words, members, (0, n_words))
            scores = finish_dots(sums)
            if any_at_most(scores, bounds):
                store_tile(group.scores, panel, scores)
                passing |= 1 << panel
        return passing
    passing = ~(-1 << n_panels)
    for block in range(n_blocks):
        query_offsets = gather(queries.offsets, members, block)
        span = points.block_words * block, min(points.block_words * (block + 1), n_words)
        # The codes are no farther apart over the first blocks than over all. So the score so far
        # obeys the final bound, less the BLOCK_BIAS of each block that is still to come.
        n_to_come = n_blocks - 1 - block
        block_bounds = add_saturating(bounds, -BLOCK_BIAS * n_to_come)
        remaining = passing
        while remaining:
            panel = trailing_zeros(remaining)
            remaining &= remaining - 1
            source = first_panel + panel
            sums = start_dots(load(points.offsets, (source, block, 0)), query_offsets)
            if manhattan:
                sums = subtract_minima(sums, points.words, source, queries.words, members, span)
            else:
                sums = add_dots(sums, points.words, source, queries.words, members, span)
            scores = finish_dots(sums)
            if corrected or block:
                scores = add_tile(group.scores, panel, scores)
            store_tile(group.scores, panel, scores)
            # Only principal components put enough of a distance first to repay an early test.
            if points.projected or not n_to_come:
                passing ^= int64(not any_at_most(scores, block_bounds)) << panel
    return passing


@inlined
def codes_within(
    points: ByteCodes, point: int, queries: ByteCodes, query: int, steps: float
) -> bool:
    """Whether a point may be within a Euclidean distance of `steps` from a query."""
    total = zeros_int32()
    for word in range(0, points.words.shape[1], LANES):
        point_words = load(points.words, (point, word))
        total = add_squared_differences(total, point_words, load(queries.words, (query, word)))
    # The triangle inequality. The margin in the errors covers the rounding of `steps`.
    steps += item(points.errors, (point,)) + item(queries.errors, (query,))
    return lane_sum(total) <= steps * steps
