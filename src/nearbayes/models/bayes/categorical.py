"""Categorical naive Bayes, for category columns and for number columns cut into bins.

P(level | class) = (count + alpha) / (the class's filled cells + alpha * levels)
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from nearbayes import kernels
from nearbayes.core.codes import UNSEEN
from nearbayes.core.fields import Array, Known, Length, Shared
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.bins import NumberBins
from nearbayes.data.summary.moments import LabelledCells, scatter_rows
from nearbayes.kernels import Backend, as_input, padded_zeros
from nearbayes.models.bayes.family import (
    BinnedDistribution,
    CategoricalDistribution,
    Distribution,
    split_by_column,
    sum_in_order,
)

# For counting and scoring, all columns share one long table of slots. Spare slots before each
# column's first level take the negative codes, blank and unseen, so that no loop tests for them.
_SPARE_SLOTS = -UNSEEN

_Alpha = Annotated[float, Shared(lambda known: known.settings.alpha)]


def _total_levels(known: Known) -> int:
    return sum(known.levels)


def _total_bins(known: Known) -> int:
    return sum(_bin_counts(known.bins))


@dataclass(frozen=True, eq=False)
class CategoricalFamily:
    levels: Annotated[tuple[int, ...], Shared()]  # how many each column has
    # The levels of all the columns lie side by side.
    counts: Annotated[np.ndarray, Array(float, "n_classes", _total_levels, low=0)]
    alpha: _Alpha

    @classmethod
    def of(
        cls, labelled: LabelledCells, levels: Sequence[int], alpha: float, threads: int
    ) -> "CategoricalFamily":
        starts, n_slots = _slot_layout(levels)
        backend = kernels.choose_backend(8e-9 * labelled.cells.size)

        def count(chunk: slice) -> np.ndarray:
            return _count_slots(backend, labelled[chunk], starts, n_slots)

        # Each chunk makes a table, and the tables must not outweigh the rows.
        chunk_size = labelled.chunk_rows(labelled.n_classes * n_slots)
        tables = map_chunks(count, len(labelled.cells), chunk_size, threads, say("Fitting"))
        level_slots = np.concatenate(list(map(np.arange, starts, starts + levels)))
        return cls(tuple(levels), np.sum(tables, axis=0).take(level_slots, axis=1), alpha)

    @property
    def counts_by_column(self) -> list[np.ndarray]:
        """Arrays of (classes, levels)."""
        return split_by_column(self.counts, self.levels)

    def merged(self, other: "CategoricalFamily") -> "CategoricalFamily":
        return replace(self, counts=self.counts + other.counts)

    def without(self, labelled: LabelledCells, threads: int) -> "CategoricalFamily":
        """As if these training rows had been left out."""
        removed = CategoricalFamily.of(labelled, self.levels, self.alpha, threads).counts
        remaining = np.where(np.isclose(self.counts, removed), 0, self.counts - removed)
        return replace(self, counts=remaining.clip(0))

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "CategoricalFamily":
        return replace(self, counts=scatter_rows(self.counts, class_map, n_classes))

    def with_levels(
        self, level_maps: Sequence[np.ndarray], levels: Sequence[int]
    ) -> "CategoricalFamily":
        """Each map gives the new code of every old level of a column."""
        columns = zip(self.counts_by_column, level_maps, levels, strict=True)
        moved = [scatter_rows(old.T, codes, n_levels).T for old, codes, n_levels in columns]
        return CategoricalFamily(tuple(levels), np.concatenate(moved, axis=1), self.alpha)

    def log_likelihoods(self, cells: np.ndarray) -> np.ndarray:
        starts, table = self._log_table
        return table[cells + starts, : len(self.counts)]

    def scores(self, cells: np.ndarray, backend: Backend) -> np.ndarray:
        starts, table = self._log_table
        scores = np.empty((len(self.counts), len(cells)))
        _sum_slots(backend, cells, starts, table, scores)
        return scores

    def distributions(self) -> list[Distribution]:
        return [_smoothed(counts, self.alpha) for counts in self.counts_by_column]

    @cached_property
    def _log_table(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's first slot, and the log probabilities in (slots, padded classes)."""
        starts, n_slots = _slot_layout(self.levels)
        n_classes = len(self.counts)
        table = padded_zeros(n_slots, n_classes)
        for start, counts in zip(starts, self.counts_by_column, strict=True):
            seen = np.flatnonzero(counts.any(axis=0))
            with np.errstate(divide="ignore"):
                logs = np.log(_smoothed(counts, self.alpha).probabilities[:, seen])
            table[start + seen, :n_classes] = logs.T
        return starts, table


@dataclass(frozen=True, eq=False)
class BinnedFamily:
    """Number columns that are cut at their training quantiles, and then treated as categories."""

    bins: Annotated[tuple[NumberBins, ...], Length("n_family_columns")]
    counts: Annotated[np.ndarray, Array(float, "n_classes", _total_bins, low=0)]
    alpha: _Alpha

    @classmethod
    def of(
        cls, labelled: LabelledCells, edges: Sequence[np.ndarray], alpha: float, threads: int
    ) -> "BinnedFamily":
        bins = tuple(map(NumberBins, edges))

        def codes_of(chunk: slice) -> np.ndarray:
            return _bin_codes(labelled.cells[chunk], bins)

        chunk_size = labelled.chunk_rows(256) // 16
        codes = map_chunks(codes_of, len(labelled.cells), chunk_size, threads, say("Binning"))
        binned = replace(labelled, cells=np.concatenate(codes))
        counts = CategoricalFamily.of(binned, _bin_counts(bins), alpha, threads).counts
        return cls(bins, counts, alpha)

    @property
    def cut_points(self) -> tuple[np.ndarray, ...]:
        return tuple(column.edges for column in self.bins)

    def merged(self, other: "BinnedFamily") -> "BinnedFamily":
        return replace(self, counts=self.counts + other.counts)

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "BinnedFamily":
        return replace(self, counts=scatter_rows(self.counts, class_map, n_classes))

    def log_likelihoods(self, cells: np.ndarray) -> np.ndarray:
        return self._categorical.log_likelihoods(_bin_codes(cells, self.bins))

    def scores(self, cells: np.ndarray, backend: Backend) -> np.ndarray:
        return self._categorical.scores(_bin_codes(cells, self.bins), backend)

    def distributions(self) -> list[Distribution]:
        columns = zip(self._categorical.distributions(), self.cut_points, strict=True)
        return [BinnedDistribution(**vars(column), edges=edges) for column, edges in columns]

    @cached_property
    def _categorical(self) -> CategoricalFamily:
        return CategoricalFamily(_bin_counts(self.bins), self.counts, self.alpha)


def _bin_counts(bins: Sequence[NumberBins]) -> tuple[int, ...]:
    return tuple(column.n_bins for column in bins)


def _bin_codes(cells: np.ndarray, bins: Sequence[NumberBins]) -> np.ndarray:
    codes = np.empty(cells.shape, np.int32)
    for column, column_bins in enumerate(bins):
        codes[:, column] = column_bins.codes(np.ascontiguousarray(cells[:, column]))
    return codes


def _smoothed(counts: np.ndarray, alpha: float) -> CategoricalDistribution:
    """A class that has no filled cell in the column takes the counts of all classes."""
    pooled = counts.sum(axis=0)
    seen = pooled > 0
    numerators = np.where(counts.any(axis=1, keepdims=True), counts, pooled) + alpha * seen
    denominators = numerators.sum(axis=1)
    probabilities = numerators / np.where(denominators > 0, denominators, 1)[:, None]
    used = bool(seen.sum() > 1)
    return CategoricalDistribution(used, counts, numerators, denominators, probabilities)


def _slot_layout(levels: Sequence[int]) -> tuple[np.ndarray, int]:
    """The slot of each column's first level, and the number of slots."""
    ends = np.cumsum(np.add(levels, _SPARE_SLOTS, dtype=np.int64))
    return ends - levels, int(ends[-1])


@kernels.dispatch("bayes.count_levels")
def _count_slots(labelled: LabelledCells, starts: np.ndarray, n_slots: int) -> np.ndarray:
    """The total weight in each (class, slot)."""
    flat_slots = np.add(labelled.cells.T, starts[:, None], order="C")
    flat_slots += labelled.labels * np.int64(n_slots)
    weights = np.tile(labelled.weights, len(starts))
    counts = np.bincount(flat_slots.ravel(), weights, labelled.n_classes * n_slots)
    return counts.reshape(-1, n_slots).astype(float, copy=False)


@_count_slots.adapter
def _count_slots_compiled(
    kernel: Any, labelled: LabelledCells, starts: np.ndarray, n_slots: int
) -> np.ndarray:
    counts = np.zeros((labelled.n_classes, n_slots))
    codes, labels, weights = map(as_input, (labelled.cells, labelled.labels, labelled.weights))
    kernel(codes, starts, labels, weights, counts)
    return counts


@kernels.dispatch("bayes.sum_slots")
def _sum_slots(codes: np.ndarray, starts: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    out[:] = sum_in_order(table.take((codes + starts).T, axis=0))[:, : len(out)].T
