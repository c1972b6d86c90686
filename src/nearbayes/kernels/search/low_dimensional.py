"""A plain kd-tree search for few columns, where a query meets so few points that no filter pays.

Each query traverses the tree alone, bottom-up from its leaf, and computes exact distances to a
panel of FLOAT64_LANES points at a time. So it is the only member, 0, of its `TopK`.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from nearbayes.kernels.jit import inlined, kernel
from nearbayes.kernels.search.kdtree import CHILD, COLUMN, PARENT, START, STOP
from nearbayes.kernels.search.top_k import (
    SearchResults,
    TopK,
    insert,
    radius_of,
    take_first_k,
    write_results,
)
from nearbayes.kernels.simd import (
    FLOAT64_LANES,
    absolute,
    bitmask,
    item,
    lane_sum,
    load_eight,
    load_masked,
    maximum,
    popcount,
    store,
    zeros_float64,
)

MAX_COLUMNS = 6
_PANEL_ROW = 2  # The row of `TopK.smallest` that holds a panel's rdists, to read them one by one.
_take_first_k = inlined(take_first_k.py_func)  # type: ignore[attr-defined]


class LowDimensionalTree(NamedTuple):
    panels: np.ndarray  # (panels, columns, FLOAT64_LANES) float64
    rows: np.ndarray  # as in `KDTree`
    counts: np.ndarray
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
        n_logged = _traverse(tree, top_k, stack, queries, query, item(leaves, (query,)))
        if n_logged < 0:
            return query
        if len(out_rows):
            floats[3, 0] = max(floats[3, 0], radius_of(top_k, int64(0)))
            distances = out_distances[query : query + 1]
            _write_first_k(tree, top_k, n_logged, stack, distances, out_rows[query : query + 1])
        elif not write_results(tree, top_k, n_logged, query, int64(1), results):  # type: ignore[arg-type]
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
    for slot in range(0, top_k.k, FLOAT64_LANES):
        store(top_k.smallest, (0, slot), zeros_float64() + np.inf)
    node = int64(leaf)
    ancestor = int64(leaf)  # the highest node reached on the way up
    depth = uint64(0)
    n_logged = int64(0)
    radius = np.inf
    while True:
        child = item(nodes, (node, CHILD))
        start = int64(item(nodes, (node, START)))
        stop = int64(item(nodes, (node, STOP)))
        if child:
            value = item(queries, (query, item(nodes, (node, COLUMN))))
            goes_right = value >= item(tree.thresholds, (node,))
            stack[depth] = child + 1 - goes_right
            depth += uint64(1)
            node = child + goes_right
            continue

        # Scan the leaf.
        if n_logged + stop - start > len(top_k.log_rdists):
            return -1
        for first in range(start & -FLOAT64_LANES, stop, FLOAT64_LANES):
            rdists = _panel_rdists(tree, first >> 3, queries, query)
            store(top_k.smallest, (_PANEL_ROW, 0), rdists)
            # The first and last panels may hold points of other leaves.
            lanes = bitmask(rdists <= radius) & (-1 << max(start - first, 0))
            lanes &= ~(-1 << min(stop - first, FLOAT64_LANES))
            while lanes:
                lane = trailing_zeros(lanes)
                lanes &= lanes - 1
                rdist = item(top_k.smallest, (_PANEL_ROW, lane))
                entry = uint64(n_logged)
                top_k.log_members[entry] = 0
                top_k.log_points[entry] = first + lane
                top_k.log_rdists[entry] = rdist
                n_logged += 1
                insert(top_k, int64(0), rdist)
                if len(tree.counts):
                    for _ in range(1, min(item(tree.counts, (first + lane,)), top_k.k)):
                        insert(top_k, int64(0), rdist)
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
def _write_first_k(
    tree: LowDimensionalTree,
    top_k: TopK,
    n_logged: int,
    scratch: np.ndarray,
    out_distances: np.ndarray,
    out_rows: np.ndarray,
) -> None:
    """Turn the log into one query's first k rows. The outputs are (1, k)."""
    n_kept = uint64(0)
    radius = radius_of(top_k, int64(0))
    for entry in range(uint64(n_logged)):
        rdist = top_k.log_rdists[entry]
        top_k.log_points[n_kept] = top_k.log_points[entry]
        top_k.log_rdists[n_kept] = rdist
        n_kept += uint64(rdist <= radius)
    has_ties = int64(n_kept) != top_k.k
    previous = -1.0
    for slot in range(uint64(top_k.k)):
        distance = _distance(tree, top_k.smallest[0, slot])
        out_distances[0, slot] = distance
        has_ties |= distance == previous
        previous = distance
    for entry in range(n_kept):
        rdist = top_k.log_rdists[entry]
        row = item(tree.rows, (top_k.log_points[entry],))
        if has_ties:  # The log becomes the rows and distances that `take_first_k` sorts.
            top_k.log_points[entry] = row
            top_k.log_rdists[entry] = _distance(tree, rdist)
            continue
        # With no ties, a row's rank is the number of smaller rdists.
        rank = 0
        first = 0
        while first < top_k.k:
            not_smaller = bitmask(rdist <= load_eight(top_k.smallest, (0, first)))
            rank += FLOAT64_LANES - popcount(not_smaller)
            first += FLOAT64_LANES
        out_rows[0, uint64(rank)] = row
    if has_ties:
        starts = scratch
        starts[0] = 0
        starts[1] = n_kept
        _take_first_k(
            starts, top_k.log_points, top_k.log_rdists, tree.next_duplicate, out_distances, out_rows
        )


@inlined
def _distance(tree: LowDimensionalTree, rdist: float) -> float:
    return (rdist if tree.manhattan else np.sqrt(rdist)) * tree.unit


@inlined
def _terms(differences: Any, manhattan: bool) -> Any:
    """What each difference adds to an rdist. A blank's NaN adds 0."""
    return maximum(absolute(differences) if manhattan else differences * differences, 0)


@inlined
def _panel_rdists(tree: LowDimensionalTree, panel: int, queries: np.ndarray, query: int) -> Any:
    """The columns are summed as `exact_rdist` sums its lanes: ((0 + 4) + 2) + ((1 + 5) + 3)."""
    total = zeros_float64()
    for parity in range(2):
        half = zeros_float64()
        for turn in range(3):
            column = parity + 4 * turn % 6
            if column < len(tree.weights):
                points = load_eight(tree.panels, (panel, column, 0))
                differences = item(queries, (query, column)) - points
                half = half + _terms(differences * item(tree.weights, (column,)), tree.manhattan)
        total = total + half
    return total
