"""A fitted scorecard.

    raw scores = baseline + shrinkage * tables + backoff * marginals

For a row with no unknown cell, the shrinkage is 1 and the backoff is 0. `missing_values` fits both.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Annotated, Any

import numpy as np

from nearbayes import kernels
from nearbayes.core.fields import Array, Between, Format, Known, decode
from nearbayes.core.state import State, require
from nearbayes.models.formula import UNKNOWN_BIN, BinsByColumn, LookupTable
from nearbayes.models.losses import LOG_LOSS, HalfSquaredError, Loss
from nearbayes.models.scorecard.binning import BinMapper, LevelBins
from nearbayes.models.scorecard.tables import (
    InteractionsFormat,
    MainEffectsFormat,
    PackedTables,
    group_into_terms,
)

POINTS_PER_UNIT = 1000  # of log odds
FINE_POINTS_PER_UNIT = 10_000  # of a numeric target's standard deviation, or in a monotone card
MAX_POINTS = 1_000_000


def _n_bins(known: Known) -> np.ndarray:
    return known.mapper.n_bins


def _n_columns(known: Known) -> int:
    return len(known.mapper.n_bins)


_POINTS = Array(np.int32, None, low=-MAX_POINTS, high=MAX_POINTS)
_MainEffects = Annotated[tuple[LookupTable, ...], MainEffectsFormat(_POINTS, _n_bins)]


class _LossFormat(Format):
    """The task says which loss it is, so only a numeric target's has anything to save."""

    def encode(self, value: Loss, kind: Any) -> State:
        return {"nonnegative": value.nonnegative} if isinstance(value, HalfSquaredError) else {}

    def decode(self, saved: State, kind: Any, known: Known, name: str) -> Loss:
        if known.task == "regress":
            return decode(HalfSquaredError, saved)
        return LOG_LOSS


@dataclass(frozen=True, eq=False)
class NaiveBayesBackoff:
    """Each column's effect on its own, and how much of it the other columns repeat."""

    marginals: _MainEffects
    redundancies: Annotated[np.ndarray, Array(float, _n_columns, low=0)]


@dataclass(frozen=True, eq=False)
class Scorecard:
    """Its tables hold whole points. Its methods take `bins` of (columns, rows) from `mapper`."""

    loss: Annotated[Loss, _LossFormat()]
    mapper: BinMapper
    baseline: Annotated[np.ndarray, Array(float, "n_outputs")]
    curves: _MainEffects
    interactions: Annotated[tuple[LookupTable, ...], InteractionsFormat(_POINTS, _n_bins)]
    # By column. A row's is the sum over its unknown cells.
    log_shrinkage: Annotated[np.ndarray, Array(float, _n_columns, low=-9, high=9)]
    # Of the training rows, column after column.
    flat_bin_shares: Annotated[np.ndarray, Array(float, lambda known: _n_bins(known).sum(), low=0)]
    points_per_unit: Annotated[float, Between(1e-305, 1e305)] = POINTS_PER_UNIT  # of raw score
    backoff: NaiveBayesBackoff | None = None

    @classmethod
    def constant(cls, loss: Loss, baseline: np.ndarray) -> "Scorecard":
        """For a table of texts alone."""
        mapper = BinMapper((), LevelBins(()), np.empty(0, np.int32))
        return cls(loss, mapper, baseline, (), (), np.empty(0), np.empty(0))

    def validate(self, known: Known) -> None:
        require(self.log_shrinkage.clip(0).sum() < 99, "a weight is out of range")

    @property
    def n_columns(self) -> int:
        return len(self.curves)

    @property
    def unit(self) -> float:
        """The size of a typical raw score: 1 in log odds, or a target's standard deviation."""
        if isinstance(self.loss, HalfSquaredError):
            return FINE_POINTS_PER_UNIT / self.points_per_unit
        return 1

    @property
    def is_plain(self) -> bool:
        """Whether every row's raw scores are just the baseline plus its cell of each table."""
        return not (self.backoff or self.mapper.patterns or self.log_shrinkage.any())

    @cached_property
    def tables(self) -> tuple[LookupTable, ...]:
        return self.curves + self.interactions

    @cached_property
    def terms(self) -> dict[tuple[int, ...], list[LookupTable]]:
        """The main effects and pure interactions, by their columns."""
        return group_into_terms(self.tables)

    @cached_property
    def bin_shares(self) -> list[np.ndarray]:
        return np.split(self.flat_bin_shares, np.cumsum(self.mapper.n_bins)[:-1])

    def choose_backend(self, n_rows: int) -> kernels.Backend:
        return self._packed.choose_backend(n_rows) if self.curves else kernels.NUMPY

    def contributions(self, bins: np.ndarray, backend: kernels.Backend) -> np.ndarray:
        """(outputs, rows): what it adds to the baseline, up to a shift that the link ignores."""
        if not self.curves:
            return np.zeros((len(self.baseline), bins.shape[1]))
        contributions = self._packed.total(bins, backend)
        shrinkage = self.shrinkage(bins)
        contributions *= shrinkage / self.points_per_unit
        if self.backoff:
            incomplete = np.flatnonzero(shrinkage < 1)
            if len(incomplete):
                incomplete_bins = bins.take(incomplete, axis=1)
                weights = self._backoff_weights(incomplete_bins) / self.points_per_unit
                marginals = self._packed_marginals.total(incomplete_bins, backend)
                contributions[:, incomplete] += marginals * weights
        return contributions

    def shrinkage(self, bins: np.ndarray) -> np.ndarray | float:
        """The weight of the tables in each row."""
        if np.count_nonzero(bins) == bins.size:  # UNKNOWN_BIN is 0.
            return 1.0
        return np.exp(np.where(bins == UNKNOWN_BIN, self.log_shrinkage[:, None], 0).sum(axis=0))

    def term_values(self, columns: tuple[int, ...], bins: BinsByColumn) -> np.ndarray:
        """(rows, outputs): the raw scores of one of `terms`, before any shrinkage."""
        points = reduce(np.add, (table.look_up(bins) for table in self.terms[columns]))
        return points / self.points_per_unit

    def term_contributions(self, bins: np.ndarray) -> list[np.ndarray]:
        """For each of `terms`, (rows, outputs): all that it adds to the raw scores."""
        shrinkage = np.reshape(self.shrinkage(bins), (-1, 1))
        by_term = {columns: self.term_values(columns, bins) * shrinkage for columns in self.terms}
        if self.backoff:
            weights = self._backoff_weights(bins)[:, None] / self.points_per_unit
            for marginal in self.backoff.marginals:
                by_term[marginal.columns] += marginal.look_up(bins) * weights
        return list(by_term.values())

    def _backoff_weights(self, bins: np.ndarray) -> np.ndarray:
        assert self.backoff
        damping = 1 + self.backoff.redundancies @ (bins != UNKNOWN_BIN)
        return (1 - self.shrinkage(bins)) / damping

    @cached_property
    def _packed(self) -> PackedTables:
        return PackedTables.of(self.tables, self.loss.is_shift_invariant)

    @cached_property
    def _packed_marginals(self) -> PackedTables:
        assert self.backoff
        return PackedTables.of(self.backoff.marginals, self.loss.is_shift_invariant)
