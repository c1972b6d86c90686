"""How near a row must lie to the training rows, for a model that keeps them.

There are two bounds, both set by a sample of the training rows. One is on the distance to the
nearest training row. Among many columns, two that contradict each other add little to a distance,
so the other is on how far a column may stray from the one that it is most correlated with.
"""

from dataclasses import dataclass
from operator import add
from typing import Annotated

import numpy as np

from nearbayes.core.fields import Array
from nearbayes.core.messages import say
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import bag_hashes
from nearbayes.data.rows import is_constant
from nearbayes.data.summary.moments import Moments
from nearbayes.data.summary.table import TableSummary
from nearbayes.models.protocol import Model

_SAMPLE_ROWS = 1000
_DISTANCE_QUANTILE = 0.99
_DUPLICATE_DISTANCE = 0.1  # stands in for a row whose nearest neighbours are all copies of it
_MIN_CORRELATION = 0.8 + 1e-9  # Off the round figure, which whole numbers can hit exactly.
_MIN_PAIR_ROWS = 20  # with both cells filled; fewer correlate by chance
_CHUNK_COLUMNS = 256
_CHUNK_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class CorrelatedPairs:
    """Pairs of number columns that move together, and how far apart their z-scores may be."""

    columns: Annotated[np.ndarray, Array(np.int64, "n_pairs", 2, low=0, below="n_numbers")]
    signs: Annotated[np.ndarray, Array(float, "n_pairs")]  # of the correlations
    max_gaps: Annotated[np.ndarray, Array(float, "n_pairs")]

    @classmethod
    def of(cls, z_scores: np.ndarray, slack: float) -> "CorrelatedPairs":
        """A gap may be `slack` times the widest in these training rows, and a little more."""
        filled = 1.0 - np.isnan(z_scores)
        centred = np.nan_to_num(z_scores)
        centred -= filled * centred.sum(axis=0) / filled.sum(axis=0).clip(1)
        pairs = []
        signs = []
        for start in range(0, z_scores.shape[1], _CHUNK_COLUMNS):
            chunk = slice(start, start + _CHUNK_COLUMNS)
            for column, correlations in enumerate(_correlations(centred, filled, chunk), start):
                partner = np.abs(correlations).argmax()
                if abs(correlations[partner]) > _MIN_CORRELATION:
                    pairs.append((column, partner))
                    signs.append(np.sign(correlations[partner]))
        columns = np.array(pairs, np.int64).reshape(-1, 2)
        widest = np.fmax.reduce(_gaps(z_scores, columns, np.array(signs)), axis=0, initial=0)
        return cls(columns, np.array(signs), widest * slack + 0.25)

    def violations(self, numbers: np.ndarray, pooled: Moments) -> np.ndarray:
        """(n_rows, n_pairs): where a gap is too wide. A blank violates nothing."""
        if not len(self.columns):
            return np.zeros((len(numbers), 0), bool)
        return _gaps(standardize(numbers, pooled), self.columns, self.signs) > self.max_gaps


@dataclass(frozen=True, eq=False)
class Proximity:
    radius: float  # how far a row may be from its nearest training row
    pairs: CorrelatedPairs

    @classmethod
    def of(cls, model: Model, summary: TableSummary, threads: int) -> "Proximity | None":
        """None if the model cannot measure distances to its training rows."""
        nearest_rows = model.nearest_rows
        if nearest_rows is None:
            return None
        title = say("Measuring the training rows")
        sample = Examples.joined(
            model.map_reduce(title, lambda part: [_sample(part, summary)], add)
        )
        distances = np.zeros((1, 1))
        if len(sample):
            distances = nearest_rows.neighbor_distances(sample, threads)
        # A distance of 0 is to the row itself, or to a copy.
        nearest = np.where(distances > 0, distances, np.inf).min(axis=1)
        nearest[np.isinf(nearest)] = _DUPLICATE_DISTANCE
        slack = 1.1 + 1 / np.sqrt(len(nearest))  # A small sample understates the extremes.
        radius = float(np.quantile(nearest, _DISTANCE_QUANTILE) * slack)
        z_scores = standardize(sample.rows.numbers, summary.pooled)
        return cls(radius, CorrelatedPairs.of(z_scores, slack))


def standardize(numbers: np.ndarray, pooled: Moments) -> np.ndarray:
    """Z-scores, with NaN for a blank and in a constant column."""
    std = np.where(is_constant(pooled.low, pooled.high), np.nan, pooled.std)
    with np.errstate(all="ignore"):
        return np.clip((numbers - pooled.mean - pooled.mean_remainder) / std, -1e100, 1e100)


def _correlations(centred: np.ndarray, filled: np.ndarray, chunk: slice) -> np.ndarray:
    """(chunk, n_columns): over the rows that have both cells, and 0 for a column with itself."""
    chunk_values = centred[:, chunk].T
    chunk_filled = filled[:, chunk].T
    norms_squared = (chunk_values**2 @ filled) * (chunk_filled @ centred**2)
    correlations = (chunk_values @ centred) / np.sqrt(norms_squared.clip(1e-18))
    correlations[chunk_filled @ filled < _MIN_PAIR_ROWS] = 0
    np.fill_diagonal(correlations[:, chunk], 0)
    return correlations


def _gaps(z_scores: np.ndarray, columns: np.ndarray, signs: np.ndarray) -> np.ndarray:
    first, second = columns.T
    return np.abs(z_scores[:, first] - signs * z_scores[:, second])


def _sample(part: Examples, summary: TableSummary) -> Examples:
    """This part's share of about `_SAMPLE_ROWS` training rows, each drawn by its content alone.

    The draw must both merge across parts and ignore units and spelling. The value hash does only
    the first and the rank hash only the second, so it goes by z-scores and level frequencies.
    """
    if summary.n_rows <= _SAMPLE_ROWS:
        return part
    rows = part.rows
    chunks = np.array_split(rows.numbers, rows.numbers.size // _CHUNK_CELLS + 1)
    sums = [np.nansum(standardize(chunk, summary.pooled), axis=1) for chunk in chunks]
    totals = np.concatenate(sums)
    for codes, counts in zip(rows.codes.T, summary.level_counts, strict=True):
        if np.count_nonzero(counts) > 1:
            totals += np.sqrt(np.append(counts / counts.sum(), 0))[codes]  # BLANK finds the 0.
    totals += bag_hashes(rows) / 2.0**64
    # The sixth decimal and beyond are as good as random, and still far above rounding error.
    uniform = (totals * np.pi * 1e5 + 0.5) % 1
    return part[uniform < _SAMPLE_ROWS / summary.n_rows]
