"""Candidates, the points that pass a filter: their queue, and their exact re-ranking.

Those that are likely to be neighbours are re-ranked soon, which shrinks the radius. The others are
deferred, since the final radius rules out most of them without an exact distance.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from nearbayes.kernels.jit import inlined
from nearbayes.kernels.search.bounds import (
    NO_BOUND,
    FloatPoints,
    QuantizedPoints,
    QueryGroup,
    tighten_bounds,
)
from nearbayes.kernels.search.coordinates import ByteCodes
from nearbayes.kernels.search.filters import codes_within
from nearbayes.kernels.search.kdtree import FloatMatrix, KDTree, prefetch_row
from nearbayes.kernels.search.top_k import TopK, exact_rdist, push, radius_of
from nearbayes.kernels.simd import (
    LANES,
    any_at_most,
    bitmask,
    item,
    lane_minimum,
    load,
    loader,
    minimum,
    popcount,
    prefetch,
    store,
    zeros_int32,
)

# The int32 columns of the queue.
_MEMBER = 0
_POINT = 1
_SCORE = 2
_FILTER = 3  # 0 for floats, 1 for bytes
N_QUEUE_FIELDS = 4
# The columns of `pending`, which `enqueue_likely` fills for each query of a tile.
_CUTOFF = 0  # the score up to which candidates have been queued
_PASSING_PANELS = 1

_PREFETCH_DISTANCE = 6
_load_entry = loader(N_QUEUE_FIELDS)


class FullCodes(NamedTuple):
    """Every column as bytes, row by row: a second filter, after a projected or coarse one."""

    points: ByteCodes  # with no rows where there is no second filter
    scale: float  # steps of the code in one unit of distance
    projected_fraction: float  # how much of a neighbour's rdist the first filter typically sees


Filters = tuple[FloatPoints, QuantizedPoints, FullCodes]


class QueryBatch(NamedTuple):
    """Queries in every form that the search reads."""

    values: FloatMatrix  # as given
    selected: np.ndarray  # the rows of `values` to search for; the other fields have a row for each
    coordinates: np.ndarray  # float32
    projection_errors: np.ndarray  # how far the projection's rounding can move a distance
    home_nodes: np.ndarray  # the node around each query, which it searches first
    codes: ByteCodes
    full_codes: ByteCodes


class LeafHits(NamedTuple):
    """What a filter passed in one leaf. The scores are in the group."""

    start: int  # the leaf's range of points
    stop: int
    panels: int  # a bitmask of those in which a point passes
    by_bytes: bool


@inlined
def enqueue_likely(
    group: QueryGroup,
    queue: np.ndarray,
    end: int,
    pending: np.ndarray,
    tile: np.ndarray,
    hits: LeafHits,
    k: int,
) -> int:
    """Append the likely neighbours, and note the rest in `pending`. Returns the queue's new end."""
    for slot in range(len(tile)):
        member = item(tile, (slot,))
        bound = item(group.bounds, (int64(hits.by_bytes), member))
        likely_bound = item(group.likely_bounds, (member,)) if hits.by_bytes else bound
        remaining = hits.panels
        likely_panels = int64(0)
        passing_panels = int64(0)
        while remaining:
            panel = trailing_zeros(remaining)
            scores = (load(group.scores, (panel, slot, 0)),)
            likely_panels |= any_at_most(scores, (likely_bound,)) << panel
            passing_panels |= any_at_most(scores, (bound,)) << panel
            remaining &= remaining - 1
        cutoff = int64(likely_bound)
        if popcount(likely_panels) * LANES > 4 * k or cutoff == NO_BOUND:
            cutoff = _approximate_kth_score(group.scores, slot, likely_panels, k, cutoff)
        pending[uint64(slot), _CUTOFF] = cutoff
        pending[uint64(slot), _PASSING_PANELS] = passing_panels
        likely = LeafHits(hits.start, hits.stop, likely_panels, hits.by_bytes)
        end = _enqueue(group.scores, slot, likely, int64(-NO_BOUND), cutoff, member, queue, end)
    return end


@inlined
def enqueue_pending(
    group: QueryGroup,
    queue: np.ndarray,
    end: int,
    pending: np.ndarray,
    tile: np.ndarray,
    hits: LeafHits,
) -> int:
    """Append the other candidates, if they still pass. Returns the queue's new end."""
    for slot in range(len(tile)):
        panels = item(pending, (slot, _PASSING_PANELS))
        if not panels:
            continue
        member = item(tile, (slot,))
        old_end = end
        bound = int64(item(group.bounds, (int64(hits.by_bytes), member)))
        rest = LeafHits(hits.start, hits.stop, panels, hits.by_bytes)
        cutoff = item(pending, (slot, _CUTOFF))
        end = _enqueue(group.scores, slot, rest, cutoff, bound, member, queue, end)
        group.byte_budgets[uint64(member)] -= (end - old_end) >> 3
    return end


@inlined
def _approximate_kth_score(
    scores: np.ndarray, slot: int, panels: int, k: int, max_score: int
) -> int:
    """A score up to `max_score` that k points, or a few more, are within. Found by bisection."""
    low = int64(-NO_BOUND)
    high = max_score
    guess = max_score
    for _ in range(24):
        count = 0
        remaining = panels
        lowest = zeros_int32() + NO_BOUND
        while remaining:
            panel_scores = load(scores, (trailing_zeros(remaining), slot, 0))
            count += popcount(bitmask(panel_scores <= guess))
            lowest = minimum(lowest, panel_scores)
            remaining &= remaining - 1
        if count < k:
            low = guess
        else:
            low = max(low, int64(lane_minimum(lowest)))
            high = guess
        if high - low < 2 or k <= count <= k + (k >> 2) + 1:
            break
        # With no bound yet the range is huge, and is cut to 1/256 at a time.
        guess = low + ((high - low) >> (8 if high - low > 2**20 and count >= k else 1))
    return high


@inlined
def _enqueue(
    scores: np.ndarray,
    slot: int,
    hits: LeafHits,
    above: int,
    up_to: int,
    member: int,
    queue: np.ndarray,
    end: int,
) -> int:
    """Append the points whose scores lie in (above, up_to]. Returns the queue's new end."""
    remaining = hits.panels
    while remaining:
        panel = trailing_zeros(remaining)
        remaining &= remaining - 1
        panel_scores = load(scores, (panel, slot, 0))
        lanes = bitmask(panel_scores <= up_to) & ~bitmask(panel_scores <= above)
        while lanes:
            lane = trailing_zeros(lanes)
            lanes &= lanes - 1
            point = (hits.start & -LANES) + panel * LANES + lane
            entry = uint64(end)
            queue[entry, _MEMBER] = member
            queue[entry, _POINT] = point
            queue[entry, _SCORE] = item(scores, (panel, slot, lane))
            queue[entry, _FILTER] = hits.by_bytes
            # The first and last panels may hold points of other leaves, which are overwritten.
            end += (hits.start <= point) & (point < hits.stop)
    return end


@inlined
def rerank(
    tree: KDTree,
    filters: Filters,
    batch: QueryBatch,
    group: QueryGroup,
    top_k: TopK,
    queue: np.ndarray,
    first_query: int,
    entries: tuple[int, int],
    n_logged: int,
) -> int:
    """Compute exact distances for a range of the queue, and log the points within the radius.

    `first_query` is the group's position in the batch. Returns the log's new length, or -1 if the
    log is full.
    """
    floats, quantized, full = filters
    start, stop = entries
    stop = _prune_queue(group, queue, start, stop)
    if len(full.points.words):
        stop = _prune_by_full_codes(full, batch, group, top_k, queue, first_query, start, stop)
    for entry in range(start - _PREFETCH_DISTANCE, stop):
        if entry + _PREFETCH_DISTANCE < stop:
            upcoming = item(queue, (entry + _PREFETCH_DISTANCE, _POINT))
            prefetch_row(tree.data, item(tree.rows, (upcoming,)))
        if entry < start or not _still_passes(group, queue, entry):
            continue
        member = int64(item(queue, (entry, _MEMBER)))
        point = int64(item(queue, (entry, _POINT)))
        row = int64(item(tree.rows, (point,)))
        radius = radius_of(top_k, member)
        query = first_query + member
        rdist = exact_rdist(tree, batch.values, item(batch.selected, (query,)), row)
        if rdist > radius:
            group.byte_budgets[uint64(member)] -= 1
            continue
        if n_logged == len(top_k.log_rdists):
            return -1
        count = item(tree.counts, (point,)) if len(tree.counts) else 1
        push(top_k, n_logged, member, point, rdist, count)
        radius = radius_of(top_k, member)
        tighten_bounds(floats, quantized, group, member, radius, full.projected_fraction)
        n_logged += 1
    return n_logged


@inlined
def _still_passes(group: QueryGroup, queue: np.ndarray, entry: int) -> bool:
    bound = item(group.bounds, (item(queue, (entry, _FILTER)), item(queue, (entry, _MEMBER))))
    return item(queue, (entry, _SCORE)) <= bound


@inlined
def _prune_queue(group: QueryGroup, queue: np.ndarray, start: int, stop: int) -> int:
    """Keep, of a range of the queue, the entries that still pass. Returns the range's new stop."""
    new_stop = start
    for entry in range(start, stop):
        passes = _still_passes(group, queue, entry)
        store(queue, (new_stop, 0), _load_entry(queue, (entry, 0)))
        new_stop += passes
    return new_stop


@inlined
def _prune_by_full_codes(
    full: FullCodes,
    batch: QueryBatch,
    group: QueryGroup,
    top_k: TopK,
    queue: np.ndarray,
    first_query: int,
    start: int,
    stop: int,
) -> int:
    """As `_prune_queue`, by the second filter."""
    new_stop = start
    for entry in range(start - _PREFETCH_DISTANCE, stop):
        if entry + _PREFETCH_DISTANCE < stop:
            upcoming = item(queue, (entry + _PREFETCH_DISTANCE, _POINT))
            for word in range(0, min(full.points.words.shape[1], 256), 16):
                prefetch(full.points.words, (upcoming, word))
        if entry < start:
            continue
        member = int64(item(queue, (entry, _MEMBER)))
        point = int64(item(queue, (entry, _POINT)))
        steps = np.sqrt(radius_of(top_k, member)) * full.scale
        passes = codes_within(full.points, point, batch.full_codes, first_query + member, steps)
        store(queue, (new_stop, 0), _load_entry(queue, (entry, 0)))
        new_stop += passes
        group.byte_budgets[uint64(member)] -= not passes
    return new_stop
