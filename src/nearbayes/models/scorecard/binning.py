"""From cells to bins, which index the scorecard's tables.

Bin 0 of every column is "unknown": an unseen level, or a blank that training cannot interpret. It
scores nothing. Bin 1 is a blank that was learned like any other value. Ranges or levels follow.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from nearbayes import kernels
from nearbayes.core.codes import BLANK
from nearbayes.core.fields import Array, Format, Known, Length
from nearbayes.core.hashing import hash_integers
from nearbayes.core.state import State, require
from nearbayes.data.bins import NumberBins, tail_dense_bins
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.models.blank_patterns import are_exhaustive, max_usual_blanks
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN, BlankPatterns
from nearbayes.models.scorecard.constraints import MAX_RANGES

MIN_ROWS_PER_BIN = 2  # A bin of a single row would disclose that row.
MIN_BLANKS = 5  # in training, to learn what a column's blank means
MIN_EVEN_RANGES = 60  # for a numeric target
MAX_CUTS_PER_VALUE = 2
MAX_CURVE_CELLS = 25_000  # ranges times outputs, in one column
MAX_LEVEL_CELLS = 1 << 20  # levels times outputs, in all the columns together
MIN_KEPT_LEVELS = 32  # of each column, however many outputs and columns there are
MAX_PATTERNS = 256

_ColumnLevelBins = Annotated[
    np.ndarray,
    Array(
        np.int32,
        lambda known: known.levels[known.position],
        low=0,
        below=lambda known: FIRST_VALUE_BIN + known.levels[known.position],
    ),
]


@dataclass(frozen=True)
class LevelBins:
    """The bin of each level of each category column. Pooling rare levels bounds a table's size."""

    by_column: Annotated[tuple[_ColumnLevelBins, ...], Length("n_categories")]

    @classmethod
    def fit(cls, examples: Examples, hashes: np.ndarray, min_rows: int) -> "LevelBins":
        """A level with under `min_rows` rows is unknown, and the others get a bin each.

        If they are too many, the rarer ones share the last bin: more of them in a column that is
        less associated with the target.
        """
        assert examples.target is not None
        rows = examples.rows
        counts_by_column = [
            np.bincount(codes[codes >= 0], minlength=n_levels)
            for codes, n_levels in zip(rows.codes.T, rows.levels, strict=True)
        ]
        n_known = [int(np.count_nonzero(counts >= min_rows)) for counts in counts_by_column]
        max_levels = _max_levels(n_known, examples.target.n_outputs)
        by_column = []
        for codes, counts in zip(rows.codes.T, counts_by_column, strict=True):
            is_known = counts >= min_rows
            is_kept = is_known
            if np.count_nonzero(is_known) > max_levels:
                n_kept = int(max_levels * _association(codes, examples))
                is_kept = _most_frequent(codes, hashes, counts, max(MIN_KEPT_LEVELS, n_kept))
            pooled_position = np.count_nonzero(is_kept)
            bins = FIRST_VALUE_BIN + np.where(is_kept, np.cumsum(is_kept) - 1, pooled_position)
            by_column.append(np.where(is_known, bins, UNKNOWN_BIN).astype(np.int32))
        return cls(tuple(by_column))

    @classmethod
    def unpooled(cls, levels: tuple[int, ...]) -> "LevelBins":
        return cls(tuple(FIRST_VALUE_BIN + np.arange(count, dtype=np.int32) for count in levels))

    @cached_property
    def levels(self) -> tuple[int, ...]:
        return tuple(map(len, self.by_column))

    @cached_property
    def n_bins(self) -> list[int]:
        """By column, with the bins for unknown and blank cells."""
        return [int(bins.max(initial=FIRST_VALUE_BIN - 1)) + 1 for bins in self.by_column]

    def transform(self, codes: np.ndarray, column: int | slice = slice(None)) -> np.ndarray:
        """The bins of the codes of one column, or of (rows, columns)."""
        table, starts = self._lookup
        return table.take(codes + starts[column])

    @cached_property
    def _lookup(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's bins for UNSEEN, BLANK and its levels; and where its level 0 is."""
        parts = [np.r_[UNKNOWN_BIN, BLANK_BIN, bins] for bins in self.by_column]
        starts = FIRST_VALUE_BIN + np.cumsum([0, *map(len, parts)])[:-1]
        return np.concatenate([np.empty(0, int), *parts], dtype=np.int32), starts


class _PatternsFormat(Format):
    """`BlankPatterns` belongs to the exported formula, and so declares no fields itself."""

    _WEIGHTS = Array(np.int64, lambda known: len(known.blank_bins), low=0, below=2**31)
    _USUAL = Array(np.int64, None, increasing=True)

    def encode(self, value: BlankPatterns, kind: Any) -> State:
        return value._asdict()

    def decode(self, saved: State, kind: Any, known: Known, name: str) -> BlankPatterns:
        weights = self._WEIGHTS.decode(saved["weights"], np.ndarray, known, name)
        usual = self._USUAL.decode(saved["usual"], np.ndarray, known, name)
        require(len(usual), "it has no usual pattern of blanks")
        return BlankPatterns(weights, usual)


@dataclass(frozen=True)
class BinMapper:
    """Number columns come first, and then category columns."""

    number_bins: Annotated[tuple[NumberBins, ...], Length("n_numbers")]
    level_bins: LevelBins
    # For each column, the bin of a blank cell.
    blank_bins: Annotated[
        np.ndarray,
        Array(
            np.int32,
            lambda known: known.n_numbers + known.n_categories,
            low=UNKNOWN_BIN,
            high=BLANK_BIN,
        ),
    ]
    # None if `blank_bins` holds whatever else is blank in the row.
    patterns: Annotated[BlankPatterns, _PatternsFormat()] | None = None

    @classmethod
    def fit(cls, examples: Examples, hashes: np.ndarray) -> "BinMapper":
        assert examples.target is not None
        rows = examples.rows
        n_ranges = min(len(rows) // 8, MAX_CURVE_CELLS // examples.target.n_outputs)
        n_ranges = min(max(n_ranges, 32), MAX_RANGES)
        policy = _narrow_ranges if examples.is_regression else tail_dense_bins
        number_bins = tuple(policy(column, n_ranges, MIN_ROWS_PER_BIN) for column in rows.numbers.T)
        return cls.with_number_bins(number_bins, examples, hashes)

    @classmethod
    def with_number_bins(
        cls, number_bins: tuple[NumberBins, ...], examples: Examples, hashes: np.ndarray
    ) -> "BinMapper":
        rows = examples.rows
        n_blanks = np.r_[np.isnan(rows.numbers).sum(axis=0), (rows.codes == BLANK).sum(axis=0)]
        blank_bins = np.where(n_blanks >= MIN_BLANKS, BLANK_BIN, UNKNOWN_BIN).astype(np.int32)
        return cls(number_bins, LevelBins.fit(examples, hashes, MIN_ROWS_PER_BIN), blank_bins)

    def validate(self, known: Known) -> None:
        require(all(len(edges) < MAX_RANGES for edges in self.edges), "it has too many bins")

    def with_patterns(self, training_rows: Rows) -> "BinMapper":
        """In which blanks are unknown unless training had the same combination of them.

        What a blank means was learned together with the blanks that came with it. A row with
        another combination lost its cells for some new reason.
        """
        is_learned = self.blank_bins == BLANK_BIN
        if not (is_learned & self.is_varying).any():
            return self
        patterns = _fit_patterns(training_rows.blanks(), is_learned, self.is_varying)
        # The blank of a column that had too few makes its row's pattern new, and so stays unknown.
        blank_bins = np.where(self.is_varying, BLANK_BIN, self.blank_bins).astype(np.int32)
        return replace(self, blank_bins=blank_bins, patterns=patterns)

    @cached_property
    def edges(self) -> tuple[np.ndarray, ...]:
        """By number column. A range includes its upper edge."""
        return tuple(bins.edges for bins in self.number_bins)

    @cached_property
    def n_bins(self) -> np.ndarray:
        """By column."""
        of_numbers = [FIRST_VALUE_BIN + len(edges) + 1 for edges in self.edges]
        return np.array(of_numbers + self.level_bins.n_bins, np.int64)

    @property
    def is_varying(self) -> np.ndarray:
        """By column: whether filled cells differ. If not, as in a tick box, blank is a value."""
        n_ranges = [len(edges) + 1 for edges in self.edges]
        return np.array([*n_ranges, *self.level_bins.levels]) > 1

    @cached_property
    def padded_edges(self) -> np.ndarray:
        """As the kernel takes them."""
        padded = np.full((len(self.edges), 256), np.inf)
        for column, edges in enumerate(self.edges):
            padded[column, : len(edges)] = edges
        return padded

    def transform(self, rows: Rows, backend: kernels.Backend = kernels.NUMPY) -> np.ndarray:
        """(columns, rows)"""
        n_numbers = len(self.edges)
        # Kernels do not check bounds.
        if rows.numbers.shape[1] != n_numbers or rows.levels != self.level_bins.levels:
            raise ValueError("The rows were not encoded for this model.")
        bins = np.empty((len(self.blank_bins), len(rows)), np.int32)
        _bin_numbers(backend, self, rows.numbers, bins)
        bins[n_numbers:] = self.level_bins.transform(rows.codes).T
        np.copyto(bins[n_numbers:], self.blank_bins[n_numbers:, None], where=rows.codes.T == BLANK)
        if self.patterns:
            is_blank = bins == BLANK_BIN
            if is_blank.any():
                bins[_unexpected_blanks(self.patterns, is_blank.T).T] = UNKNOWN_BIN
        return bins


@kernels.dispatch("scorecard.find_bins")
def _bin_numbers(mapper: BinMapper, numbers: np.ndarray, bins: np.ndarray) -> None:
    """Fill the lines of `bins` that belong to number columns."""
    n_numbers = len(mapper.edges)
    for column, edges in enumerate(mapper.edges):
        bins[column] = edges.searchsorted(numbers[:, column])
    blank_bins = mapper.blank_bins[:n_numbers, None]
    bins[:n_numbers] = np.where(np.isnan(numbers.T), blank_bins, bins[:n_numbers] + FIRST_VALUE_BIN)


@_bin_numbers.adapter
def _bin_numbers_compiled(
    kernel: Callable[..., None], mapper: BinMapper, numbers: np.ndarray, bins: np.ndarray
) -> None:
    kernel(numbers, mapper.padded_edges, mapper.blank_bins, FIRST_VALUE_BIN, bins)


def _narrow_ranges(column: np.ndarray, n_ranges: int, min_rows: int) -> NumberBins:
    """`tail_dense_bins`, with the widest of them cut evenly, up to MAX_RANGES in all.

    A numeric target can follow a column so closely that a wide range would be most of the error.
    """
    values = np.unique(column[~np.isnan(column)])
    if len(values) > n_ranges:
        n_ranges = min(n_ranges, MAX_RANGES - MIN_EVEN_RANGES)
    bins = tail_dense_bins(column, n_ranges, min_rows)
    edges = bins.edges
    if len(edges) < 2:
        return bins
    # An outlier must not draw all the cuts to itself.
    span = edges[-1] - edges[0]
    ends = np.r_[max(values[0], edges[0] - span), edges, min(values[-1], edges[-1] + span)]
    has_several_values = np.bincount(edges.searchsorted(values)) > 1
    if not has_several_values.any():
        return bins
    widths = np.diff(ends)
    shares = widths * has_several_values / (widths @ has_several_values)
    n_spare = min(MAX_RANGES - bins.n_bins, MAX_CUTS_PER_VALUE * len(values))
    # The odd factor and offset keep whole numbers from landing on a tie, which a unit could tip.
    n_cuts = (shares * n_spare * 0.99318).astype(int)
    cuts = [
        low + width * (np.arange(count) + 0.9318) / (count + 1)
        for low, width, count in zip(ends[:-1], widths, n_cuts, strict=True)
    ]
    return NumberBins(np.unique(np.concatenate([edges, *cuts])))


def _max_levels(n_levels: list[int], n_outputs: int) -> int:
    """The cap that fits the columns into MAX_LEVEL_CELLS. The largest give up levels first."""
    ascending = np.sort(n_levels)
    remaining = MAX_LEVEL_CELLS // n_outputs - ascending.cumsum() + ascending
    return int((remaining // np.arange(len(ascending), 0, -1)).max(initial=MIN_KEPT_LEVELS))


def _association(codes: np.ndarray, examples: Examples) -> float:
    """Of the pairs of rows with the same level and stratum, the share in excess of chance."""

    def equal_pairs(values: np.ndarray) -> int:
        counts = np.unique(values, return_counts=True)[1]
        return int(counts @ (counts - 1))

    levels = codes[codes >= 0].astype(np.int64)
    strata = examples.strata[codes >= 0]
    expected = equal_pairs(levels) * equal_pairs(strata) / (len(strata) * (len(strata) - 1))
    observed = equal_pairs(levels * examples.n_strata + strata)
    return max(0, 1 - expected / max(observed, 1))


def _most_frequent(
    codes: np.ndarray, hashes: np.ndarray, counts: np.ndarray, n_levels: int
) -> np.ndarray:
    """A mask of levels. Ties go by the hashes of their rows, and so not by their spelling."""
    hash_sums = np.zeros(len(counts), np.uint64)
    np.add.at(hash_sums, codes[codes >= 0], hashes[codes >= 0])
    mask = np.zeros(len(counts), bool)
    mask[np.lexsort((hash_sums, -counts))[:n_levels]] = True
    return mask


def _fit_patterns(
    blanks: np.ndarray, is_learned: np.ndarray, is_varying: np.ndarray
) -> BlankPatterns:
    """`blanks` is (rows, columns), and `is_learned` marks the columns whose blank has a bin."""
    n_columns = len(is_learned)
    has_rare_blank = blanks[:, is_varying & ~is_learned].any(axis=1)
    blanks = blanks[~has_rare_blank]
    # Sums of hashes tell patterns apart, and are easy for an export to compute.
    salts = hash_integers(np.arange(1, n_columns + 1)) % np.uint64(2**30 // n_columns)
    weights = (salts.astype(np.int64) + 1) * is_varying
    patterns, counts = np.unique(_pattern_sums(blanks, weights), return_counts=True)
    if len(patterns) < MAX_PATTERNS and are_exhaustive(counts):
        return BlankPatterns(weights, np.union1d([0], patterns))
    # Otherwise the sum counts the blanks, and one that was not learned is too many by itself.
    max_blanks = max_usual_blanks(blanks[:, is_varying])
    weights = np.where(is_learned, 1, max_blanks + 1) * is_varying
    return BlankPatterns(weights, np.arange(max_blanks + 1))


def _unexpected_blanks(patterns: BlankPatterns, blanks: np.ndarray) -> np.ndarray:
    """(rows, columns): the blanks that are unknown."""
    sums = _pattern_sums(blanks, patterns.weights)
    is_usual = patterns.usual.take(patterns.usual.searchsorted(sums), mode="clip") == sums
    return blanks & (patterns.weights > 0) & ~is_usual[:, None]


def _pattern_sums(blanks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("rc,c->r", blanks, weights)
