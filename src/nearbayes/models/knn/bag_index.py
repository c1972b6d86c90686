"""Exact search among rows with texts or a sparse matrix. No tree helps, so it costs every pair."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import numpy as np

from nearbayes.data.rows import Rows
from nearbayes.models.knn.bag_costs import BagCosts, SparseCosts, TextCosts
from nearbayes.search.index import Reducer
from nearbayes.search.neighborhoods import NO_DUPLICATES, TIE_TOLERANCE, Neighborhoods
from nearbayes.text.pairs import in_chunks, lowest
from nearbayes.text.sparse import Sparse

if TYPE_CHECKING:
    from nearbayes.models.knn.metric import Metric


class BagIndex:
    """As `search.Index`, but its queries are rows."""

    def __init__(self, metric: "Metric", rows: Rows) -> None:
        self._metric, self._n_rows = metric, len(rows)
        self._plain = metric.plain_costs(rows) if rows.n_dense else None
        self._bags: list[BagCosts] = [
            TextCosts(rarity, bag) if rarity else SparseCosts(metric.name, cast(Sparse, bag))
            for rarity, bag in zip(metric.rarities, rows.bags, strict=True)
        ]

    def map(
        self, queries: Rows, k: int, reduce: Reducer, threads: int, *, collapse: bool = False
    ) -> tuple[np.ndarray, ...]:
        if not len(queries):
            return tuple(array[:0] for array in reduce(_anywhere(k)))
        prepared, plain = self._prepared(queries), queries.with_bags()

        def work(chunk: slice, compiled: bool) -> tuple[np.ndarray, ...]:
            each = zip(self._bags, prepared, strict=True)
            roughs, slacks = zip(
                *(bag.rough(own, chunk, compiled) for bag, own in each), strict=True
            )
            known = [self._plain(plain[chunk], compiled)] if self._plain else []
            costs, slack = functools.reduce(np.add, [*known, *roughs]), sum(slacks)
            # The k-th cost is at most its rough one plus the slack. So is any tied with it, and
            # that one's rough cost is at most one more slack above.
            owners, rows = lowest(
                costs, k, lambda kth: (kth + slack) * (1 + 3 * TIE_TOLERANCE) + slack
            )
            exact = sum(own[owners, rows] for own in known) + sum(
                bag.exact(own, owners + chunk.start, rows, rough[owners, rows])
                for bag, own, rough in zip(self._bags, prepared, roughs, strict=True)
            )
            distances, these = self._metric.distances(np.asarray(exact)), np.arange(len(costs))
            return reduce(_within_reach(these + chunk.start, owners, rows, distances, k))

        parts = in_chunks(work, len(queries), self._n_rows, threads)
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def nearest(self, queries: Rows, k: int, threads: int) -> tuple[np.ndarray, ...]:
        def first(found: Neighborhoods) -> tuple[np.ndarray, np.ndarray]:
            entries = found.starts[:-1, None] + np.arange(k)
            return found.distances[entries], found.rows[entries]

        return self.map(queries, k, first, threads)

    def bag_costs(self, query: Rows) -> Iterator[np.ndarray]:
        """For each bag, from one query to every row."""
        rows = np.arange(self._n_rows)
        for bag, own in zip(self._bags, self._prepared(query), strict=True):
            yield bag.exact(own, 0 * rows, rows, bag.rough(own, slice(1), False)[0][0])

    def _prepared(self, queries: Rows) -> list[object]:
        return [costs.prepared(bag) for costs, bag in zip(self._bags, queries.bags, strict=True)]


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
