"""Cheap scores for many rows at once, each with a bound that no near row can exceed.

A score is an int32, smaller for nearer rows. Floats that are not negative sort as their bits do,
so one loop can select from both screens. A NaN in a query skips its column.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float32, float64, int64, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from nearbayes.kernels.compiler import step
from nearbayes.kernels.tree import BLANK, Grid, Tree, clip, round_to_grid, screen_coordinate
from nearbayes.kernels.vectors import (
    BYTE_EDGE,
    LANES,
    add_byte_dots,
    any_at_most,
    bits,
    item,
    larger,
    load,
    magnitude,
    multiply_add,
    prefetch,
    store,
    where,
    zeros,
)

TILE = 6  # Queries that share each load of the byte screen.
ROUNDING = 2.0**-24  # Of one float32 operation, relative.
NEVER = 2**31 - 1  # A score above every bound.


class Group(NamedTuple):
    """Queries that walk the tree together, as the screens need them."""

    floats: np.ndarray  # (columns + categories, queries) float32: coordinates, then blank costs
    slack: np.ndarray  # how far rounding to float32 can move a distance
    float_bounds: np.ndarray  # float32
    float_bound_bits: np.ndarray  # the same memory as int32
    words: np.ndarray  # (queries, columns / 4) int32: four bytes, each minus its value
    grid_slack: np.ndarray  # how far rounding to the grid can move a distance, in steps
    offsets: np.ndarray  # the part of a byte score that depends on the query alone
    byte_bounds: np.ndarray  # int32
    likely_bounds: np.ndarray  # the same without `grid_slack`: a row above it is probably far
    scores: np.ndarray  # (panels, TILE, LANES) int32: one leaf's, a line for each query of a tile
    hits: np.ndarray  # `panel * 8 + line` wherever some score is within its query's bound


@step
def prepare(tree: Tree, grid: Grid, queries: np.ndarray, group: Group, at: int) -> None:
    """Take in one query. Its `grid_slack` is NaN if bytes cannot serve it."""
    columns, length = len(tree.weights), 0.0
    for column in range(tree.numbers):
        value = screen_coordinate(queries[at, column], tree.centers[column], tree.weights[column])
        group.floats[column, at] = value
        if value == value:
            length += abs(float64(value)) if tree.manhattan else float64(value) * value
    for column in range(tree.numbers, columns):
        blank = column + columns - tree.numbers
        group.floats[column, at] = queries[at, column]
        group.floats[blank, at] = queries[at, blank] * tree.weights[column]
    # Rounding moves the query q by at most u|q|, where u is ROUNDING, and a row at distance r by
    # at most u(|q| + r); `tighten` covers the u r. The factor 3, not 2, leaves room for float64's
    # own rounding. Underflow loses under 1e-37 a column, whose root stays below 1e-15.
    length = length if tree.manhattan else np.sqrt(length)
    group.slack[at] = 3 * ROUNDING * length + 1e-15

    error, offset, word = 0.0, 0.0, 0
    for column in range(len(grid.origin)):
        value, moved = round_to_grid(group.floats[column, at], grid.origin[column], grid.density)
        error += moved
        offset += value * (BYTE_EDGE + value / 2)
        word = (word if column & 3 else 0) | (-value & 255) << 8 * (column & 3)
        group.words[at, column >> 2] = word
    group.grid_slack[at] = np.sqrt(error) + grid.error if len(grid.origin) else np.nan
    group.offsets[at] = offset
    group.float_bounds[at] = group.likely_bounds[at] = np.inf
    group.byte_bounds[at] = NEVER - 1


@step
def tighten(tree: Tree, grid: Grid, group: Group, at: int, cost: float) -> None:
    """Set a query's bounds so that every row of at most this exact cost passes both screens."""
    # A float32 score rounds at most columns + 3 times along any path: the difference (twice,
    # being squared), the product and the sums. Five more cover the row's own u r, squared, and
    # storing the bound. Doubling covers the products of those errors, below 2^23 columns.
    growth = 1 + 2 * ROUNDING * (len(tree.weights) + 8)
    if tree.manhattan:
        group.float_bounds[at] = (cost + group.slack[at]) * growth
        return
    reach = np.sqrt(cost) + group.slack[at]
    group.float_bounds[at] = reach * reach * growth
    # By the triangle inequality the grid points q and x are at most `steps` apart. A byte score
    # is floor(|x|^2 / 2) - q.(x + BYTE_EDGE), exactly, and so at most |q - x|^2 / 2 - offset.
    radius = reach * growth * grid.density
    steps = radius + group.grid_slack[at]
    group.likely_bounds[at] = radius * radius / 2 - group.offsets[at]
    if steps == steps:
        group.byte_bounds[at] = clip(steps * steps / 2 - group.offsets[at] + 2, NEVER - 1)


@step
def reach_box(tree: Tree, group: Group, node: int, first: int) -> int:
    """Bits for those of LANES queries, from `first`, that may have a near row under the node.

    No term exceeds that of any row in the box, and rounding keeps that order.
    """
    total = zeros()
    for column in range(tree.numbers):
        value = load(group.floats, (column, first))
        below = item(tree.boxes, (node, 0, column)) - value
        gap = larger(larger(below, value - item(tree.boxes, (node, 1, column))), 0)
        total = total + gap if tree.manhattan else multiply_add(gap, gap, total)
    for column in range(tree.numbers, len(tree.weights)):
        lowest = item(tree.boxes, (node, 0, column))
        if lowest != BLANK:
            value = load(group.floats, (column, first))
            gap = larger(lowest - value, value - item(tree.boxes, (node, 1, column)))
            total = where(0.5 <= gap, total + tree.weights[column], total)  # noqa: SIM300
    return bits(total <= load(group.float_bounds, (first,)))


@step
def _note(group: Group, hits: int, place: int, scores: Any, bound: int) -> int:
    """With no branch: the place is always written, and counted only if it is a hit."""
    group.hits[uint64(hits)] = place
    return hits + any_at_most(scores, bound)


@step
def score_floats(tree: Tree, group: Group, at: int, start: int, stop: int) -> int:
    """Score the panels that hold these rows for one query. Returns the number of hits."""
    columns, first, hits = len(tree.weights), start // LANES, int64(0)
    for panel in range(first, (stop - 1) // LANES + 1):
        total = zeros()
        for column in range(tree.numbers):
            value = item(group.floats, (column, at))
            if value == value:
                gap = load(tree.floats, (panel, column, 0)) - value
                total = total + magnitude(gap) if tree.manhattan else multiply_add(gap, gap, total)
        for column in range(tree.numbers, columns):
            value = item(group.floats, (column, at))
            if value == value:
                codes = load(tree.floats, (panel, column, 0))
                blank = item(group.floats, (column + columns - tree.numbers, at))
                cost = where(codes == BLANK, blank, float32(tree.weights[column]))
                total = where(codes == value, total, total + cost)
        store(group.scores, (panel - first, 0, 0), total)
        hits = _note(group, hits, 8 * (panel - first), total, group.float_bound_bits[at])
    return hits


@step
def score_bytes(
    tree: Tree, grid: Grid, group: Group, tile: np.ndarray, start: int, stop: int
) -> int:
    """The same for TILE queries at once. A short `tile` is followed in memory by stale queries."""
    p, q, r = item(tile, (0,)), item(tile, (1,)), item(tile, (2,))
    s, t, u = item(tile, (3,)), item(tile, (4,)), item(tile, (5,))
    first, bounds, hits = start // LANES, group.byte_bounds, int64(0)
    for panel in range(first, (stop - 1) // LANES + 1):
        a = b = c = d = e = f = load(grid.half_norms, (panel, 0))
        for word in range(grid.words.shape[1]):
            rows = load(grid.words, (panel, word, 0))
            a = add_byte_dots(a, rows, item(group.words, (p, word)))
            b = add_byte_dots(b, rows, item(group.words, (q, word)))
            c = add_byte_dots(c, rows, item(group.words, (r, word)))
            d = add_byte_dots(d, rows, item(group.words, (s, word)))
            e = add_byte_dots(e, rows, item(group.words, (t, word)))
            f = add_byte_dots(f, rows, item(group.words, (u, word)))
        place, before = 8 * (panel - first), hits
        hits = _note(group, hits, place, a, item(bounds, (p,)))
        hits = _note(group, hits, place + 1, b, item(bounds, (q,)))
        hits = _note(group, hits, place + 2, c, item(bounds, (r,)))
        hits = _note(group, hits, place + 3, d, item(bounds, (s,)))
        hits = _note(group, hits, place + 4, e, item(bounds, (t,)))
        hits = _note(group, hits, place + 5, f, item(bounds, (u,)))
        if hits > before:  # On few columns, storing takes half as long as scoring.
            for line, scores in enumerate((a, b, c, d, e, f)):
                store(group.scores, (panel - first, line, 0), scores)

    # Asking now for a row of each hit lets the waits for memory overlap.
    for hit in range(hits):
        panel, line = group.hits[hit] >> 3, group.hits[hit] & 7
        passing = load(group.scores, (panel, line, 0)) <= item(bounds, (item(tile, (line,)),))
        point = (first + panel) * LANES + trailing_zeros(bits(passing))
        for column in range(0, min(len(tree.weights), 128), 8):
            prefetch(tree.points, (point, column))
    return hits
