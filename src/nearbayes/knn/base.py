"""What kNN does alike whether its rows are in memory or in shards."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from operator import add

import numpy as np

from nearbayes.knn.choice import Searcher
from nearbayes.knn.description import KNNDescription
from nearbayes.knn.metric import Metric
from nearbayes.knn.settings import KNNSettings
from nearbayes.knn.votes import Ballot, Voting
from nearbayes.messages import say
from nearbayes.model.description import Subject
from nearbayes.model.protocol import Model, Rehearsal
from nearbayes.model.tuning import KChoice
from nearbayes.runner import Result
from nearbayes.search.neighborhoods import Neighborhoods
from nearbayes.state import State
from nearbayes.table.examples import Examples
from nearbayes.table.rows import Rows
from nearbayes.trust.domain import Domain, Statistics
from nearbayes.trust.pairs import Pairs, standard_scores

_PROBES = 1000
_PROBE_NEIGHBORS = 6
_CELLS_AT_ONCE = 2**20
_CROWDED = 0.1  # The gap credited to a row whose neighbours are all copies of it.


@dataclass(frozen=True, eq=False)
class NeighborVote(Model):
    keeps_rows = True

    settings: KNNSettings
    class_counts: np.ndarray
    metric: Metric
    choice: KChoice | None

    @abstractmethod
    def fold(
        self,
        label: str,
        measure: Callable[[Examples], Result],
        merge: Callable[[Result, Result], Result],
    ) -> Result:
        """One pass over the training rows."""

    @abstractmethod
    def kneighbors(self, rows: Rows | None, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """Distances, and the rows' numbers in the training table."""

    @property
    @abstractmethod
    def searcher(self) -> Searcher: ...

    @property
    @abstractmethod
    def scaled(self) -> "NeighborVote":
        """The same rows, at distances in which every column counts whatever its unit."""

    @property
    def k(self) -> int:
        return self.choice.best if self.choice else int(self.settings.n_neighbors)

    @property
    def chosen(self) -> dict[str, int]:
        return {"k": self.k} if self.choice else {}

    @cached_property
    def voting(self) -> Voting:
        counts, settings = self.class_counts, self.settings
        return Voting(counts, settings.class_weights(counts), settings.weights == "distance")

    def rehearsal(self, probes: Examples, threads: int) -> Rehearsal | None:
        """Each is left out of its own vote."""
        searcher, tags = self.searcher, self.searcher.tags
        assert tags is not None

        def vote(found: Neighborhoods) -> tuple[np.ndarray]:
            ballot = Ballot(found, tags[found.rows], self.voting, probes.labels[found.queries])
            return (ballot.settle(next(ballot.votes([self.k]))),)

        if self.k >= len(probes):  # There may be no other row to take its place.
            return super().rehearsal(probes, threads)
        queries = self.metric.queries(probes.rows)
        return Rehearsal(probes.labels, searcher.map(queries, self.k + 1, vote, threads)[0])

    def describe(self, subject: Subject) -> KNNDescription:
        return KNNDescription(self, subject)

    def state(self) -> State:
        return {"choice": self.choice and asdict(self.choice)}

    def domain(self, threads: int) -> Domain:
        """Some training rows, the probes, show how far apart neighbours ordinarily are."""
        scaled, label = self.scaled, say("Measuring the training rows")
        metric = scaled.metric
        found = self.fold(label, lambda part: Statistics.of(part, threads), Statistics.merged)
        probes = Rows.joined(
            self.fold(label, lambda part: [_probes(part.rows, found, metric)], add)
        )
        k = min(_PROBE_NEIGHBORS, int(found.rows))
        distances = scaled.kneighbors(probes, k, threads)[0] if len(probes) else np.zeros((1, 1))
        gaps = np.where(distances > 0, distances, np.inf).min(axis=1)  # Not to itself, or a copy.
        gaps[np.isinf(gaps)] = _CROWDED
        slack = 1.1 + 1 / np.sqrt(len(gaps))
        pairs = Pairs.of(standard_scores(probes.numbers, found.pooled), slack)
        return Domain(found, float(np.quantile(gaps, 0.99) * slack), pairs)


def _probes(rows: Rows, whole: Statistics, metric: Metric) -> Rows:
    """About `_PROBES` of all the training rows. Each is drawn or not by its own content alone.

    No key of `table.hashing` will do: this one must both merge and ignore units.
    """
    if whole.rows <= _PROBES:
        return rows
    parts = np.array_split(rows.numbers, rows.numbers.size // _CELLS_AT_ONCE + 1)
    totals = np.concatenate([np.nansum(standard_scores(p, whole.pooled), axis=1) for p in parts])
    for at, shares in zip(metric.categories, metric.shares, strict=True):
        totals += np.sqrt(np.append(shares, 0))[rows.codes[:, at]]  # BLANK finds the 0.
    # The sixth decimal and beyond are as good as random, and still far above rounding error.
    return rows[(totals * np.pi * 1e5 + 0.5) % 1 < _PROBES / whole.rows]
