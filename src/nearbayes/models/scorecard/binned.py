"""The training rows as bins, with columns, levels and classes in a canonical order.

Boosting turns the least difference into another model. So each of these takes its position from
the hashes of its rows, and no arithmetic depends on where it stood or how it was spelled.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace

import numpy as np

from nearbayes import kernels
from nearbayes.core.hashing import hash_integers
from nearbayes.data.examples import Examples, effective_sample_size
from nearbayes.data.target import ClassTarget, NumericTarget, Target
from nearbayes.models.formula import FIRST_VALUE_BIN, LookupTable
from nearbayes.models.losses import SQUARED_ERROR, Loss
from nearbayes.models.scorecard.binning import BinMapper
from nearbayes.models.scorecard.constraints import UNCONSTRAINED, Constraints
from nearbayes.models.scorecard.standardization import UNSCALED, TargetScale

MAX_UNSHRUNK_LEVELS = 10
MIN_DISPERSION = 1e-6


@dataclass(frozen=True)
class BinnedExamples:
    """All that fitting reads, like LightGBM's `Dataset` together with its objective."""

    bins: np.ndarray  # (columns, rows)
    target: Target  # A numeric one is standardised.
    weights: np.ndarray  # float32
    loss: Loss
    n_bins: np.ndarray  # by column
    # For a number column, where each range lies, scaled to 0..1. None for a category column.
    bin_centers: tuple[np.ndarray | None, ...]
    directions: np.ndarray  # (columns, outputs): 1 where a score must rise, -1 fall, and else 0

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: np.ndarray) -> "BinnedExamples":
        bins = self.bins.take(rows, axis=1)
        return replace(self, bins=bins, target=self.target[rows], weights=self.weights[rows])

    @property
    def n_columns(self) -> int:
        return len(self.bins)

    @property
    def n_outputs(self) -> int:
        return self.target.n_outputs

    @property
    def n_free_outputs(self) -> int:
        return self.n_outputs - 1 if self.loss.is_shift_invariant else self.n_outputs

    @property
    def is_regression(self) -> bool:
        return isinstance(self.target, NumericTarget)

    @property
    def baseline(self) -> np.ndarray:
        return self.loss.baseline(self.target.values, self.n_outputs, self.weights).astype(float)

    @property
    def stratum_shares(self) -> np.ndarray:
        """Half a row is added to each stratum, since a fold may lack one."""
        counts = np.bincount(self.target.strata, self.weights, self.target.n_strata) + 0.5
        return counts / counts.sum()

    def counts(self, column: int) -> np.ndarray:
        """The weight in each bin."""
        return np.bincount(self.bins[column], self.weights, self.n_bins[column])

    def flat_counts(self) -> np.ndarray:
        """The weight in the bins of every column in turn."""
        return np.concatenate([self.counts(column) for column in range(self.n_columns)])

    def stratum_counts(self, column: int) -> np.ndarray:
        """(strata, bins). The strata of a classifier are its classes."""
        n_bins = self.n_bins[column]
        cells = self.target.strata * n_bins + self.bins[column]
        return np.bincount(cells, self.weights, self.target.n_strata * n_bins).reshape(-1, n_bins)

    def fills_empty_ranges(self, column: int) -> bool:
        """Whether a range with no training rows stays on its curve. Otherwise it scores nothing."""
        is_number = self.bin_centers[column] is not None
        return is_number and (self.is_regression or bool(self.directions[column].any()))

    def deviation_sums(self, column: int) -> np.ndarray:
        """Of a numeric target: each bin's weighted sum of deviations from the mean."""
        deviations = self.target.values - self.baseline
        return np.bincount(self.bins[column], deviations * self.weights, self.n_bins[column])

    def level_shrinkage(self, column: int) -> float:
        """The `shrinkage_factor` of a category column, for either kind of target."""
        if not self.is_regression:
            return shrinkage_factor(self.stratum_counts(column))
        counts = self.counts(column)
        is_occupied = counts > 0
        n_levels = int(is_occupied.sum())
        between = (np.square(self.deviation_sums(column)[is_occupied]) / counts[is_occupied]).sum()
        variance = np.average(np.square(self.target.values - self.baseline), weights=self.weights)
        return _james_stein_factor(between / (variance or 1), n_levels - 1, n_levels)

    def dispersion(self, total_loss: float) -> float:
        """The unit of loss that makes it a log likelihood: a numeric target's residual variance."""
        if not self.is_regression:
            return 1
        return max(2 * total_loss / self.weights.sum(dtype=float), MIN_DISPERSION)


@dataclass(frozen=True)
class CanonicalOrder:
    """The permutations, and the scale, that lead from the examples to the `BinnedExamples`."""

    columns: np.ndarray  # the original column in each position
    bin_positions: list[np.ndarray]  # for each original column, the position of each of its bins
    output_positions: np.ndarray
    duplicates: list[range]  # for each position, all those with the same bin in every row
    scale: TargetScale  # of a numeric target

    @property
    def column_positions(self) -> np.ndarray:
        return np.argsort(self.columns)

    def to_original(self, table: LookupTable) -> LookupTable:
        """The table in the columns, bins and outputs of the examples."""
        unsorted = [int(self.columns[column]) for column in table.columns]
        axes = sorted(range(len(unsorted)), key=unsorted.__getitem__)
        columns = tuple(sorted(unsorted))
        groups = tuple(table.groups[axis][self.bin_positions[unsorted[axis]]] for axis in axes)
        values = table.values.transpose(*axes, -1).take(self.output_positions, axis=-1)
        if len(columns) == 1:
            return LookupTable.main_effect(columns[0], values[groups])
        return LookupTable(columns, groups, values)


def bin_canonically(
    examples: Examples,
    hashes: np.ndarray,
    mapper: BinMapper,
    loss: Loss,
    constraints: Constraints = UNCONSTRAINED,
) -> tuple[BinnedExamples, CanonicalOrder]:
    bins = mapper.transform(
        examples.rows, kernels.choose_backend(4e-8 * examples.rows.numbers.size)
    )
    bin_positions = [np.arange(n_bins) for n_bins in mapper.n_bins]
    bin_centers: list[np.ndarray | None] = list(map(_bin_centers, mapper.edges))
    for column in range(len(mapper.edges), len(bins)):
        level_ranks = _ranks_by_hashes(bins[column], hashes, mapper.n_bins[column], FIRST_VALUE_BIN)
        bin_positions[column][FIRST_VALUE_BIN:] = FIRST_VALUE_BIN + level_ranks
        bins[column] = bin_positions[column][bins[column]]
        bin_centers.append(None)

    fingerprints = []
    directions = np.array([constraints.direction(column) for column in range(len(bins))])
    for column_bins, centers, direction in zip(bins, bin_centers, directions, strict=True):
        content_hash = int(hash_integers(hashes + column_bins.astype(np.uint64)).sum())
        fingerprints.append((content_hash, [] if centers is None else centers.tolist(), direction))
    columns = np.array(sorted(range(len(bins)), key=fingerprints.__getitem__))

    target = examples.target
    assert target is not None
    output_positions = np.arange(target.n_outputs)
    weights = _effective_weights(examples)
    if isinstance(target, ClassTarget):
        scale = UNSCALED
        output_positions = _ranks_by_hashes(target.values, hashes, target.n_classes)
        target = replace(target, values=output_positions[target.values].astype(np.int32))
        is_positive = np.arange(target.n_classes) == output_positions[constraints.positive or 0]
        output_signs = np.where(is_positive, 1, -1)
    else:
        output_signs = np.ones(1, int)
        scale = TargetScale.of(target.values, weights)
        target = replace(target, values=scale.standardize(target.values))
        loss = SQUARED_ERROR

    binned = BinnedExamples(
        bins[columns],
        target,
        weights,
        loss,
        mapper.n_bins[columns],
        tuple(bin_centers[column] for column in columns),
        np.outer(directions[columns], output_signs),
    )
    duplicates = _duplicate_columns(binned.bins, sorted(fingerprints))
    return binned, CanonicalOrder(columns, bin_positions, output_positions, duplicates, scale)


def shrinkage_factor(counts: np.ndarray) -> float:
    """The share of the differences between levels that is not noise: 1 - df / chi².

    This is a James-Stein factor for a table of (strata, levels).
    """
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    n_strata, n_levels = counts.shape
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / (counts.sum() or 1))
    chi_squared = (np.square(counts - expected) / expected).sum()
    return _james_stein_factor(chi_squared, (n_strata - 1) * (n_levels - 1), n_levels)


def _james_stein_factor(chi_squared: float, degrees_of_freedom: int, n_levels: int) -> float:
    """A few levels cannot overfit much, and may matter only in an interaction, so they get 1."""
    if n_levels <= MAX_UNSHRUNK_LEVELS:
        return 1
    return max(1 - degrees_of_freedom / (chi_squared or 1), MAX_UNSHRUNK_LEVELS / n_levels)


def _ranks_by_hashes(
    codes: np.ndarray, hashes: np.ndarray, n_codes: int, first: int = 0
) -> np.ndarray:
    """Rank the codes from `first` on by the sum of their rows' hashes."""
    hash_sums = np.zeros(n_codes, np.uint64)
    np.add.at(hash_sums, codes, hashes)
    return hash_sums[first:].argsort(kind="stable").argsort()


def _duplicate_columns(
    bins: np.ndarray, fingerprints: list[tuple[int, list[float], int]]
) -> list[range]:
    duplicates = []
    for position, fingerprint in enumerate(fingerprints):
        if np.ptp(bins[position]):
            start = bisect_left(fingerprints, fingerprint)
            duplicates.append(range(start, bisect_right(fingerprints, fingerprint)))
        else:  # Constant columns are alike too, but have no effect to share.
            duplicates.append(range(position, position + 1))
    return duplicates


def _bin_centers(edges: np.ndarray) -> np.ndarray:
    """Scaled to 0..1 and rounded, so that they are the same in any unit."""
    if len(edges) < 2:
        return np.arange(len(edges) + 1.0)
    scaled = (edges / 2 - edges[0] / 2) / (edges[-1] / 2 - edges[0] / 2)
    scaled = np.r_[-scaled[1], scaled, 2 - scaled[-2]]
    centers = (scaled[1:] + scaled[:-1]) / 2
    # The odd offset keeps evenly spaced edges from landing right between two steps.
    return ((centers - centers[0]) / np.ptp(centers) * 2**16 + 0.318).round() / 2**16


def _effective_weights(examples: Examples) -> np.ndarray:
    """Scaled to add up to the effective sample size, so that only their ratios matter."""
    weights = examples.weights
    if weights is None:
        return np.ones(len(examples), np.float32)
    scaled = weights / weights.sum() * effective_sample_size(weights, len(weights))
    return scaled.astype(np.float32)
