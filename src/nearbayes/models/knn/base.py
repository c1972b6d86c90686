"""What kNN does alike whether its rows are in memory or in shards."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from operator import add

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.runner import Result
from nearbayes.core.state import State
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import bag_hashes
from nearbayes.data.rows import Rows
from nearbayes.data.summary.table import TableSummary
from nearbayes.models.description import DescriptionContext
from nearbayes.models.knn.choice import Test
from nearbayes.models.knn.description import KNNDescription
from nearbayes.models.knn.metric import Metric
from nearbayes.models.knn.settings import KNNSettings
from nearbayes.models.knn.votes import Ballot, Voting
from nearbayes.models.protocol import KChoice, Model, Rehearsal
from nearbayes.monitor.bounds import TrainingBounds
from nearbayes.monitor.pairs import Pairs, standard_scores
from nearbayes.search.neighborhoods import Neighborhoods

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

    @abstractmethod
    def one_out(self, rows: Examples) -> Test:
        """These training rows, each voted on by all the others."""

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

    def settings_for(self, n_rows: int) -> KNNSettings:
        return replace(self.settings, n_neighbors=min(self.k, n_rows))

    @cached_property
    def voting(self) -> Voting:
        counts, settings = self.class_counts, self.settings
        return Voting(counts, settings.class_weights(counts), settings.weights == "distance")

    def rehearsal(self, probes: Examples, threads: int) -> Rehearsal | None:
        """Each is left out of its own vote."""
        test = self.one_out(probes)

        def vote(found: Neighborhoods) -> tuple[np.ndarray]:
            ballot = Ballot.among(found, test.voters, self.voting, probes)
            return (ballot.settle(next(ballot.votes([self.k]))),)

        if self.k >= len(probes):  # There may be no other row to take its place.
            return super().rehearsal(probes, threads)
        (shares,) = test.search(self.metric.queries(probes.rows), self.k + 1, vote, threads)
        return Rehearsal(probes.labels, shares, probes.weights, test.voters.independent)

    def describe(self, subject: DescriptionContext) -> KNNDescription:
        return KNNDescription(self, subject)

    def state(self) -> State:
        return {"choice": self.choice and asdict(self.choice)}

    def gaps(self, probes: Examples, threads: int) -> np.ndarray:
        """From each of some training rows to its nearest few."""
        k = min(_PROBE_NEIGHBORS, round(self.class_counts.sum()))
        return self.kneighbors(probes.rows, k, threads)[0] if len(probes) else np.zeros((1, 1))

    def domain(self, threads: int) -> TrainingBounds:
        """Some training rows, the probes, show how far apart neighbours ordinarily are."""
        scaled, label = self.scaled, say("Measuring the training rows")
        metric = scaled.metric
        found = self.fold(label, lambda part: TableSummary.of(part, threads), TableSummary.merged)
        probes = Examples.joined(self.fold(label, lambda part: [_probes(part, found, metric)], add))
        distances = scaled.gaps(probes, threads)
        gaps = np.where(distances > 0, distances, np.inf).min(axis=1)  # Not to itself, or a copy.
        gaps[np.isinf(gaps)] = _CROWDED
        slack = 1.1 + 1 / np.sqrt(len(gaps))
        pairs = Pairs.of(standard_scores(probes.rows.numbers, found.pooled), slack)
        return TrainingBounds(found, float(np.quantile(gaps, 0.99) * slack), pairs)


def _probes(examples: Examples, whole: TableSummary, metric: Metric) -> Examples:
    """About `_PROBES` of all the training rows. Each is drawn or not by its own content alone.

    No key of `table.hashing` will do: this one must both merge and ignore units.
    """
    if whole.rows <= _PROBES:
        return examples
    rows = examples.rows
    parts = np.array_split(rows.numbers, rows.numbers.size // _CELLS_AT_ONCE + 1)
    totals = np.concatenate([np.nansum(standard_scores(p, whole.pooled), axis=1) for p in parts])
    for at, shares in zip(metric.categories, metric.shares, strict=True):
        totals += np.sqrt(np.append(shares, 0))[rows.codes[:, at]]  # BLANK finds the 0.
    totals += bag_hashes(rows) / 2.0**64
    # The sixth decimal and beyond are as good as random, and still far above rounding error.
    return examples[(totals * np.pi * 1e5 + 0.5) % 1 < _PROBES / whole.rows]
