"""Keys that stand for what rows hold, so that samples and folds need not go by where they stand.

Keys by value can be made a batch at a time. Keys by rank need the whole table, and in return
ignore units and spelling.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from nearbayes.core.codes import UNSEEN
from nearbayes.core.hashing import hash_groups, hash_integers, hash_string
from nearbayes.data.rows import Rows

_CELLS_AT_ONCE = 1 << 15


def value_keys(cells: np.ndarray, salts: np.ndarray) -> np.ndarray:
    """For each row of numbers. A salt for each column tells the columns apart."""
    keys = np.empty(len(cells), np.uint64)
    size = _CELLS_AT_ONCE // (len(salts) + 1) + 1
    for start in range(0, len(cells), size):
        # Every blank gets the same bits, and so do 0.0 and -0.0.
        bits = (np.fmin(cells[start : start + size], np.inf) + 0.0).view(np.uint64)
        keys[start : start + size] = hash_integers(bits ^ salts).sum(axis=1)
    return keys


def frame_hashes(frame: pl.DataFrame) -> np.ndarray:
    """`value_keys` that are the same in any column order and library version."""
    keys = np.zeros(frame.height, np.uint64)
    for column in frame:
        salt = np.array([hash_string(column.name)], np.uint64)
        if column.dtype == pl.String:
            values = (texts := column.fill_null("")).unique()
            known = pl.Series(map(hash_string, values), dtype=pl.UInt64)
            keys += hash_integers(texts.replace_strict(values, known).to_numpy() ^ salt)
        else:
            keys += value_keys(column.to_physical().cast(pl.Float64).to_numpy()[:, None], salt)
    return keys


class RankedColumn(NamedTuple):
    """A column without its name, unit or spelling."""

    codes: np.ndarray  # from 0: the dense rank of a number, or any code of a level
    ordered: bool

    @classmethod
    def of(cls, cells: np.ndarray, ordered: bool) -> "RankedColumn":
        return cls(np.unique(cells, return_inverse=True)[1], ordered)


def hash_ranked_columns(columns: Iterable[RankedColumn], labels: np.ndarray) -> np.ndarray:
    """Rows share one if they are copies, or if only column order or spelling tells them apart.

    `columns` is iterated twice.
    """
    # A level, class or column cannot go by name or position, so each goes by a sum over its rows.
    outlines = np.zeros(len(labels), np.uint64)
    for codes, ordered in columns:
        outlines += hash_integers(codes if ordered else ~np.bincount(codes)[codes])
    outlines = hash_integers(outlines)
    keys = hash_groups(outlines, labels)
    outlines = hash_integers(outlines + keys)
    for codes, ordered in columns:
        cells = hash_integers(codes) if ordered else hash_groups(outlines, codes)
        keys += hash_integers(cells + hash_integers(cells + outlines).sum())
    return keys


def rank_hashes(rows: Rows, labels: np.ndarray) -> np.ndarray:
    numbers = [RankedColumn.of(cells, ordered=True) for cells in rows.numbers.T]
    levels = [RankedColumn(codes - UNSEEN, ordered=False) for codes in rows.codes.T]
    return hash_ranked_columns(numbers + levels, labels) + bag_hashes(rows)


def copy_keys(rows: Rows, labels: np.ndarray) -> np.ndarray:
    """Rows share one only if they are equal in every cell and the label."""
    keys = hash_integers(labels)
    for cells in (rows.numbers, rows.codes):
        keys = hash_integers(keys + value_keys(cells, hash_integers(np.arange(cells.shape[1]))))
    return keys + bag_hashes(rows)


def bag_hashes(rows: Rows) -> np.ndarray:
    """By a row's texts alone, in any column order. It is 0 for a row that has none."""
    return sum((bag.keys for bag in rows.bags), np.zeros(len(rows), np.uint64))
