"""The main loop of the filtered search: groups of queries traverse the kd-tree, depth first.

Each query first visits its home node, which gives it a small radius, and then the rest of the tree.
A node is pruned for the queries that its bounding box is too far from. In a leaf, a filter scores
the points, and those that pass are re-ranked in float64.

Bounds only ever come from exact distances, so a filter can waste time but cannot lose a neighbour.
Where nothing can be pruned, the traversal is a scan that loads each leaf once for the whole group.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from nearbayes.kernels.jit import inlined, kernel
from nearbayes.kernels.search.bounds import FloatPoints, QuantizedPoints, QueryGroup, load_query
from nearbayes.kernels.search.candidates import (
    Filters,
    LeafHits,
    QueryBatch,
    enqueue_likely,
    enqueue_pending,
    rerank,
)
from nearbayes.kernels.search.coordinates import ByteCodes
from nearbayes.kernels.search.filters import (
    members_near_box,
    score_bytes,
    score_floats,
    write_corrections,
)
from nearbayes.kernels.search.kdtree import START, STOP, KDNode, KDTree, read_node
from nearbayes.kernels.search.top_k import SearchResults, TopK, write_results
from nearbayes.kernels.simd import LANES, TILE, item

# After this many leaves in a row that were pruned for next to no query, boxes are tested at only
# one leaf in this many.
_MAX_UNPRUNED_LEAVES = 8
_MAX_COLUMNS_TO_BATCH = 48


class Traversal(NamedTuple):
    """Scratch arrays for one group's way through the tree."""

    home_ranges: np.ndarray  # (members, 2): the start and stop of each query's home node
    stack: np.ndarray  # nodes to visit; ~node for a visit by the queries whose home it is in
    visitors: np.ndarray  # the members that need this leaf: bytes at the front, floats at the back
    queue: np.ndarray  # the deferred candidates, and then those to re-rank soon
    pending: np.ndarray  # (TILE, 2): what `enqueue_likely` leaves to `enqueue_pending`


class _LeafVisit(NamedTuple):
    leaf: KDNode
    at_home: bool
    n_by_bytes: int  # how many of the visitors use the byte filter
    n_by_floats: int


class _Lengths(NamedTuple):
    log: int  # -1 once the log is full
    deferred: int  # the front of the queue
    queue: int


@kernel
def search_filtered(
    tree: KDTree,
    filters: Filters,
    batch: QueryBatch,
    n_skipped: int,
    group: QueryGroup,
    top_k: TopK,
    traversal: Traversal,
    out: SearchResults,
) -> int:
    """Find the points within each query's radius, for all but the first `n_skipped` queries.

    Returns how many queries were answered before the log or `out` ran out of room.
    """
    floats, quantized, _ = filters
    group_size = len(traversal.home_ranges)
    out.starts[0] = 0
    for first in range(n_skipped, len(batch.selected), group_size):
        size = min(len(batch.selected) - first, group_size)
        codes = ByteCodes(
            batch.codes.words[first:], batch.codes.offsets[first:], batch.codes.errors
        )
        lengths = _Lengths(int64(0), int64(0), int64(0))
        n_unpruned = int64(0)
        depth = _start_group(
            tree.nodes, floats, quantized, batch, first, size, group, top_k, traversal
        )
        while depth:
            depth -= 1
            at_home = item(traversal.stack, (depth,)) < 0
            node = read_node(tree.nodes, item(traversal.stack, (depth,)) ^ -at_home)
            test_box = not at_home and (
                n_unpruned < _MAX_UNPRUNED_LEAVES or not n_unpruned % _MAX_UNPRUNED_LEAVES
            )
            n_by_bytes, n_by_floats = _find_visitors(
                floats, group, traversal, size, node, at_home, test_box
            )
            if node.child:
                if n_by_floats:
                    _push_children(floats, group, traversal.stack, depth, size, node, at_home)
                    depth += 2
                continue
            if not at_home:
                n_unpruned = n_unpruned + 1 if 16 * (n_by_bytes + n_by_floats) > 15 * size else 0
            visit = _LeafVisit(node, at_home, n_by_bytes, n_by_floats)
            lengths = _scan_leaf(
                tree, filters, batch, codes, first, size, group, top_k, traversal, visit, lengths
            )
            if lengths.log < 0:
                return first - n_skipped
        entries = int64(0), lengths.queue
        n_logged = rerank(
            tree, filters, batch, group, top_k, traversal.queue, first, entries, lengths.log
        )
        if n_logged < 0 or not write_results(tree, top_k, n_logged, first - n_skipped, size, out):
            return first - n_skipped
    return len(batch.selected) - n_skipped


@inlined
def _start_group(
    nodes: np.ndarray,
    floats: FloatPoints,
    quantized: QuantizedPoints,
    batch: QueryBatch,
    first_query: int,
    size: int,
    group: QueryGroup,
    top_k: TopK,
    traversal: Traversal,
) -> int:
    """Reset the group's state, and stack its home nodes on the root. Returns the stack's depth."""
    traversal.stack[0] = 0
    depth = 1
    for member in range(uint64(size)):
        query = uint64(first_query) + member
        error = batch.projection_errors[query]
        load_query(floats, quantized, group, int64(member), batch.coordinates[query], error)
        if len(quantized.words):
            group.quantization_errors[member] = batch.codes.errors[query] + quantized.max_error
            # Under a projection far points are bound to pass, and floats would stop fewer of them.
            group.byte_budgets[member] = 2**60 if quantized.projected else 768 + 16 * top_k.k
        else:
            group.quantization_errors[member] = np.nan
            group.byte_budgets[member] = 0
        for slot in range(uint64(top_k.smallest.shape[1])):
            top_k.smallest[member, slot] = np.inf
        home = batch.home_nodes[query]
        traversal.home_ranges[member, 0] = item(nodes, (home, START))
        traversal.home_ranges[member, 1] = item(nodes, (home, STOP))
        level = depth - 1
        while level and item(traversal.stack, (level,)) != ~home:
            level -= 1
        if not level:  # No earlier member has this home.
            traversal.stack[uint64(depth)] = ~home
            depth += 1
    for position in range(uint64(len(traversal.visitors))):
        traversal.visitors[position] = 0
    return depth


@inlined
def _find_visitors(
    floats: FloatPoints,
    group: QueryGroup,
    traversal: Traversal,
    size: int,
    node: KDNode,
    at_home: bool,
    test_box: bool,
) -> tuple[int, int]:
    """List the members that need a leaf, and return how many use bytes and how many floats.

    For an inner node it lists none, and the second count only tells whether any member needs it.
    """
    n_by_bytes = 0
    n_by_floats = 0
    for first_member in range(0, size, LANES):
        lanes = int64(~uint64(0) >> uint64(64 - min(size - first_member, LANES)))
        if test_box:
            lanes &= members_near_box(floats, group, node.number, first_member)
        if lanes and node.child:
            return 0, 1
        while lanes:
            member = uint64(first_member + trailing_zeros(lanes))
            lanes &= lanes - 1
            home_start = traversal.home_ranges[member, 0]
            home_stop = traversal.home_ranges[member, 1]
            if ((home_start <= node.start) & (node.start < home_stop)) != at_home:
                continue
            if group.byte_budgets[member] > 0:
                # On 32 points, bytes save about the time that one exact distance takes.
                group.byte_budgets[member] += (node.stop - node.start) >> 5
                traversal.visitors[uint64(n_by_bytes)] = member
                n_by_bytes += 1
            else:
                n_by_floats += 1
                traversal.visitors[uint64(size - n_by_floats)] = member
    return n_by_bytes, n_by_floats


@inlined
def _push_children(
    floats: FloatPoints,
    group: QueryGroup,
    stack: np.ndarray,
    depth: int,
    size: int,
    node: KDNode,
    at_home: bool,
) -> None:
    """The child that is nearer to the group's middle member goes on top."""
    typical_value = item(group.coordinates, (node.column, size >> 1))
    right_is_nearer = typical_value > item(floats.boxes, (node.child, 1, node.column))
    # `^ -at_home` is `~` on a visit to a home node, and changes nothing on any other.
    stack[uint64(depth)] = (node.child + 1 - right_is_nearer) ^ -at_home
    stack[uint64(depth + 1)] = (node.child + right_is_nearer) ^ -at_home


@inlined
def _scan_leaf(
    tree: KDTree,
    filters: Filters,
    batch: QueryBatch,
    codes: ByteCodes,
    first_query: int,
    size: int,
    group: QueryGroup,
    top_k: TopK,
    traversal: Traversal,
    visit: _LeafVisit,
    lengths: _Lengths,
) -> _Lengths:
    """Filter a leaf for its visitors, a tile at a time. Queue the candidates, and re-rank some."""
    floats, quantized, _ = filters
    leaf, at_home, n_by_bytes, n_by_floats = visit
    n_logged, n_deferred, n_queued = lengths
    queue = traversal.queue
    first_panel = leaf.start // LANES
    n_panels = (leaf.stop - 1) // LANES + 1 - first_panel
    # Candidates that are re-ranked together wait for memory together. But the unlikely ones among
    # them are then not deferred, and in many columns those are most.
    in_batches = not at_home and len(tree.weights) <= _MAX_COLUMNS_TO_BATCH
    max_waiting = size >> 4 if in_batches else 0
    position = 0 if n_by_bytes else size - n_by_floats
    while position < size:
        by_bytes = position < n_by_bytes
        tile_stop = min(position + TILE, n_by_bytes) if by_bytes else position + 1
        tile = traversal.visitors[position:tile_stop]
        position = size - n_by_floats if tile_stop == n_by_bytes else tile_stop
        if by_bytes:
            corrected = write_corrections(floats, quantized, group, tile, first_panel, n_panels)
            panels = score_bytes(
                quantized, group, codes, tree.manhattan, tile, first_panel, n_panels, corrected
            )
        else:
            panels = score_floats(floats, group, item(tile, (0,)), first_panel, n_panels)
        if not panels:
            continue

        hits = LeafHits(leaf.start, leaf.stop, panels, by_bytes)
        end = enqueue_likely(group, queue, n_queued, traversal.pending, tile, hits, top_k.k)
        nearly_full = end + 2 * group.scores.size >= len(queue)
        if nearly_full:  # The deferred candidates are then re-ranked as well.
            n_deferred = 0
        if nearly_full or end - n_deferred > max_waiting:
            entries = n_deferred, end
            n_logged = rerank(
                tree, filters, batch, group, top_k, queue, first_query, entries, n_logged
            )
            if n_logged < 0:
                break
            end = n_deferred
        n_queued = enqueue_pending(group, queue, end, traversal.pending, tile, hits)
        if end == n_deferred:  # No likely candidate waits, so all that is queued can be deferred.
            n_deferred = n_queued
    return _Lengths(n_logged, n_deferred, n_queued)
