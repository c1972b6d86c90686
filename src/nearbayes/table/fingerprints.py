"""A seeded hash of each row's content, for choosing rows in a way that their order cannot sway."""

import numpy as np

from nearbayes.table.rows import Rows


def fingerprints(rows: Rows, seed: int = 0) -> np.ndarray:
    """One uint64 a row. It depends on neither the columns' order, their units nor any spelling."""
    total = np.full(len(rows), seed % 2**64, np.uint64)
    for column in rows.numbers.T:
        total += _scrambled(np.unique(column, return_inverse=True)[1])
    for codes, levels in zip(rows.codes.T, rows.levels, strict=True):
        # A category is known by how often it occurs, since its code follows its spelling.
        total += _scrambled(~np.bincount(codes + 2, minlength=levels + 2)[codes + 2])
    return _scrambled(total)


def sample_rows(rows: Rows, most: int, seed: int = 0) -> np.ndarray:
    """The numbers of about `most` rows. Rows that share a fingerprint are taken or left together."""
    if len(rows) <= most:
        return np.arange(len(rows))
    prints = fingerprints(rows, seed)
    return np.flatnonzero(prints <= np.partition(prints, most - 1)[most - 1])


def _scrambled(values: np.ndarray) -> np.ndarray:
    mixed = values.astype(np.uint64) + np.uint64(1)
    for _ in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(31)
    return mixed
