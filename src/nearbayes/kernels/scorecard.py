"""The passes of the scorecard over its rows.

Each does NumPy's operations in NumPy's order and precision, so both give the same bits. In
fitting, `shares` are the float32 probabilities, (rows, classes padded to a multiple of four).
"""

import numpy as np

from nearbayes.kernels.jit import inlined, kernel
from nearbayes.kernels.simd import (
    FLOAT64_LANES,
    item,
    lane_sum,
    load_eight,
    load_four,
    maximum,
    store,
)

_BLOCK = 1024  # rows that go through all the tables together; few enough to stay in the cache


@kernel
def gather_slopes(
    shares: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    classes: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """For each of `rows`, the gradients of up to four classes and then their curvatures."""
    for at in range(len(rows)):
        row = rows[at]
        label, weight = item(labels, (row,)), item(weights, (row,))
        for lane in range(len(classes)):
            share = item(shares, (row, classes[lane]))
            expected = weight * share
            store(slopes, (at, lane), weight * np.float32(label == classes[lane]) - expected)
            store(slopes, (at, lane + 4), expected - expected * share)


@kernel
def best_cuts(
    slots: np.ndarray,
    sizes: np.ndarray,
    rulers: np.ndarray,
    rows: np.ndarray,
    cells: np.ndarray,
    slopes: np.ndarray,
    ridge: np.float32,
    sums: np.ndarray,
    best: np.ndarray,
    gains: np.ndarray,
) -> None:
    """For each of `rulers`, write the slot after which it is best to cut every cell, and the gain.

    `sums`, (cells, 3, slots, 8), is room to add up the slopes in, and is left full of zeros. Three
    rulers go together, because one alone would keep waiting on its own last sum.
    """
    fits, last = np.empty(4 * sums.shape[2], np.float32), len(rulers) - 1
    flat, stride = sums.reshape(-1), 8 * sums.shape[2]
    starts = np.empty(len(rows), np.int32)
    for place in range(len(rows)):
        starts[place] = 3 * stride * item(cells, (rows[place],))
    for first in range(0, len(rulers), 3):
        three = rulers[first], rulers[min(first + 1, last)], rulers[min(first + 2, last)]
        along = slots[three[0]], slots[three[1]], slots[three[2]]
        _sum_slopes(along, rows, starts, slopes.reshape(-1), flat, stride)
        for at in range(3):
            size = sizes[three[at]]
            for lane in range(4 * size):
                fits[lane] = 0
            for cell in range(len(sums)):
                _add_fits(flat, (3 * cell + at) * stride, size, ridge, fits)
            winner, most = 0, np.float32(-1)
            for slot in range(size):
                fit = lane_sum(load_four(fits, (4 * slot,)))
                if fit > most:
                    winner, most = slot, fit
            # A cut after the last slot parts nothing, so it has the fit of the cells as they are.
            place = min(first + at, last)
            best[place], gains[place] = winner, most - lane_sum(load_four(fits, (4 * size - 4,)))


@inlined
def _sum_slopes(
    along: tuple[np.ndarray, np.ndarray, np.ndarray],
    rows: np.ndarray,
    starts: np.ndarray,
    slopes: np.ndarray,
    sums: np.ndarray,
    stride: int,
) -> None:
    for place in range(len(rows)):
        row, start = item(rows, (place,)), item(starts, (place,))
        slope = load_eight(slopes, (8 * place,))
        a = (start + 8 * item(along[0], (row,)),)
        b = (start + 8 * item(along[1], (row,)) + stride,)
        c = (start + 8 * item(along[2], (row,)) + 2 * stride,)
        store(sums, a, load_eight(sums, a) + slope)
        store(sums, b, load_eight(sums, b) + slope)
        store(sums, c, load_eight(sums, c) + slope)


@inlined
def _add_fits(sums: np.ndarray, start: int, size: int, ridge: np.float32, fits: np.ndarray) -> None:
    """Add the fit of one cell's two sides for a cut after each slot, and clear its sums."""
    total, end = load_eight(sums, (start,)), start + 8 * (size - 1)
    for at in range(start + 8, end + 8, 8):
        total = total + load_eight(sums, (at,))
        store(sums, (at,), total)
    pull, mass, zeros = load_four(sums, (end,)), load_four(sums, (end + 4,)), total - total
    for slot in range(size):
        at = start + 8 * slot
        low, low_mass = load_four(sums, (at,)), load_four(sums, (at + 4,))
        high, high_mass, low_mass = pull - low, mass - low_mass + ridge, low_mass + ridge
        fit = (low * low * high_mass + high * high * low_mass) / (low_mass * high_mass)
        store(fits, (4 * slot,), load_four(fits, (4 * slot,)) + fit)
        store(sums, (at,), zeros)


@kernel
def sum_by_cell(
    shares: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    cells: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums`, (3, cells, classes), the rows observed, those expected, and the curvature."""
    for row in range(len(weights)):
        cell, weight = cells[row], weights[row]
        seen = 0, cell, labels[row]
        store(sums, seen, item(sums, seen) + weight)
        for label in range(0, shares.shape[1], 4):
            share = load_four(shares, (row, label))
            expected = share * weight
            curvature = expected - expected * share
            store(sums, (1, cell, label), load_four(sums, (1, cell, label)) + expected)
            store(sums, (2, cell, label), load_four(sums, (2, cell, label)) + curvature)


@kernel
def multiply_odds(
    shares: np.ndarray, cells: np.ndarray, factors: np.ndarray, least: np.float32
) -> None:
    """Multiply each row by its cell's factors, and make it sum to 1 again."""
    for row in range(len(shares)):
        cell = cells[row]
        totals = load_four(shares, (row, 0)) * load_four(factors, (cell, 0))
        for label in range(4, shares.shape[1], 4):
            totals = totals + load_four(shares, (row, label)) * load_four(factors, (cell, label))
        total = lane_sum(totals)
        for label in range(0, shares.shape[1], 4):
            odds = load_four(shares, (row, label)) * load_four(factors, (cell, label))
            store(shares, (row, label), maximum(odds / total, least))


@kernel
def find_bins(
    numbers: np.ndarray, cuts: np.ndarray, blanks: np.ndarray, first: int, bins: np.ndarray
) -> None:
    """`cuts` is (columns, 256), padded with infinity, so a search is eight steps and no branch."""
    for start in range(0, len(numbers), _BLOCK):
        for column in range(len(cuts)):
            for row in range(start, min(start + _BLOCK, len(numbers))):
                value, below = item(numbers, (row, column)), 0
                for stride in (128, 64, 32, 16, 8, 4, 2, 1):
                    below += stride * (item(cuts, (column, below + stride - 1)) < value)
                found = first + below if value == value else blanks[column]
                store(bins, (column, row), np.int32(found))


@kernel
def sum_points(
    bins: np.ndarray, layout: np.ndarray, offsets: np.ndarray, points: np.ndarray, sums: np.ndarray
) -> None:
    """Add to `sums` the line of `points` that each table has for each row. See `Lookup`."""
    for start in range(0, len(sums), _BLOCK):
        stop = min(start + _BLOCK, len(sums))
        for table in range(len(layout)):
            columns = layout[table, 0, 0], layout[table, 0, 1], layout[table, 0, 2]
            starts = layout[table, 1, 0], layout[table, 1, 1], layout[table, 1, 2]
            if points.shape[1] == 1:
                for row in range(start, stop):
                    line = _line(bins, row, columns, starts, offsets)
                    store(sums, (row, 0), item(sums, (row, 0)) + item(points, (line, 0)))
                continue
            for row in range(start, stop):
                line = _line(bins, row, columns, starts, offsets)
                for at in range(0, points.shape[1], FLOAT64_LANES):
                    total = load_eight(sums, (row, at)) + load_eight(points, (line, at))
                    store(sums, (row, at), total)


@inlined
def _line(
    bins: np.ndarray,
    row: int,
    columns: tuple[int, int, int],
    starts: tuple[int, int, int],
    offsets: np.ndarray,
) -> int:
    return (
        item(offsets, (starts[0] + item(bins, (columns[0], row)),))
        + item(offsets, (starts[1] + item(bins, (columns[1], row)),))
        + item(offsets, (starts[2] + item(bins, (columns[2], row)),))
    )
