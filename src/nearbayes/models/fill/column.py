"""One column from the others: a blend of a linear prediction and of means over similar rows.

The members are the Gaussian's conditional mean, and for a near and a wide neighbourhood, the
neighbours' mean value and their mean residual from the Gaussian. The weights minimise the squared
error (for a category, the Brier score) of leave-one-out predictions, and are not negative.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from nearbayes.core.fields import Array, Between, Known
from nearbayes.core.state import require
from nearbayes.models.fill.features import MAX_INDICATORS, CategoryFeatures
from nearbayes.models.fill.table import EncodedCells, FeatureTable
from nearbayes.models.knn.index import without_query_rows
from nearbayes.search.index import ExactIndex

N_MEMBERS = 5
N_NEIGHBORS = 32
MAX_INPUT_FEATURES = 64
MAX_COMPARED_COLUMNS = 12
MAX_TUNING_ROWS = 300
_NEAR_POWER = 2.0
_LINEAR_WEIGHT = 0.5  # of the linear prediction in the distance, where the columns have 2 in all
_MAX_LEVERAGE = 0.8
_BLEND_PENALTY = 2.0  # in rows of average error
_CHUNK_OUTPUTS = 1 << 19
# Coordinates lie on a grid, so that the rounding of a matrix product, which varies with the size of
# a batch, cannot reorder neighbours.
_GRID = 2.0**-10
_OUTPUT_GRID = 2.0**-24


@dataclass(frozen=True)
class ColumnBlend:
    """What is learned for one column."""

    inputs: Annotated[np.ndarray, Array(np.int64, "n_inputs", low=0, below="n_columns")]
    relevances: Annotated[np.ndarray, Array(np.float64, "n_inputs", low=0)]  # falling
    weights: Annotated[np.ndarray, Array(np.float64, N_MEMBERS, low=0)]
    # Means over the tuning rows, in standard scores. They give a number its spread.
    squared_error: Annotated[float, Between(0)] = 1.0
    local_variance: Annotated[float, Between(0)] = 1.0

    def validate(self, known: Known) -> None:
        columns = [known.position, *self.inputs]
        require(len(set(columns)) == len(columns), "a column is its own input")


class Estimates(NamedTuple):
    outputs: np.ndarray  # (rows, outputs): a standard score, or the probability of each level
    spreads: np.ndarray  # (rows,): for a number, the likely size of that score's error


class _Members(NamedTuple):
    outputs: np.ndarray  # (rows, outputs, members), each less the prior
    local_variances: np.ndarray  # (rows,): of the neighbours' first feature


class ColumnPredictor:
    """The members of one column. It holds an index of the training rows, so it is short-lived."""

    def __init__(self, table: FeatureTable, column: int, blend: ColumnBlend) -> None:
        self._table = table
        self._column = column
        self._blend = blend
        self._features = table.columns[column]
        self._target = slice(0, self._features.width)  # its features, ahead of the inputs
        self._positions = table.feature_positions([column, *blend.inputs])
        self._gaussian = table.gaussian.marginal(self._positions)
        self._observed = table.observed(column)
        self._cells = table.encoded.cells[column][self._observed]
        self._training = table.completed[np.ix_(self._observed, self._positions)]
        centred = self._training - self._gaussian.mean
        self._linear = (
            centred @ self._gaussian.coefficients(self._target) + self._gaussian.mean[self._target]
        )
        self._residuals = self._training[:, self._target] - self._linear

    @classmethod
    def fit_blend(cls, table: FeatureTable, column: int, relevances: np.ndarray) -> ColumnBlend:
        by_relevance = np.argsort(-relevances.round(9), kind="stable")
        others = by_relevance[by_relevance != column]
        widths = np.cumsum([table.columns[other].width for other in others])
        inputs = others[widths <= MAX_INPUT_FEATURES]
        untuned = ColumnBlend(inputs, relevances[inputs], np.zeros(N_MEMBERS))
        if not len(inputs) or len(table.observed(column)) < 3:
            return untuned
        return cls(table, column, untuned)._tuned()

    @property
    def chunk_size(self) -> int:
        """How many rows to predict at a time."""
        return _CHUNK_OUTPUTS // max(self._features.n_outputs, N_NEIGHBORS * self._target.stop) + 1

    def predict(self, rows: EncodedCells) -> Estimates:
        """The rows' own cells of this column are not looked at."""
        blend = self._blend
        n_rows = len(rows.features)
        outputs = np.tile(self._features.prior, (n_rows, 1))
        variances = np.full(n_rows, blend.squared_error)
        if blend.weights.any():
            members = self._members(rows, self._completed(rows), None)
            has_input = ~np.isnan(rows.features[:, self._positions[self._target.stop :]]).all(
                axis=1
            )
            outputs[has_input] += members.outputs[has_input] @ blend.weights
            if blend.local_variance:
                variances *= (1 + members.local_variances / blend.local_variance) / 2
            variances[~has_input] = 1
        return Estimates(_on_grid(outputs, _OUTPUT_GRID), np.sqrt(variances))

    def _tuned(self) -> ColumnBlend:
        from scipy.optimize import nnls

        n_rows = min(len(self._observed), MAX_TUNING_ROWS, self.chunk_size)
        rows = self._table.encoded.take(self._observed[:n_rows])
        completed = self._completed(rows)
        # The Gaussian has seen these rows. Without one of leverage h, its residual would be
        # 1 / (1 - h) times as large.
        leverages = (1 + self._gaussian.squared_distances(completed)) / len(self._observed)
        actual = self._training[:n_rows, self._target]
        residuals = actual - completed[:, self._target]
        completed[:, self._target] = (
            actual - residuals / (1 - leverages.clip(0, _MAX_LEVERAGE))[:, None]
        )
        members = self._members(rows, completed, np.arange(n_rows))

        outputs = self._features.weighted_outputs(self._cells[:n_rows, None], np.ones((n_rows, 1)))
        targets = (outputs - self._features.prior).ravel()
        design = members.outputs.reshape(-1, N_MEMBERS)
        weights = nnls(design, targets)[0]
        # A ridge in proportion to the error evens out the weights where the rows are few or noisy.
        penalty = _BLEND_PENALTY * np.square(design @ weights - targets).sum() / n_rows
        padded = np.vstack([design, np.sqrt(penalty) * np.eye(N_MEMBERS)])
        weights = nnls(padded, np.r_[targets, np.zeros(N_MEMBERS)])[0]
        squared_error = float(np.square(design @ weights - targets).sum() / n_rows)
        local_variance = float(members.local_variances.mean())
        blend = self._blend
        return ColumnBlend(blend.inputs, blend.relevances, weights, squared_error, local_variance)

    def _completed(self, rows: EncodedCells) -> np.ndarray:
        features = rows.features[:, self._positions]
        features[:, self._target] = np.nan
        return self._gaussian.completed(features)

    def _members(
        self, rows: EncodedCells, completed: np.ndarray, query_positions: np.ndarray | None
    ) -> _Members:
        """With `query_positions`, the rows are training rows, and none is its own neighbour."""
        linear = completed[:, self._target]
        distances, positions = self._nearest(rows, completed, query_positions)
        near, wide = _neighbor_weights(distances)
        features = self._features
        prior = features.prior
        members = [features.outputs(linear) - prior]
        cells = self._cells[positions]
        residuals = self._residuals[positions]
        for weights in (near, wide):
            members.append(features.weighted_outputs(cells, weights) - prior)
            corrected = linear + np.einsum("rk,rkf->rf", weights, residuals)
            members.append(features.outputs(corrected) - prior)
        values = self._training[positions, 0]
        deviations = values - (wide * values).sum(axis=1, keepdims=True)
        return _Members(np.stack(members, axis=2), (wide * np.square(deviations)).sum(axis=1))

    def _nearest(
        self, rows: EncodedCells, completed: np.ndarray, query_positions: np.ndarray | None
    ) -> tuple[np.ndarray, ...]:
        codes = [rows.cells[column] for column in self._coded]
        # A blank code is skipped in a query, and counts as a mismatch in a training row.
        skipped = [np.where(cells < 0, np.nan, cells) for cells in codes]
        fractions = np.ones((len(completed), len(codes)))
        coordinates = self._coordinates(completed, completed[:, self._target])
        queries = np.column_stack([coordinates, *skipped, fractions])
        k = min(N_NEIGHBORS, len(self._observed) - 1)
        if query_positions is None:
            return self._index.nearest(queries, k, 1)
        return without_query_rows(self._index.nearest(queries, k + 1, 1), query_positions)

    def _coordinates(self, completed: np.ndarray, linear: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(self._scales)
        scaled = [completed[:, used] * self._scales[used], linear * self._linear_scale]
        return _on_grid(np.hstack(scaled), _GRID)

    @cached_property
    def _index(self) -> ExactIndex:
        coordinates = self._coordinates(self._training, self._linear)
        codes = [self._table.encoded.cells[column][self._observed] for column in self._coded]
        weights = np.r_[np.ones(coordinates.shape[1]), list(self._coded.values())]
        points = np.column_stack([coordinates, *codes])
        return ExactIndex(points, weights, categories=len(codes), copy=False)

    @cached_property
    def _compared(self) -> dict[int, float]:
        """The columns of the distance, with the weights of their squared differences."""
        pairs = zip(self._blend.inputs.tolist(), self._blend.relevances.tolist(), strict=True)
        return dict(list(pairs)[:MAX_COMPARED_COLUMNS])

    @cached_property
    def _coded(self) -> dict[int, float]:
        """Those with too many levels for indicators, whose codes are compared as well."""
        return {
            column: relevance
            for column, relevance in self._compared.items()
            if self._table.columns[column].n_outputs > MAX_INDICATORS + 1 and relevance
        }

    @cached_property
    def _scales(self) -> np.ndarray:
        """Of each feature in the distance, such that a column's variance is its weight."""
        variances = np.diag(self._table.gaussian.covariance)
        blocks = [np.zeros(self._target.stop)]
        for column in self._blend.inputs.tolist():
            features = self._table.columns[column]
            variance = variances[self._table.blocks[column]].sum()
            if isinstance(features, CategoryFeatures):
                variance = max(variance, 1)  # A rare level must not outweigh all else.
            scale = np.sqrt(self._compared.get(column, 0) / variance)
            blocks.append(np.full(features.width, scale))
        return np.concatenate(blocks)

    @cached_property
    def _linear_scale(self) -> float:
        variance = np.trace(self._gaussian.covariance[self._target, self._target])
        return float(np.sqrt(_LINEAR_WEIGHT / variance))


def _neighbor_weights(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two sets of (rows, k) weights that sum to 1: one for the nearest few, and one for all."""
    relative = np.square((distances + _GRID) / (distances[:, -1:] + _GRID))
    nearest = relative[:, :1]
    near = ((nearest + 1e-3) / (relative + 1e-3)) ** _NEAR_POWER * (1.01 - relative)
    wide = 1.25 - relative
    return near / near.sum(axis=1, keepdims=True), wide / wide.sum(axis=1, keepdims=True)


def _on_grid(values: np.ndarray, step: float) -> np.ndarray:
    return np.rint(values / step) * step
