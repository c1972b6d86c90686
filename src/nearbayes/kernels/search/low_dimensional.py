"""A kd-tree search for 2 to 6 columns, where a query meets too few points for a filter to pay.

Each query traverses the tree alone, bottom-up from its leaf, and computes exact distances to a
whole leaf at a time. So it is the only member, 0, of its `TopK`.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from nearbayes.kernels.jit import inlined, kernel
from nearbayes.kernels.search.kdtree import CHILD, COLUMN, PARENT, START, STOP
from nearbayes.kernels.search.sorting import sort_lanes
from nearbayes.kernels.search.top_k import (
    SearchResults,
    TopK,
    distance_of,
    insert,
    insert_copies,
    radius_of,
    sort_first_k,
    write_results,
)
from nearbayes.kernels.simd import (
    FLOAT64_LANES,
    absolute,
    bitmask,
    item,
    lane_sum,
    load_masked,
    loader,
    maximum,
    popcount,
    prefetch,
    store,
    where,
    zeros_float64,
)

MAX_COLUMNS = 6
LEAF_SIZE = 32
_LEAF_ROW = 2  # The row of `TopK.smallest` that holds a leaf's rdists, to read them one by one.
_LANE_NUMBERS = np.arange(LEAF_SIZE, dtype=np.int32)
_PREFETCH_DISTANCE = 2  # in queries
_RANK_LANES = 16
_load_leaf = loader(LEAF_SIZE)
_load_for_rank = loader(_RANK_LANES)


class LowDimensionalTree(NamedTuple):
    columns: np.ndarray  # (columns, points and LEAF_SIZE more) float64
    rows: np.ndarray  # as in `KDTree`
    counts: np.ndarray  # with LEAF_SIZE more, unless it is empty
    next_duplicate: np.ndarray  # as in `Neighborhoods`
    manhattan: bool
    tie_ratio: float  # as in `MetricSpace`
    unit: float
    weights: np.ndarray
    nodes: np.ndarray
    thresholds: np.ndarray
    boxes: np.ndarray  # (nodes, 2, columns) float64


@kernel
def search_low_dimensional(
    tree_fields: tuple,
    queries: np.ndarray,
    k: int,
    floats: np.ndarray,
    integers: np.ndarray,
    out_distances: np.ndarray,
    out_rows: np.ndarray,
) -> int:
    """Find the points within each query's radius. Returns how many queries there was room for.

    For a few queries, passing the arguments takes as long as the search. So the tree comes as a
    plain tuple, and the scratch arrays as the 4 rows of `floats` and the 8 rows of `integers`.

    If the outputs are not empty, they receive each query's first k rows, and `floats[-1, 0]` the
    largest radius. Otherwise the last rows of the scratch receive the fields of `SearchResults`.
    """
    tree = LowDimensionalTree(*tree_fields)
    top_k = TopK(k, tree.tie_ratio, floats, integers[0], integers[1], floats[1], integers[2])
    leaves = integers[3]
    stack = integers[4]
    results = SearchResults(integers[5], integers[6], integers[7], floats[3])
    results.starts[0] = 0
    floats[3, 0] = 0
    _find_leaves(tree.nodes, tree.thresholds, queries, leaves)
    for query in range(len(queries)):
        _prefetch_leaf(tree, item(leaves, (min(query + _PREFETCH_DISTANCE, len(queries) - 1),)))
        n_logged = _traverse(tree, top_k, stack, queries, query, item(leaves, (query,)))
        if n_logged < 0:
            return query
        if len(out_rows):
            floats[3, 0] = max(floats[3, 0], radius_of(top_k, int64(0)))
            if not _write_by_rank(tree, top_k, n_logged, query, out_distances, out_rows):
                _write_tied(tree, top_k, n_logged, query, out_distances, out_rows)
            continue
        top_k.log_members[:n_logged] = 0
        if not write_results(tree, top_k, n_logged, query, int64(1), results):  # type: ignore[arg-type]
            return query
    return len(queries)


@inlined
def _find_leaves(
    nodes: np.ndarray, thresholds: np.ndarray, queries: np.ndarray, leaves: np.ndarray
) -> None:
    """All queries descend a level together, so that their waits for memory overlap."""
    for query in range(uint64(len(queries))):
        leaves[query] = 0
    descending = True
    while descending:
        descending = False
        for query in range(uint64(len(queries))):
            node = leaves[query]
            child = item(nodes, (node, CHILD))
            if child:
                value = item(queries, (query, item(nodes, (node, COLUMN))))
                leaves[query] = child + (value >= item(thresholds, (node,)))
                descending = True


@inlined
def _prefetch_leaf(tree: LowDimensionalTree, leaf: int) -> None:
    start = item(tree.nodes, (leaf, START))
    prefetch(tree.boxes, (leaf, 0, 0))
    _prefetch_rows(tree, int64(start))
    column = 0
    while column < len(tree.weights):
        for offset in range(0, LEAF_SIZE, FLOAT64_LANES):
            prefetch(tree.columns, (column, start + offset))
        column += 1


@inlined
def _prefetch_rows(tree: LowDimensionalTree, start: int) -> None:
    prefetch(tree.rows, (start,))
    prefetch(tree.rows, (start + LEAF_SIZE // 2,))


@inlined
def _traverse(
    tree: LowDimensionalTree,
    top_k: TopK,
    stack: np.ndarray,
    queries: np.ndarray,
    query: int,
    leaf: int,
) -> int:
    """Search the query's leaf, then the sibling of each node above it.

    The distance to a threshold or a box is a lower bound. It is computed as the distance to a point
    is, so rounding keeps their order. Returns the log's length, or -1 if the log is full.
    """
    n_columns = len(tree.weights)
    nodes = tree.nodes
    values = load_masked(queries, (query, 0), n_columns)
    weights = load_masked(tree.weights, (0,), n_columns)
    node = int64(leaf)
    ancestor = int64(leaf)  # the highest node reached on the way up
    depth = uint64(0)
    n_logged = int64(0)
    while True:
        child = item(nodes, (node, CHILD))
        if child:
            value = item(queries, (query, item(nodes, (node, COLUMN))))
            goes_right = value >= item(tree.thresholds, (node,))
            stack[depth] = child + 1 - goes_right
            depth += uint64(1)
            node = child + goes_right
            continue

        if n_logged + LEAF_SIZE > len(top_k.log_rdists):
            return -1
        start = int64(item(nodes, (node, START)))
        size = item(nodes, (node, STOP)) - start
        rdists = _leaf_rdists(tree, start, queries, query)
        _prefetch_rows(tree, start)
        if n_logged:
            n_logged = _insert_leaf(tree, top_k, rdists, start, size, n_logged)
        else:
            _sort_first_leaf(tree, top_k, rdists, start, size)
            n_logged = size
        radius = radius_of(top_k, int64(0))

        # Find the next node that cannot be pruned.
        while True:
            if depth:
                depth -= uint64(1)
                node = stack[depth]
            elif ancestor:
                node = ((ancestor - 1) ^ 1) + 1  # Its sibling: pairs start from an odd number.
                ancestor = item(nodes, (ancestor, PARENT))
                column = item(nodes, (ancestor, COLUMN))
                to_split = item(queries, (query, column)) - item(tree.thresholds, (ancestor,))
                to_split *= item(tree.weights, (column,))
                if (abs(to_split) if tree.manhattan else to_split * to_split) > radius:
                    continue
            else:
                return n_logged
            below = load_masked(tree.boxes, (node, 0, 0), n_columns) - values
            above = values - load_masked(tree.boxes, (node, 1, 0), n_columns)
            to_box = maximum(maximum(below, above), 0)
            if lane_sum(_terms(to_box * weights, tree.manhattan)) <= radius:
                break


@inlined
def _sort_first_leaf(
    tree: LowDimensionalTree, top_k: TopK, rdists: Any, start: int, size: int
) -> None:
    """Start the top k. Every point counts, so one sort is quicker than inserting each."""
    lanes = _load_leaf(_LANE_NUMBERS, (0,))
    store(top_k.log_rdists, (0,), rdists)
    store(top_k.log_points, (0,), lanes + start)
    store(top_k.smallest, (0, 0), sort_lanes(where(lanes <= size - 1, rdists, np.inf)))
    for slot in range(LEAF_SIZE, top_k.k, FLOAT64_LANES):
        store(top_k.smallest, (0, slot), zeros_float64() + np.inf)
    if len(tree.counts):
        single = bitmask(_load_leaf(tree.counts, (start,)) <= 1)
        repeated = ~single & ~(-1 << size)
        while repeated:
            lane = trailing_zeros(repeated)
            repeated &= repeated - 1
            n_copies = item(tree.counts, (start + lane,)) - 1
            insert_copies(top_k, int64(0), item(top_k.log_rdists, (lane,)), n_copies)


@inlined
def _insert_leaf(
    tree: LowDimensionalTree, top_k: TopK, rdists: Any, start: int, size: int, n_logged: int
) -> int:
    """Log and insert a leaf's points that are within the radius. Returns the log's new length."""
    store(top_k.smallest, (_LEAF_ROW, 0), rdists)
    lanes = bitmask(rdists <= radius_of(top_k, int64(0))) & ~(-1 << size)
    while lanes:
        lane = trailing_zeros(lanes)
        lanes &= lanes - 1
        rdist = item(top_k.smallest, (_LEAF_ROW, lane))
        top_k.log_points[uint64(n_logged)] = start + lane
        top_k.log_rdists[uint64(n_logged)] = rdist
        n_logged += 1
        insert(top_k, int64(0), rdist)
        if len(tree.counts):
            insert_copies(top_k, int64(0), rdist, item(tree.counts, (start + lane,)) - 1)
    return n_logged


@inlined
def _write_by_rank(
    tree: LowDimensionalTree,
    top_k: TopK,
    n_logged: int,
    query: int,
    out_distances: np.ndarray,
    out_rows: np.ndarray,
) -> bool:
    """Write a query's first k rows unless there are ties. Returns whether it did.

    With no ties, a row's rank is the number of smaller rdists.
    """
    has_ties = False
    previous = -1.0
    for slot in range(uint64(top_k.k)):
        distance = distance_of(tree, top_k.smallest[0, slot])
        out_distances[uint64(query), slot] = distance
        has_ties |= distance == previous
        previous = distance
    if has_ties:
        return False
    n_within = 0
    for block in range(0, n_logged, LEAF_SIZE):
        within = bitmask(_load_leaf(top_k.log_rdists, (block,)) <= radius_of(top_k, int64(0)))
        within &= ~(-1 << min(n_logged - block, LEAF_SIZE))
        n_within += popcount(within)
        while within:
            entry = block + trailing_zeros(within)
            within &= within - 1
            rank = _rank(top_k, item(top_k.log_rdists, (entry,)))
            row = item(tree.rows, (item(top_k.log_points, (entry,)),))
            out_rows[uint64(query), uint64(rank)] = row
    return n_within == top_k.k


@inlined
def _rank(top_k: TopK, rdist: float) -> int:
    """How many of the first k - 1 rdists are smaller."""
    first = 0
    while True:
        not_smaller = bitmask(rdist <= _load_for_rank(top_k.smallest, (0, first)))
        rank = first + trailing_zeros(not_smaller | 1 << _RANK_LANES)
        first += _RANK_LANES
        if first >= top_k.k or not_smaller:
            return min(rank, top_k.k - 1)


@inlined
def _write_tied(
    tree: LowDimensionalTree,
    top_k: TopK,
    n_logged: int,
    query: int,
    out_distances: np.ndarray,
    out_rows: np.ndarray,
) -> None:
    """Turn the log into rows and distances, and sort a query's first k rows out of them."""
    rows = top_k.log_points
    distances = top_k.log_rdists
    radius = radius_of(top_k, int64(0))
    n_kept = uint64(0)
    for entry in range(uint64(n_logged)):
        rdist = top_k.log_rdists[entry]
        if rdist <= radius:
            rows[n_kept] = item(tree.rows, (top_k.log_points[entry],))
            distances[n_kept] = distance_of(tree, rdist)
            n_kept += uint64(1)
    sort_first_k(rows[:n_kept], distances, tree.next_duplicate, query, out_distances, out_rows)


@inlined
def _terms(differences: Any, manhattan: bool) -> Any:
    """What each difference adds to an rdist. A blank's NaN adds 0."""
    return maximum(absolute(differences) if manhattan else differences * differences, 0)


@inlined
def _column_terms(
    tree: LowDimensionalTree, start: int, queries: np.ndarray, query: int, column: int
) -> Any:
    differences = item(queries, (query, column)) - _load_leaf(tree.columns, (column, start))
    return _terms(differences * item(tree.weights, (column,)), tree.manhattan)


@inlined
def _leaf_rdists(tree: LowDimensionalTree, start: int, queries: np.ndarray, query: int) -> Any:
    """The columns are summed as `exact_rdist` sums its lanes: ((0 + 4) + 2) + ((1 + 5) + 3)."""
    even = _column_terms(tree, start, queries, query, int64(0))
    for column in (4, 2):
        if column < len(tree.weights):
            even = even + _column_terms(tree, start, queries, query, column)
    odd = _column_terms(tree, start, queries, query, int64(1))
    for column in (5, 3):
        if column < len(tree.weights):
            odd = odd + _column_terms(tree, start, queries, query, column)
    return even + odd
