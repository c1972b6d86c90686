"""Putting a column of new rows back as it was in training, moving as few cells as will do it.

The answers that then change are the ones that the column's change has cost.
"""

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.data.rows import Rows
from nearbayes.monitor.drift.histograms import BLANKS, NEW, Buckets, CategoryBuckets, NumberBuckets


def repaired(rows: Rows, at: int, column: Buckets, values_moved: bool) -> Rows:
    """Unless `values_moved`, only the blanks are put back. The rows are in no telling order."""
    numbers, codes = rows.numbers, rows.codes
    if isinstance(column, NumberBuckets):
        numbers = numbers.copy()
        if values_moved and column.filled:
            _move_by_rank(numbers[:, at], column)
        _restore_blanks(numbers[:, at], column)
    else:
        codes = codes.copy()
        _restore_shares(codes[:, at - numbers.shape[1]], column)
    return Rows.of(numbers, codes, rows.levels, bags=rows.bags)


def _move_by_rank(values: np.ndarray, column: NumberBuckets) -> None:
    order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    if len(column.centres) == 1 and len(order):  # Only the mean and the spread are known.
        own = values[order] / (np.abs(values[order]).max() or 1)
        values[order] = column.mean + (own - own.mean()) / (own.std() or 1) * column.std
        return
    wanted = _bucket_at((np.arange(len(order)) + 0.5) / len(order), column.shares[2:-1])
    moved = column.places(values[order]) != wanted + 2
    values[order[moved]] = column.centres[wanted[moved]]


def _restore_blanks(values: np.ndarray, column: NumberBuckets) -> None:
    blank = np.isnan(values)
    surplus = np.count_nonzero(blank) - round(column.shares[BLANKS] * len(values))
    if surplus > 0:
        drawn = _bucket_at(_scattered(surplus), column.shares[2:-1])
        values[np.flatnonzero(blank)[:surplus]] = column.centres[drawn]
    else:
        values[np.flatnonzero(~blank)[:-surplus]] = np.nan


def _restore_shares(codes: np.ndarray, column: CategoryBuckets) -> None:
    places, wanted = column.places(codes), column.shares * len(codes)
    wanted[NEW] = column.unseen * len(codes)
    order = np.argsort(places, kind="stable")
    turns = np.arange(len(codes)) - places[order].searchsorted(places[order])
    surplus = order[turns >= np.ceil(wanted[places[order]] - 1e-9)]
    lacking = (wanted - np.bincount(places, minlength=len(wanted))).clip(0)
    lacking[NEW] = 0
    if lacking.any():
        drawn = _bucket_at(_scattered(len(surplus)), lacking)
        codes[surplus] = np.where(drawn == BLANKS, BLANK, drawn - 2)


def _bucket_at(ranks: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return (np.cumsum(shares) / shares.sum()).searchsorted(ranks).clip(max=len(shares) - 1)


def _scattered(count: int) -> np.ndarray:
    """Evenly over 0 to 1, by the golden ratio."""
    return (np.arange(1, count + 1) * (5**0.5 - 1) / 2) % 1
