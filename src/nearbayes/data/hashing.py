"""Keys that stand for what rows hold, so that samples and folds need not go by where they stand.

Keys by value can be made a batch at a time. Keys by rank need the whole table, and in return
ignore units and spelling.
"""

from collections.abc import Iterable
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import polars as pl

from nearbayes.data.rows import UNSEEN, Rows

_CELLS_AT_ONCE = 1 << 15


def value_keys(cells: np.ndarray, salts: np.ndarray) -> np.ndarray:
    """For each row of numbers. A salt for each column tells the columns apart."""
    keys = np.empty(len(cells), np.uint64)
    size = _CELLS_AT_ONCE // (len(salts) + 1) + 1
    for start in range(0, len(cells), size):
        # Every blank gets the same bits, and so do 0.0 and -0.0.
        bits = (np.fmin(cells[start : start + size], np.inf) + 0.0).view(np.uint64)
        keys[start : start + size] = scrambled(bits ^ salts).sum(axis=1)
    return keys


def frame_keys(frame: pl.DataFrame) -> np.ndarray:
    """`value_keys` that are the same in any column order and library version."""
    keys = np.zeros(frame.height, np.uint64)
    for column in frame:
        salt = np.array([text_key(column.name)], np.uint64)
        if column.dtype == pl.String:
            values = (texts := column.fill_null("")).unique()
            known = pl.Series(map(text_key, values), dtype=pl.UInt64)
            keys += scrambled(texts.replace_strict(values, known).to_numpy() ^ salt)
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


def keys_of_ranks(columns: Iterable[RankedColumn], labels: np.ndarray) -> np.ndarray:
    """Rows share one if they are copies, or if only column order or spelling tells them apart.

    `columns` is iterated twice.
    """
    # A level, class or column cannot go by name or position, so each goes by a sum over its rows.
    outlines = np.zeros(len(labels), np.uint64)
    for codes, ordered in columns:
        outlines += scrambled(codes if ordered else ~np.bincount(codes)[codes])
    outlines = scrambled(outlines)
    keys = group_sums(outlines, labels)
    outlines = scrambled(outlines + keys)
    for codes, ordered in columns:
        cells = scrambled(codes) if ordered else group_sums(outlines, codes)
        keys += scrambled(cells + scrambled(cells + outlines).sum())
    return keys


def rank_keys(rows: Rows, labels: np.ndarray) -> np.ndarray:
    numbers = [RankedColumn.of(cells, ordered=True) for cells in rows.numbers.T]
    levels = [RankedColumn(codes - UNSEEN, ordered=False) for codes in rows.codes.T]
    return keys_of_ranks(numbers + levels, labels) + bag_keys(rows)


def copy_keys(rows: Rows, labels: np.ndarray) -> np.ndarray:
    """Rows share one only if they are equal in every cell and the label."""
    keys = scrambled(labels)
    for cells in (rows.numbers, rows.codes):
        keys = scrambled(keys + value_keys(cells, scrambled(np.arange(cells.shape[1]))))
    return keys + bag_keys(rows)


def bag_keys(rows: Rows) -> np.ndarray:
    """By a row's texts alone, in any column order. It is 0 for a row that has none."""
    return sum((bag.keys for bag in rows.bags), np.zeros(len(rows), np.uint64))


def copy_numbers(keys: np.ndarray) -> np.ndarray:
    """0 for the first row with a key, 1 for the next. Copies are interchangeable, so this tells
    them apart without letting their order matter.
    """
    order = np.argsort(keys, kind="stable")
    numbers = np.empty_like(keys)
    numbers[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return numbers


def drawn(keys: np.ndarray, share: float) -> np.ndarray:
    """A mask of about this share of the rows, the same however they are divided."""
    return scrambled(keys) <= share * 2.0**64


def group_sums(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, the sum over the rows of its group."""
    sums = np.zeros(groups.max() + 1, np.uint64)
    np.add.at(sums, groups, values)
    return sums[groups]


def text_key(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())


def scrambled(values: np.ndarray) -> np.ndarray:
    """The SplitMix64 hash of each integer: one to one, and every bit in reaches every bit out."""
    mixed = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))
