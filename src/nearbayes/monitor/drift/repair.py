"""Undoing the drift of one column, to measure its effect on the predictions.

The column gets its training distribution back, and as few cells move as will do that: numbers by
quantile mapping, and categories by moving the surplus cells to the levels that lack some.
"""

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.data.rows import Rows
from nearbayes.monitor.drift.histograms import (
    BLANK_BIN,
    FIRST_VALUE_BIN,
    UNSEEN_BIN,
    CategoryHistogram,
    Histogram,
    NumberHistogram,
)


def without_drift(rows: Rows, column: int, reference: Histogram, values_moved: bool) -> Rows:
    """Unless `values_moved`, a number column only gets its share of blanks back.

    The first rows are changed first, so the rows must be in a random order.
    """
    numbers = rows.numbers
    codes = rows.codes
    if isinstance(reference, NumberHistogram):
        numbers = numbers.copy()
        if values_moved and reference.filled_share:
            _map_quantiles(numbers[:, column], reference)
        _restore_blanks(numbers[:, column], reference)
    else:
        codes = codes.copy()
        _restore_levels(codes[:, column - numbers.shape[1]], reference)
    return Rows(numbers, codes, rows.levels, bags=rows.bags)


def _map_quantiles(values: np.ndarray, reference: NumberHistogram) -> None:
    n_filled = np.count_nonzero(~np.isnan(values))
    order = np.argsort(values, kind="stable")[:n_filled]
    if len(reference.bin_means) == 1 and n_filled:  # Only the mean and the std are known.
        scaled = values[order] / (np.abs(values[order]).max() or 1)
        z_scores = (scaled - scaled.mean()) / (scaled.std() or 1)
        values[order] = reference.mean + z_scores * reference.std
        return
    quantiles = (np.arange(n_filled) + 0.5) / n_filled
    target_bins = _bins_at(quantiles, reference.value_shares)
    misplaced = reference.bins_of(values[order]) != target_bins + FIRST_VALUE_BIN
    values[order[misplaced]] = reference.bin_means[target_bins[misplaced]]


def _restore_blanks(values: np.ndarray, reference: NumberHistogram) -> None:
    blank = np.isnan(values)
    surplus = np.count_nonzero(blank) - round(reference.shares[BLANK_BIN] * len(values))
    if surplus > 0:
        new_bins = _bins_at(_golden_sequence(surplus), reference.value_shares)
        values[np.flatnonzero(blank)[:surplus]] = reference.bin_means[new_bins]
    else:
        values[np.flatnonzero(~blank)[:-surplus]] = np.nan


def _restore_levels(codes: np.ndarray, reference: CategoryHistogram) -> None:
    bins = reference.bins_of(codes)
    expected = reference.shares * len(codes)
    expected[UNSEEN_BIN] = reference.unseen_share * len(codes)
    order = np.argsort(bins, kind="stable")
    sorted_bins = bins[order]
    rank_in_bin = np.arange(len(codes)) - sorted_bins.searchsorted(sorted_bins)
    surplus_rows = order[rank_in_bin >= np.ceil(expected[sorted_bins] - 1e-9)]
    shortfall = (expected - np.bincount(bins, minlength=len(expected))).clip(0)
    shortfall[UNSEEN_BIN] = 0
    if shortfall.any():
        new_bins = _bins_at(_golden_sequence(len(surplus_rows)), shortfall)
        codes[surplus_rows] = np.where(new_bins == BLANK_BIN, BLANK, new_bins - FIRST_VALUE_BIN)


def _bins_at(quantiles: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The inverse of a histogram's cumulative distribution."""
    cumulative = np.cumsum(shares) / shares.sum()
    return cumulative.searchsorted(quantiles).clip(max=len(shares) - 1)


def _golden_sequence(length: int) -> np.ndarray:
    """A low-discrepancy sequence: any run of it covers 0 to 1 evenly."""
    return (np.arange(1, length + 1) * (5**0.5 - 1) / 2) % 1
