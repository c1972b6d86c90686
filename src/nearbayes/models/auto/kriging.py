"""The kriging members: a weighted sum of the nearest rows' targets, in a learned distance.

Each has a trend, which is a sum over the columns. The trend is one of the features of the distance,
and most of them krige the residuals from it. They differ in their trend and their features, so that
their errors differ too.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np

from nearbayes.core.fields import Array, Between, Known, Shared, Unsaved
from nearbayes.core.hashing import hash_integers
from nearbayes.core.messages import say
from nearbayes.core.state import require
from nearbayes.core.threads import map_chunks
from nearbayes.data.examples import Examples
from nearbayes.models.auto.distance import CHUNK_ROWS, LinearMap, serial_matmul
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.likelihood import (
    MIN_NOISE,
    LearningSchedule,
    Observations,
    fit_covariance,
)
from nearbayes.models.auto.local_solves import DistinctPoints, LocalPosterior, krige
from nearbayes.models.auto.member import (
    SIMILAR_ROWS,
    MemberInput,
    SeparatelyFitted,
    TrainingFold,
    standardized_examples,
)
from nearbayes.models.auto.ridge import RidgeTrend
from nearbayes.models.auto.scorecard import ScorecardMember
from nearbayes.models.auto.transforms import QUANTUM, quantize
from nearbayes.models.blend import row_weights
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.search.index import ExactIndex

MAX_NEIGHBORS = 64
TREND_SCALE = 2  # As a feature, the trend starts out worth four columns.
MAX_STANDARD_SCORE = 6
_MIN_POINT_NOISE = MIN_NOISE / 100  # however many rows a point has
_QUERY_CHUNK_ROWS = 1024


class _TrainingIndex(NamedTuple):
    """The training rows. Those at the same point are merged, and have their mean residual."""

    distinct: DistinctPoints
    point_of_row: np.ndarray
    search: ExactIndex


@dataclass(eq=False, kw_only=True)
class _Kriging(SeparatelyFitted):
    default_share = 2.0
    has_spreads = True
    schedule: ClassVar[LearningSchedule]
    subtracts_trend: ClassVar[bool] = True
    manhattan = False

    features: Annotated[Features, Shared()]
    examples: Annotated[Examples, Shared(standardized_examples)]
    projection: Annotated[np.ndarray, Array(float, None, None, low=-1e9, high=1e9)]
    noise: Annotated[float, Between(MIN_NOISE, 1e100)] = 1.0
    smoothness: Annotated[float, Between(0, 1)] = 0.0
    n_neighbors: Annotated[int, Between(1, 1024)] = MAX_NEIGHBORS
    _index: Annotated[_TrainingIndex | None, Unsaved()] = None

    @abstractmethod
    def _trend(self, inputs: MemberInput) -> np.ndarray:
        """(rows, columns), whose sums are exact in any order."""

    def _coordinates(self, inputs: MemberInput, trend: np.ndarray) -> np.ndarray:
        """(rows, features), quantized: all the features of the distance but the trend."""
        return inputs.points

    @property
    def _coordinate_columns(self) -> np.ndarray:
        return self.features.feature_columns

    def validate(self, known: Known) -> None:
        n_features, n_dimensions = self.projection.shape
        is_whole = n_features == len(self._coordinate_columns) + 1
        require(is_whole and n_dimensions, "a distance is out of range")

    def contributions(self, inputs: MemberInput, threads: int) -> np.ndarray:
        return self.contributions_and_spreads(inputs, threads)[0]

    def contributions_and_spreads(
        self, inputs: MemberInput, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """A spread is the standard deviation of a new row, scaled to the neighbours' scatter."""
        queries, offsets = self._embedding_and_offsets(inputs)
        posterior = self._posterior(queries, threads)[0]
        variances = posterior.signal_variances.clip(0) * (posterior.variances + self.noise)
        return (offsets + posterior.means)[:, None], np.sqrt(variances)

    def column_contributions(self, inputs: MemberInput) -> np.ndarray:
        """The trend's. The rest of its contribution is what the nearest rows add to that."""
        return self._trend(inputs)[..., None]

    def importance(self, inputs: MemberInput) -> np.ndarray:
        """Each column's share of the distance and of the trend."""
        values, columns, matrix = self.linear_map(inputs)
        by_term = values.var(axis=0) * np.square(matrix).sum(axis=1)
        of_distance = np.sqrt(np.bincount(columns, by_term, self.features.n_columns))
        of_trend = self._trend(inputs).std(axis=0)
        return of_distance / (of_distance.sum() or 1) + of_trend / (of_trend.sum() or 1)

    def similar_rows(self, inputs: MemberInput, threads: int) -> list[list[Neighbor]]:
        """Nearest first, with their kriging weights. Rows of one point and target are one entry."""
        posterior, distances, neighbors = self._posterior(self.embed(inputs), threads)
        by_query = zip(neighbors, distances, posterior.weights, strict=True)
        similar_rows = []
        for query in by_query:
            entries: list[Neighbor] = []
            for point, distance, weight in zip(*query, strict=True):
                if len(entries) < SIMILAR_ROWS:
                    entries += self._rows_at_point(point, float(distance), float(weight))
            similar_rows.append(entries[:SIMILAR_ROWS])
        return similar_rows

    def facts(self) -> dict[str, Any]:
        return {"k": min(self.n_neighbors, len(self.examples))}

    def without_index(self) -> Self:
        return replace(self, _index=None)

    def with_examples(self, examples: Examples) -> Self:
        return replace(self, examples=examples, _index=None)

    def embed(self, inputs: MemberInput) -> np.ndarray:
        return self._embedding_and_offsets(inputs)[0]

    def linear_map(self, inputs: MemberInput) -> LinearMap:
        trend = self._trend(inputs)
        n_columns = self.features.n_columns
        return LinearMap(
            np.hstack([self._coordinates(inputs, trend), TREND_SCALE * trend]),
            np.r_[self._coordinate_columns, np.arange(n_columns)],
            np.vstack([self.projection[:-1], self.projection[-1:].repeat(n_columns, axis=0)]),
        )

    def build_index(self, threads: int) -> _TrainingIndex:
        if self._index is not None:
            return self._index
        rows = self.examples.rows

        def embed(chunk: slice) -> tuple[np.ndarray, np.ndarray]:
            inputs = MemberInput(rows[chunk], self.features.points(rows[chunk]))
            return self._embedding_and_offsets(inputs)

        chunks = map_chunks(embed, len(rows), CHUNK_ROWS, threads, say("Indexing"))
        points, offsets = map(np.concatenate, zip(*chunks, strict=True))
        residuals = self.examples.y - offsets
        distinct, point_of_row = merge_equal_points(
            points, residuals, row_weights(self.examples), self.noise
        )
        self._index = _TrainingIndex(
            distinct, point_of_row, ExactIndex(distinct.points, copy=False)
        )
        return self._index

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_index": None}

    def _with_covariance(self, training: TrainingFold) -> Self:
        examples = training.subsample.examples
        inputs = MemberInput(examples.rows, training.subsample.points)
        points, offsets = self._points_and_offsets(inputs)
        observations = Observations(points, examples.y - offsets, row_weights(examples))
        if examples.groups is not None:
            observations = observations.thinned(examples.groups)
        covariance = fit_covariance(observations, self.schedule, training.subsample.is_of_fold)
        return replace(self, **covariance._asdict())

    def _points_and_offsets(self, inputs: MemberInput) -> tuple[np.ndarray, np.ndarray]:
        """The features of the distance, and what is taken from a target before kriging."""
        trend = self._trend(inputs)
        totals = trend.sum(axis=1)
        points = np.column_stack([self._coordinates(inputs, trend), quantize(TREND_SCALE * totals)])
        return points, totals * self.subtracts_trend

    def _embedding_and_offsets(self, inputs: MemberInput) -> tuple[np.ndarray, np.ndarray]:
        points, offsets = self._points_and_offsets(inputs)
        return quantize(serial_matmul(points, self.projection)), offsets

    def _posterior(
        self, queries: np.ndarray, threads: int
    ) -> tuple[LocalPosterior, np.ndarray, np.ndarray]:
        """With the distances and the positions of each query's nearest points."""
        distinct, _, index = self.build_index(threads)
        k = min(self.n_neighbors, len(distinct.points))
        distances, neighbors = index.nearest(queries, k, threads)

        def solve(chunk: slice) -> LocalPosterior:
            return krige(distinct, queries[chunk], neighbors[chunk], self.smoothness)

        chunks = map_chunks(solve, len(queries), _QUERY_CHUNK_ROWS, threads, say("Predicting"))
        return LocalPosterior(*map(np.concatenate, zip(*chunks, strict=True))), distances, neighbors

    def _rows_at_point(self, point: int, distance: float, weight: float) -> list[Neighbor]:
        """One entry for each target, the heaviest first. They share the point's weight."""
        rows = np.flatnonzero(self.build_index(1).point_of_row == point)
        examples = self.examples[rows]
        targets, firsts, groups = np.unique(examples.y, return_index=True, return_inverse=True)
        shares = np.bincount(groups, row_weights(examples)) / row_weights(examples).sum()
        counts = np.bincount(groups)
        return [
            Neighbor(
                int(rows[firsts[group]]),
                int(counts[group]),
                float(targets[group]),
                distance,
                weight * float(shares[group]),
            )
            for group in np.argsort(-shares.round(12), kind="stable")[:SIMILAR_ROWS]
        ]


@dataclass(eq=False, kw_only=True)
class TargetKriging(_Kriging):
    """Of the target itself, for tables in which the columns' effects do not add up."""

    name = "kriging"
    schedule = LearningSchedule(
        scaling_steps=15, mixing_steps=35, initial_variance=0.5, initial_noise=0.1
    )
    subtracts_trend = False
    degree: ClassVar[int] = 1

    ridge: RidgeTrend

    @staticmethod
    def title() -> str:
        return say("kriging")

    @classmethod
    def fit(cls, training: TrainingFold) -> Self:
        member = cls(
            features=training.features,
            examples=training.examples,
            projection=np.empty(0),
            ridge=RidgeTrend.fit(training.features, training.subsample, cls.degree),
        )
        return member._with_covariance(training)

    def _trend(self, inputs: MemberInput) -> np.ndarray:
        return self.ridge.by_column(inputs)


class RidgeKriging(TargetKriging):
    """Of a polynomial's residuals. Its distance reads the numbers as they are, not their ranks."""

    name = "ridge_kriging"
    schedule = LearningSchedule(scaling_steps=15, mixing_steps=35)
    subtracts_trend = True
    degree = 3

    @staticmethod
    def title() -> str:
        return say("ridge regression with kriging")

    def _coordinates(self, inputs: MemberInput, trend: np.ndarray) -> np.ndarray:
        scores = self.ridge.standard_scores(inputs).clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
        return np.hstack([scores, inputs.points[:, scores.shape[1] :]])


@dataclass(eq=False, kw_only=True)
class CurveKriging(_Kriging):
    """Of the residuals from the scorecard's curves, in place of its interactions.

    The curves are features too, so levels of a category are near if their effects are alike.
    """

    name = "curve_kriging"
    builds_on = ScorecardMember
    schedule = LearningSchedule(scaling_steps=30, mixing_steps=0)

    curves: ScorecardMember
    curve_scales: Annotated[
        np.ndarray, Array(float, lambda known: known.features.n_columns, low=0, high=1e9)
    ]

    @staticmethod
    def title() -> str:
        return say("curves with kriging")

    @classmethod
    def fit(cls, training: TrainingFold) -> Self:
        card = training.base_member
        assert isinstance(card, ScorecardMember)
        curves = ScorecardMember(replace(card.card, interactions=()))
        subsample = training.subsample
        inputs = MemberInput(subsample.examples.rows, subsample.points)
        deviations = quantize(curves.column_contributions(inputs)[..., 0].std(axis=0))
        member = cls(
            features=training.features,
            examples=training.examples,
            projection=np.empty(0),
            curves=curves,
            # Halfway, on a log scale, between the curves as they are and standardised.
            curve_scales=quantize(2 / np.sqrt(deviations * deviations.max() + QUANTUM**2)),
        )
        return member._with_covariance(training)

    def _trend(self, inputs: MemberInput) -> np.ndarray:
        return quantize(self.curves.column_contributions(inputs)[..., 0])

    def _coordinates(self, inputs: MemberInput, trend: np.ndarray) -> np.ndarray:
        z_scores = inputs.points[:, : len(self.features.numbers)]
        return np.hstack([z_scores, quantize(trend * self.curve_scales)])

    @property
    def _coordinate_columns(self) -> np.ndarray:
        return np.r_[np.arange(len(self.features.numbers)), np.arange(self.features.n_columns)]


def merge_equal_points(
    points: np.ndarray, targets: np.ndarray, weights: np.ndarray, noise: float
) -> tuple[DistinctPoints, np.ndarray]:
    """The distinct points with their mean targets, and each row's point.

    A Gaussian process gives the same answers for those as for the rows. The points are shuffled by
    their content, so that a tie for the last neighbour does not go by the order of the rows.
    """
    multipliers = hash_integers(np.arange(points.shape[1])) | np.uint64(1)
    hashes = (points / QUANTUM).astype(np.int64).view(np.uint64) @ multipliers
    order = np.lexsort((weights, targets, hashes))
    _, starts, sorted_points = np.unique(hashes[order], return_index=True, return_inverse=True)
    totals = np.add.reduceat(weights[order], starts)
    means = np.add.reduceat((weights * targets)[order], starts) / totals

    shuffle = np.argsort(hash_integers((means / QUANTUM).round().astype(np.int64)), kind="stable")
    point_of_row = np.empty(len(points), np.intp)
    point_of_row[order] = np.argsort(shuffle)[sorted_points]
    noises = (noise / totals).clip(_MIN_POINT_NOISE)
    return DistinctPoints(
        points[order[starts[shuffle]]], means[shuffle], noises[shuffle]
    ), point_of_row
