"""Exact search. Groups of queries walk the tree; a row that passes a screen is costed in float64.

The bounds only ever come from exact costs, so a screen can waste time but cannot lose a row.
Where nothing can be pruned, the walk is a scan in which each leaf is loaded once for the group.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from nearbayes.kernels.compiler import kernel, step
from nearbayes.kernels.screens import (
    NEVER,
    TILE,
    Group,
    prepare,
    reach_box,
    score_bytes,
    score_floats,
    tighten,
)
from nearbayes.kernels.tally import Found, Tally, admit, exact_cost, limit, report
from nearbayes.kernels.tree import CHILD, COLUMN, START, STOP, Grid, Tree, find_home
from nearbayes.kernels.vectors import LANES, bits, item, lane_minimum, load, prefetch, where

_LANE_NUMBERS = np.arange(LANES, dtype=np.int32)


class Walk(NamedTuple):
    """A group's way through the tree."""

    homes: np.ndarray  # (queries, 2): the run of rows around each query, which it searches first
    patience: np.ndarray  # how many more far rows may pass its byte screen before it gives that up
    stack: np.ndarray  # nodes to visit; ~node for a visit by the queries whose home it is in
    waiting: np.ndarray  # the queries that need the current leaf
    put_off: np.ndarray  # (entries, 3) int32: a query, a point and its byte score


@kernel
def search(
    tree: Tree, grid: Grid, queries: np.ndarray, group: Group, tally: Tally, walk: Walk, out: Found
) -> int:
    """Find each query's points up to its limit.

    Returns how many queries were answered before the log or `out` ran out of room.
    """
    out.starts[0] = 0
    for first in range(0, len(queries), len(walk.homes)):
        these = queries[first : first + len(walk.homes)]
        size, counts = len(these), (int64(0), int64(0))  # of rows logged and put off
        depth = _start(tree, grid, these, group, tally, walk)
        while depth:
            depth -= 1
            at_home = walk.stack[depth] < 0
            node = walk.stack[depth] ^ -at_home
            start, stop = int64(tree.nodes[node, START]), int64(tree.nodes[node, STOP])
            for_bytes, for_floats = _gather(tree, grid, group, walk, size, node, at_home)
            child = tree.nodes[node, CHILD]
            if child:
                if for_floats:
                    nearer = these[size // 2, tree.nodes[node, COLUMN]] >= tree.cuts[node]
                    walk.stack[depth] = (child + 1 - nearer) ^ -at_home
                    walk.stack[depth + 1] = (child + nearer) ^ -at_home
                    depth += 2
                continue

            if for_floats:
                _fetch_rows(tree, start, stop)
            turn = 0 if for_bytes else size - for_floats
            while turn < size:
                if counts[0] + TILE * (stop - start) > len(tally.costs):
                    return first
                if turn < for_bytes:
                    tile = walk.waiting[turn : min(turn + TILE, for_bytes)]
                    hits = score_bytes(tree, grid, group, tile, start, stop)
                    bounds = group.byte_bounds
                else:
                    tile = walk.waiting[turn : turn + 1]
                    hits = score_floats(tree, group, tile[0], start, stop)
                    bounds = group.float_bound_bits
                for hit in range(hits):
                    leaf_hit = start, stop, group.hits[hit], turn < for_bytes
                    counts = _verify(
                        tree, grid, these, group, tally, walk, tile, bounds, leaf_hit, counts
                    )
                turn += len(tile)
                turn = size - for_floats if turn == for_bytes else turn
        logged, put_off = counts
        for entry in range(put_off):
            at, point = int64(walk.put_off[entry, 0]), int64(walk.put_off[entry, 1])
            if walk.put_off[entry, 2] <= group.byte_bounds[at]:
                if logged == len(tally.costs):
                    return first
                logged += _cost(tree, grid, these, group, tally, at, point, logged)
        if not report(tree, tally, logged, first, size, out):
            return first
    return len(queries)


@step
def _start(
    tree: Tree, grid: Grid, queries: np.ndarray, group: Group, tally: Tally, walk: Walk
) -> int:
    """Reset the group's state and stack its homes on the root. Returns the stack's depth."""
    walk.stack[0], depth = 0, 1
    for at in range(len(queries)):
        prepare(tree, grid, queries, group, at)
        for slot in range(tally.best.shape[1]):
            tally.best[at, slot] = np.inf
        walk.patience[at] = 256 + 16 * tally.k
        home = find_home(tree, queries, at, 3 * tally.k // 2)
        walk.homes[at, 0], walk.homes[at, 1] = tree.nodes[home, START], tree.nodes[home, STOP]
        earlier = depth - 1
        while earlier and walk.stack[earlier] != ~home:
            earlier -= 1
        if not earlier:
            walk.stack[depth] = ~home
            depth += 1
    return depth


@step
def _gather(
    tree: Tree, grid: Grid, group: Group, walk: Walk, size: int, node: int, at_home: bool
) -> tuple[int, int]:
    """List the queries that need a leaf: those for bytes from the front, floats from the back.

    Returns the two counts. For any other node they only tell whether some query needs it.
    """
    start, stop = tree.nodes[node, START], tree.nodes[node, STOP]
    # Bytes are no use once the radius is only a few times their rounding.
    blur = (8 / grid.density) * (8 / grid.density)
    for_bytes = for_floats = 0
    for first in range(0, size, LANES):
        needing = int64(~uint64(0) >> uint64(64 - min(size - first, LANES)))
        if not at_home:
            needing &= reach_box(tree, group, node, first)
        if needing and tree.nodes[node, CHILD]:
            return 0, 1
        while needing:
            at = uint64(first + trailing_zeros(needing))
            needing &= needing - 1
            if ((walk.homes[at, 0] <= start) & (start < walk.homes[at, 1])) != at_home:
                continue
            slack = group.grid_slack[at]
            if walk.patience[at] > 0 and slack * slack * blur < group.float_bounds[at]:
                # On 32 rows, bytes save about the time that one exact cost takes.
                walk.patience[at] += (stop - start) >> 5
                walk.waiting[uint64(for_bytes)] = at
                for_bytes += 1
            else:
                for_floats += 1
                walk.waiting[uint64(size - for_floats)] = at
    return for_bytes, for_floats


@step
def _fetch_rows(tree: Tree, start: int, stop: int) -> None:
    """Many of a small leaf's rows will be costed. Asking for all at once beats waiting for each."""
    cells, line = (stop - start) * len(tree.weights), 64 // tree.points.itemsize
    if cells <= 48 * line:
        for cell in range(0, cells, line):
            prefetch(tree.points, (start, cell))


@step
def _verify(
    tree: Tree,
    grid: Grid,
    queries: np.ndarray,
    group: Group,
    tally: Tally,
    walk: Walk,
    tile: np.ndarray,
    bounds: np.ndarray,
    leaf_hit: tuple[int, int, int, bool],
    counts: tuple[int, int],
) -> tuple[int, int]:
    """Cost the rows of one panel that pass one query's screen. Returns the new `counts`."""
    (start, stop, hit, by_bytes), (logged, put_off) = leaf_hit, counts
    panel, line = hit >> 3, hit & 7
    if line >= len(tile):
        return counts
    at, scores = item(tile, (line,)), load(group.scores, (panel, line, 0))
    while True:
        passing = bits(scores <= item(bounds, (at,)))
        if not passing:
            return logged, put_off
        # Best first, which tightens the bound soonest and so spares most of the others.
        if passing & (passing - 1):
            passing = bits(scores == lane_minimum(scores))
        lane = trailing_zeros(passing)
        scores = where(load(_LANE_NUMBERS, (0,)) == lane, NEVER, scores)
        point = (start & -LANES) + panel * LANES + lane
        if not start <= point < stop:
            continue
        score, near = item(group.scores, (panel, line, lane)), False
        # A row that passes by the slack alone can wait: the final bound rules out most of those.
        if put_off < len(walk.put_off) and by_bytes and score > group.likely_bounds[at]:
            walk.put_off[put_off, 0], walk.put_off[put_off, 1] = at, point
            walk.put_off[put_off, 2] = score
            put_off += 1
        else:
            near = _cost(tree, grid, queries, group, tally, at, point, logged)
        logged += near
        walk.patience[at] -= not near


@step
def _cost(
    tree: Tree,
    grid: Grid,
    queries: np.ndarray,
    group: Group,
    tally: Tally,
    at: int,
    point: int,
    entry: int,
) -> bool:
    """Whether a point is within a query's limit. If so, it is logged and the bounds follow."""
    cost = exact_cost(tree, queries, at, point)
    if cost > limit(tally, at):
        return False
    admit(tally, entry, at, point, cost, tree.counts[point] if len(tree.counts) else 1)
    tighten(tree, grid, group, at, limit(tally, at))
    return True
