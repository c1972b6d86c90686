"""The scorecard's binning and table lookup. The twins are beside their callers."""

import numpy as np

from nearbayes.kernels.jit import inlined, kernel
from nearbayes.kernels.simd import FLOAT64_LANES, item, load_eight, store

_BLOCK = 1024  # rows that go through all the tables together; few enough to stay in the cache


@kernel
def find_bins(
    numbers: np.ndarray, edges: np.ndarray, blank_bins: np.ndarray, first_bin: int, bins: np.ndarray
) -> None:
    """`edges` is (columns, 256), padded with infinity, so a search is eight steps and no branch."""
    for start in range(0, len(numbers), _BLOCK):
        for column in range(len(edges)):
            for row in range(start, min(start + _BLOCK, len(numbers))):
                value = item(numbers, (row, column))
                below = 0
                for stride in (128, 64, 32, 16, 8, 4, 2, 1):
                    below += stride * (item(edges, (column, below + stride - 1)) < value)
                bin_index = first_bin + below if value == value else blank_bins[column]
                store(bins, (column, row), np.int32(bin_index))


@kernel
def sum_points(
    bins: np.ndarray, layout: np.ndarray, offsets: np.ndarray, points: np.ndarray, sums: np.ndarray
) -> None:
    """Add to `sums` the points of each row's cell in every table. See `PackedTables`."""
    for start in range(0, len(sums), _BLOCK):
        stop = min(start + _BLOCK, len(sums))
        for table in range(len(layout)):
            columns = layout[table, 0, 0], layout[table, 0, 1], layout[table, 0, 2]
            starts = layout[table, 1, 0], layout[table, 1, 1], layout[table, 1, 2]
            if points.shape[1] == 1:
                for row in range(start, stop):
                    cell = _cell_index(bins, row, columns, starts, offsets)
                    store(sums, (row, 0), item(sums, (row, 0)) + item(points, (cell, 0)))
                continue
            for row in range(start, stop):
                cell = _cell_index(bins, row, columns, starts, offsets)
                for output in range(0, points.shape[1], FLOAT64_LANES):
                    total = load_eight(sums, (row, output)) + load_eight(points, (cell, output))
                    store(sums, (row, output), total)


@inlined
def _cell_index(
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
