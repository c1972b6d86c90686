"""Exact search. Groups of queries walk the tree; a row that passes a screen is costed in float64.

The bounds only ever come from exact costs, so a screen can waste time but cannot lose a row.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from nearbayes.kernels.compiler import kernel, step
from nearbayes.kernels.screens import (
    BLANK,
    NEVER,
    TILE,
    Group,
    prepare,
    reach_box,
    score_bytes,
    score_floats,
    tighten,
)
from nearbayes.kernels.tree import CHILD, COLUMN, START, STOP, Grid, Tree, home_leaf
from nearbayes.kernels.vectors import (
    EXACT_LANES,
    LANES,
    bits,
    item,
    lane_minimum,
    lane_sum,
    larger,
    load,
    load_exact,
    load_up_to,
    magnitude,
    smaller,
    store,
    where,
    zeros_exact,
)


class Tally(NamedTuple):
    """What a group has found so far, and the scratch space of its walk."""

    best: np.ndarray  # (queries, 1 + k rounded up): -inf, then the smallest costs in order
    homes: np.ndarray  # each query's own leaf
    patience: np.ndarray  # how many more far rows may pass the byte screen before it is given up
    float_bounds: np.ndarray  # `Group.float_bounds`, viewed as int32
    stack: np.ndarray
    waiting: np.ndarray  # the queries that need the current leaf
    scores: np.ndarray  # (TILE, rows of the largest leaf)
    owners: np.ndarray  # The log: each row that was among a query's best when it was met.
    points: np.ndarray
    costs: np.ndarray


class Found(NamedTuple):
    """Query i has the entries from `starts[i]` to `starts[i + 1]`."""

    starts: np.ndarray
    rows: np.ndarray
    counts: np.ndarray
    costs: np.ndarray


@step
def exact_cost(tree: Tree, queries: np.ndarray, query: int, point: int) -> float:
    """The cost that defines the answer. `search.direct` rounds in exactly the same way."""
    columns, total = len(tree.weights), zeros_exact()
    for column in range(0, tree.numbers, EXACT_LANES):
        left = tree.numbers - column
        gap = load_up_to(queries, (query, column), left)
        gap = gap - load_up_to(tree.points, (point, column), left)
        gap = gap * load_up_to(tree.weights, (column,), left)
        total = total + larger(magnitude(gap) if tree.manhattan else gap * gap, 0)
    for column in range(tree.numbers, columns, EXACT_LANES):
        left = columns - column
        value = load_up_to(queries, (query, column), left)
        codes = load_up_to(tree.points, (point, column), left)
        blank = load_up_to(queries, (query, column + columns - tree.numbers), left)
        cost = where(codes == BLANK, blank, 1) * load_up_to(tree.weights, (column,), left)
        total = total + where(value == value, where(codes == value, 0, cost), 0)
    return lane_sum(total)


@step
def _insert(best: np.ndarray, at: int, cost: float) -> None:
    """Insert into a sorted row, dropping its largest: each slot takes the middle of three."""
    for slot in range(best.shape[1] - EXACT_LANES, 0, -EXACT_LANES):
        kept = smaller(load_exact(best, (at, slot)), cost)
        store(best, (at, slot), larger(load_exact(best, (at, slot - 1)), kept))


@step
def _gather_waiting(
    tree: Tree, grid: Grid, group: Group, tally: Tally, size: int, node: int, at_home: bool
) -> tuple:
    """List the queries that need a leaf: those for bytes from the front, floats from the back.

    Returns the two counts. For any other node it only tells whether some query needs it.
    """
    for_bytes = for_floats = 0
    for first in range(0, size, LANES):
        needing = -1 if at_home else reach_box(tree, group, node, first)
        if size - first < 64:
            needing &= (1 << (size - first)) - 1
        if LANES < 64:
            needing &= (1 << LANES) - 1
        if needing and tree.nodes[node, CHILD]:
            return 0, 1
        while needing:
            at = first + trailing_zeros(needing)
            needing &= needing - 1
            if (tally.homes[at] == node) != at_home:
                continue
            # Bytes are no use once the radius is only a few times their rounding.
            blur = 8 * group.grid_slack[at] / grid.density
            if tally.patience[at] > 0 and blur * blur < group.float_bounds[at]:
                tally.waiting[for_bytes] = at
                for_bytes += 1
            else:
                for_floats += 1
                tally.waiting[size - for_floats] = at
    return for_bytes, for_floats


@step
def _verify(
    tree: Tree,
    grid: Grid,
    group: Group,
    tally: Tally,
    queries: np.ndarray,
    first: int,
    at: int,
    node: int,
    line: int,
    bounds: np.ndarray,
    k: int,
    tie: float,
    logged: int,
) -> int:
    """Cost the rows of a leaf whose scores, in this `line`, pass. Returns the log's new length."""
    start, stop = tree.nodes[node, START], tree.nodes[node, STOP]
    base = start // LANES * LANES
    for offset in range(0, stop - base, LANES):
        scores = load(tally.scores, (line, offset))
        passing = bits(scores <= item(bounds, (at,)))
        while passing:
            # Best first, which tightens the bound soonest and so spares most of the others.
            lowest = bits(scores == lane_minimum(scores)) if passing & (passing - 1) else passing
            lane = trailing_zeros(lowest)
            point = base + offset + lane
            scores = where(load(_LANE_NUMBERS, (0,)) == lane, NEVER, scores)
            if start <= point < stop:
                cost = exact_cost(tree, queries, first + at, point)
                if cost > item(tally.best, (at, k)) * tie:
                    tally.patience[at] -= 1
                else:
                    tally.owners[logged], tally.points[logged] = at, point
                    tally.costs[logged] = cost
                    logged += 1
                    copies = tree.counts[point] if len(tree.counts) else 1
                    while copies and cost < item(tally.best, (at, k)):
                        _insert(tally.best, at, cost)
                        copies -= 1
                    tighten(tree, grid, group, at, item(tally.best, (at, k)) * tie)
            passing = bits(scores <= item(bounds, (at,)))
    return logged


_LANE_NUMBERS = np.arange(LANES, dtype=np.int32)


@step
def _walk(
    tree: Tree,
    grid: Grid,
    group: Group,
    tally: Tally,
    queries: np.ndarray,
    first: int,
    size: int,
    k: int,
    tie: float,
) -> int:
    """Search for `size` queries from `first`. Returns the log's length, or -1 if it is too short."""
    # The root goes under the queries' own leaves, marked by ~, which give the first bounds.
    tally.stack[0], depth, logged = 0, 1, 0
    for at in range(size):
        prepare(tree, grid, queries, first + at, group, at)
        group.float_bounds[at], group.byte_bounds[at] = np.inf, NEVER - 1
        tally.best[at, 0] = -np.inf
        for slot in range(1, tally.best.shape[1]):
            tally.best[at, slot] = np.inf
        tally.patience[at] = 256 + 16 * k
        tally.homes[at] = home_leaf(tree, queries, first + at)
        tally.stack[depth] = ~tally.homes[at]
        depth += 1
    # Unsorted queries may share a leaf without being neighbours in the group.
    kept = 1
    for entry in range(1, depth):
        fresh = True
        for earlier in range(kept - 1, 0, -1):
            if tally.stack[earlier] == tally.stack[entry]:
                fresh = False
                break
        if fresh:
            tally.stack[kept] = tally.stack[entry]
            kept += 1
    depth = kept

    while depth:
        depth -= 1
        at_home = tally.stack[depth] < 0
        node = ~tally.stack[depth] if at_home else tally.stack[depth]
        for_bytes, for_floats = _gather_waiting(tree, grid, group, tally, size, node, at_home)
        child = tree.nodes[node, CHILD]
        if child:
            if for_floats:
                nearer = queries[first + size // 2, tree.nodes[node, COLUMN]] >= tree.cuts[node]
                tally.stack[depth], tally.stack[depth + 1] = child + 1 - nearer, child + nearer
                depth += 2
            continue

        start, stop = tree.nodes[node, START], tree.nodes[node, STOP]
        first_panel = start // LANES
        panels = (stop - 1) // LANES + 1 - first_panel
        for turn in range(for_bytes + for_floats):
            if logged + stop - start > len(tally.costs):
                return -1
            if turn < for_bytes:
                at, line, bounds = tally.waiting[turn], turn % TILE, group.byte_bounds
                if line == 0:
                    # A short tile is filled with stale queries, whose scores nobody reads.
                    w = tally.waiting
                    tile = w[turn], w[turn + 1], w[turn + 2], w[turn + 3], w[turn + 4], w[turn + 5]
                    score_bytes(grid, group, tile, first_panel, panels, tally.scores)
                tally.patience[at] += 2 * panels
            else:
                at, line, bounds = tally.waiting[size - 1 - turn + for_bytes], 0, tally.float_bounds
                score_floats(tree, group, at, first_panel, panels, tally.scores)
            logged = _verify(
                tree, grid, group, tally, queries, first, at, node, line, bounds, k, tie, logged
            )
    return logged


@step
def _report(
    tree: Tree,
    tally: Tally,
    slots: np.ndarray,
    logged: int,
    first: int,
    size: int,
    k: int,
    tie: float,
    found: Found,
) -> bool:
    """Copy the logged rows that are still near to `found`, by query and cost, if they fit.

    It is a counting sort, whose key is the query and the cost's place among its best.
    """
    for slot in range(size * (k + 1) + 1):
        slots[slot] = 0
    kept = 0
    for entry in range(logged):
        at, cost = tally.owners[entry], tally.costs[entry]
        tally.owners[kept], tally.points[kept], tally.costs[kept] = at, tally.points[entry], cost
        kept += cost <= item(tally.best, (at, k)) * tie
    if found.starts[first] + kept > len(found.costs):
        return False
    for entry in range(kept):
        at, cost = tally.owners[entry], tally.costs[entry]
        place, span = 0, k + 1
        while span > 1:
            half = span >> 1
            place += half * (item(tally.best, (at, place + half)) < cost)
            span -= half
        tally.owners[entry] = at * (k + 1) + place
        slots[tally.owners[entry] + 1] += 1
    slots[0] = found.starts[first]
    for slot in range(size * (k + 1)):
        slots[slot + 1] += slots[slot]
    for at in range(size):
        found.starts[first + at + 1] = slots[(at + 1) * (k + 1)]
    for entry in range(kept):
        to, point = slots[tally.owners[entry]], tally.points[entry]
        slots[tally.owners[entry]] += 1
        found.rows[to], found.costs[to] = tree.rows[point], tally.costs[entry]
        found.counts[to] = tree.counts[point] if len(tree.counts) else 1
    return True


@kernel
def search(
    tree: Tree,
    grid: Grid,
    queries: np.ndarray,
    k: int,
    tie: float,
    group: Group,
    tally: Tally,
    slots: np.ndarray,
    group_size: int,
    found: Found,
) -> int:
    """Find each query's points up to `tie` times its k-th cost.

    Returns how many queries were answered before the log or `found` ran out of room.
    """
    found.starts[0] = 0
    for first in range(0, len(queries), group_size):
        size = group_size if first + group_size < len(queries) else len(queries) - first
        logged = _walk(tree, grid, group, tally, queries, first, size, k, tie)
        if logged < 0 or not _report(tree, tally, slots, logged, first, size, k, tie, found):
            return first
    return len(queries)


@kernel
def take_first(
    starts: np.ndarray,
    originals: np.ndarray,
    distances: np.ndarray,
    next_copy: np.ndarray,
    nearest: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Fill `nearest` and `rows` with each query's first rows by distance, then row number."""
    k = rows.shape[1]
    for query in range(len(rows)):
        filled = 0
        for entry in range(starts[query], starts[query + 1]):
            distance, row = distances[entry], originals[entry]
            while True:
                slot = filled
                while slot and (
                    nearest[query, slot - 1] > distance
                    or (nearest[query, slot - 1] == distance and rows[query, slot - 1] > row)
                ):
                    if slot < k:
                        nearest[query, slot] = nearest[query, slot - 1]
                        rows[query, slot] = rows[query, slot - 1]
                    slot -= 1
                if slot == k:
                    break
                nearest[query, slot], rows[query, slot] = distance, row
                filled += filled < k
                row = next_copy[row] if len(next_copy) else 0
                if not row:
                    break
