"""The stacked ensemble as a `Model`.

`classification` and `regression` each list their members, and make a prediction of the blend. After
those members, each text column counts as two more: its words, and its similar texts. Arrays with an
axis of members have them in that order.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import numpy as np

from nearbayes.core.fields import Array, Deferred, Known, OneOf, Shared, Unsaved
from nearbayes.core.messages import say
from nearbayes.core.runner import Result
from nearbayes.core.state import require
from nearbayes.core.threads import map_chunks
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.models.auto.description import AutoDescription
from nearbayes.models.auto.distance import Embedding, LearnedDistance
from nearbayes.models.auto.explanation import AutoExplanation, ScoreBreakdown
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.member import Member, MemberInput, MemberOutputs
from nearbayes.models.auto.missing_values import MissingValueWeights
from nearbayes.models.auto.neighbors import build_indexes
from nearbayes.models.auto.settings import AutoSettings
from nearbayes.models.description import DescriptionContext, direct_member_title
from nearbayes.models.explanation.base import Explanation, Instance
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.models.knn.model import KNNModel
from nearbayes.models.knn.settings import KNNSettings
from nearbayes.models.out_of_fold import OutOfFold
from nearbayes.models.protocol import Model, NearestRows
from nearbayes.models.row_distance import RowDistance
from nearbayes.models.scorecard.model import text_model_class

if TYPE_CHECKING:
    from nearbayes.models.text.model import TextModel

_CHUNK_CELLS = 2**19
_MAX_IGNORED_TEXT_WEIGHT = 0.25


def _member_class(name: str) -> type[Member]:
    """Regression's members take a while to import, so they are looked up only if need be."""
    from nearbayes.models.auto import classification

    by_name = {kind.name: kind for kind in classification.MEMBERS}
    if name not in by_name:
        from nearbayes.models.auto import regression

        by_name = {kind.name: kind for kind in regression.MEMBERS}
    return by_name[name]


class WeightedOutputs(NamedTuple):
    """The members' contributions to some rows' raw scores, and their weights in those rows."""

    inputs: MemberInput
    dense: MemberOutputs  # as the members gave them
    contributions: np.ndarray  # (rows, members, outputs), in the unit of the raw scores
    weights: np.ndarray  # (rows, members)


@dataclass(frozen=True, eq=False)
class AutoModel(Model):
    keeps_rows = True
    member_kinds: ClassVar[tuple[type[Member], ...]]
    _max_chunk_rows: ClassVar[int] = _CHUNK_CELLS

    settings: Annotated[AutoSettings, Shared()]
    examples: Examples
    features: Features
    baseline: Annotated[np.ndarray, Array(float, "n_outputs")]
    members: tuple[Annotated[Member, OneOf(_member_class)], ...]
    weights: Annotated[np.ndarray, Array(float, lambda known: len(known.members), low=0)]
    missing_value_weights: MissingValueWeights
    text_model: Annotated["TextModel", Deferred(text_model_class)] | None
    # For the monitor, which saves what it needs of them.
    validation_predictions: Annotated[OutOfFold[Any] | None, Unsaved()] = None

    def validate(self, known: Known) -> None:
        is_expected = all(type(member) in self.member_kinds for member in self.members)
        require(is_expected, "it has a member for another kind of target")
        require(bool(self.text_model) == bool(known.n_texts), "its text columns have no model")

    @property
    def unit(self) -> float:
        """Of the members' contributions, in raw scores."""
        return 1.0

    # Predicting

    def scores(self, rows: Rows, threads: int) -> np.ndarray:
        return self._map_chunks(self._blend, rows, threads)

    def _map_chunks(
        self, combine: Callable[[WeightedOutputs], np.ndarray], rows: Rows, threads: int
    ) -> np.ndarray:
        def work(chunk: slice) -> np.ndarray:
            return combine(self._run(rows[chunk], threads))

        needed = [self.members[position] for position in np.flatnonzero(self._is_needed)]
        build_indexes(needed, threads)
        for member in needed:
            member.build_index(threads)
        n_sources = len(self.members) + 6 * len(rows.bags)
        cells_per_row = self.features.n_features + n_sources * len(self.baseline)
        chunk_size = max(64, min(_CHUNK_CELLS // cells_per_row, self._max_chunk_rows))
        return np.concatenate(map_chunks(work, len(rows), chunk_size, threads, say("Predicting")))

    @property
    def _is_needed(self) -> np.ndarray:
        """The members that a complete row runs."""
        return self.weights > 0

    def _run(self, rows: Rows, threads: int) -> WeightedOutputs:
        inputs = MemberInput.of(self.features, rows)
        weights = self._dense_weights(inputs)
        is_needed = self._is_needed | weights.any(axis=0)
        dense = MemberOutputs.of(self.members, inputs, len(self.baseline), threads, is_needed)
        self._adjust_weights(weights, inputs, dense)
        contributions = self.unit * dense.contributions
        if self.text_model:
            text_contributions, text_weights = self.text_model.as_members(rows, threads)
            contributions = np.hstack([contributions, text_contributions])
            weights = np.hstack([weights, text_weights])
        return WeightedOutputs(inputs, dense, contributions, weights)

    def _dense_weights(self, inputs: MemberInput) -> np.ndarray:
        """(rows, members), without the text columns' members."""
        if inputs.unknown is None:
            weights = np.tile(self.weights, (len(inputs.rows), 1))
        else:
            weights = self.missing_value_weights.row_weights(inputs.unknown, self.weights)
        if not self.text_model:
            return weights
        return weights * self.text_model.weights.dense_weights(inputs.rows)[:, None]

    @abstractmethod
    def _adjust_weights(
        self, weights: np.ndarray, inputs: MemberInput, dense: MemberOutputs
    ) -> None:
        """In place, for a member that speaks for only some rows."""

    def _blend(self, outputs: WeightedOutputs) -> np.ndarray:
        return self.baseline + (outputs.contributions * outputs.weights[..., None]).sum(axis=1)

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
        outputs = self._run(rows, threads)
        by_column, of_neighbors = self._split_by_column(outputs)
        by_member = outputs.contributions * outputs.weights[..., None]
        similar_texts: list[list[Neighbor]] = [[] for _ in range(len(rows))]
        if self.text_model:
            similar_texts = self.text_model.similar_rows(rows, threads)
        similar_rows = self._similar_rows(outputs.inputs, threads)
        return ScoreBreakdown(
            by_column, of_neighbors, by_member, outputs.weights, similar_rows, similar_texts
        )

    def column_contributions(self, rows: Rows, threads: int) -> np.ndarray:
        """The `by_column` of a breakdown."""
        return self._map_chunks(lambda outputs: self._split_by_column(outputs)[0], rows, threads)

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

    @cached_property
    def row_distance(self) -> RowDistance:
        """That of the member that gives the similar rows, or else a plain kNN's.

        No member's distance reads texts, so it will not do where those bear on the target.
        """
        text_weight = self.text_model.member_weights.sum() if self.text_model else 0
        for member in self._similarity_members:
            if isinstance(member, Embedding) and text_weight < _MAX_IGNORED_TEXT_WEIGHT:
                return LearnedDistance(member, self.features, self.examples)
        return KNNModel.of(self.examples, KNNSettings()).row_distance

    @property
    def _similarity_members(self) -> list[Member]:
        """In the order in which they are asked for similar rows: the heaviest first."""
        order = np.argsort(-self.weights.round(6), kind="stable")
        return [self.members[position] for position in order]

    @abstractmethod
    def _split_by_column(self, outputs: WeightedOutputs) -> tuple[np.ndarray, np.ndarray]:
        """The `by_column` and `of_neighbors` of a breakdown."""

    def _additive_parts(self, inputs: MemberInput) -> np.ndarray:
        """(rows, dense columns, outputs): the members' weighted `column_contributions`."""
        by_column = np.zeros((len(inputs.rows), inputs.rows.n_dense, len(self.baseline)))
        for member, weights in zip(self.members, self._dense_weights(inputs).T, strict=True):
            contributions = member.column_contributions(inputs) if weights.any() else None
            if contributions is not None:
                by_column += self.unit * weights[:, None, None] * contributions
        return by_column

    def _similar_rows(self, inputs: MemberInput, threads: int) -> list[list[Neighbor]]:
        for member in self._similarity_members:
            similar_rows = member.similar_rows(inputs, threads)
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
