"""Category columns as a smoothed table of counts for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearbayes import kernels
from nearbayes.core.codes import UNSEEN
from nearbayes.core.messages import say
from nearbayes.core.state import State, checked_counts
from nearbayes.core.threads import map_chunks
from nearbayes.data.summary.moments import LabelledCells, scatter_rows
from nearbayes.kernels import as_input, padded_zeros
from nearbayes.models.bayes.family import joined, parted, sum_in_order
from nearbayes.models.bayes.tables import CategoryTable, ColumnTable

# All columns share one long table. Spare slots before each one's first level take the negative
# codes, blank and unseen, so that neither counting nor scoring has to test for them.
_SPARE = -UNSEEN


@dataclass(frozen=True)
class Categories:
    counts: tuple[np.ndarray, ...]  # for each column, (classes, levels)
    alpha: float

    @classmethod
    def of(
        cls, labelled: LabelledCells, levels: Sequence[int], alpha: float, threads: int
    ) -> "Categories":
        starts, slots = _layout(levels)
        compiled = kernels.worth_loading(8e-9 * labelled.cells.size)

        def count(chunk: slice) -> np.ndarray:
            part = labelled[chunk]
            if compiled:
                from nearbayes.kernels.bayes import count_levels

                table = np.zeros((labelled.n_classes, slots))
                cells, labels, weights = map(as_input, (part.cells, part.labels, part.weights))
                count_levels(cells, starts, labels, weights, table)
                return table
            places = np.add(part.cells.T, starts[:, None], order="C")
            places += part.labels * np.int64(slots)
            weights = np.tile(part.weights, len(starts))
            return np.bincount(places.ravel(), weights, labelled.n_classes * slots).reshape(
                -1, slots
            )

        size = labelled.chunk_rows(
            labelled.n_classes * slots
        )  # so the tables never outweigh the rows
        table = np.sum(
            map_chunks(count, len(labelled.cells), size, threads, say("Fitting")), axis=0
        )
        return cls(
            tuple(table[:, at : at + n] for at, n in zip(starts, levels, strict=True)), alpha
        )

    @property
    def levels(self) -> tuple[int, ...]:
        return tuple(counts.shape[1] for counts in self.counts)

    def merged(self, other: "Categories") -> "Categories":
        return Categories(tuple(map(np.add, self.counts, other.counts)), self.alpha)

    def without(self, labelled: LabelledCells, threads: int) -> "Categories":
        """As if it had not learned these rows."""
        learned = Categories.of(labelled, self.levels, self.alpha, threads)
        pairs = zip(self.counts, learned.counts, strict=True)
        left = (np.where(np.isclose(total, part), 0, total - part).clip(0) for total, part in pairs)
        return Categories(tuple(left), self.alpha)

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "Categories":
        return Categories(
            tuple(scatter_rows(c, class_map, n_classes) for c in self.counts), self.alpha
        )

    def with_levels(self, level_maps: Sequence[np.ndarray], levels: Sequence[int]) -> "Categories":
        moves = zip(self.counts, level_maps, levels, strict=True)
        return Categories(
            tuple(scatter_rows(c.T, places, n).T for c, places, n in moves), self.alpha
        )

    def terms(self, cells: np.ndarray) -> np.ndarray:
        starts, table = self._log_table
        return table[cells + starts, : len(self.counts[0])]

    def scores(self, cells: np.ndarray, compiled: bool) -> np.ndarray:
        starts, table = self._log_table
        n_classes = len(self.counts[0])
        if compiled:
            from nearbayes.kernels.bayes import sum_slots

            scores = np.empty((n_classes, len(cells)))
            sum_slots(cells, starts, table, scores)
            return scores
        return sum_in_order(table.take((cells + starts).T, axis=0))[:, :n_classes].T.copy()

    def tables(self) -> list[ColumnTable]:
        return [smoothed(counts, self.alpha) for counts in self.counts]

    def state(self) -> State:
        return {"counts": joined(self.counts)}

    @classmethod
    def restore(
        cls, state: State, n_classes: int, levels: Sequence[int], alpha: float
    ) -> "Categories":
        counts = checked_counts(state, "counts", n_classes, sum(levels))
        return cls(parted(counts, list(levels)), alpha)

    @cached_property
    def _log_table(self) -> tuple[np.ndarray, np.ndarray]:
        starts, slots = _layout(self.levels)
        n_classes = len(self.counts[0])
        table = padded_zeros(slots, n_classes)
        for start, counts in zip(starts, self.counts, strict=True):
            seen = np.flatnonzero(counts.any(axis=0))
            with np.errstate(divide="ignore"):
                logs = np.log(smoothed(counts, self.alpha).probabilities[:, seen])
            table[start + seen, :n_classes] = logs.T
        return starts, table


def smoothed(counts: np.ndarray, alpha: float) -> CategoryTable:
    pooled = counts.sum(axis=0)
    seen = pooled > 0
    numerators = np.where(counts.any(axis=1, keepdims=True), counts, pooled) + alpha * seen
    denominators = numerators.sum(axis=1)
    probabilities = numerators / np.where(denominators > 0, denominators, 1)[:, None]
    return CategoryTable(bool(seen.sum() > 1), counts, numerators, denominators, probabilities)


def _layout(levels: Sequence[int]) -> tuple[np.ndarray, int]:
    """The slot of each column's first level, and the number of slots."""
    ends = np.cumsum(np.add(levels, _SPARE, dtype=np.int64))
    return ends - levels, int(ends[-1])
