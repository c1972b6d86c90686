"""Kernel density naive Bayes: a Gaussian kernel along the ranks of a number column's values.

One bandwidth in the column's own units cannot serve a skewed column, and one far outlier ruins it.
So cells are counted at the column's percentiles, the knots, by linear binning, and the bandwidth is
a share of the rows: narrow where they crowd, wide where they are few. A class's density is the
density of all rows times a smooth ratio, and only that ratio affects a prediction.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from nearbayes.core.fields import Array, Known, Length
from nearbayes.core.messages import say
from nearbayes.core.state import require
from nearbayes.core.threads import map_chunks
from nearbayes.data.summary.moments import LabelledCells, scatter_rows
from nearbayes.kernels import Backend
from nearbayes.models.bayes.family import Distribution, KernelDistribution, split_by_column

N_INTERVALS = 100  # between knots
_TINY = 1e-300  # for a share that is 0: in a part of the rows, or beside far heavier ones

_Knots = Annotated[np.ndarray, Array(float, None, increasing=True)]  # none if a column is constant


def _total_knots(known: Known) -> int:
    return sum(map(len, known.knots))


@dataclass(frozen=True, eq=False)
class KernelDensityFamily:
    knots: Annotated[tuple[_Knots, ...], Length("n_family_columns")]
    # The knots of all the columns lie side by side.
    counts: Annotated[np.ndarray, Array(float, "n_classes", _total_knots, low=0)]

    @classmethod
    def of(
        cls, labelled: LabelledCells, knots: Sequence[np.ndarray], threads: int
    ) -> "KernelDensityFamily":
        def count(chunk: slice) -> np.ndarray:
            part = labelled[chunk]
            return np.hstack([_linear_binning(part, j, knots[j]) for j in range(len(knots))])

        chunk_size = labelled.chunk_rows(N_INTERVALS * labelled.n_classes)
        counts = map_chunks(count, len(labelled.cells), chunk_size, threads, say("Fitting"))
        return cls(tuple(knots), np.sum(counts, axis=0))

    def validate(self, known: Known) -> None:
        sizes = list(map(len, self.knots))
        in_range = 1 not in sizes and max(sizes) <= N_INTERVALS + 1
        require(in_range, "its knots are too few or too many")

    @property
    def cut_points(self) -> tuple[np.ndarray, ...]:
        return self.knots

    def merged(self, other: "KernelDensityFamily") -> "KernelDensityFamily":
        return replace(self, counts=self.counts + other.counts)

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "KernelDensityFamily":
        return replace(self, counts=scatter_rows(self.counts, class_map, n_classes))

    def log_likelihoods(self, cells: np.ndarray) -> np.ndarray:
        logs = np.zeros((*cells.shape, len(self.counts)))
        for column, density in enumerate(self._densities):
            if density.used:
                values = cells[:, column]
                ranks = _mid_ranks(self._counts_by_column[column])
                pooled = _pooled_log_density(values, density.knots, ranks)
                logs[:, column] = (_log_ratios(values, density) + pooled).T
        logs[np.isnan(cells)] = 0
        return logs

    def scores(self, cells: np.ndarray, backend: Backend) -> np.ndarray:
        scores = np.zeros((len(self.counts), len(cells)))
        for values, density in zip(cells.T, self._densities, strict=True):
            if density.used:
                np.add(scores, _log_ratios(values, density), out=scores, where=~np.isnan(values))
        return scores

    def distributions(self) -> list[Distribution]:
        return list(self._densities)

    @cached_property
    def _counts_by_column(self) -> list[np.ndarray]:
        return split_by_column(self.counts, list(map(len, self.knots)))

    @cached_property
    def _densities(self) -> list[KernelDistribution]:
        return list(map(_smoothed, self._counts_by_column, self.knots))


def _locate(values: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knot at the left of each value, and the fraction of the way to the next knot."""
    left = knots[1:-1].searchsorted(values)
    inside = np.clip(values, knots[0], knots[-1])
    scale = np.where(knots[1:] / 2 - knots[:-1] / 2 > 1e307, 0.5, 1)  # or a gap could overflow
    starts = knots[:-1] * scale
    widths = knots[1:] * scale - starts
    return left, (inside * scale[left] - starts[left]) / widths[left]


def _linear_binning(labelled: LabelledCells, column: int, knots: np.ndarray) -> np.ndarray:
    """(classes, knots): each cell's weight is shared between the knots on either side of it."""
    counts = np.zeros(labelled.n_classes * len(knots))
    if len(knots):
        values = np.ascontiguousarray(labelled.cells[:, column])
        filled = ~np.isnan(values)
        left, fraction = _locate(values[filled], knots)
        slots = labelled.labels[filled] * len(knots) + left
        weights = labelled.weights[filled]
        counts += np.bincount(slots, weights * (1 - fraction), len(counts))
        counts += np.bincount(slots + 1, weights * fraction, len(counts))
    return counts.reshape(labelled.n_classes, len(knots))


def _mid_ranks(counts: np.ndarray) -> np.ndarray:
    """The share of all rows that lies below each knot, with half of the knot's own."""
    shares = counts.sum(axis=0) / counts.sum()
    return np.cumsum(shares) - shares / 2


def _smoothed(counts: np.ndarray, knots: np.ndarray) -> KernelDistribution:
    n_classes = len(counts)
    class_counts = counts.sum(axis=1)
    if not counts.any():
        no_quartiles = np.full((n_classes, 3), np.nan)
        return KernelDistribution(
            False, class_counts, no_quartiles, np.zeros(n_classes), knots, np.ones_like(counts)
        )
    pooled = counts.sum(axis=0) / counts.sum()
    ranks = _mid_ranks(counts)
    shares = np.where(class_counts[:, None] > 0, counts, pooled)
    shares /= shares.sum(axis=1, keepdims=True)

    # Silverman's rule. A knot's rows count as uniform over its ranks, so no variance is 0.
    deviations = ranks - (shares @ ranks)[:, None]
    variances = (shares * (deviations**2 + pooled**2 / 12)).sum(axis=1)
    bandwidths = np.maximum(0.9 * np.sqrt(variances) * np.maximum(class_counts, 1) ** -0.2, 1e-12)

    gaps = ranks[:, None] - ranks
    ratios = np.empty_like(counts)
    for label, bandwidth in enumerate(bandwidths):
        kernel = np.exp(-0.5 * (gaps / bandwidth) ** 2)
        ratios[label] = (kernel @ shares[label]) / np.maximum(kernel @ pooled, _TINY)
    rank_widths = np.diff([0, *(ranks[1:] + ranks[:-1]) / 2, 1])
    ratios /= (ratios @ rank_widths)[:, None]  # so that each density integrates to 1
    # Every class gets one more row, distributed like all rows, so that no value is impossible.
    ratios = (class_counts[:, None] * ratios + 1) / (class_counts[:, None] + 1)

    cumulative = np.cumsum(shares, axis=1)
    quartile_knots = (cumulative[:, None] < [[0.25], [0.5], [0.75]]).sum(axis=2)
    return KernelDistribution(True, class_counts, knots[quartile_knots], bandwidths, knots, ratios)


def _log_ratios(values: np.ndarray, density: KernelDistribution) -> np.ndarray:
    """(classes, rows), by linear interpolation between the knots."""
    left, fraction = _locate(values, density.knots)
    left_ratios = density.ratios.take(left, axis=1)
    right_ratios = density.ratios.take(left + 1, axis=1)
    return np.log(left_ratios * (1 - fraction) + right_ratios * fraction)


def _pooled_log_density(values: np.ndarray, knots: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Constant between knots. Past the ends it falls off as the inverse square of the distance."""
    left, _ = _locate(values, knots)
    log_heights = np.log(np.maximum(np.diff(ranks), _TINY)) - _log_gap(knots[:-1], knots[1:])
    log_excess = _log_gap(np.clip(values, knots[0], knots[-1]), values)
    tail_mass = np.where(values < knots[0], ranks[0], 1 - ranks[-1])
    log_tail_mass = np.log(np.maximum(tail_mass, _TINY))
    with np.errstate(invalid="ignore"):  # blanks
        decay = 2 * np.logaddexp(0, log_excess + log_heights[left] - log_tail_mass)
        return log_heights[left] - decay


def _log_gap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """log |b - a|, even if the difference overflows."""
    with np.errstate(over="ignore", divide="ignore"):
        gap = np.abs(b - a)
        return np.where(np.isinf(gap), np.log(np.abs(b / 2 - a / 2)) + np.log(2), np.log(gap))
