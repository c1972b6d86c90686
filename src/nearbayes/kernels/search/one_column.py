"""Search in one column: a binary search of the sorted points, and a merge outwards from there."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from nearbayes.kernels.jit import inlined, kernel
from nearbayes.kernels.search.top_k import SearchResults, distance_of, sort_first_k
from nearbayes.kernels.simd import item, prefetch

_PREFETCH_DISTANCE = 4  # in queries


class SortedColumn(NamedTuple):
    values: np.ndarray  # float64: the points in order, between -inf and inf
    rows: np.ndarray  # the other fields are as in `LowDimensionalTree`
    counts: np.ndarray
    next_duplicate: np.ndarray
    manhattan: bool
    tie_ratio: float
    unit: float
    weight: float


@kernel
def search_one_column(
    column_fields: tuple,
    queries: np.ndarray,
    k: int,
    floats: np.ndarray,
    integers: np.ndarray,
    out_distances: np.ndarray,
    out_rows: np.ndarray,
) -> int:
    """The arguments and the result are those of `search_low_dimensional`."""
    column = SortedColumn(*column_fields)
    positions = integers[0]
    results = SearchResults(integers[5], integers[6], integers[7], floats[3])
    results.starts[0] = 0
    max_rdist = 0.0
    _find_positions(column.values, queries, positions)
    for query in range(len(queries)):
        upcoming = item(positions, (min(query + _PREFETCH_DISTANCE, len(queries) - 1),))
        prefetch(column.rows, (upcoming,))
        start = int64(0) if len(out_rows) else int64(item(results.starts, (query,)))
        value = item(queries, (query, 0))
        stop = _merge_outwards(column, value, item(positions, (query,)), k, results, start)
        if stop < 0:
            return query
        if not len(out_rows):
            results.starts[uint64(query + 1)] = stop
            continue
        max_rdist = max(max_rdist, item(results.rdists, (stop - 1,)))
        _write_first_k(column, results, stop, query, out_distances, out_rows)
        floats[3, 0] = max_rdist
    return len(queries)


@inlined
def _find_positions(values: np.ndarray, queries: np.ndarray, positions: np.ndarray) -> None:
    """How many points are below each query. All take a step together, so their waits overlap."""
    for query in range(uint64(len(queries))):
        positions[query] = 0
    span = len(values) - 1
    while span > 1:
        half = span >> 1
        for query in range(uint64(len(queries))):
            is_below = item(values, (positions[query] + half,)) < item(queries, (query, 0))
            positions[query] += half * is_below
        span -= half


@inlined
def _merge_outwards(
    column: SortedColumn, value: float, position: int, k: int, out: SearchResults, start: int
) -> int:
    """Append the points within the radius, nearest first. Returns their stop, or -1 if out of room.

    An rdist never falls as the gap grows, even with rounding, so comparing the gaps is enough.
    """
    n_points = len(column.rows)
    left = int64(position)  # the next place in `values` on each side
    right = left + 1
    stop = start
    n_missing = k
    radius = np.inf
    while right - left <= n_points:
        left_gap = value - item(column.values, (left,))
        right_gap = item(column.values, (right,)) - value
        # A gap may be infinite or NaN, so the ends are known by their places.
        goes_left = ((left_gap <= right_gap) & (left > 0)) | (right > n_points)
        place = left if goes_left else right
        left -= goes_left
        right += not goes_left
        difference = (value - item(column.values, (place,))) * column.weight
        term = abs(difference) if column.manhattan else difference * difference
        rdist = term if term > 0 else 0.0  # A blank's NaN becomes 0.
        if rdist > radius:
            break
        if stop == len(out.rdists):
            return -1
        count = item(column.counts, (place - 1,)) if len(column.counts) else 1
        out.rows[uint64(stop)] = item(column.rows, (place - 1,))
        out.counts[uint64(stop)] = count
        out.rdists[uint64(stop)] = rdist
        stop += 1
        if 0 < n_missing <= count:
            radius = rdist * column.tie_ratio
        n_missing -= count
    return stop


@inlined
def _write_first_k(
    column: SortedColumn,
    results: SearchResults,
    n_entries: int,
    query: int,
    out_distances: np.ndarray,
    out_rows: np.ndarray,
) -> None:
    """Turn one query's entries into its first k rows. Without ties, they are those already."""
    distances = results.rdists
    has_ties = n_entries != out_rows.shape[1]
    previous = -1.0
    for entry in range(uint64(n_entries)):
        distance = distance_of(column, results.rdists[entry])
        distances[entry] = distance
        has_ties |= (distance == previous) | (results.counts[entry] > 1)
        previous = distance
        if not has_ties:
            out_distances[uint64(query), entry] = distance
            out_rows[uint64(query), entry] = results.rows[entry]
    if has_ties:
        entries = results.rows[:n_entries], distances
        sort_first_k(*entries, column.next_duplicate, query, out_distances, out_rows)
