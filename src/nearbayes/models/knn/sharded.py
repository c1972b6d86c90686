"""kNN on training rows that lie in shards, of which only a few are in memory at a time.

Each run of shards is searched by itself, and the results are merged. A shard's k-th distance is
never below the whole table's, so its rows up to that distance hold all that it can add to the vote.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import add
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.fields import Array, Known
from nearbayes.core.messages import say
from nearbayes.core.runner import Result, Runner
from nearbayes.core.state import require
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import value_hashes
from nearbayes.data.rows import Rows
from nearbayes.data.sampling import in_sample
from nearbayes.data.target import ClassTarget
from nearbayes.models.decision import DecisionRule
from nearbayes.models.explanation.base import Explanation, Instance
from nearbayes.models.knn.base import BaseKNN, warn_about_metric
from nearbayes.models.knn.index import N_NEIGHBOR_DISTANCES, MixedIndex
from nearbayes.models.knn.metric import Metric
from nearbayes.models.knn.selection import ValidationSet, choose_k
from nearbayes.models.knn.settings import KNNSettings, check_k
from nearbayes.models.knn.shards import CELLS_PER_TASK, ShardFile, ShardListing, Shards
from nearbayes.models.protocol import KChoice, Predictions, Stream
from nearbayes.search.index import Reducer
from nearbayes.search.neighborhoods import NO_DUPLICATES, TIE_TOLERANCE, Neighborhoods

POOL_CELLS = 1 << 24  # The most that are gathered, to draw from them the rows that choose k.
_CHUNK_ENTRIES = 1 << 19  # neighbours in one task's result, not counting ties
_CHUNK_VOTES = 1 << 20


class NeighborCounts(NamedTuple):
    """Neighbourhoods in a form that merges: how many rows of each class are at each distance.

    That is all that the vote needs, and it keeps even a huge tie group small. The entries are in
    order of query, distance and label, and every query has at least one.
    """

    queries: np.ndarray
    distances: np.ndarray
    labels: np.ndarray
    counts: np.ndarray

    @classmethod
    def search(cls, index: MixedIndex, rows: Rows, k: int, threads: int) -> "NeighborCounts":
        labels = index.examples.labels
        chunks = []

        def collect(neighborhoods: Neighborhoods) -> tuple[np.ndarray]:
            chunk = cls(
                neighborhoods.queries[neighborhoods.entry_queries],
                neighborhoods.distances,
                labels[neighborhoods.rows],
                neighborhoods.counts,
            )
            chunks.append(chunk._sum_duplicates())
            return (neighborhoods.queries,)  # The search wants one result for each query.

        index.map(rows, min(k, len(labels)), collect, threads)
        joined = cls._concatenate(chunks)
        return joined._take(np.argsort(joined.queries, kind="stable"))

    def merged(self, other: "NeighborCounts", k: int) -> "NeighborCounts":
        """The neighbourhoods among the rows of both."""
        both = self._concatenate([self, other])._sum_duplicates()
        starts = np.append(0, np.bincount(both.queries).cumsum())
        rows_before = np.append(0, both.counts.cumsum())
        stops = np.minimum(rows_before.searchsorted(rows_before[starts[:-1]] + k), starts[1:])
        kth_distances = both.distances[stops - 1]
        return both._take(both.distances <= kth_distances[both.queries] * (1 + TIE_TOLERANCE))

    def neighborhoods(self, chunk: slice) -> Neighborhoods:
        """Those of a range of queries. An entry has its label in place of a row's position."""
        starts = self.queries.searchsorted(np.arange(chunk.start, chunk.stop + 1))
        _, distances, labels, counts = self._take(slice(starts[0], starts[-1]))
        queries = np.arange(chunk.start, chunk.stop)
        return Neighborhoods(queries, starts - starts[0], labels, counts, distances, NO_DUPLICATES)

    @classmethod
    def _concatenate(cls, parts: list["NeighborCounts"]) -> "NeighborCounts":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def _sum_duplicates(self) -> "NeighborCounts":
        ordered = self._take(np.lexsort((self.labels, self.distances, self.queries)))
        sort_keys = (ordered.queries, ordered.distances, ordered.labels)
        differs = np.any([key[1:] != key[:-1] for key in sort_keys], axis=0)
        firsts = np.flatnonzero(np.append(True, differs))
        counts = np.add.reduceat(ordered.counts, firsts, dtype=np.int64)
        return ordered._take(firsts)._replace(counts=counts)

    def _take(self, entries: np.ndarray | slice) -> "NeighborCounts":
        return NeighborCounts._make(array[entries] for array in self)


@dataclass(frozen=True, eq=False)
class ShardedKNN(BaseKNN):
    """It predicts as a `KNNModel` of all the rows would."""

    class_counts: Annotated[np.ndarray, Array(float, "n_classes", low=0)]
    metric: Metric
    scaled_metric: Metric  # for `nearest_rows`: `metric`, or the default one if that is unscaled
    shards: Annotated[Shards, ShardListing()]

    @classmethod
    def fit(cls, stream: Stream, settings: KNNSettings, folder: Path) -> "ShardedKNN":
        shape = stream.shape

        def write(part: Examples) -> list[tuple[ShardFile, np.ndarray]]:
            written = []
            for chunk in _slices(len(part), CELLS_PER_TASK // shape.n_columns):
                shard = part[chunk]
                written.append((ShardFile.write(folder, shard, shape), shard.class_counts))
            return written

        folder.parent.mkdir(exist_ok=True)
        folder.mkdir()
        written = stream.map_reduce(say("Writing shards"), write, add)
        files, counts_by_shard = zip(*written, strict=True)
        shards = Shards(files, stream.runner)

        def map_rows(measure: Callable[[Rows], Result], merge: Callable[..., Result]) -> Result:
            return shards.map_reduce(say("Scaling"), lambda part: measure(part.rows), merge)

        metric = Metric.fit_parts(map_rows, settings.metric, settings.scale)
        warn_about_metric(metric)
        scaled_metric = metric if settings.scale else Metric.fit_parts(map_rows)
        model = cls(settings, None, np.sum(counts_by_shard, axis=0), metric, scaled_metric, shards)
        if settings.n_neighbors == "auto":
            model = replace(model, choice=model.error_by_k(stream.runner.threads))
        check_k(model.k, model._n_rows)
        return model

    def responses(self, rows: Rows, threads: int) -> np.ndarray:
        return self.predict(rows, None, threads).responses

    def predict(self, rows: Rows, rule: DecisionRule | None, threads: int) -> Predictions:
        """Each search loads every shard again, so this one gives the nearest distances too."""
        if not len(rows):
            return Predictions(np.empty((0, len(self.class_counts))))

        def vote(neighborhoods: Neighborhoods) -> tuple[np.ndarray, np.ndarray]:
            votes = self.neighbor_rule.weigh(neighborhoods, y=neighborhoods.rows)
            return votes.responses(self.k), neighborhoods.distances[neighborhoods.starts[:-1]]

        probabilities, distances = self._map(rows, self.k, vote, threads)
        return Predictions(probabilities, (), distances if self.settings.scale else None)

    def kneighbors(self, rows: Rows | None, k: int, threads: int) -> tuple[np.ndarray, ...]:
        if rows is None:
            raise InputError(
                say("A sharded model does not hold its training rows at once. Give X.")
            )
        check_k(k, self._n_rows)
        metric = self.metric  # A task must not capture the whole model.

        def search(part: Examples) -> tuple[np.ndarray, ...]:
            index = MixedIndex(metric, part)
            distances, positions = index.nearest(rows, min(int(k), len(part)), threads)
            return distances, part.row_numbers_of(positions)

        def merge(*results: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
            distances, numbers = map(np.hstack, zip(*results, strict=True))
            order = np.lexsort((numbers, distances))[:, :k]
            return np.take_along_axis(distances, order, 1), np.take_along_axis(numbers, order, 1)

        return self.map_reduce(say("Searching"), search, merge)

    def explain(self, instances: list[Instance], rows: Rows, threads: int, /) -> list[Explanation]:
        raise InputError(
            say(
                "A sharded model cannot list its neighbours. Explain with a model fitted on one "
                "part."
            )
        )

    def error_by_k(self, threads: int) -> KChoice:
        """By leave-one-out on a sample of the rows, each predicted from all the shards."""
        if self.choice:
            return self.choice
        fraction = POOL_CELLS / sum(file.n_cells for file in self.shards.files)

        def draw(part: Examples) -> list[Examples]:
            return [part[in_sample(value_hashes(part.rows, part.target_codes), fraction)]]

        sample = Examples.joined(self.map_reduce(say("Sampling"), draw, add))
        return choose_k([self.leave_one_out(sample)], self.metric, self.neighbor_rule, threads)

    def leave_one_out(self, sample: Examples) -> ValidationSet:
        # The search gives labels in place of positions, so voter i has label i.
        target = ClassTarget(np.arange(sample.n_classes), sample.n_classes)
        voters = replace(sample, target=target)
        return ValidationSet(sample, self._map, voters, len(sample) - 1, leave_one_out=True)

    @property
    def nearest_rows(self) -> "ShardedKNN":
        return replace(self, metric=self.scaled_metric)

    def neighbor_distances(self, sample: Examples, threads: int) -> np.ndarray:
        if not len(sample):
            return np.zeros((1, 1))
        return self.kneighbors(sample.rows, min(N_NEIGHBOR_DISTANCES, self._n_rows), threads)[0]

    def farther_than(self, rows: Rows, radius: float, threads: int) -> np.ndarray:
        if not len(rows):
            return np.zeros(0, bool)
        return self.kneighbors(rows, 1, threads)[0][:, 0] > radius

    def map_reduce(
        self, title: str, measure: Callable[[Examples], Result], merge: Callable[..., Result], /
    ) -> Result:
        return self.shards.map_reduce(title, measure, merge)

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(file.path for file in self.shards.files)

    def with_runner(self, runner: Runner) -> "ShardedKNN":
        return replace(self, shards=replace(self.shards, runner=runner))

    def validate(self, known: Known) -> None:
        require(self.class_counts.all(), "a class has no rows")
        check_k(self.k, self._n_rows)

    @property
    def _n_rows(self) -> int:
        return int(self.class_counts.sum())

    def _map(self, rows: Rows, k: int, reduce: Reducer, threads: int) -> tuple[np.ndarray, ...]:
        """As `MixedIndex.map`, with labels in place of the training rows' positions."""
        results = []
        for chunk in _slices(len(rows), _CHUNK_ENTRIES // k):
            counts = self._search(rows[chunk], k, threads)
            n_queries = chunk.stop - chunk.start
            for queries in _slices(n_queries, _CHUNK_VOTES // len(self.class_counts)):
                neighborhoods = counts.neighborhoods(queries)
                positions = neighborhoods.queries + chunk.start
                results.append(reduce(neighborhoods._replace(queries=positions)))
        return tuple(map(np.concatenate, zip(*results, strict=True)))

    def _search(self, rows: Rows, k: int, threads: int) -> NeighborCounts:
        metric = self.metric  # A task must not capture the whole model.

        def search(part: Examples) -> NeighborCounts:
            return NeighborCounts.search(MixedIndex(metric, part), rows, k, threads)

        def merge(first: NeighborCounts, second: NeighborCounts) -> NeighborCounts:
            return first.merged(second, k)

        return self.map_reduce(say("Searching"), search, merge)


def _slices(total: int, size: int) -> Iterator[slice]:
    size = max(1, size)
    return (slice(start, min(start + size, total)) for start in range(0, total, size))
