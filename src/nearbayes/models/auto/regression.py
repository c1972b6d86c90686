"""The ensemble for a numeric target: its members, and the spread of each prediction."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.models.auto.distance import Embedding
from nearbayes.models.auto.duplicates import DuplicateMean
from nearbayes.models.auto.ensemble import fit_ensemble
from nearbayes.models.auto.kriging import CurveKriging, RidgeKriging, TargetKriging
from nearbayes.models.auto.member import Member, MemberInput, MemberOutputs
from nearbayes.models.auto.model import AutoModel, WeightedOutputs
from nearbayes.models.auto.scorecard import ScorecardMember
from nearbayes.models.auto.settings import AutoSettings
from nearbayes.models.auto.spreads import blend_spreads, spread_shares
from nearbayes.models.auto.trees import BoostedTrees
from nearbayes.models.decision import DecisionRule
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.models.losses import Loss
from nearbayes.models.outliers import RobustScale
from nearbayes.models.protocol import Predictions

MEMBERS: tuple[type[Member], ...] = (
    ScorecardMember,
    BoostedTrees,
    TargetKriging,
    RidgeKriging,
    CurveKriging,
    DuplicateMean,
)
_MIN_SHARE = 1e-100  # It counts only for a row that lies right at the mean.


@dataclass(frozen=True, eq=False)
class _WithTargetScale:
    """A base class, so that a model file has the scale before the members that share it."""

    scale: RobustScale


@dataclass(frozen=True, eq=False)
class AutoRegression(AutoModel, _WithTargetScale):
    """The members work in standard deviations of the target. All else is in the target's unit."""

    member_kinds = MEMBERS
    _max_chunk_rows = 2048  # A row's three local solves take longer than its arrays suggest.

    @classmethod
    def fit(cls, examples: Examples, settings: AutoSettings, threads: int) -> Self:
        ensemble, scale = fit_ensemble(examples, MEMBERS, settings.random_state, threads)
        assert scale
        return cls(scale, settings, **ensemble._asdict())

    @property
    def loss(self) -> Loss:
        return self.scale.loss

    @property
    def unit(self) -> float:
        return self.scale.unit

    def predict(self, rows: Rows, rule: DecisionRule | None, threads: int) -> Predictions:
        if not self.members:
            return Predictions(self.responses(rows, threads))

        def combine(outputs: WeightedOutputs) -> np.ndarray:
            return np.column_stack([self.loss.link(self._blend(outputs)), self._spreads(outputs)])

        responses, spreads = np.hsplit(self._map_chunks(combine, rows, threads), [1])
        return Predictions(responses.copy(), spreads=spreads[:, 0].copy())

    @property
    def column_facts(self) -> dict[str, np.ndarray]:
        return {"importance": self.missing_value_weights.importance}

    @cached_property
    def _is_needed(self) -> np.ndarray:
        return self.weights + spread_shares(self.members, self.weights) > 0

    def _spreads(self, outputs: WeightedOutputs) -> np.ndarray:
        """A row that has lost all its cells is as uncertain as the target itself."""
        spreads = blend_spreads(self.members, self.weights, outputs.dense)
        if outputs.inputs.unknown is not None:
            lost = self.missing_value_weights.missing_fractions(outputs.inputs.unknown)
            spreads = np.where(lost > 0, np.sqrt((1 - lost) * spreads**2 + lost**2), spreads)
        return self.unit * spreads

    def _adjust_weights(
        self, weights: np.ndarray, inputs: MemberInput, dense: MemberOutputs
    ) -> None:
        """Identical rows take their share from the other members."""
        for position, member in enumerate(self.members):
            if isinstance(member, DuplicateMean):
                shares = weights[:, position] * member.shares(inputs)
                weights *= 1 - shares[:, None]
                weights[:, position] = shares

    def _split_by_column(self, outputs: WeightedOutputs) -> tuple[np.ndarray, np.ndarray]:
        """What the neighbours add to the additive parts goes to the columns that chose them."""
        by_member = outputs.contributions * outputs.weights[..., None]
        of_dense, of_texts = np.hsplit(by_member, [len(self.members)])
        by_column = self._additive_parts(outputs.inputs)
        rest = of_dense.sum(axis=1) - by_column.sum(axis=1)
        by_column += self._position_shares(outputs.inputs)[..., None] * rest[:, None]
        by_text = of_texts[:, 0::2] + of_texts[:, 1::2]
        return np.hstack([by_column, by_text]), np.zeros(rest.shape)

    def _position_shares(self, inputs: MemberInput) -> np.ndarray:
        """(rows, dense columns): each one's share of the squared distance from the mean row.

        It is averaged over the kriging members' distances. An unknown cell has no share.
        """
        shares = np.full((len(inputs.rows), inputs.rows.n_dense), _MIN_SHARE)
        for member, weight in zip(self.members, self.weights, strict=True):
            if isinstance(member, Embedding):
                values, columns, matrix = member.linear_map(inputs)
                squares = np.zeros(shares.shape)
                np.add.at(squares.T, columns, (np.square(values) * np.square(matrix).sum(axis=1)).T)
                shares += weight * _normalized(squares)
        if inputs.unknown is not None:
            shares[inputs.unknown & ~inputs.unknown.all(axis=1, keepdims=True)] = 0
        return _normalized(shares)

    @property
    def _similarity_members(self) -> list[Member]:
        """The other kriging members find rows whose residuals are alike, and not their targets."""
        return [member for member in self.members if member.name == TargetKriging.name]

    def _similar_rows(self, inputs: MemberInput, threads: int) -> list[list[Neighbor]]:
        """With their targets as the user gave them."""
        y = self.examples.y
        return [
            [neighbor._replace(target=float(y[neighbor.row])) for neighbor in neighbors]
            for neighbors in super()._similar_rows(inputs, threads)
        ]


def _normalized(by_column: np.ndarray) -> np.ndarray:
    return by_column / by_column.sum(axis=1, keepdims=True).clip(1e-300)
