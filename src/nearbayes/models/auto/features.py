"""The two encodings of a row that members learn from: bins, and a point in feature space."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.core.fields import Array, Between, Known, Length
from nearbayes.core.state import require
from nearbayes.data.rows import Rows
from nearbayes.models.auto.transforms import (
    NumberTransform,
    fit_precision,
    impute,
    quantize,
    top_indices,
    z_scores_of,
)
from nearbayes.models.blank_patterns import are_exhaustive, max_usual_blanks
from nearbayes.models.scorecard.binning import LevelBins

RANK_BINS = 32
MAX_INDICATORS = 32  # for each column


@dataclass(frozen=True)
class Features:
    """The preprocessing that all members and folds share.

    Naive Bayes reads `bins`. Its terms are each number column's rank, each category column's
    level, and then the frequent value of each number column that has any. Bins are numbered
    through all the terms, so that one table can hold them.

    The other members read `points`. The features are each number column's z-score, and then a
    centred one-hot indicator for each frequent level or blank.
    """

    numbers: Annotated[tuple[NumberTransform, ...], Length("n_numbers")]
    level_bins: LevelBins
    # Each is a column, and a level or BLANK.
    indicators: Annotated[np.ndarray, Array(np.int64, "n_indicators", 2)]
    indicator_means: Annotated[np.ndarray, Array(float, "n_indicators", low=-1, high=1)]
    # Of the z-scores, for imputing blanks. It is empty if they are imputed by the mean.
    precision: Annotated[np.ndarray, Array(float, "n_imputed", "n_imputed")]
    # By column. Where the filled cells are all alike, as in a tick box, a blank is an answer.
    can_be_unknown: Annotated[np.ndarray, Array(bool, None)]
    # (patterns, BLANK indicators): those of training, or none if new patterns are to be expected.
    blank_patterns: Annotated[np.ndarray, Array(bool, None, None)]
    max_blanks: int  # in a row whose blanks are informative
    n_rank_bins: Annotated[int, Between(1, 1e9)] = RANK_BINS

    @classmethod
    def fit(cls, rows: Rows, subsample: Rows, level_bins: LevelBins | None = None) -> "Features":
        """`subsample` is enough rows to measure correlations. By default no levels are pooled."""
        numbers = tuple(NumberTransform.fit(column) for column in rows.numbers.T)
        indicators, indicator_means = _choose_indicators(rows)
        n_values = np.array([*(len(number.knots) for number in numbers), *rows.levels])

        blanks = subsample.blanks()[:, _blank_columns(indicators)]
        patterns, counts = np.unique(blanks, axis=0, return_counts=True)
        max_blanks = blanks.shape[1]
        if not (blanks.size and are_exhaustive(counts)):
            patterns = patterns[:0]
            max_blanks = max_usual_blanks(blanks)
        return cls(
            numbers,
            level_bins or LevelBins.unpooled(rows.levels),
            indicators,
            indicator_means,
            fit_precision(z_scores_of(numbers, subsample.numbers)),
            n_values > 1,
            patterns,
            max_blanks,
        )

    def validate(self, known: Known) -> None:
        require(
            np.isin(self.indicators[:, 0], np.arange(self.n_columns)).all(),
            "it has an indicator for a column that it does not have",
        )
        require(
            len(self.precision) in (0, len(self.numbers))
            and (np.linalg.eigvalsh(self.precision) > 0).all(),
            "its correlations are impossible",
        )
        require(
            len(self.can_be_unknown) == self.n_columns
            and self.blank_patterns.shape[1] == len(self._blank_columns),
            "its patterns of blanks do not match its columns",
        )

    @property
    def n_columns(self) -> int:
        return len(self.numbers) + len(self.level_bins.by_column)

    @property
    def n_features(self) -> int:
        return len(self.feature_columns)

    @cached_property
    def feature_columns(self) -> np.ndarray:
        """The column that each feature comes from."""
        return np.r_[np.arange(len(self.numbers)), self.indicators[:, 0]]

    @cached_property
    def term_columns(self) -> np.ndarray:
        """The column that each term comes from."""
        counts = [len(number.frequent_values) for number in self.numbers]
        return np.r_[np.arange(self.n_columns), np.flatnonzero(counts)]

    @cached_property
    def term_starts(self) -> np.ndarray:
        """Each term's first bin, then the number of bins."""
        n_bins = [self.n_rank_bins + 1] * len(self.numbers) + self.level_bins.n_bins
        for column in self.term_columns[self.n_columns :]:
            n_bins.append(len(self.numbers[column].frequent_values) + 1)
        return np.cumsum([0, *n_bins])

    @property
    def mean_differences(self) -> np.ndarray:
        """About how far apart two random rows are along each feature."""
        of_numbers = [float(len(number.knots) > 1) for number in self.numbers]
        return np.r_[of_numbers, 2 * self.indicator_means * (1 - self.indicator_means)]

    def bins(self, rows: Rows, term: int) -> np.ndarray:
        """Each row's bin, counted from the term's first."""
        column = self.term_columns[term]
        if column >= len(self.numbers):
            category = column - len(self.numbers)
            return self.level_bins.transform(rows.codes[:, category], category)
        number = self.numbers[column]
        values = rows.numbers[:, column]
        if term >= self.n_columns:
            frequent = number.frequent_values
            positions = np.searchsorted(frequent, values).clip(max=len(frequent) - 1)
            return np.where(frequent[positions] == values, positions + 1, 0)
        # Ranks often fall right on an edge, where rounding must not pick the side.
        ranks = number.interpolate(number.ranks, values)
        bins = (ranks * self.n_rank_bins + 1e-7).clip(max=self.n_rank_bins - 1)
        return np.where(np.isnan(values), self.n_rank_bins, bins).astype(np.intp)

    def points(self, rows: Rows, unknown: np.ndarray | None = None) -> np.ndarray:
        """(rows, features), centred and quantized. An `unknown` cell's indicators are average."""
        z_scores = impute(z_scores_of(self.numbers, rows.numbers), self.precision)
        columns, levels = self.indicators.T
        one_hot = _as_codes(rows).take(columns, axis=1) == levels
        indicators = one_hot - quantize(self.indicator_means)
        if unknown is not None:
            indicators[unknown[:, columns]] = 0
        return np.hstack([z_scores, indicators])

    def unknown(self, rows: Rows) -> np.ndarray:
        """(rows, columns): the blanks that carry no information.

        A row lost its cells for some new reason if it has a blank that was rare in training, blanks
        that training never had together, or more blanks than its rows had.
        """
        blanks = rows.blanks()[:, : self.n_columns]
        pattern = blanks[:, self._blank_columns]
        blanks &= self.can_be_unknown
        is_novel = np.delete(blanks, self._blank_columns, axis=1).sum(axis=1) > 0
        is_novel |= pattern.sum(axis=1) > self.max_blanks
        if len(self.blank_patterns):
            agreements = (2.0 * pattern - 1) @ (2.0 * self.blank_patterns - 1).T
            is_novel |= ~(agreements == pattern.shape[1]).any(axis=1)
        return blanks & is_novel[:, None]

    def sum_by_column(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """From (rows, these features, outputs) to (rows, columns, outputs)."""
        sums = np.zeros((len(values), self.n_columns, values.shape[2]))
        np.add.at(sums.swapaxes(0, 1), self.feature_columns[features], values.swapaxes(0, 1))
        return sums

    @cached_property
    def _blank_columns(self) -> np.ndarray:
        return _blank_columns(self.indicators)


def _choose_indicators(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The (column, level) pairs that at least 1% of the rows have, but not all; and their means."""
    indicators = []
    means = []
    min_count = max(2, len(rows) / 100)
    for column, codes in enumerate(_as_codes(rows).T):
        is_category = column >= rows.numbers.shape[1]
        levels, counts = np.unique(codes, return_counts=True)
        top = top_indices(counts, MAX_INDICATORS)
        for level, count in zip(levels[top], counts[top], strict=True):
            if min_count <= count < len(rows) and (is_category or level == BLANK):
                indicators.append((column, level))
                means.append(count / len(rows))
    return np.array(indicators, np.int64).reshape(-1, 2), np.array(means)


def _blank_columns(indicators: np.ndarray) -> np.ndarray:
    """The columns whose blank has an indicator."""
    return indicators[indicators[:, 1] == BLANK, 0]


def _as_codes(rows: Rows) -> np.ndarray:
    """Every column as codes: a number is BLANK or 0."""
    return np.hstack([np.isnan(rows.numbers) * np.int32(BLANK), rows.codes])
