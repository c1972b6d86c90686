"""Exact search among rows with texts or a sparse matrix."""

import numpy as np

from nearbayes.search.neighborhoods import NO_DUPLICATES, TIE_TOLERANCE, Neighborhoods
from nearbayes.text.costs import CosineCosts, VectorCosts
from nearbayes.text.index import SparseIndex


class BagIndex:
    def __init__(self, metric, rows) -> None:
        self._metric = metric
        self._dense = metric.plain_costs(rows) if rows.n_dense else None
        self._index = SparseIndex(
            [
                CosineCosts(v, bag.tokens) if v else VectorCosts(metric.name, bag.tokens)
                for v, bag in zip(metric.rarities, rows.bags, strict=True)
            ]
        )

    def map(self, queries, k, reduce, threads, *, collapse=False):
        if not len(queries):
            return tuple(array[:0] for array in reduce(_anywhere(k)))
        dense = queries.with_bags()

        def extra(chunk, backend):
            return self._dense(dense[chunk], backend.compiled)

        def summarize(m):
            positions = np.arange(m.chunk.start, m.chunk.stop)
            return reduce(
                _within_reach(positions, m.query_ids, m.rows, self._metric.distances(m.costs), k)
            )

        parts = self._index.search(
            [b.tokens for b in queries.bags],
            k,
            summarize,
            threads,
            extra_costs=extra if self._dense else None,
            tie_tolerance=3 * TIE_TOLERANCE,
        )
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def nearest(self, queries, k, threads):
        def first(neighborhoods):
            entries = neighborhoods.starts[:-1, None] + np.arange(k)
            return neighborhoods.distances[entries], neighborhoods.rows[entries]

        return self.map(queries, k, first, threads)

    def bag_costs(self, query):
        return self._index.column_costs([b.tokens for b in query.bags])


def _within_reach(
    queries: np.ndarray, owners: np.ndarray, rows: np.ndarray, distances: np.ndarray, k: int
) -> Neighborhoods:
    order = np.lexsort((distances, owners))
    kth = distances[order[owners.searchsorted(np.arange(len(queries))) + k - 1]]
    order = order[distances[order] <= kth[owners] * (1 + TIE_TOLERANCE)]
    starts = owners[order].searchsorted(np.arange(len(queries) + 1))
    counts = np.ones(len(order), np.int32)
    return Neighborhoods(queries, starts, rows[order], counts, distances[order], NO_DUPLICATES)


def _anywhere(k: int) -> Neighborhoods:
    """Of one made-up query, from which a search for none learns the shape of its result."""
    return _within_reach(np.arange(1), np.zeros(k, int), np.arange(k), np.zeros(k), k)
