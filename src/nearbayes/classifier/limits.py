"""What the training rows looked like, and so where a new row stops being familiar.

Everything here merges, so rows that lie in parts give the limits that the whole would.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nearbayes.bayes.family import Batch
from nearbayes.bayes.moments import Moments
from nearbayes.classifier.pairs import Pairs, standard_scores
from nearbayes.state import State, require
from nearbayes.table.rows import BLANK, Rows, is_constant

if TYPE_CHECKING:
    from nearbayes.bayes.model import BayesModel
    from nearbayes.knn.metric import Metric

_PROBES = 1000
_PROBE_NEIGHBORS = 6
_CELLS_AT_ONCE = 2**20
_CROWDED = 0.1  # The gap credited to a row whose neighbours are all copies of it.


@dataclass(frozen=True)
class Census:
    moments: Moments  # of the number columns, by class
    rows: float
    filled: float  # cells, in all columns

    @classmethod
    def of(cls, rows: Rows, labels: np.ndarray, n_classes: int, threads: int) -> "Census":
        weights = np.broadcast_to(1.0, len(rows))
        moments = Moments.of(Batch(rows.numbers, labels, weights, n_classes), threads)
        return cls(moments, len(rows), moments.count.sum() + filled_categories(rows).sum())

    @classmethod
    def of_bayes(cls, model: "BayesModel") -> "Census":
        return cls(model.moments, model.class_weights.sum(), model.filled_cells)

    def merged(self, other: "Census") -> "Census":
        moments = self.moments.merged(other.moments)
        return Census(moments, self.rows + other.rows, self.filled + other.filled)

    @cached_property
    def pooled(self) -> Moments:
        return self.moments.pooled()


@dataclass(frozen=True)
class Limits:
    """Naive Bayes keeps no rows, so it has only the census."""

    census: Census
    reach: float | None = None  # how far a row may be from its nearest training row
    pairs: Pairs | None = None

    @classmethod
    def of_probes(cls, census: Census, rows: Rows, model: Any, threads: int) -> "Limits":
        """From all the `probes`, and a kNN model of the whole table."""
        k = min(_PROBE_NEIGHBORS, int(census.rows))
        distances = model.kneighbors(rows, k, threads)[0] if len(rows) else np.zeros((1, 1))
        gaps = np.where(distances > 0, distances, np.inf).min(axis=1)  # Not to itself, or a copy.
        gaps[np.isinf(gaps)] = _CROWDED
        slack = 1.1 + 1 / np.sqrt(len(gaps))
        pairs = Pairs.of(standard_scores(rows.numbers, census.pooled), slack)
        return cls(census, float(np.quantile(gaps, 0.99) * slack), pairs)

    def broken_pairs(self, numbers: np.ndarray) -> np.ndarray:
        """(rows, pairs)"""
        if self.pairs is None or not len(self.pairs.columns):
            return np.zeros((len(numbers), 0), bool)
        return self.pairs.broken(standard_scores(numbers, self.census.pooled))

    @property
    def fewest_filled(self) -> float:
        """Half the filled cells of the average training row, less a margin for rounding."""
        return self.census.filled / self.census.rows / 2 - 1e-9

    def column_fences(self, dates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest plausible value of each number column."""
        pooled = self.census.pooled
        low, high = _widened(pooled.low, pooled.high, _margins(pooled))
        # In a skewed column the margin reaches past zero, and would let kilograms pass for grams.
        signed = dates | (pooled.count == 0)
        low = np.where(signed | (pooled.low <= 0), low, np.maximum(low, pooled.low / 5))
        high = np.where(signed | (pooled.high >= 0), high, np.minimum(high, pooled.high / 5))
        return low, high

    @cached_property
    def class_fences(self) -> tuple[np.ndarray, np.ndarray]:
        """The same within each class, as (classes, number columns)."""
        moments, pooled = self.census.moments, self.census.pooled
        margins = np.maximum(
            _margins(moments), _margins(pooled)[:, None] / np.sqrt(moments.count.clip(1))
        )
        margins[..., is_constant(pooled.low, pooled.high)] = np.inf  # No model reads these.
        return _widened(moments.low, moments.high, margins)

    def state(self) -> State:
        census, pairs = self.census, self.pairs and self.pairs.state()
        own = {"rows": census.rows, "filled": census.filled, "reach": self.reach, "pairs": pairs}
        return census.moments.state() | own

    @classmethod
    def restore(cls, state: State, n_classes: int, n_numbers: int, has_rows: bool) -> "Limits":
        rows, filled = float(state["rows"]), float(state["filled"])
        require(rows > 0 and filled >= 0, "its counts are out of range")
        census = Census(Moments.restore(state, n_classes, n_numbers), rows, filled)
        if not has_rows:
            return cls(census)
        return cls(census, float(state["reach"]), Pairs.restore(state["pairs"], n_numbers))


def filled_categories(rows: Rows) -> np.ndarray:
    """For each row. A column of one value is a tick box, in which a blank is an answer."""
    return (rows.codes != BLANK)[:, np.array(rows.levels) > 1].sum(axis=1)


def probes(rows: Rows, census: Census, metric: "Metric") -> Rows:
    """About `_PROBES` of all the training rows. Each is drawn or not by its own content alone."""
    if census.rows <= _PROBES:
        return rows
    parts = np.array_split(rows.numbers, rows.numbers.size // _CELLS_AT_ONCE + 1)
    totals = np.concatenate([np.nansum(standard_scores(p, census.pooled), axis=1) for p in parts])
    for at, shares in zip(metric.categories, metric.shares, strict=True):
        totals += np.sqrt(np.append(shares, 0))[rows.codes[:, at]]  # BLANK finds the 0.
    # The sixth decimal and beyond are as good as random, and still far above rounding error.
    return rows[(totals * np.pi * 1e5 + 0.5) % 1 < _PROBES / census.rows]


def _margins(moments: Moments) -> np.ndarray:
    """Below and above: a share of the range, which is larger where few values have had a say in
    it, where many columns each have a chance to stray, and on the side of a long tail.
    """
    with np.errstate(all="ignore"):
        size = moments.high - moments.low
        share = 0.25 + np.sqrt(2 / moments.count.clip(1))
        share *= max(1, np.log2(max(1, size.shape[-1])) / 3)
        mean = moments.mean + moments.residue
        tails = size / 2 / np.array([moments.high - mean, mean - moments.low])
        return np.where(moments.count > 0, size * share * np.fmax(tails, 1).clip(max=3), np.inf)


def _widened(
    low: np.ndarray, high: np.ndarray, margins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Never by less than rounding could move a value. With no values, there is no fence."""
    with np.errstate(over="ignore", invalid="ignore"):
        margins = np.maximum(margins, 2e-15 * np.maximum(np.abs(low), np.abs(high)))
        return np.fmax(low - margins[0], -np.inf), np.fmin(high + margins[1], np.inf)
