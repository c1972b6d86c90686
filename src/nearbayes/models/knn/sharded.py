"""kNN on training rows that lie in shards, of which only a few are in memory at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import add
from pathlib import Path

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.hashing import hash_integers, occurrence_numbers
from nearbayes.core.messages import say
from nearbayes.core.runner import Result, Runner
from nearbayes.core.state import State, checked_counts, require
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import value_hashes
from nearbayes.data.rows import Rows, Shape
from nearbayes.data.sampling import in_sample
from nearbayes.models.decision import DecisionRule
from nearbayes.models.explanation.base import Explanation, Instance
from nearbayes.models.knn.base import NeighborVote
from nearbayes.models.knn.choice import Test, choose_k
from nearbayes.models.knn.metric import Metric
from nearbayes.models.knn.settings import KNNSettings, check_k
from nearbayes.models.knn.shards import CELLS_A_TASK, ShardFile, Shards
from nearbayes.models.knn.tallies import Tallies
from nearbayes.models.knn.votes import Ballot
from nearbayes.models.protocol import KChoice, Opinion, Stream
from nearbayes.monitor.bounds import TrainingBounds
from nearbayes.search.index import Reducer
from nearbayes.search.neighborhoods import Neighborhoods

POOL_CELLS = 1 << 24  # The most that are gathered, to draw from them the rows that choose k.
_ENTRIES_AT_ONCE = 1 << 19  # neighbours in one task's result, not counting ties
_VOTES_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class ShardedKNN(NeighborVote):
    """Answers as a `KNNModel` of all the rows would."""

    shards: Shards
    scaled_metric: Metric  # `metric`, or the default one if that is unscaled

    @classmethod
    def fit(cls, stream: Stream, settings: KNNSettings, folder: Path) -> "ShardedKNN":
        shape = stream.shape
        width = shape.n_columns

        def write(part: Examples) -> list[tuple[ShardFile, np.ndarray]]:
            pieces = (part[chunk] for chunk in _slices(len(part), CELLS_A_TASK // width))
            return [(ShardFile.write(folder, some, shape), some.class_counts) for some in pieces]

        folder.parent.mkdir(exist_ok=True)
        folder.mkdir()
        files, each = zip(*stream.fold(say("Writing shards"), write, add), strict=True)
        shards, counts = Shards(files, stream.runner), np.sum(each, axis=0)

        def fold(measure: Callable[[Rows], Result], merge: Callable[..., Result]) -> Result:
            return shards.fold(say("Scaling"), lambda part: measure(part.rows), merge)

        metric = Metric.fit_parts(fold, settings)
        metric.warn_if_blunt()
        scaled = metric if settings.scale else Metric.fit_parts(fold, KNNSettings())
        model = cls(settings, counts, metric, None, shards, scaled)
        if settings.n_neighbors == "auto":
            model = replace(model, choice=model.error_by_k(stream.runner.threads))
        check_k(model.k, int(counts.sum()))
        return model

    def one_out(self, rows: Examples) -> Test:
        voters = replace(rows, labels=np.arange(rows.n_classes))  # `map` names labels, not rows.
        return Test(self.map, voters, len(rows) - 1, rows, among_voters=True)

    @property
    def scaled(self) -> "ShardedKNN":
        return replace(self, metric=self.scaled_metric)

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(file.path for file in self.shards.files)

    def worked_by(self, runner: Runner) -> "ShardedKNN":
        return replace(self, shards=replace(self.shards, runner=runner))

    def fold(
        self, label: str, measure: Callable[[Examples], Result], merge: Callable[..., Result]
    ) -> Result:
        return self.shards.fold(label, measure, merge)

    def error_by_k(self, threads: int) -> KChoice:
        """Some of the rows are left out, each in turn, from all the shards."""
        share = POOL_CELLS / sum(file.cells for file in self.shards.files)

        def pick(part: Examples) -> list[Examples]:
            # By content, as row order must not choose k. Copies are numbered, to be drawn singly.
            keys = value_hashes(part.rows, part.labels)
            return [part[in_sample(keys + hash_integers(occurrence_numbers(keys)), share)]]

        if self.choice:
            return self.choice
        some = Examples.joined(self.fold(say("Sampling"), pick, add))
        return choose_k([self.one_out(some)], self.metric, self.voting, threads)

    def opinion(
        self, rows: Rows, domain: TrainingBounds, rule: DecisionRule | None, threads: int
    ) -> Opinion:
        probabilities, gaps = self._votes_and_gaps(rows, threads)
        present = domain.without_future(rows)
        # Each search loads every shard again, so there is a second only if the first will not do.
        if len(rows) and (present is not rows or not self.settings.scale):
            gaps = self.scaled.kneighbors(present, 1, threads)[0][:, 0]
        return Opinion(probabilities, gaps > domain.reach)

    def explain(self, cases: list[Instance], rows: Rows, threads: int) -> list[Explanation]:
        raise InputError(
            say(
                "A sharded model cannot list its neighbours. Explain with a model fitted on one "
                "part."
            )
        )

    def probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        return self._votes_and_gaps(rows, threads)[0]

    def _votes_and_gaps(self, rows: Rows, threads: int) -> tuple[np.ndarray, ...]:
        """The probabilities and the distance to the nearest row, in one pass over the shards."""

        def vote(found: Neighborhoods) -> tuple[np.ndarray, np.ndarray]:
            probabilities = Ballot(found, found.rows, self.voting).probabilities(self.k)
            return probabilities, found.distances[found.starts[:-1]]

        if not len(rows):
            return np.empty((0, len(self.class_counts))), np.empty(0)
        return self.map(self.metric.queries(rows), self.k, vote, threads)

    def map(
        self, queries: np.ndarray, k: int, reduce: Reducer, threads: int
    ) -> tuple[np.ndarray, ...]:
        """As `Index.map`, over the merged neighbourhoods, with labels in place of rows."""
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
        if rows is None:
            raise InputError(
                say("A sharded model does not hold its training rows at once. Give X.")
            )
        check_k(k, int(self.class_counts.sum()))
        metric, queries = self.metric, self.metric.queries(rows)

        def search(held: Examples) -> tuple[np.ndarray, ...]:
            index = metric.index(held)
            distances, found = index.nearest(queries, min(int(k), len(held.labels)), threads)
            return distances, held.row_numbers_of(found)

        def merge(*both: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
            distances, numbers = map(np.hstack, zip(*both, strict=True))
            order = np.lexsort((numbers, distances))[:, :k]
            return tuple(np.take_along_axis(array, order, 1) for array in (distances, numbers))

        return self.shards.fold(say("Searching"), search, merge)

    def state(self) -> State:
        return super().state() | {
            "shards": self.shards.listing(),
            "class_counts": self.class_counts,
            "metric": self.metric.state(),
            "scaled_metric": self.scaled_metric.state(),
        }

    @classmethod
    def restore(cls, state: State, shape: Shape, settings: KNNSettings, home: Path) -> "ShardedKNN":
        counts = checked_counts(state, "class_counts", shape.n_classes)
        require(counts.all(), "a class has no rows")
        metric, scaled = (Metric.restore(state[key], shape) for key in ("metric", "scaled_metric"))
        shards = Shards.restore(state["shards"], shape, home)
        model = cls(settings, counts, metric, KChoice.restore(state["choice"]), shards, scaled)
        check_k(model.k, int(counts.sum()))
        return model

    def _tallies(self, queries: np.ndarray, k: int, threads: int) -> Tallies:
        metric = self.metric

        def search(held: Examples) -> Tallies:
            index = metric.index(held)
            return Tallies.search(index, held.labels, queries, k, threads)

        return self.shards.fold(say("Searching"), search, lambda one, other: one.merged(other, k))


def _slices(total: int, size: int) -> Iterator[slice]:
    size = max(1, size)
    return (slice(start, min(start + size, total)) for start in range(0, total, size))
