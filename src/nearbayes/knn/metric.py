"""The distance between rows of a table, learned from training rows and expressed as points.

A blank training number costs `(q - mean)^2 + variance`. That is the cost of a point which holds
the mean, and holds the deviation in one more column where every query holds 0. So the search
never meets a blank number in a point.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from nearbayes.knn.settings import KNNSettings
from nearbayes.search.direct import column_costs
from nearbayes.search.index import Index
from nearbayes.search.neighborhoods import Space
from nearbayes.table.examples import Examples
from nearbayes.table.rows import BLANK, UNSEEN, Rows, is_constant

# Applies a function to every part of the training rows, and folds the results with a second.
Fold = Callable[[Callable[[Rows], Any], Callable[[Any, Any], Any]], Any]


@dataclass(frozen=True)
class Metric:
    manhattan: bool
    shifts: np.ndarray  # A power of two that keeps a column's differences finite and normal.
    weights: np.ndarray  # 0 for a constant column.
    means: np.ndarray
    deviations: np.ndarray
    gapped: np.ndarray  # The number columns that have a blank in training.
    categories: np.ndarray  # The category columns that vary.
    shares: tuple[np.ndarray, ...]  # For each, its levels' shares of the filled cells.

    @classmethod
    def fit(cls, rows: Rows, settings: KNNSettings) -> "Metric":
        return cls.fit_parts(lambda measure, _: measure(rows), settings)

    @classmethod
    def fit_parts(cls, fold: Fold, settings: KNNSettings) -> "Metric":
        """Fit to rows that lie in parts, in at most three passes."""
        lowest, highest, filled, size, counts = fold(_extremes, _merge_extremes)
        varies = ~is_constant(lowest, highest)
        lowest, highest = np.where(filled > 0, (lowest, highest), 0)
        magnitudes = np.maximum(np.abs(lowest), np.abs(highest))
        extremes = [magnitudes > 2.0**900, varies & (magnitudes < 2.0**-900)]
        shifts = np.select(extremes, [2.0**-200, 2.0**200], 1)
        lowest, ranges = lowest * shifts, np.where(varies, highest * shifts - lowest * shifts, 1)
        gapped, filled = np.flatnonzero(filled < size), np.maximum(filled, 1)
        manhattan = settings.metric == "manhattan"

        # Moments are taken on 0..1, where no square overflows and no offset costs digits.
        means = squares = absolutes = np.zeros(len(varies))
        if len(gapped) or settings.scale == "standard":
            sums = partial(_sums, shifts, lowest, ranges)
            means = fold(partial(sums, means), np.add)[0] / filled
            _, absolutes, squares = fold(partial(sums, means), np.add) / filled
        spreads = {"minmax": ranges, "standard": np.sqrt(squares) * ranges, None: shifts}
        categories = [at for at, count in enumerate(counts) if np.count_nonzero(count) > 1]
        return cls(
            manhattan,
            shifts,
            weights=varies / np.where(varies, spreads[settings.scale], 1),
            means=lowest + means * ranges,
            deviations=(absolutes if manhattan else np.sqrt(squares)) * ranges,
            gapped=gapped,
            categories=np.array(categories, np.intp),
            shares=tuple(counts[at] / counts[at].sum() for at in categories),
        )

    def index(self, examples: Examples) -> Index:
        space, points = self._space, self._points(examples.rows)
        categories = len(self.categories)
        return Index(
            points, space.weights, self.manhattan, categories=categories, tags=examples.tags()
        )

    def queries(self, rows: Rows) -> np.ndarray:
        values = self._values(rows)
        if len(self.weights) == len(self._space.weights):
            return values
        parts = [values, np.where(np.isnan(values[:, self.gapped]), np.nan, 0)]
        if len(self.categories):
            table, offsets = self._share_table
            codes = rows.codes[:, self.categories]
            shares = table[codes + offsets]
            parts += [np.where(shares > 0, codes, np.nan), 1 - shares]
        return _joined(parts)

    def costs(self, query: Rows, rows: Rows) -> np.ndarray:
        """What each of the table's columns costs between one query and each of `rows`."""
        wanted, points = self.queries(query), self._points(rows)
        numbers = rows.numbers.shape[1]
        columns = [*range(numbers), *self.gapped, *(numbers + self.categories)]
        costs = np.zeros((len(rows), numbers + rows.codes.shape[1]))
        for at, column in enumerate(columns):
            costs[:, column] += column_costs(self._space, at, wanted, points[:, at])[0]
        return costs

    def _points(self, rows: Rows) -> np.ndarray:
        values = self._values(rows)
        parts = [values]
        if len(self.gapped):
            blank = np.isnan(values)
            parts = [np.where(blank, self.means, values)]
            parts.append(blank[:, self.gapped] * self.deviations[self.gapped])
        return _joined([*parts, rows.codes[:, self.categories]])

    def _values(self, rows: Rows) -> np.ndarray:
        if not self._shifted:
            return rows.numbers
        with np.errstate(over="ignore"):
            return rows.numbers * self.shifts

    @cached_property
    def _shifted(self) -> bool:
        return bool((self.shifts != 1).any())

    @cached_property
    def _space(self) -> Space:
        weights = np.r_[self.weights, self.weights[self.gapped], np.ones(len(self.categories))]
        weights = weights if len(weights) else np.ones(1)
        return Space(weights, len(weights) - len(self.categories), self.manhattan)

    @cached_property
    def _share_table(self) -> tuple[np.ndarray, np.ndarray]:
        """All shares in one array, with zeros for UNSEEN and BLANK, and where each code 0 lies."""
        padded = [np.r_[np.zeros(-UNSEEN), shares] for shares in self.shares]
        return np.concatenate(padded), np.cumsum([-UNSEEN, *map(len, padded[:-1])])


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """Side by side. Where there is no column, one of zeros puts every row at distance 0."""
    filled = [part for part in parts if part.shape[1]] or [np.zeros((len(parts[0]), 1))]
    joined = filled[0] if len(filled) == 1 else np.concatenate(filled, axis=1)
    return np.ascontiguousarray(joined, np.float64)


def _extremes(rows: Rows) -> tuple[Any, ...]:
    lowest = rows.numbers.min(axis=0, initial=np.inf)
    filled = np.full(len(lowest), len(rows))
    if np.isnan(lowest).any():
        lowest = np.fmin.reduce(rows.numbers, axis=0, initial=np.inf)
        filled -= np.isnan(rows.numbers).sum(axis=0)
    counts = [
        np.bincount(codes - BLANK, minlength=levels - BLANK)[-BLANK:]
        for codes, levels in zip(rows.codes.T, rows.levels, strict=True)
    ]
    return lowest, np.fmax.reduce(rows.numbers, axis=0, initial=-np.inf), filled, len(rows), counts


def _merge_extremes(a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any, ...]:
    counts = [one + other for one, other in zip(a[4], b[4], strict=True)]
    return np.minimum(a[0], b[0]), np.maximum(a[1], b[1]), a[2] + b[2], a[3] + b[3], counts


def _sums(
    shifts: np.ndarray,
    lowest: np.ndarray,
    ranges: np.ndarray,
    centers: np.ndarray,
    rows: Rows,
) -> np.ndarray:
    """The sums of each column's gaps from its centre on 0..1, of their sizes and their squares."""
    # Column by column in memory, so that NumPy sums in pairs and row order moves only the last bit.
    gaps = np.asfortranarray((rows.numbers * shifts - lowest) / ranges - centers)
    gaps[np.isnan(gaps)] = 0
    return np.array([gaps.sum(axis=0), np.abs(gaps).sum(axis=0), np.square(gaps).sum(axis=0)])
