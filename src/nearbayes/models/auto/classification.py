"""The ensemble for classes: its members, its ties, and the flag that its members disagree."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from nearbayes.core.fields import Between
from nearbayes.core.messages import say
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.models.auto.crosses import CategoryCrosses
from nearbayes.models.auto.duplicates import DuplicateRows
from nearbayes.models.auto.ensemble import fit_ensemble
from nearbayes.models.auto.member import Member, MemberInput, MemberOutputs
from nearbayes.models.auto.model import AutoModel, WeightedOutputs
from nearbayes.models.auto.naive_bayes import WeightedBayes
from nearbayes.models.auto.neighbors import ProjectedNeighbors, WeightedNeighbors
from nearbayes.models.auto.qda import StudentQDA
from nearbayes.models.auto.scorecard import ScorecardMember
from nearbayes.models.auto.settings import AutoSettings
from nearbayes.models.auto.trees import BoostedTrees
from nearbayes.models.decision import DecisionRule, decide
from nearbayes.models.losses import break_ties
from nearbayes.models.protocol import ModelFlag, Predictions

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
_TIE_TOLERANCE = 2e-9  # wider than the usual one, since the weights carry an optimiser's rounding


@dataclass(frozen=True, eq=False)
class AutoClassification(AutoModel):
    member_kinds = MEMBERS

    # The share of the weight that may predict another class before the row is flagged.
    max_disagreement: Annotated[float, Between(1e-300, 1e9)] = 0.4

    @classmethod
    def fit(cls, examples: Examples, settings: AutoSettings, threads: int) -> Self:
        ensemble, _ = fit_ensemble(examples, MEMBERS, settings.random_state, threads)
        return cls(settings, **ensemble._asdict())

    @cached_property
    def class_counts(self) -> np.ndarray:  # type: ignore[override]
        return self.examples.class_counts

    @cached_property
    def precedence(self) -> np.ndarray:
        return np.argsort(-self.baseline, kind="stable")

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

        def combine(outputs: WeightedOutputs) -> np.ndarray:
            weights = outputs.weights
            probabilities = self._blend_and_link(outputs)
            predicted = decide(probabilities, rule)
            member_scores = self.baseline + outputs.contributions
            # A member that ties with the prediction does not disagree with it.
            member_scores[np.arange(len(predicted)), :, predicted] += _TIE_TOLERANCE
            disagrees = decide(self.loss.link(member_scores), rule) != predicted[:, None]
            shares = (weights * disagrees).sum(axis=1) / weights.sum(axis=1).clip(1e-300)
            return np.column_stack([probabilities, shares])

        combined = self._map_chunks(combine, rows, threads)
        return combined[:, :-1].copy(), combined[:, -1]

    def column_contributions(self, rows: Rows, threads: int) -> np.ndarray:
        if self.text_model:
            return super().column_contributions(rows, threads)
        return self._additive_parts(MemberInput.of(self.features, rows))  # It needs no search.

    def _split_by_column(self, outputs: WeightedOutputs) -> tuple[np.ndarray, np.ndarray]:
        by_member = outputs.contributions * outputs.weights[..., None]
        of_dense, of_texts = np.hsplit(by_member, [len(self.members)])
        by_column = np.hstack([self._additive_parts(outputs.inputs), of_texts[:, 0::2]])
        is_vote = np.array([member.is_vote for member in self.members], bool)
        return by_column, of_dense[:, is_vote].sum(axis=1) + of_texts[:, 1::2].sum(axis=1)

    def _adjust_weights(
        self, weights: np.ndarray, inputs: MemberInput, dense: MemberOutputs
    ) -> None:
        for position, member in enumerate(self.members):
            if member.can_abstain:
                weights[:, position] *= dense.contributions[:, position].any(axis=1)

    def _blend_and_link(self, outputs: WeightedOutputs) -> np.ndarray:
        scores = self._blend(outputs)
        return break_ties(self.loss.link(scores, out=scores), self.precedence, _TIE_TOLERANCE)
