"""What the column audit needs to know, gathered a batch at a time in bounded memory.

Past `MOST_VALUES` distinct values, or fewer long ones, a column keeps those with the least hashes
and scales up their count. Which those are depends on neither the rows' order nor their division
into batches.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nearbayes.cells.column import excess_bytes
from nearbayes.cells.enums import enum_counts, enum_values
from nearbayes.data.audit.screening import Facts, long_numbers_among
from nearbayes.data.sources.frames import PolarsSource

MOST_VALUES = 100_000
MOST_LONG_BYTES = 8_000_000
_RUN = 4  # Whole numbers are kept in runs, so that most neighbours are still seen as such.


@dataclass(frozen=True)
class Profile:
    rows: int
    filled: int
    lowest: float
    highest: float
    values: pl.Series | None  # distinct text or whole numbers; None if some number has a fraction
    halvings: int = 0  # how often `values` were thinned

    @classmethod
    def of(cls, column: pl.Series) -> "Profile":
        if column.dtype in (pl.String, pl.Enum):
            if column.dtype == pl.Enum:
                levels = enum_values(column).filter(enum_counts(column) > 0)
            else:
                levels = column.drop_nulls().unique()
            return cls(len(column), column.count(), np.inf, -np.inf, levels)._thinned()
        numbers = PolarsSource(column.alias("cell").to_frame()).column_numbers(0)
        if (blank := np.isnan(numbers)).any():
            numbers = numbers[~blank]
        whole = None
        if all((some == np.trunc(some)).all() for some in (numbers[:100], numbers)):
            whole = pl.Series(numbers + 0.0).unique()
        ends = numbers.min(initial=np.inf) + 0.0, numbers.max(initial=-np.inf) + 0.0
        return cls(len(column), len(numbers), *ends, whole)._thinned()

    def merged(self, other: "Profile") -> "Profile":
        values = None
        if self.values is not None and other.values is not None:
            values = pl.concat([self.values, other.values]).unique()
        return Profile(
            self.rows + other.rows,
            self.filled + other.filled,
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
            values,
            max(self.halvings, other.halvings),
        )._thinned()

    @property
    def levels(self) -> list[str]:
        """A category's values, or some of them if there were `halvings`."""
        return self.values.to_list() if self._is_text and self.values is not None else []

    @property
    def facts(self) -> Facts:
        distinct, neighbors = 0, 0
        long_numbers: tuple[str, ...] = ()
        if self.values is not None:
            distinct = min(len(self.values) << self.halvings, self.filled)
        if self.values is not None and not self._is_text:
            values = self.values.sort().to_numpy()
            with np.errstate(over="ignore"):
                adjacent = np.diff(values) == 1
            neighbors = int(adjacent.sum())
            long_numbers = long_numbers_among(values)
            if self.halvings:
                within_runs = int(np.count_nonzero(adjacent & (values[1:] % _RUN > 0)))
                neighbors = (within_runs << self.halvings) * _RUN // (_RUN - 1)
        return Facts(
            self.rows, self.filled, distinct, neighbors, self.lowest, self.highest, long_numbers
        )

    @property
    def _is_text(self) -> bool:
        return self.values is not None and self.values.dtype == pl.String

    def _thinned(self) -> "Profile":
        values, halvings = self.values, self.halvings
        if values is None:
            return self
        sizes = excess_bytes(values) if self._is_text else np.zeros(len(values), np.int64)
        if not halvings and len(values) <= MOST_VALUES and sizes.sum() <= MOST_LONG_BYTES:
            return self
        hashes = (values if self._is_text else values // _RUN).hash().to_numpy()
        while True:
            kept = hashes <= (2**64 - 1) >> halvings
            if np.count_nonzero(kept) <= MOST_VALUES and sizes[kept].sum() <= MOST_LONG_BYTES:
                break
            halvings += 1
        values = values.filter(kept)
        return Profile(self.rows, self.filled, self.lowest, self.highest, values, halvings)
