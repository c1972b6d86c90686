"""A hash of each row's content, for choosing rows in a way that their order cannot sway."""

import numpy as np

from nearbayes.table.rows import UNSEEN, Rows


def _fingerprints(rows: Rows) -> np.ndarray:
    """One uint64 a row. It depends on neither the columns' order, their units nor any spelling."""
    total = np.zeros(len(rows), np.uint64)
    for column in rows.numbers.T:
        total += _cell_keys(np.unique(column, return_inverse=True)[1])
    for codes in rows.codes.T:
        # A category is known by how often it occurs, since its code follows its spelling.
        total += _cell_keys(np.bincount(codes - UNSEEN)[codes - UNSEEN])
    return scrambled(total)


def sample_rows(rows: Rows, most: int) -> np.ndarray:
    """The numbers of about `most` rows. Rows with one fingerprint are taken or left together."""
    if len(rows) <= most:
        return np.arange(len(rows))
    prints = _fingerprints(rows)
    return np.flatnonzero(prints <= np.partition(prints, most - 1)[most - 1])


def _cell_keys(ranks: np.ndarray) -> np.ndarray:
    """Salted by the whole column, so that a rank means something else in each."""
    keys = scrambled(ranks)
    return scrambled(keys + keys.sum())


def scrambled(values: np.ndarray) -> np.ndarray:
    """The SplitMix64 hash of each integer: one to one, and every bit in reaches every bit out."""
    mixed = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))
