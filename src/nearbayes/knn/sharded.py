"""kNN on training rows that lie in shards, of which only a few are in memory at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import reduce
from typing import Any, NamedTuple, Protocol

import numpy as np

from nearbayes import progress
from nearbayes.errors import InputError
from nearbayes.knn.choice import KChoice, choose_k
from nearbayes.knn.metric import Metric
from nearbayes.knn.model import check_k
from nearbayes.knn.settings import KNNSettings
from nearbayes.knn.tallies import Tallies
from nearbayes.knn.votes import Ballot, Voting
from nearbayes.messages import say
from nearbayes.search.index import Reduce
from nearbayes.search.neighborhoods import Neighborhoods
from nearbayes.state import State, checked_array, require
from nearbayes.table.rows import Rows

CELLS_A_TASK = 1 << 22
_ENTRIES_AT_ONCE = 1 << 19  # neighbours in one task's result, not counting ties
_VOTES_AT_ONCE = 1 << 20


class Held(NamedTuple):
    """Some training rows, in memory."""

    rows: Rows
    labels: np.ndarray
    row_numbers: np.ndarray

    def where(self, chosen: np.ndarray | slice) -> "Held":
        return Held(self.rows[chosen], self.labels[chosen], self.row_numbers[chosen])

    @classmethod
    def joined(cls, parts: Sequence["Held"]) -> "Held":
        arrays = ((rows.numbers, rows.codes, *others) for rows, *others in parts)
        numbers, codes, labels, row_numbers = map(np.concatenate, zip(*arrays, strict=True))
        return cls(Rows(numbers, codes, parts[0].rows.levels), labels, row_numbers)


class Shard(Protocol):
    @property
    def cells(self) -> int: ...

    def load(self) -> Held: ...


@dataclass(frozen=True)
class Shards:
    """All the shards, and the means to work on them: here, unless `each` is a cluster's map."""

    shards: tuple[Shard, ...]
    each: Callable[..., Iterable[Any]] = map
    workers: int = 1

    def fold(self, label: str, measure: Callable[[Held], Any], merge: Callable[..., Any]) -> Any:
        def work(group: list[Shard]) -> Any:
            return measure(Held.joined([shard.load() for shard in group]))

        def results() -> Iterator[Any]:
            groups = self._groups()
            with progress.task(label, len(groups)) as advance:
                for result in self.each(work, groups):
                    advance(1)
                    yield result

        return reduce(merge, results())

    def _groups(self) -> list[list[Shard]]:
        """Runs of shards: as long as memory allows, and as many for one worker as for another."""
        cells = np.array([shard.cells for shard in self.shards])
        count = -(-cells.sum() // (CELLS_A_TASK * self.workers)) * self.workers
        groups: dict[int, list[Shard]] = {}
        for shard, middle in zip(self.shards, cells.cumsum() - cells / 2, strict=True):
            groups.setdefault(int(middle / cells.sum() * count), []).append(shard)
        return list(groups.values())


@dataclass(frozen=True, eq=False)
class ShardedKNN:
    """Answers as a `KNNModel` of all the rows would."""

    shards: Shards
    settings: KNNSettings
    class_counts: np.ndarray
    metric: Metric
    scaled_metric: Metric  # `metric`, or the default one if that is unscaled
    choice: KChoice | None = None

    @classmethod
    def fit(cls, shards: Shards, class_counts: np.ndarray, settings: KNNSettings) -> "ShardedKNN":
        """If k is "auto", the model is not ready until `with_best_k`."""

        def fold(measure: Callable[[Rows], Any], merge: Callable[..., Any]) -> Any:
            return shards.fold(say("Scaling"), lambda held: measure(held.rows), merge)

        metric = Metric.fit_parts(fold, settings)
        scaled = metric if settings.scale else Metric.fit_parts(fold, KNNSettings())
        return cls(shards, settings, class_counts, metric, scaled)

    def with_best_k(self, some: Held, threads: int) -> "ShardedKNN":
        """Choose k by leaving out `some` of the rows, each in turn, from all the shards."""
        choice = choose_k(self, self.metric, some.rows, some.labels, self._voting, threads)
        return replace(self, choice=choice)

    @property
    def k(self) -> int:
        return self.choice.best if self.choice else int(self.settings.n_neighbors)

    @property
    def scaled(self) -> "ShardedKNN":
        """The same rows, at distances in which every column counts whatever its unit."""
        return replace(self, metric=self.scaled_metric)

    @property
    def tags(self) -> np.ndarray:
        """The label of each row that `map` names. It names labels in place of rows."""
        return np.arange(len(self.class_counts))

    def probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        return self.votes_and_gaps(rows, threads)[0]

    def votes_and_gaps(self, rows: Rows, threads: int) -> tuple[np.ndarray, ...]:
        """The probabilities and the distance to the nearest row, in one pass over the shards."""

        def vote(found: Neighborhoods) -> tuple[np.ndarray, np.ndarray]:
            probabilities = Ballot(found, found.rows, self._voting).probabilities(self.k)
            return probabilities, found.distances[found.starts[:-1]]

        if not len(rows):
            return np.empty((0, len(self.class_counts))), np.empty(0)
        return self.map(self.metric.queries(rows), self.k, vote, threads)

    def map(self, queries: np.ndarray, k: int, reduce: Reduce, threads: int) -> tuple[Any, ...]:
        """As `Index.map`, over the merged neighbourhoods."""
        results = []
        for chunk in _slices(len(queries), _ENTRIES_AT_ONCE // k):
            tallies = self._tallies(queries[chunk], k, threads)
            for voters in _slices(
                chunk.stop - chunk.start, _VOTES_AT_ONCE // len(self.class_counts)
            ):
                found = tallies.neighborhoods(voters.start, voters.stop)
                results.append(reduce(found._replace(queries=found.queries + chunk.start)))
        return tuple(map(np.concatenate, zip(*results, strict=True)))

    def kneighbors(self, rows: Rows | None, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """Distances, and the rows' numbers in the training table."""
        if rows is None:
            raise InputError("A sharded model does not hold its training rows at once. Give X.")
        check_k(k, self.class_counts.sum())
        metric, queries = self.metric, self.metric.queries(rows)

        def search(held: Held) -> tuple[np.ndarray, np.ndarray]:
            index = metric.index(held.rows, held.labels)
            distances, found = index.nearest(queries, min(int(k), len(held.labels)), threads)
            return distances, held.row_numbers[found]

        def merge(*both: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
            distances, numbers = map(np.hstack, zip(*both, strict=True))
            order = np.lexsort((numbers, distances))[:, :k]
            return tuple(np.take_along_axis(array, order, 1) for array in (distances, numbers))

        return self.shards.fold(say("Searching"), search, merge)

    def state(self) -> State:
        """All but the shards, which `storage` lists."""
        return {
            "settings": asdict(self.settings),
            "choice": asdict(self.choice) if self.choice else None,
            "class_counts": self.class_counts,
            "metric": asdict(self.metric),
            "scaled_metric": asdict(self.scaled_metric),
        }

    @classmethod
    def restore(
        cls, state: State, shards: Shards, n_numbers: int, levels: tuple[int, ...], n_classes: int
    ) -> "ShardedKNN":
        counts = checked_array(state, "class_counts", np.int64, n_classes)
        require((counts > 0).all(), "a class has no rows")
        metric, scaled = (
            _metric(state[key], n_numbers, levels) for key in ("metric", "scaled_metric")
        )
        settings, choice = KNNSettings(**state["settings"]), KChoice.restore(state["choice"])
        model = cls(shards, settings, counts, metric, scaled, choice)
        check_k(model.k, counts.sum())
        return model

    @property
    def _voting(self) -> Voting:
        counts, settings = self.class_counts, self.settings
        return Voting(counts, settings.class_weights(counts), settings.weights == "distance")

    def _tallies(self, queries: np.ndarray, k: int, threads: int) -> Tallies:
        metric = self.metric

        def search(held: Held) -> Tallies:
            index = metric.index(held.rows, held.labels)
            return Tallies.search(index, held.labels, queries, k, threads)

        return self.shards.fold(say("Searching"), search, lambda one, other: one.merged(other, k))


def _slices(total: int, size: int) -> Iterator[slice]:
    size = max(1, size)
    return (slice(start, min(start + size, total)) for start in range(0, total, size))


def _metric(state: State, n_numbers: int, levels: tuple[int, ...]) -> Metric:
    gapped, categories = (checked_array(state, k, np.int64, None) for k in ("gapped", "categories"))
    for columns, count in ((gapped, n_numbers), (categories, len(levels))):
        require((np.diff([-1, *columns, count]) > 0).all(), "a column is out of range")
    keys = ("shifts", "weights", "means", "deviations")
    arrays = {key: checked_array(state, key, np.float64, n_numbers) for key in keys}
    shares = tuple(state["shares"])
    require([a.shape for a in shares] == [(levels[at],) for at in categories], "a level is missing")
    require(all(np.isfinite(a).all() for a in (*arrays.values(), *shares)), "its scaling is broken")
    manhattan = bool(state["manhattan"])
    return Metric(manhattan, gapped=gapped, categories=categories, shares=shares, **arrays)
