"""The exact side of a search: distances in float64, and each query's k smallest."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from nearbayes.core.codes import BLANK
from nearbayes.kernels.jit import inlined, kernel
from nearbayes.kernels.search.kdtree import FloatMatrix, KDTree
from nearbayes.kernels.simd import (
    FLOAT64_LANES,
    absolute,
    item,
    lane_sum,
    load_eight,
    load_masked,
    maximum,
    minimum,
    shift_in,
    store,
    where,
    zeros_float64,
)

_SKIP_STRIDE = 16 * FLOAT64_LANES  # With a large k, an insertion skips runs of this many slots.


class TopK(NamedTuple):
    """What a group of queries has found so far.

    A sorted array takes the place of the usual heap, since SIMD inserts into it without a branch.
    It holds distances only. The points are in the log, which has an entry for every point that was
    within a query's radius when it was met, so that no tie is lost.
    """

    k: int
    tie_ratio: float  # The radius is the k-th rdist times this.
    smallest: np.ndarray  # (members, k padded to whole vectors): the smallest rdists, in order
    log_members: np.ndarray
    log_points: np.ndarray
    log_rdists: np.ndarray
    bucket_starts: np.ndarray  # scratch for sorting the log: members * (k + 1) + 1 long


class SearchResults(NamedTuple):
    """Query i has the entries from `starts[i]` to `starts[i + 1]`."""

    starts: np.ndarray
    rows: np.ndarray
    counts: np.ndarray
    rdists: np.ndarray


@inlined
def exact_rdist(tree: KDTree, queries: FloatMatrix, query: int, row: int) -> float:
    """The distance that defines the answer. `BruteForceSearch` rounds in exactly the same way."""
    n_columns = len(tree.weights)
    total = zeros_float64()
    for column in range(0, tree.n_numbers, FLOAT64_LANES):
        remaining = tree.n_numbers - column
        difference = load_masked(queries, (query, column), remaining)
        difference = difference - load_masked(tree.data, (row, column), remaining)
        difference = difference * load_masked(tree.weights, (column,), remaining)
        term = absolute(difference) if tree.manhattan else difference * difference
        total = total + maximum(term, 0)  # A blank's NaN becomes 0.
    for column in range(tree.n_numbers, n_columns, FLOAT64_LANES):
        remaining = n_columns - column
        value = load_masked(queries, (query, column), remaining)
        codes = load_masked(tree.data, (row, column), remaining)
        to_blank = load_masked(queries, (query, column + n_columns - tree.n_numbers), remaining)
        term = where(codes == BLANK, to_blank, 1) * load_masked(tree.weights, (column,), remaining)
        total = total + where(value == value, where(codes == value, 0, term), 0)
    return lane_sum(total)


@inlined
def distance_of(space: Any, rdist: float) -> float:
    """As `MetricSpace.distances`, for anything that has the fields `manhattan` and `unit`."""
    return (rdist if space.manhattan else np.sqrt(rdist)) * space.unit


@inlined
def radius_of(top_k: TopK, member: int) -> float:
    return item(top_k.smallest, (member, top_k.k - 1)) * top_k.tie_ratio


@inlined
def push(top_k: TopK, entry: int, member: int, point: int, rdist: float, count: int) -> None:
    """Log a point, and insert its rdist once for each of the `count` rows that it stands for."""
    top_k.log_members[entry] = member
    top_k.log_points[entry] = point
    top_k.log_rdists[entry] = rdist
    insert_copies(top_k, member, rdist, count)


@inlined
def insert_copies(top_k: TopK, member: int, rdist: float, count: int) -> None:
    while count and rdist < item(top_k.smallest, (member, top_k.k - 1)):
        insert(top_k, member, rdist)
        count -= 1


@inlined
def insert(top_k: TopK, member: int, rdist: float) -> None:
    """Insert without a branch: each slot takes the median of itself, the one before and `rdist`."""
    previous = zeros_float64()
    slot = 0
    for last in range(_SKIP_STRIDE - 1, top_k.k - 1, _SKIP_STRIDE):
        slot += _SKIP_STRIDE * (item(top_k.smallest, (member, last)) <= rdist)
    while slot < top_k.k:
        current = load_eight(top_k.smallest, (member, slot))
        medians = maximum(shift_in(previous, current), minimum(current, rdist))
        store(top_k.smallest, (member, slot), medians)
        previous = current
        slot += FLOAT64_LANES


@inlined
def write_results(
    tree: KDTree, top_k: TopK, n_logged: int, first_query: int, n_members: int, out: SearchResults
) -> bool:
    """Copy the logged points within the final radius to `out`. Returns whether they fitted.

    A counting sort orders them. Its key is the query, and the rdist's rank among the smallest.
    """
    n_kept = 0
    for entry in range(n_logged):
        member = item(top_k.log_members, (entry,))
        rdist = item(top_k.log_rdists, (entry,))
        target = uint64(n_kept)
        top_k.log_members[target] = member
        top_k.log_points[target] = top_k.log_points[entry]
        top_k.log_rdists[target] = rdist
        n_kept += rdist <= radius_of(top_k, int64(member))
    if out.starts[first_query] + n_kept > len(out.rdists):
        return False

    starts = top_k.bucket_starts
    buckets = top_k.log_members  # Each entry's bucket overwrites its member.
    n_ranks = top_k.k + 1
    for bucket in range(n_members * n_ranks + 1):
        starts[bucket] = 0
    for entry in range(n_kept):
        member = top_k.log_members[entry]
        rdist = top_k.log_rdists[entry]
        rank = 0
        span = n_ranks
        while span > 1:  # a binary search
            half = span >> 1
            rank += half * (item(top_k.smallest, (member, rank + half - 1)) < rdist)
            span -= half
        buckets[entry] = member * n_ranks + rank
        starts[member * n_ranks + rank + 1] += 1
    starts[0] = out.starts[first_query]
    for bucket in range(n_members * n_ranks):
        starts[bucket + 1] += starts[bucket]
    for n_done in range(1, n_members + 1):
        out.starts[first_query + n_done] = starts[n_done * n_ranks]
    for entry in range(n_kept):
        position = starts[buckets[entry]]
        point = top_k.log_points[entry]
        starts[buckets[entry]] += 1
        out.rows[position] = tree.rows[point]
        out.rdists[position] = top_k.log_rdists[entry]
        out.counts[position] = tree.counts[point] if len(tree.counts) else 1
    return True


@kernel
def take_first_k(
    starts: np.ndarray,
    rows: np.ndarray,
    distances: np.ndarray,
    next_duplicate: np.ndarray,
    out_distances: np.ndarray,
    out_rows: np.ndarray,
) -> None:
    """Fill the (queries, k) outputs from neighbourhoods, by distance and then row number."""
    for query in range(len(out_rows)):
        entries = slice(starts[query], starts[query + 1])
        sort_first_k(
            rows[entries], distances[entries], next_duplicate, query, out_distances, out_rows
        )


@inlined
def sort_first_k(
    rows: np.ndarray,
    distances: np.ndarray,
    next_duplicate: np.ndarray,
    query: int,
    out_distances: np.ndarray,
    out_rows: np.ndarray,
) -> None:
    """Fill one query's outputs by an insertion sort, expanding each entry to its duplicate rows."""
    k = out_rows.shape[1]
    n_filled = 0
    for entry in range(len(rows)):
        distance = distances[entry]
        row = rows[entry]
        while True:
            slot = n_filled
            while slot and (
                out_distances[query, slot - 1] > distance
                or (out_distances[query, slot - 1] == distance and out_rows[query, slot - 1] > row)
            ):
                if slot < k:
                    out_distances[query, slot] = out_distances[query, slot - 1]
                    out_rows[query, slot] = out_rows[query, slot - 1]
                slot -= 1
            if slot == k:
                break
            out_distances[query, slot] = distance
            out_rows[query, slot] = row
            n_filled += n_filled < k
            row = next_duplicate[row] if len(next_duplicate) else 0
            if not row:
                break
