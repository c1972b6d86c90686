"""The stacked ensemble as a `Model`.

After the members in `MEMBERS`, each text column counts as two more: its words, and its similar
texts. Arrays with an axis of members have them in that order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from nearbayes.core.fields import Array, Between, Deferred, Known, OneOf, Shared, Unsaved
from nearbayes.core.messages import say
from nearbayes.core.runner import Result
from nearbayes.core.state import require
from nearbayes.core.threads import map_chunks
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.models.auto.crosses import CategoryCrosses
from nearbayes.models.auto.description import AutoDescription
from nearbayes.models.auto.duplicates import DuplicateRows
from nearbayes.models.auto.explanation import AutoExplanation, ScoreBreakdown
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.member import Member, MemberInput
from nearbayes.models.auto.missing_values import MissingValueWeights
from nearbayes.models.auto.naive_bayes import WeightedBayes
from nearbayes.models.auto.neighbors import ProjectedNeighbors, WeightedNeighbors, build_indexes
from nearbayes.models.auto.qda import StudentQDA
from nearbayes.models.auto.scorecard import ScorecardMember
from nearbayes.models.auto.settings import AutoSettings
from nearbayes.models.auto.stacking import fit_ensemble
from nearbayes.models.auto.trees import BoostedTrees
from nearbayes.models.decision import DecisionRule, decide
from nearbayes.models.description import DescriptionContext, direct_member_title
from nearbayes.models.explanation.base import Explanation, Instance
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.models.knn.model import KNNModel
from nearbayes.models.knn.settings import KNNSettings
from nearbayes.models.losses import LOG_LOSS, break_ties
from nearbayes.models.out_of_fold import OutOfFold
from nearbayes.models.protocol import Model, ModelFlag, NearestRows, Predictions
from nearbayes.models.scorecard.model import text_model_class

if TYPE_CHECKING:
    from nearbayes.models.text.model import TextModel

MEMBERS: tuple[type[Member], ...] = (
    WeightedBayes,
    StudentQDA,
    WeightedNeighbors,
    ProjectedNeighbors,
    ScorecardMember,
    BoostedTrees,
    CategoryCrosses,
    DuplicateRows,
)
_MEMBERS_BY_NAME = {kind.name: kind for kind in MEMBERS}
_TIE_TOLERANCE = 2e-9  # wider than the usual one, since the weights carry an optimiser's rounding
_CHUNK_CELLS = 2**19

# It takes the members' contributions, (rows, members, outputs), and weights, (rows, members).
_Combiner = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class AutoModel(Model):
    keeps_rows = True

    settings: Annotated[AutoSettings, Shared()]
    examples: Examples
    features: Features
    baseline: Annotated[np.ndarray, Array(float, "n_classes")]
    members: tuple[Annotated[Member, OneOf(_MEMBERS_BY_NAME.__getitem__)], ...]
    weights: Annotated[np.ndarray, Array(float, lambda known: len(known.members), low=0)]
    missing_value_weights: MissingValueWeights
    text_model: Annotated["TextModel", Deferred(text_model_class)] | None
    # For the monitor, which saves what it needs of them.
    validation_predictions: Annotated[OutOfFold[Any] | None, Unsaved()] = None
    # The share of the weight that may predict another class before the row is flagged.
    max_disagreement: Annotated[float, Between(1e-300, 1e9)] = 0.4

    @classmethod
    def fit(cls, examples: Examples, settings: AutoSettings, threads: int) -> "AutoModel":
        kinds = []
        if examples.rows.n_dense:
            kinds = [kind for kind in MEMBERS if kind.suits(examples)]
        ensemble = fit_ensemble(examples, kinds, LOG_LOSS, settings.random_state, threads)
        return cls(settings, **ensemble._asdict())

    def validate(self, known: Known) -> None:
        require(bool(self.text_model) == bool(known.n_texts), "its text columns have no model")

    @cached_property
    def class_counts(self) -> np.ndarray:  # type: ignore[override]
        return self.examples.class_counts

    @cached_property
    def precedence(self) -> np.ndarray:
        return np.argsort(-self.baseline, kind="stable")

    # Predicting

    def scores(self, rows: Rows, threads: int) -> np.ndarray:
        return self._map_chunks(self._blend, rows, threads)

    def responses(self, rows: Rows, threads: int) -> np.ndarray:
        return self._map_chunks(self._blend_and_link, rows, threads)

    def predict(self, rows: Rows, rule: DecisionRule | None, threads: int) -> Predictions:
        probabilities, disagreement = self.disagreement(rows, threads, rule)
        flag = ModelFlag(
            "models_disagree",
            disagreement > self.max_disagreement,
            lambda: say("members with much of the blend's weight predict another class."),
        )
        return Predictions(probabilities, (flag,))

    def disagreement(
        self, rows: Rows, threads: int, rule: DecisionRule | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and the share of the weight whose members predict another class."""

        def combine(contributions: np.ndarray, weights: np.ndarray) -> np.ndarray:
            probabilities = self._blend_and_link(contributions, weights)
            predicted = decide(probabilities, rule)
            member_scores = self.baseline + contributions
            # A member that ties with the prediction does not disagree with it.
            member_scores[np.arange(len(predicted)), :, predicted] += _TIE_TOLERANCE
            disagrees = decide(self.loss.link(member_scores), rule) != predicted[:, None]
            shares = (weights * disagrees).sum(axis=1) / weights.sum(axis=1).clip(1e-300)
            return np.column_stack([probabilities, shares])

        combined = self._map_chunks(combine, rows, threads)
        return combined[:, :-1].copy(), combined[:, -1]

    def _map_chunks(self, combine: _Combiner, rows: Rows, threads: int) -> np.ndarray:
        def work(chunk: slice) -> np.ndarray:
            inputs = MemberInput.of(self.features, rows[chunk])
            return combine(*self._contributions_and_weights(inputs, threads))

        weighted = [self.members[position] for position in np.flatnonzero(self.weights)]
        build_indexes(weighted, threads)
        n_sources = len(self.members) + 6 * len(rows.bags)
        cells_per_row = self.features.n_features + n_sources * len(self.baseline)
        chunk_size = max(64, _CHUNK_CELLS // cells_per_row)
        return np.concatenate(map_chunks(work, len(rows), chunk_size, threads, say("Predicting")))

    def _contributions_and_weights(
        self, inputs: MemberInput, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """(rows, members, outputs) and (rows, members). A member of weight 0 is not run."""
        rows = inputs.rows
        if inputs.unknown is None:
            weights = np.tile(self.weights, (len(rows), 1))
        else:
            weights = self.missing_value_weights.row_weights(inputs.unknown, self.weights)
        contributions = np.zeros((len(rows), len(self.members), len(self.baseline)))
        for position in np.flatnonzero(weights.any(axis=0)):
            member = self.members[position]
            contributions[:, position] = member.contributions(inputs, threads)
            if member.can_abstain:
                weights[:, position] *= contributions[:, position].any(axis=1)
        if not self.text_model:
            return contributions, weights
        text_contributions, text_weights = self.text_model.as_members(rows, threads)
        weights = weights * self.text_model.weights.dense_weights(rows)[:, None]
        return np.hstack([contributions, text_contributions]), np.hstack([weights, text_weights])

    def _blend(self, contributions: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.baseline + (contributions * weights[..., None]).sum(axis=1)

    def _blend_and_link(self, contributions: np.ndarray, weights: np.ndarray) -> np.ndarray:
        scores = self._blend(contributions, weights)
        return break_ties(self.loss.link(scores, out=scores), self.precedence, _TIE_TOLERANCE)

    # Showing

    def describe(self, context: DescriptionContext) -> AutoDescription:
        return AutoDescription(self, context)

    def explain(self, instances: list[Instance], rows: Rows, threads: int) -> list[Explanation]:
        by_row = zip(*self.breakdown(rows, threads), strict=True)
        return [
            AutoExplanation(instance, self.baseline, *row, self)  # type: ignore[call-arg]
            for instance, row in zip(instances, by_row, strict=True)
        ]

    def breakdown(self, rows: Rows, threads: int) -> ScoreBreakdown:
        inputs = MemberInput.of(self.features, rows)
        by_member, weights = self._contributions_and_weights(inputs, threads)
        by_member *= weights[..., None]
        by_column = np.zeros((len(rows), rows.n_dense + len(rows.bags), len(self.baseline)))
        of_neighbors = np.zeros((len(rows), len(self.baseline)))
        for position, member in enumerate(self.members):
            contributions = member.column_contributions(inputs)
            if contributions is None:
                of_neighbors += by_member[:, position]
            else:
                by_column[:, : rows.n_dense] += weights[:, position, None, None] * contributions
        text_members = by_member[:, len(self.members) :]
        by_column[:, rows.n_dense :] = text_members[:, 0::2]
        of_neighbors += text_members[:, 1::2].sum(axis=1)

        similar_texts: list[list[Neighbor]] = [[] for _ in range(len(rows))]
        if self.text_model:
            similar_texts = self.text_model.similar_rows(rows, threads)
        similar_rows = self._similar_rows(inputs, threads)
        return ScoreBreakdown(
            by_column, of_neighbors, by_member, weights, similar_rows, similar_texts
        )

    def member_titles(self, schema: Schema) -> dict[str, str]:
        """By each member's name in JSON."""
        titles = {member.name: member.title() for member in self.members}
        for column in schema.bag_columns:
            name = column.name
            titles[f"words:{name}"] = direct_member_title(column)
            titles[f"similar_texts:{name}"] = say("neighbours by {column}", column=name)
        return titles

    @property
    def column_facts(self) -> dict[str, np.ndarray]:
        facts = {}
        for member in self.members:
            facts.update(member.column_facts())
        return facts

    def _similar_rows(self, inputs: MemberInput, threads: int) -> list[list[Neighbor]]:
        for position in np.argsort(-self.weights.round(6), kind="stable"):
            similar_rows = self.members[position].similar_rows(inputs, threads)
            if similar_rows is not None:
                return similar_rows
        return [[] for _ in range(len(inputs.rows))]

    # For the monitor

    def out_of_fold(self, sample: Examples, threads: int) -> OutOfFold[Any] | None:
        return self.validation_predictions

    @property
    def out_of_bag(self) -> OutOfFold[Any] | None:
        record = self.validation_predictions
        return None if record is None or record.kept_positions is None else record

    def map_reduce(
        self, title: str, measure: Callable[[Examples], Result], merge: object
    ) -> Result:
        return measure(self.examples)

    @cached_property
    def nearest_rows(self) -> NearestRows | None:
        """A plain kNN's, since the members' distances ignore what does not bear on the target."""
        if not self.members:
            return None
        return _IgnoringTexts(KNNModel.of(self.examples.without_bags, KNNSettings()).nearest_rows)


@dataclass(frozen=True)
class _IgnoringTexts(NearestRows):
    """No text is far from the rest: a strange one is flagged for its unknown words."""

    dense: NearestRows

    def neighbor_distances(self, sample: Examples, threads: int) -> np.ndarray:
        return self.dense.neighbor_distances(sample.without_bags, threads)

    def farther_than(self, rows: Rows, radius: float, threads: int) -> np.ndarray:
        return self.dense.farther_than(rows.with_bags(), radius, threads)
