"""Number columns as a kernel density, smoothed along the ranks of the values.

One bandwidth in the column's own units cannot serve a skewed column, and one far outlier ruins
it. So cells are tallied at the column's percentiles, the knots, and the kernel's width is a share
of the rows: narrow where they crowd, wide where they are few. A class's density is the density of
all rows times a smooth ratio, and only that ratio bears on a prediction.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.state import State, checked_counts, require
from nearbayes.core.threads import map_chunks
from nearbayes.data.summary.moments import LabelledCells, scatter_rows
from nearbayes.models.bayes.cuts import Cuts, cuts_state, restore_cuts
from nearbayes.models.bayes.family import joined, parted
from nearbayes.models.bayes.quantiles import Quantiles
from nearbayes.models.bayes.tables import ColumnTable, KdeTable

PIECES = 100
_TINY = 1e-300  # for a share that is 0: in a part of the rows, or beside far heavier ones


def knots_at(quantiles: Quantiles) -> np.ndarray:
    return np.unique([quantiles.least, *quantiles.low, quantiles.most])


@dataclass(frozen=True)
class Densities:
    cuts: Cuts  # for each column, the knots
    counts: tuple[np.ndarray, ...]  # for each column, (classes, knots)

    @classmethod
    def of(cls, labelled: LabelledCells, cuts: Cuts, threads: int) -> "Densities":
        def tally(chunk: slice) -> np.ndarray:
            part = labelled[chunk]
            return joined(tuple(_tally(part, column, knots) for column, knots in enumerate(cuts)))

        size = labelled.chunk_rows(PIECES * labelled.n_classes)
        counts = np.sum(
            map_chunks(tally, len(labelled.cells), size, threads, say("Fitting")), axis=0
        )
        return cls(cuts, parted(counts, [len(knots) for knots in cuts]))

    def merged(self, other: "Densities") -> "Densities":
        return Densities(self.cuts, tuple(map(np.add, self.counts, other.counts)))

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "Densities":
        return Densities(
            self.cuts, tuple(scatter_rows(c, class_map, n_classes) for c in self.counts)
        )

    def terms(self, cells: np.ndarray) -> np.ndarray:
        terms = np.zeros((*cells.shape, len(self.counts[0])))
        for column, table in enumerate(self._tables):
            if table.used:
                values = cells[:, column]
                pooled = _pooled_log_density(values, table.knots, _ranks(self.counts[column]))
                terms[:, column] = (_log_ratios(values, table) + pooled).T
        terms[np.isnan(cells)] = 0
        return terms

    def scores(self, cells: np.ndarray, compiled: bool) -> np.ndarray:
        scores = np.zeros((len(self.counts[0]), len(cells)))
        for values, table in zip(cells.T, self._tables, strict=True):
            if table.used:
                np.add(scores, _log_ratios(values, table), out=scores, where=~np.isnan(values))
        return scores

    def tables(self) -> list[ColumnTable]:
        return list(self._tables)

    def state(self) -> State:
        return cuts_state(self.cuts) | {"counts": joined(self.counts)}

    @classmethod
    def restore(cls, state: State, n_classes: int, n_columns: int) -> "Densities":
        cuts = restore_cuts(state, n_columns)
        sizes = [len(knots) for knots in cuts]
        counts = parted(checked_counts(state, "counts", n_classes, sum(sizes)), sizes)
        require(1 not in sizes and max(sizes) <= PIECES + 1, "its knots are too few or too many")
        return cls(cuts, counts)

    @cached_property
    def _tables(self) -> list[KdeTable]:
        return list(map(_smoothed, self.counts, self.cuts))


def _locate(values: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knot at the left of each value, and how far it is, from 0 to 1, towards the next."""
    left = knots[1:-1].searchsorted(values)
    inside = np.clip(values, knots[0], knots[-1])
    scale = np.where(knots[1:] / 2 - knots[:-1] / 2 > 1e307, 0.5, 1)  # or a gap could overflow
    starts, ends = knots[:-1] * scale, knots[1:] * scale
    return left, (inside * scale[left] - starts[left]) / (ends - starts)[left]


def _tally(labelled: LabelledCells, column: int, knots: np.ndarray) -> np.ndarray:
    """Share each cell's weight between the knots on either side of it."""
    counts = np.zeros(labelled.n_classes * len(knots))
    if len(knots):
        values = np.ascontiguousarray(labelled.cells[:, column])
        filled = ~np.isnan(values)
        left, along = _locate(values[filled], knots)
        slots, weights = labelled.labels[filled] * len(knots) + left, labelled.weights[filled]
        counts += np.bincount(slots, weights * (1 - along), len(counts))
        counts += np.bincount(slots + 1, weights * along, len(counts))
    return counts.reshape(labelled.n_classes, len(knots))


def _ranks(counts: np.ndarray) -> np.ndarray:
    """The share of all rows that lies below each knot, with half of the knot's own."""
    shares = counts.sum(axis=0) / counts.sum()
    return np.cumsum(shares) - shares / 2


def _smoothed(counts: np.ndarray, knots: np.ndarray) -> KdeTable:
    n_classes, filled = len(counts), counts.sum(axis=1)
    if not counts.any():
        nothing = np.full((n_classes, 3), np.nan)
        return KdeTable(False, filled, nothing, np.zeros(n_classes), knots, np.ones_like(counts))
    pooled, ranks = counts.sum(axis=0) / counts.sum(), _ranks(counts)
    shares = np.where(filled[:, None] > 0, counts, pooled)
    shares /= shares.sum(axis=1, keepdims=True)
    # Silverman's rule. A knot's rows count as spread evenly over its ranks, so no class is flat.
    variances = (shares * ((ranks - (shares @ ranks)[:, None]) ** 2 + pooled**2 / 12)).sum(axis=1)
    bandwidths = np.maximum(0.9 * np.sqrt(variances) * np.maximum(filled, 1) ** -0.2, 1e-12)
    gaps = ranks[:, None] - ranks
    ratios = np.empty_like(counts)
    for label, bandwidth in enumerate(bandwidths):
        kernel = np.exp(-0.5 * (gaps / bandwidth) ** 2)
        ratios[label] = (kernel @ shares[label]) / np.maximum(kernel @ pooled, _TINY)
    spans = np.diff([0, *(ranks[1:] + ranks[:-1]) / 2, 1])
    ratios /= (ratios @ spans)[:, None]
    # Every class gets one more row, spread like all rows, so that no value is impossible.
    ratios = (filled[:, None] * ratios + 1) / (filled[:, None] + 1)
    quartiles = (np.cumsum(shares, axis=1)[:, None] < [[0.25], [0.5], [0.75]]).sum(axis=2)
    return KdeTable(True, filled, knots[quartiles], bandwidths, knots, ratios)


def _log_ratios(values: np.ndarray, table: KdeTable) -> np.ndarray:
    left, along = _locate(values, table.knots)
    ratios = table.ratios
    return np.log(ratios.take(left, axis=1) * (1 - along) + ratios.take(left + 1, axis=1) * along)


def _pooled_log_density(values: np.ndarray, knots: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Level between knots. Past the ends it falls off as the inverse square of the distance."""
    left, _ = _locate(values, knots)
    levels = np.log(np.maximum(np.diff(ranks), _TINY)) - _log_gap(knots[:-1], knots[1:])
    below = values < knots[0]
    beyond = _log_gap(np.clip(values, knots[0], knots[-1]), values)
    tail = np.log(np.maximum(np.where(below, ranks[0], 1 - ranks[-1]), _TINY))
    with np.errstate(invalid="ignore"):  # blanks
        return levels[left] - 2 * np.logaddexp(0, beyond + levels[left] - tail)


def _log_gap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", divide="ignore"):
        gap = np.abs(b - a)
        return np.where(np.isinf(gap), np.log(np.abs(b / 2 - a / 2)) + np.log(2), np.log(gap))
