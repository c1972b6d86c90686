"""Neighbourhoods in a form that merges, so that training rows can be searched in shards.

A shard's k-th distance is never below the whole table's, so its rows up to that distance, ties
included, hold all that it can add to the vote. The vote needs only how many rows of each class
lie at each distance, which keeps even a huge tie group small.
"""

from typing import NamedTuple

import numpy as np

from nearbayes.search.index import ExactIndex
from nearbayes.search.neighborhoods import NO_DUPLICATES, TIE_TOLERANCE, Neighborhoods


class Tallies(NamedTuple):
    """Entries in order of query, distance and label. Every query has at least one."""

    queries: np.ndarray
    distances: np.ndarray
    labels: np.ndarray
    counts: np.ndarray

    @classmethod
    def search(
        cls, index: ExactIndex, labels: np.ndarray, queries: np.ndarray, k: int, threads: int
    ) -> "Tallies":
        chunks = []

        def collect(found: Neighborhoods) -> tuple[np.ndarray]:
            entries = found.queries[found.owners], found.distances, labels[found.rows], found.counts
            chunks.append(cls(*entries)._added_up())
            return (found.queries,)

        index.map(queries, min(k, len(labels)), collect, threads)
        joined = cls(*map(np.concatenate, zip(*chunks, strict=True)))
        return joined._taken(np.argsort(joined.queries, kind="stable"))

    def merged(self, other: "Tallies", k: int) -> "Tallies":
        """The neighbourhoods among the rows of both."""
        both = Tallies(*map(np.concatenate, zip(self, other, strict=True)))._added_up()
        starts, before = both._starts, np.append(0, both.counts.cumsum())
        kth = np.minimum(before.searchsorted(before[starts[:-1]] + k), starts[1:]) - 1
        return both._taken(
            both.distances <= both.distances[kth][both.queries] * (1 + TIE_TOLERANCE)
        )

    def neighborhoods(self, start: int, stop: int) -> Neighborhoods:
        """Those of a range of queries. In place of a row's number, an entry has its label."""
        starts = self.queries.searchsorted(np.arange(start, stop + 1))
        _, distances, labels, counts = self._taken(slice(starts[0], starts[-1]))
        queries = np.arange(start, stop)
        return Neighborhoods(queries, starts - starts[0], labels, counts, distances, NO_DUPLICATES)

    @property
    def _starts(self) -> np.ndarray:
        return np.append(0, np.bincount(self.queries).cumsum())

    def _added_up(self) -> "Tallies":
        *keys, counts = self._taken(np.lexsort((self.labels, self.distances, self.queries)))
        changes = np.any([key[1:] != key[:-1] for key in keys], axis=0)
        firsts = np.flatnonzero(np.append(True, changes))
        return Tallies._make(
            [*(key[firsts] for key in keys), np.add.reduceat(counts, firsts, dtype=np.int64)]
        )

    def _taken(self, entries: np.ndarray | slice) -> "Tallies":
        return Tallies._make(array[entries] for array in self)
