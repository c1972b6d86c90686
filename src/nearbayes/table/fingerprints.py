"""A seeded hash of each row's content, for choosing rows in a way that their order cannot sway."""

import numpy as np

from nearbayes.table.rows import UNSEEN, Rows


def fingerprints(rows: Rows, seed: int = 0) -> np.ndarray:
    """One uint64 a row. It depends on neither the columns' order, their units nor any spelling."""
    total = np.full(len(rows), seed % 2**64, np.uint64)
    for column in rows.numbers.T:
        total += _cell_keys(np.unique(column, return_inverse=True)[1])
    for codes in rows.codes.T:
        # A category is known by how often it occurs, since its code follows its spelling.
        total += _cell_keys(np.bincount(codes - UNSEEN)[codes - UNSEEN])
    return _scrambled(total)


def sample_rows(rows: Rows, most: int, seed: int = 0) -> np.ndarray:
    """The numbers of about `most` rows. Rows with one fingerprint are taken or left together."""
    if len(rows) <= most:
        return np.arange(len(rows))
    prints = fingerprints(rows, seed)
    return np.flatnonzero(prints <= np.partition(prints, most - 1)[most - 1])


def _cell_keys(ranks: np.ndarray) -> np.ndarray:
    """Salted by the whole column, so that a rank means something else in each."""
    keys = _scrambled(ranks)
    return _scrambled(keys + keys.sum())


def _scrambled(values: np.ndarray) -> np.ndarray:
    mixed = values.astype(np.uint64) + np.uint64(1)
    for _ in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(31)
    return mixed
