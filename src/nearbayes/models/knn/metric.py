"""The distance between rows of mixed types, as in Gower's. It is fitted to rows with no target.

Each column has a cost. Their sum is the distance, or for Euclidean its square (the rdist):

- A number costs its scaled difference, which is squared unless the metric is Manhattan.
- A category costs 0 if the levels are equal, and else 1.
- A token column costs what `text.costs` says.
- A blank in a query skips its column. A blank in a training row costs what a value drawn at random
  from the column would, about.

The search sees the dense (number and category) columns as points. A blank training number costs
`(query - mean)² + variance`. That is the cost of a point that holds the mean, and holds the
standard deviation in an extra column where every query holds 0. So no point has a blank number.

By cosine, the numbers together are one direction, and a blank among them counts as 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import numpy as np

from nearbayes.core.codes import UNSEEN
from nearbayes.core.fields import Array, Format, Known, Length, decode, encode
from nearbayes.core.state import State, require
from nearbayes.data.rows import Rows, is_constant
from nearbayes.data.summary.moments import LabelledCells, Moments
from nearbayes.data.summary.table import count_levels
from nearbayes.search import cosine
from nearbayes.search.neighborhoods import MetricSpace
from nearbayes.search.rdists import column_rdists

if TYPE_CHECKING:
    from nearbayes.text.vocabulary import Vocabulary

# One pass over the training rows: it measures each part, and merges the results.
MapReduce = Callable[[Callable[[Rows], Any], Callable[[Any, Any], Any]], Any]

_BY_NUMBER_COLUMN = Array(float, "n_numbers")


class _UnlabeledVocabulary(Format):
    """Its class is imported only if a file holds one, since it needs SciPy."""

    def encode(self, value: "Vocabulary", kind: Any) -> State:
        return encode(value)

    def decode(self, saved: State, kind: Any, known: Known, name: str) -> "Vocabulary":
        from nearbayes.text.vocabulary import Vocabulary

        vocabulary = decode(Vocabulary, saved, {"n_classes": 1})
        max_frequency = vocabulary.total_document_frequency.max(initial=0)
        require(max_frequency <= vocabulary.n_documents[0], "its counts are out of range")
        return vocabulary


@dataclass(frozen=True, eq=False)
class Metric:
    """Only a model that does not hold its rows saves this. Any other fits it again on loading."""

    name: Literal["euclidean", "manhattan", "cosine"]
    # Powers of two that keep differences finite and normal. The next three apply after them.
    prescales: Annotated[np.ndarray, _BY_NUMBER_COLUMN]
    weights: Annotated[np.ndarray, _BY_NUMBER_COLUMN]  # 1 / spread, or 0 for a constant column
    means: Annotated[np.ndarray, _BY_NUMBER_COLUMN]
    deviations: Annotated[np.ndarray, _BY_NUMBER_COLUMN]  # standard, or for Manhattan mean absolute
    numbers_with_blanks: Annotated[
        np.ndarray, Array(np.int64, None, low=0, below="n_numbers", increasing=True)
    ]
    varying_categories: Annotated[
        np.ndarray, Array(np.int64, None, low=0, below="n_categories", increasing=True)
    ]
    # For each varying category column, its levels' fractions of the filled cells.
    level_frequencies: tuple[Annotated[np.ndarray, Array(float, None)], ...]
    # For each token column. Only a text column needs one.
    vocabularies: Annotated[
        tuple[Annotated[Any, _UnlabeledVocabulary()] | None, ...], Length("n_texts")
    ]

    @classmethod
    def fit(cls, rows: Rows, name: Any = "euclidean", scale: str | None = "minmax") -> "Metric":
        return cls.fit_parts(lambda measure, _: measure(rows), name, scale)

    @classmethod
    def fit_parts(
        cls, map_reduce: MapReduce, name: Any = "euclidean", scale: str | None = "minmax"
    ) -> "Metric":
        """Fit to rows that lie in parts: in one pass, or up to three if moments are needed."""
        counts = map_reduce(_RangesAndCounts.of, _RangesAndCounts.merged)
        varies = ~is_constant(counts.low, counts.high)
        low, high = np.where(counts.n_filled > 0, (counts.low, counts.high), 0)
        magnitudes = np.maximum(np.abs(low), np.abs(high))
        is_huge = magnitudes > 2.0**900
        is_tiny = varies & (magnitudes < 2.0**-900)
        prescales = np.select([is_huge, is_tiny], [2.0**-200, 2.0**200], 1)
        low = low * prescales
        ranges = np.where(varies, high * prescales - low, 1)
        numbers_with_blanks = np.flatnonzero(counts.n_filled < counts.n_rows)

        # Moments are taken on 0..1, where no square overflows and no offset costs digits.
        def min_max_scaled(rows: Rows) -> np.ndarray:
            return (rows.numbers * prescales - low) / ranges

        means, stds, deviations = np.zeros((3, len(ranges)))
        if len(numbers_with_blanks) or scale == "standard":
            means, stds, deviations = _moments(map_reduce, min_max_scaled, name == "manhattan")
        spreads = {"minmax": ranges, "standard": stds * ranges, None: prescales}[scale]
        weights = varies / np.where(varies, spreads, 1)
        if name == "cosine":
            numbers_with_blanks = numbers_with_blanks[:0]
            if not scale:
                weights = 1 / prescales  # Even a constant column then turns the direction.

        level_counts = counts.level_counts
        varying = np.flatnonzero([np.count_nonzero(column) > 1 for column in level_counts])
        return cls(
            name,
            prescales,
            weights,
            means=low + means * ranges,
            deviations=deviations * ranges,
            numbers_with_blanks=numbers_with_blanks,
            varying_categories=varying,
            level_frequencies=tuple(level_counts[i] / level_counts[i].sum() for i in varying),
            vocabularies=counts.vocabularies,
        )

    @cached_property
    def space(self) -> MetricSpace:
        """Of the `points`: the numbers, their extra columns, and the varying categories."""
        n_categories = len(self.varying_categories)
        if self.name == "cosine":
            # Its costs are halved afterwards, and a category must then still cost 1.
            n_coordinates = len(self.weights) + self._n_cosine_columns
            weights = np.r_[np.ones(n_coordinates), np.full(n_categories, 2.0)]
        else:
            blank_weights = self.weights[self.numbers_with_blanks]
            weights = np.r_[self.weights, blank_weights, np.ones(n_categories)]
        if not len(weights):
            weights = np.ones(1)
        return MetricSpace(weights, len(weights) - n_categories, self.name == "manhattan")

    def points(self, rows: Rows) -> np.ndarray:
        """The dense columns of training rows, in `space`."""
        numbers = self._prescaled(rows)
        if self._n_cosine_columns:
            blocks = [cosine.as_points(self._weighted(numbers))]
        elif len(self.numbers_with_blanks):
            is_blank = np.isnan(numbers)
            deviations = self.deviations[self.numbers_with_blanks]
            imputed = np.where(is_blank, self.means, numbers)
            blocks = [imputed, is_blank[:, self.numbers_with_blanks] * deviations]
        else:
            blocks = [numbers]
        return _side_by_side([*blocks, rows.codes[:, self.varying_categories]])

    def queries(self, rows: Rows) -> np.ndarray:
        """The dense columns of rows to search for, in `space`. NaN skips a column."""
        numbers = self._prescaled(rows)
        if self._n_cosine_columns:
            numbers = cosine.as_queries(self._weighted(numbers))
        if numbers.shape[1] == len(self.space.weights):
            return numbers
        blocks = [numbers, np.where(np.isnan(numbers[:, self.numbers_with_blanks]), np.nan, 0)]
        if len(self.varying_categories):
            table, offsets = self._frequency_table
            codes = rows.codes[:, self.varying_categories]
            frequencies = table[codes + offsets]
            blocks.append(np.where(frequencies > 0, codes, np.nan))
            blocks.append(1 - frequencies)  # the expected cost of a blank training cell
        return _side_by_side(blocks)

    def distances(self, costs: np.ndarray) -> np.ndarray:
        """From sums of the columns' costs."""
        return np.sqrt(costs) if self.name == "euclidean" else costs

    def dense_costs(self, queries: Rows, rows: Rows) -> np.ndarray:
        """(dense columns, queries, k): `rows` has k training rows for each query in turn."""
        query_points = self.queries(queries)
        points = self.points(rows).reshape(len(queries), -1, len(self.space.weights))
        n_numbers = len(self.weights)
        # For each coordinate of a point, the column of the table that it belongs to. None is for
        # the cosine's extra ones, in which a row of zeros has its cost.
        columns: list[int | None] = [*range(n_numbers)]
        columns.extend([None] * self._n_cosine_columns)
        columns.extend(self.numbers_with_blanks)
        columns.extend(n_numbers + self.varying_categories)
        costs = np.zeros((rows.n_dense, *points.shape[:2]))
        for coordinate, column in enumerate(columns):
            cost = column_rdists(self.space, coordinate, query_points, points[:, :, coordinate])
            if column is None:
                costs[:n_numbers] += cost / n_numbers
            else:
                costs[column] += cost
        return costs / 2 if self.name == "cosine" else costs

    def validate(self, known: Known) -> None:
        n_levels = [known.levels[column] for column in self.varying_categories]
        require(list(map(len, self.level_frequencies)) == n_levels, "a level is missing")
        is_text = [vocabulary is not None for vocabulary in self.vocabularies]
        require(is_text == [kind == "text" for kind in known.text_kinds], "its scaling is broken")

    @cached_property
    def _n_cosine_columns(self) -> int:
        """The extra coordinates that the numbers need as a direction, or 0 if they are not one."""
        return cosine.ADDED_COLUMNS if self.name == "cosine" and len(self.weights) else 0

    @cached_property
    def _needs_prescaling(self) -> bool:
        return bool((self.prescales != 1).any())

    def _prescaled(self, rows: Rows) -> np.ndarray:
        if not self._needs_prescaling:
            return rows.numbers
        with np.errstate(over="ignore"):
            return rows.numbers * self.prescales

    def _weighted(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.nan_to_num(numbers * self.weights)

    @cached_property
    def _frequency_table(self) -> tuple[np.ndarray, np.ndarray]:
        """All `level_frequencies` in one array, and the offset of each column's level 0.

        Zeros come before each column, where the negative codes UNSEEN and BLANK find them.
        """
        padded = [np.r_[np.zeros(-UNSEEN), column] for column in self.level_frequencies]
        return np.concatenate(padded), np.cumsum([-UNSEEN, *map(len, padded[:-1])])


class _RangesAndCounts(NamedTuple):
    """All that min-max scaling needs. It is several times quicker than a whole `TableSummary`."""

    n_rows: int
    low: np.ndarray  # These three are by number column.
    high: np.ndarray
    n_filled: np.ndarray
    level_counts: list[np.ndarray]
    vocabularies: tuple["Vocabulary | None", ...]

    @classmethod
    def of(cls, rows: Rows) -> "_RangesAndCounts":
        low = rows.numbers.min(axis=0, initial=np.inf)
        n_filled = np.full(len(low), len(rows))
        if np.isnan(low).any():
            low = np.fmin.reduce(rows.numbers, axis=0, initial=np.inf)
            n_filled -= np.isnan(rows.numbers).sum(axis=0)
        high = np.fmax.reduce(rows.numbers, axis=0, initial=-np.inf)
        level_counts = list(map(count_levels, rows.codes.T, rows.levels))
        return cls(len(rows), low, high, n_filled, level_counts, _vocabularies(rows))

    def merged(self, other: "_RangesAndCounts") -> "_RangesAndCounts":
        vocabularies = [
            None if first is None or second is None else first.merged(second)
            for first, second in zip(self.vocabularies, other.vocabularies, strict=True)
        ]
        return _RangesAndCounts(
            self.n_rows + other.n_rows,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.n_filled + other.n_filled,
            list(map(np.add, self.level_counts, other.level_counts)),
            tuple(vocabularies),
        )


def _vocabularies(rows: Rows) -> tuple["Vocabulary | None", ...]:
    if not rows.bags:
        return ()
    from nearbayes.text.vocabulary import Vocabulary

    return tuple(
        Vocabulary.of_tokens(column.tokens) if column.kind == "text" else None
        for column in rows.bags
    )


def _moments(
    map_reduce: MapReduce, values_of: Callable[[Rows], np.ndarray], absolute: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean, standard deviation, and that again or its mean `absolute` deviation."""

    def summarize(values: np.ndarray) -> Moments:
        one_stratum = np.zeros(len(values), np.int32)
        ones = np.broadcast_to(1.0, len(values))
        return Moments.of(LabelledCells(values, one_stratum, ones, 1), 1)

    moments = map_reduce(lambda rows: summarize(values_of(rows)), Moments.merged).pooled()
    if not absolute:
        return moments.mean, moments.std, moments.std
    deviations = map_reduce(
        lambda rows: summarize(np.abs(values_of(rows) - moments.mean)), Moments.merged
    )
    return moments.mean, moments.std, deviations.pooled().mean


def _side_by_side(blocks: list[np.ndarray]) -> np.ndarray:
    """If there is no column, one of zeros puts every row at distance 0."""
    filled = [block for block in blocks if block.shape[1]]
    if not filled:
        return np.zeros((len(blocks[0]), 1))
    joined = filled[0] if len(filled) == 1 else np.concatenate(filled, axis=1)
    return np.ascontiguousarray(joined, np.float64)
