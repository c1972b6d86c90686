"""The kNN model: the training rows, their metric, and the vote."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.runner import Result
from nearbayes.core.state import State
from nearbayes.data.examples import Examples
from nearbayes.data.folds import inner_folds
from nearbayes.data.rows import Rows, Shape
from nearbayes.data.sampling import shuffle_by_content
from nearbayes.models.decision import DecisionRule
from nearbayes.models.explanation.base import Explanation, Instance
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.models.knn.base import NeighborVote
from nearbayes.models.knn.choice import Test, choose_k
from nearbayes.models.knn.evidence import list_voters
from nearbayes.models.knn.explanation import KNNExplanation
from nearbayes.models.knn.metric import Metric
from nearbayes.models.knn.settings import KNNSettings, check_k
from nearbayes.models.knn.votes import Ballot
from nearbayes.models.protocol import KChoice, Opinion, Rehearsal
from nearbayes.monitor.bounds import TrainingBounds
from nearbayes.search.index import ExactIndex
from nearbayes.search.neighborhoods import Neighborhoods

_MOST_OF_A_GROUP = 500


@dataclass(frozen=True, eq=False)
class KNNModel(NeighborVote):
    examples: Examples

    @classmethod
    def of(
        cls, examples: Examples, settings: KNNSettings, choice: KChoice | None = None
    ) -> "KNNModel":
        metric = Metric.fit(examples.rows, settings)
        return cls(settings, examples.class_counts, metric, choice, examples)

    @classmethod
    def fit(cls, examples: Examples, settings: KNNSettings, threads: int) -> "KNNModel":
        model = cls.of(examples.with_normalized_weights(), settings)
        model.metric.warn_if_blunt()
        if settings.n_neighbors == "auto":
            untuned, model = model, replace(model, choice=model.error_by_k(threads))
            vars(model)["index"] = untuned.index
        check_k(model.k, len(examples))
        return model

    @cached_property
    def index(self) -> ExactIndex:
        return self.metric.index(self.examples)

    def one_out(self, rows: Examples) -> Test:
        return Test(self.index.map, self.examples, len(self.examples) - 1, rows, among_voters=True)

    @property
    def scaled(self) -> "KNNModel":
        return self if self.settings.scale else self._min_max

    def fold(self, label: str, measure: Callable[[Examples], Result], merge: object) -> Result:
        return measure(self.examples)

    def error_by_k(self, threads: int) -> KChoice:
        if self.choice:
            return self.choice
        known = self.examples
        tests = [self.one_out(known)]
        if not known.independent:
            tests = [Test(self.metric.index(a).map, a, len(a), b, False) for a, b in self._sides(4)]
        if not tests or not tests[0].n_voters:
            raise InputError(say("There are too few rows, groups or times to choose k. Give -k."))
        return choose_k(tests, self.metric, self.voting, threads)

    def rehearsal(self, probes: Examples, threads: int) -> Rehearsal | None:
        """New rows will not have their own group or moment among their neighbours."""
        if self.examples.independent or not (sides := self._sides(1)):
            return super().rehearsal(probes, threads)
        shares = [
            self.of(known, self.settings_for(len(known))).probabilities(held_out.rows, threads)
            for known, held_out in sides
        ]
        tested = Examples.joined([held_out for _, held_out in sides])
        return Rehearsal(tested.labels, np.concatenate(shares), tested.weights)

    def _sides(self, times_enough: int) -> list[tuple[Examples, Examples]]:
        """The training and held-out rows of folds that obey the groups and times."""
        order, keys = shuffle_by_content(self.examples, 0)
        known = self.examples[order]
        return [(known[a], known[b]) for a, b in inner_folds(known, keys, times_enough)]

    def probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        known, voting, k = self.examples, self.voting, self.k

        def vote(found: Neighborhoods) -> tuple[np.ndarray]:
            return (Ballot.among(found, known, voting).probabilities(k),)

        return self.index.map(self.metric.queries(rows), k, vote, threads, collapse=True)[0]

    def opinion(
        self, rows: Rows, domain: TrainingBounds, rule: DecisionRule | None, threads: int
    ) -> Opinion:
        remote = self.scaled.out_of_reach(domain.without_future(rows), domain.reach, threads)
        return Opinion(self.probabilities(rows, threads), remote)

    def gaps(self, probes: Examples, threads: int) -> np.ndarray:
        """A new subject has no rows of its own to be near, so a probe's do not count."""
        groups = self.examples.groups
        if groups is None or probes.groups is None or not len(probes):
            return super().gaps(probes, threads)
        k = min(int(np.bincount(groups).max()) + 5, _MOST_OF_A_GROUP, len(groups))
        distances, found = self.index.nearest(self.metric.queries(probes.rows), k, threads)
        others = groups[found] != probes.groups[:, None]
        others[:, -1] = True
        return distances * others

    def out_of_reach(self, rows: Rows, reach: float, threads: int) -> np.ndarray:
        queries = self.metric.queries(rows)
        far = self._landmarks.nearest(queries, 1, threads)[0][:, 0] > reach
        if far.any():
            far[far] = self.index.nearest(queries[far], 1, threads)[0][:, 0] > reach
        return far

    def kneighbors(self, rows: Rows | None, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """With no `rows`, each training row's among the others."""
        known = self.examples
        check_k(k, len(known) - (rows is None))
        if rows is not None:
            distances, found = self.index.nearest(self.metric.queries(rows), int(k), threads)
            return distances, known.row_numbers_of(found)
        distances, found = self.index.nearest(self.metric.queries(known.rows), int(k) + 1, threads)
        others = found != np.arange(len(found))[:, None]
        others[others.all(axis=1), -1] = False  # Earlier copies crowded the row itself out.
        return distances[others].reshape(-1, k), known.row_numbers_of(found[others].reshape(-1, k))

    def voters(self, rows: Rows, threads: int) -> list[list[Neighbor]]:
        def listed(found: Neighborhoods) -> tuple[np.ndarray]:
            return (list_voters(found, self.examples, self.voting, self.k),)

        return list(self.index.map(self.metric.queries(rows), self.k, listed, threads)[0])

    def nearest_of(self, row: Rows, label: int, voters: list[Neighbor]) -> list[Neighbor]:
        """A class's few nearest rows, each with its share of the votes of these `voters`."""
        own = np.flatnonzero(self.examples.labels == label)
        index, total = self.metric.index(self.examples[own]), sum(voter.vote for voter in voters)
        distances, found = index.nearest(self.metric.queries(row), min(3, len(own)), 1)
        votes = {voter.row: voter.vote / voter.count / total for voter in voters}
        pairs = zip(own[found[0]].tolist(), distances[0].tolist(), strict=True)
        return [Neighbor(at, 1, label, distance, votes.get(at, 0.0)) for at, distance in pairs]

    def costs(self, row: Rows, voters: list[Neighbor]) -> np.ndarray:
        """(voters, columns). They sum to the distance, or to its square if Euclidean."""
        return self.metric.costs(row, self.examples.rows[np.array([v.row for v in voters])])

    def explain(self, cases: list[Instance], rows: Rows, threads: int) -> list[Explanation]:
        return list(map(KNNExplanation, cases, repeat(self), self.voters(rows, threads)))

    def state(self) -> State:
        return super().state() | {"examples": self.examples.state()}

    @classmethod
    def restore(cls, state: State, shape: Shape, settings: KNNSettings) -> "KNNModel":
        examples = Examples.restore(state["examples"], shape)
        model = cls.of(examples, settings, KChoice.restore(state["choice"]))
        check_k(model.k, len(examples))
        return model

    def __getstate__(self) -> State:
        return {name: value for name, value in vars(self).items() if name != "index"}

    @cached_property
    def _min_max(self) -> "KNNModel":
        return KNNModel.of(self.examples, KNNSettings())

    @cached_property
    def _landmarks(self) -> ExactIndex:
        """A few training rows. Most new rows are within reach of one, and stop there."""
        return self.metric.index(self.examples[::12])
