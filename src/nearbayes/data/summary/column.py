"""The summary of one column that the audit reads: its counts, range and distinct values.

Summaries merge, so a file can be audited a batch at a time in bounded memory. The distinct values
are a bottom-k sample (see `data.sampling`) whose cutoff is halved whenever there are more than
`MAX_VALUES` of them, or they are too long. Most merges then need no sorting by hash. Which values
stay depends on neither the rows' order nor their division into batches.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from nearbayes.cells.column import excess_bytes
from nearbayes.cells.counts import filled_values
from nearbayes.cells.enums import enum_counts
from nearbayes.core.codes import distinct_values
from nearbayes.data.schema import Column
from nearbayes.data.sources.frames import PolarsSource

MAX_VALUES = 100_000
MAX_LONG_BYTES = 8_000_000
_RUN_LENGTH = 4  # Whole numbers are sampled in runs, so most consecutive pairs stay together.


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    n_rows: int
    n_filled: int
    low: float = np.inf
    high: float = -np.inf
    strings: pl.Series | tuple[str, ...] = ()  # the distinct values of a category column
    integers: np.ndarray | None = None  # those of a number column, sorted, if all are whole
    n_halvings: int = 0  # how often the distinct values were halved; 0 if they are all there

    @classmethod
    def of_cells(cls, column: Column, cells: np.ndarray) -> "ColumnSummary":
        """The exact summary of an encoded column."""
        if column.kind == "category":
            return cls(len(cells), int(np.count_nonzero(cells >= 0)), strings=column.levels)
        return cls._of_numbers(cells)

    @classmethod
    def of(cls, series: pl.Series) -> "ColumnSummary":
        """The bounded summary of a column of one batch of a file."""
        dtype = series.dtype
        if isinstance(dtype, pl.Enum):
            occurs = enum_counts(series) > 0
            strings = dtype.categories if occurs.all() else dtype.categories.filter(occurs)
        elif dtype == pl.String:
            strings = series.drop_nulls().unique()
        elif dtype.is_signed_integer():
            integers = distinct_values(filled_values(series))
            summary = cls._of_numbers(integers.astype(np.float64))
            return replace(summary, n_rows=len(series), n_filled=series.count())._bounded()
        else:
            numbers = PolarsSource(series.alias("cell").to_frame()).column_numbers(0)
            return cls._of_numbers(numbers)._bounded()
        return cls(len(series), series.count(), strings=strings)._bounded()

    @classmethod
    def _of_numbers(cls, cells: np.ndarray) -> "ColumnSummary":
        blank = np.isnan(cells)
        numbers = cells[~blank] if blank.any() else cells
        # Adding 0.0 turns -0.0 into 0.0.
        low = numbers.min(initial=np.inf) + 0.0
        high = numbers.max(initial=-np.inf) + 0.0
        integers = None
        if _are_whole(numbers[:100]) and _are_whole(numbers):
            integers = np.unique(numbers) + 0.0
        return cls(len(cells), len(numbers), low, high, integers=integers)

    def merged(self, other: "ColumnSummary") -> "ColumnSummary":
        strings = self.strings if len(self.strings) else other.strings
        if len(self.strings) and len(other.strings) and not _are_same(self.strings, other.strings):
            strings = pl.concat([pl.Series("", self.strings), pl.Series("", other.strings)])
            strings = strings.unique()
        integers = None
        if self.integers is not None and other.integers is not None:
            integers = np.union1d(self.integers, other.integers)
        return ColumnSummary(
            n_rows=self.n_rows + other.n_rows,
            n_filled=self.n_filled + other.n_filled,
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            strings=strings,
            integers=integers,
            n_halvings=max(self.n_halvings, other.n_halvings),
        )._bounded()

    @property
    def levels(self) -> list[str]:
        """A category's distinct values in no order, or a sample of them if they were halved."""
        return self.strings.to_list() if isinstance(self.strings, pl.Series) else [*self.strings]

    @property
    def n_distinct(self) -> int:
        """An estimate if the values were halved, and 0 if some number has a fraction."""
        n_kept = len(self.strings) if self.integers is None else len(self.integers)
        return min(n_kept << self.n_halvings, self.n_filled) if self.n_halvings else n_kept

    @cached_property
    def n_consecutive(self) -> int:
        """How many pairs of distinct whole numbers differ by 1."""
        if self.integers is None:
            return 0
        with np.errstate(over="ignore"):
            consecutive = np.diff(self.integers) == 1
        if not self.n_halvings:
            return int(np.count_nonzero(consecutive))
        within_runs = int(np.count_nonzero(consecutive & (self.integers[1:] % _RUN_LENGTH > 0)))
        return (within_runs << self.n_halvings) * _RUN_LENGTH // (_RUN_LENGTH - 1)

    def _bounded(self) -> "ColumnSummary":
        """With the distinct values halved until they fit."""
        if self.integers is None and not len(self.strings):
            return self
        if self.integers is not None:
            sizes = np.zeros(len(self.integers), np.int64)
        else:
            strings = pl.Series("", self.strings, pl.String)
            sizes = excess_bytes(strings)
        if not self.n_halvings and _fits(sizes):
            return self
        hashed = strings if self.integers is None else pl.Series(self.integers // _RUN_LENGTH)
        hashes = hashed.hash().to_numpy()
        n_halvings = self.n_halvings
        while True:
            kept = hashes <= (2**64 - 1) >> n_halvings
            if _fits(sizes[kept]):
                break
            n_halvings += 1
        if self.integers is not None:
            return replace(self, integers=self.integers[kept], n_halvings=n_halvings)
        return replace(self, strings=strings.filter(kept), n_halvings=n_halvings)


def _are_same(first: pl.Series | tuple[str, ...], second: pl.Series | tuple[str, ...]) -> bool:
    """In the same order too, as the levels of most batches are."""
    return isinstance(first, pl.Series) and isinstance(second, pl.Series) and first.equals(second)


def _fits(sizes: np.ndarray) -> bool:
    return bool(len(sizes) <= MAX_VALUES and sizes.sum() <= MAX_LONG_BYTES)


def _are_whole(numbers: np.ndarray) -> bool:
    return bool((numbers == np.trunc(numbers)).all())
