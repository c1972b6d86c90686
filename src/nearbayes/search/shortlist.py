"""NumPy's screen: picking, from blocks of rough scores, the pairs that are worth an exact cost."""

import numpy as np

from nearbayes.search.neighborhoods import MetricSpace
from nearbayes.search.scores import Scorer

_SCORES_AT_ONCE, _TERMS_AT_ONCE = 2**19, 2**19
_FEW_PAIRS, _MOST_PAIRS = 2**9, 2**21


def shortlist(
    points: np.ndarray, space: MetricSpace, centers: np.ndarray, queries: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Positions of queries and of points, for pairs among which are all those within reach.

    None if several queries together have too many.
    """
    total = len(queries)
    if total * len(points) <= _FEW_PAIRS:
        return np.divmod(np.arange(total * len(points)), len(points))
    scorer = Scorer(space, centers, queries)
    # The k-th smallest of the best scores in some sets of points is at least the k-th of all.
    sets = min(len(points), 4 * k + 24)
    best = np.full((sets, total), np.inf, np.float32)
    # A block is a few layers of scores. Taking their minimum is much quicker than comparing them.
    layers = min(len(points) // (16 * sets) + 1, 12)
    size = min(_SCORES_AT_ONCE // total, _TERMS_AT_ONCE // scorer.width, len(points))
    size = -(-size // (layers * sets)) * layers * sets
    scores, bounds = np.empty((size, total), np.float32), np.full(total, np.inf, np.float32)
    layered, hits, count, fresh = scores.reshape(layers, -1), [], 0, best.size
    for start in range(0, len(points), size):
        block = points[start : start + size]
        scorer.score(block, scores[: len(block)])
        scores[len(block) :] = np.inf
        least = layered.min(axis=0).reshape(-1, total)
        np.minimum(best, least.reshape(-1, sets, total).min(axis=0), out=best)
        if 2 * fresh > total * k or np.count_nonzero(least <= bounds) > best.size:
            bounds, fresh = scorer.bounds(best, k), 0
        places = np.flatnonzero(least <= bounds)
        passing = np.flatnonzero(layered.take(places, axis=1) <= bounds[places % total])
        layer, at = np.divmod(passing, len(places) or 1)
        places = layer * layered.shape[1] + places[at]
        hits.append((places + start * total, scores.take(places)))
        count, fresh = count + len(places), fresh + len(places)
        if count > _MOST_PAIRS and total > 1:
            return None
    places, passed = map(np.concatenate, zip(*hits, strict=True))
    rows, owners = np.divmod(places, total)
    bounds = scorer.bounds(best, k) if len(hits) > 1 else bounds
    kept = np.flatnonzero((passed <= bounds[owners]) & (rows < len(points)))
    return owners[kept], rows[kept]
