"""The training rows as features, with their blanks completed, and how their columns are related."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np

from nearbayes.core.fields import Array, Known, Length, OneOf
from nearbayes.core.state import require
from nearbayes.data.bins import quantile_values
from nearbayes.data.rows import Rows
from nearbayes.models.fill.features import (
    CategoryFeatures,
    ColumnFeatures,
    NumberFeatures,
    features_class,
)
from nearbayes.models.fill.gaussian import JointGaussian

MAX_GAUSSIAN_ROWS = 4000
_N_BINS = 12
_MIN_LEFT_SHARE = 1e-3
_EVEN_AMOUNT = 0.05


class EncodedCells(NamedTuple):
    cells: list[np.ndarray]  # of each column: numbers or codes
    features: np.ndarray  # (rows, features), with NaN for a blank

    def take(self, index: np.ndarray | slice) -> "EncodedCells":
        return EncodedCells([cells[index] for cells in self.cells], self.features[index])


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """It counts columns in an order that their contents decide, so the table's own has no say."""

    rows: Rows  # in a pseudo-random order, which their contents decide too
    order: Annotated[np.ndarray, Array(np.int64, "n_columns")]  # each column's position in `rows`
    columns: Annotated[
        tuple[Annotated[ColumnFeatures, OneOf(features_class)], ...], Length("n_columns")
    ]
    gaussian: JointGaussian

    @classmethod
    def fit(cls, rows: Rows) -> "FeatureTable":
        cells = list(rows.columns())
        keys = list(map(_content_key, cells))
        order = np.array(sorted(range(len(cells)), key=keys.__getitem__))
        n_numbers = rows.numbers.shape[1]
        columns = tuple(
            NumberFeatures.fit(cells[position])
            if position < n_numbers
            else CategoryFeatures.fit(cells[position], rows.levels[position - n_numbers])
            for position in order
        )
        sample = _encoded(rows[:MAX_GAUSSIAN_ROWS], order, columns)
        return cls(rows, order, columns, JointGaussian.fit(sample.features))

    @cached_property
    def blocks(self) -> list[slice]:
        """Each column's features."""
        ends = np.cumsum([0, *(column.width for column in self.columns)]).tolist()
        return [slice(start, end) for start, end in pairwise(ends)]

    @cached_property
    def encoded(self) -> EncodedCells:
        return self.encode(self.rows)

    @cached_property
    def completed(self) -> np.ndarray:
        return self.gaussian.completed(self.encoded.features)

    def encode(self, rows: Rows) -> EncodedCells:
        return _encoded(rows, self.order, self.columns)

    def observed(self, column: int) -> np.ndarray:
        """The positions of the rows that have a value in this column."""
        return np.flatnonzero(~np.isnan(self.encoded.features[:, self.blocks[column].start]))

    def feature_positions(self, columns: Sequence[int]) -> np.ndarray:
        return np.r_[tuple(self.blocks[column] for column in columns)]

    def relevances(self) -> np.ndarray:
        """(columns, columns): in each row, how much each of the others says about that column.

        It adds two measures, each as a share of its total. The size of a column's term in the
        regression finds what matters given the rest. The correlation ratio finds what is not
        linear, and what rare levels say.
        """
        terms = np.array([self._term_variances(column) for column in range(len(self.columns))])
        ratios = self._correlation_ratios()
        np.fill_diagonal(ratios, 0)
        odds = ratios / (1 - ratios).clip(_MIN_LEFT_SHARE)
        return _shares(terms) + _shares(odds)

    def validate(self, known: Known) -> None:
        require(len(self.rows), "it has no rows")
        require(sorted(self.order) == list(range(self.rows.n_dense)), "a column is missing")
        n_numbers = self.rows.numbers.shape[1]
        for position, column in zip(self.order, self.columns, strict=True):
            is_number = isinstance(column, NumberFeatures)
            require(is_number == (position < n_numbers), "a column is of the wrong kind")
            n_outputs = 1 if is_number else self.rows.levels[position - n_numbers]
            require(column.n_outputs == n_outputs, "a column has the wrong number of levels")
        require(self.blocks[-1].stop == len(self.gaussian.mean), "a feature is missing")

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.array([block.start for block in self.blocks])

    @cached_property
    def _covariance_within_columns(self) -> np.ndarray:
        owners = np.repeat(np.arange(len(self.columns)), [column.width for column in self.columns])
        return self.gaussian.covariance * (owners[:, None] == owners)

    def _term_variances(self, column: int) -> np.ndarray:
        coefficients = self.gaussian.coefficients(self.blocks[column])
        by_feature = (self._covariance_within_columns @ coefficients * coefficients).sum(axis=1)
        return np.add.reduceat(by_feature, self._starts).clip(0)

    def _correlation_ratios(self) -> np.ndarray:
        """The share of each column's variance that lies between the bins of each column.

        As in the epsilon squared of an analysis of variance, what chance would give is taken off.
        """
        from scipy.sparse import csr_array

        sample = self.encoded.take(slice(MAX_GAUSSIAN_ROWS))
        values = np.nan_to_num(sample.features)
        is_known = ~np.isnan(sample.features[:, self._starts])
        known = is_known.astype(float)
        squares = np.add.reduceat(np.square(values), self._starts, axis=1)
        totals = squares.T @ known
        counts = known.T @ known
        ratios = np.zeros_like(totals)
        for source, cells in enumerate(sample.cells):
            rows = np.flatnonzero(is_known[:, source])
            if not len(rows):
                continue
            bins = _bins(cells[rows])
            members = csr_array((np.ones(len(rows)), (bins, rows)), (bins.max() + 1, len(cells)))
            sizes = members @ known
            sums = np.add.reduceat(np.square(members @ values), self._starts, axis=1)
            within = totals[:, source] - (sums / sizes.clip(1)).sum(axis=0)
            freedom = counts[:, source] - np.count_nonzero(sizes, axis=0)
            # One more degree of freedom with the whole variance keeps lone rows from counting.
            variances = totals[:, source] / counts[:, source].clip(1)
            left = (within + variances) / (freedom + 1)
            ratios[:, source] = np.where(variances > 0, 1 - left / variances.clip(1e-300), 0)
        return ratios.clip(0)


def _encoded(rows: Rows, order: np.ndarray, columns: Sequence[ColumnFeatures]) -> EncodedCells:
    by_position = list(rows.columns())
    cells = [by_position[position] for position in order]
    blocks = [column.transform(values) for column, values in zip(columns, cells, strict=True)]
    return EncodedCells(cells, np.hstack(blocks))


def _content_key(cells: np.ndarray) -> tuple[str, bytes, bytes]:
    return cells.dtype.kind, np.unique(cells, return_inverse=True)[1].tobytes(), cells.tobytes()


def _bins(cells: np.ndarray) -> np.ndarray:
    if cells.dtype.kind == "i":
        return cells
    edges = quantile_values(cells, _N_BINS)
    # A value at an edge, such as a common 0, gets a bin to itself.
    return edges.searchsorted(cells) + edges.searchsorted(cells, "right")


def _shares(amounts: np.ndarray) -> np.ndarray:
    """Where no column says much alone, they count alike, since together they may."""
    amounts = amounts + _EVEN_AMOUNT / len(amounts)
    return amounts / amounts.sum(axis=1, keepdims=True)
