"""The blend: a class's score is its log prior plus each member's evidence times its weight."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.runner import Result
from nearbayes.core.state import State, checked_array, checked_number, require
from nearbayes.core.threads import map_chunks
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows, Shape
from nearbayes.data.schema import Schema
from nearbayes.data.summary.table import TableSummary
from nearbayes.models.auto.covariance import CovarianceBayes
from nearbayes.models.auto.description import AutoDescription
from nearbayes.models.auto.explanation import AutoExplanation, Evidence
from nearbayes.models.auto.fading import Fading
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.member import Known, Member, View
from nearbayes.models.auto.naive import WeightedBayes
from nearbayes.models.auto.neighbors import ProjectedNeighbors, WeightedNeighbors, index_together
from nearbayes.models.auto.settings import AutoSettings
from nearbayes.models.auto.tables import LookupTables
from nearbayes.models.auto.training import train
from nearbayes.models.decision import DecisionRule, decide
from nearbayes.models.description import DescriptionContext
from nearbayes.models.explanation.base import Explanation, Instance
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.models.knn.model import KNNModel
from nearbayes.models.knn.settings import KNNSettings
from nearbayes.models.losses import log_softmax
from nearbayes.models.protocol import Model, Opinion, Rehearsal
from nearbayes.monitor.bounds import TrainingBounds
from nearbayes.monitor.flags import Flag

if TYPE_CHECKING:
    from nearbayes.models.text.model import TextModel

MEMBERS: tuple[type[Member], ...] = (
    WeightedBayes,
    CovarianceBayes,
    WeightedNeighbors,
    ProjectedNeighbors,
    LookupTables,
)
_TIE = 1e-9
_CELLS_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class AutoModel(Model):
    keeps_rows = True

    settings: AutoSettings
    class_counts: np.ndarray
    known: Known
    members: list[Member]
    weights: np.ndarray
    fading: Fading | None  # None in a model of format 1, which reads every blank as an average
    held_out: Rehearsal | None  # from its folds; a file keeps only their summary
    reading: "TextModel | None"  # if there are text columns
    most_dissent: float = 0.4  # the share of the weight that may prefer another class unflagged

    @classmethod
    def fit(cls, examples: Examples, settings: AutoSettings, threads: int) -> "AutoModel":
        kinds = [
            kind for kind in MEMBERS if len(examples) >= kind.fewest_rows and examples.rows.n_dense
        ]
        trained = train(examples, kinds, settings.random_state, threads)
        return cls(settings, trained.known.examples.class_counts, *trained)

    @property
    def column_facts(self) -> dict[str, np.ndarray]:
        return {key: facts for m in self.members for key, facts in m.column_facts().items()}

    def roster(self, schema: Schema) -> list[tuple[str, str]]:
        """The name and title of each member, with those of the text columns."""
        names = [(member.name, member.title()) for member in self.members]
        for name in (column.name for column in schema.bag_columns):
            names.append((f"words:{name}", say("words of {column}", column=name)))
            names.append((f"similar_texts:{name}", say("neighbours by {column}", column=name)))
        return names

    def probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        return self._map(self._blend, rows, threads)

    def dissent(
        self, rows: Rows, threads: int, rule: DecisionRule | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and the share of the weight whose members prefer another class."""

        def with_dissent(evidence: np.ndarray, weights: np.ndarray) -> np.ndarray:
            probabilities, alone = self._blend(evidence, weights), self.known.log_prior + evidence
            answers = decide(probabilities, rule)
            # A member that ties with the answer does not oppose it.
            alone[np.arange(len(alone)), :, answers] += _TIE
            opposed = decide(np.exp(log_softmax(alone)), rule) != answers[:, None]
            against = (weights * opposed).sum(axis=1)
            return np.column_stack([probabilities, against / weights.sum(axis=1).clip(1e-300)])

        both = self._map(with_dissent, rows, threads)
        return both[:, :-1].copy(), both[:, -1]

    def domain(self, threads: int) -> TrainingBounds:
        examples = self.known.examples
        if not self.reading:
            return self._plain_knn.domain(threads)
        # No text is far from the rest: one that is strange has unknown words.
        statistics = TableSummary.of(examples, threads)
        return (
            replace(self._plain_knn.domain(threads), statistics=statistics)
            if self.members
            else TrainingBounds(statistics)
        )

    def fold(self, label: str, measure: Callable[[Examples], Result], merge: object) -> Result:
        return measure(self.known.examples)

    def rehearsal(self, probes: Examples, threads: int) -> Rehearsal | None:
        return self.held_out

    def opinion(
        self, rows: Rows, domain: TrainingBounds, rule: DecisionRule | None, threads: int
    ) -> Opinion:
        probabilities, dissent = self.dissent(rows, threads, rule)
        disagree = Flag(
            "models_disagree",
            dissent > self.most_dissent,
            lambda *_: say("much of the blend prefers another class."),
        )
        plain = domain.without_future(rows).with_bags()
        remote = bool(self.members) and self._plain_knn.out_of_reach(plain, domain.reach, threads)
        return Opinion(probabilities, remote, (disagree,))

    def evidence(self, rows: Rows, threads: int) -> Evidence:
        (view, weights), log_prior = self._view(rows), self.known.log_prior
        members, weights = self._member_evidence(view, weights, threads)
        members *= weights[..., None]
        columns = np.zeros((len(rows), rows.n_dense + len(rows.bags), len(log_prior)))
        votes = np.zeros((len(rows), len(log_prior)))
        for at, member in enumerate(self.members):
            if (own := member.column_evidence(view)) is None:
                votes += members[:, at]
            else:
                columns[:, : rows.n_dense] += weights[:, at, None, None] * own
        columns[:, rows.n_dense :] = members[:, len(self.members) :: 2]
        votes += members[:, len(self.members) + 1 :: 2].sum(axis=1)
        heaviest = (self.members[at] for at in np.argsort(-self.weights.round(6), kind="stable"))
        nobody: list[list[Neighbor]] = [[] for _ in range(len(rows))]
        similar = next(filter(None, (m.similar_rows(view, threads) for m in heaviest)), nobody)
        texts = self.reading.similar_rows(rows, threads) if self.reading else nobody
        scores = log_prior + members.sum(axis=1)
        return Evidence(scores, weights, members, columns, votes, similar, texts)

    def explain(self, cases: list[Instance], rows: Rows, threads: int) -> list[Explanation]:
        return list(map(AutoExplanation, cases, repeat(self), *self.evidence(rows, threads)))

    def describe(self, subject: DescriptionContext) -> AutoDescription:
        return AutoDescription(self, subject)

    def state(self) -> State:
        features, examples, log_prior = self.known
        return {
            "examples": examples.state(),
            "features": features.state(),
            "log_prior": log_prior,
            "members": {member.name: member.state() for member in self.members},
            "weights": self.weights,
            "fading": self.fading and self.fading.state(),
            "most_dissent": self.most_dissent,
            "reading": self.reading and self.reading.state(),
        }

    @classmethod
    def restore(cls, state: State, shape: Shape, settings: AutoSettings) -> "AutoModel":
        weights = checked_array(state, "weights", np.float64, len(state["members"]))
        log_prior = checked_array(state, "log_prior", np.float64, shape.n_classes)
        require(np.isfinite([*weights, *log_prior]).all(), "a weight is not finite")
        require((weights >= 0).all(), "a weight is out of range")
        features = Features.restore(state["features"], shape.n_numbers, shape.levels)
        known = Known(features, Examples.restore(state["examples"], shape), log_prior)
        kinds = {kind.name: kind for kind in MEMBERS}
        members = [kinds[name].restore(own, known) for name, own in state["members"].items()]
        dissent = checked_number(state, "most_dissent", float)
        fading = state["fading"] and Fading.restore(
            state["fading"], features.n_columns, len(members)
        )
        counts, reading = known.examples.class_counts, None
        if shape.bags:
            from nearbayes.models.text.model import TextModel

            reading = TextModel.restore(state["reading"], shape, known.examples)
        return cls(settings, counts, known, members, weights, fading, None, reading, dissent)

    @cached_property
    def _plain_knn(self) -> KNNModel:
        """It measures remoteness. The members' distances ignore what does not bear on the label."""
        return KNNModel.of(self.known.examples.without_bags, KNNSettings())

    def _map(self, finish: Callable[..., np.ndarray], rows: Rows, threads: int) -> np.ndarray:
        """Apply `finish` to the members' evidence and weights, a chunk of rows at a time."""
        features = self.known.features

        def work(chunk: slice) -> np.ndarray:
            view, weights = self._view(rows[chunk])
            return finish(*self._member_evidence(view, weights, threads))

        index_together((self.members[at] for at in np.flatnonzero(self.weights)), threads)
        width = len(features.coordinate_columns) + (len(self.members) + 6 * len(rows.bags)) * len(
            self.known.log_prior
        )
        size = max(64, _CELLS_AT_ONCE // width)
        return np.concatenate(map_chunks(work, len(rows), size, threads, say("Predicting")))

    def _view(self, rows: Rows) -> tuple[View, np.ndarray]:
        """The rows as the members see them, and the members' weights for each."""
        features, fading = self.known.features, self.fading
        view = View.of(features, rows, features.unknown(rows) if fading else None)
        if fading is None or view.unknown is None:
            return view, np.broadcast_to(self.weights, (len(rows), len(self.weights)))
        return view, fading.weights_for(view.unknown, self.weights)

    def _member_evidence(
        self, view: View, weights: np.ndarray, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """(rows, members, classes), and their weights. A member of weight 0 is not asked.

        After the table's members come two for each text column: its words, and its similar texts.
        """
        evidence = np.zeros((len(view.rows), len(self.members), len(self.known.log_prior)))
        for at in np.flatnonzero(weights.any(axis=0)):
            evidence[:, at] = self.members[at].evidence(view, threads)
        if not self.reading:
            return evidence, weights
        more, more_weights = self.reading.as_members(view.rows, threads)
        weights = weights * self.reading.weights.says(view.rows)[:, None]
        return np.hstack([evidence, more]), np.hstack([weights, more_weights])

    def _blend(self, evidence: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Probabilities whose first maximum is the winner: of tied classes, the commonest."""
        scores = self.known.log_prior + (evidence * weights[..., None]).sum(axis=1)
        shares = np.exp(log_softmax(scores))
        largest = shares.max(axis=1)
        tied = shares >= largest[:, None] - _TIE
        rows = np.flatnonzero(tied.sum(axis=1) > 1)
        winners = np.where(tied[rows], self.known.log_prior, -np.inf).argmax(axis=1)
        shares[rows, winners] = np.nextafter(largest[rows], 2)
        return shares
