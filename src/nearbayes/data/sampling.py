"""Samples and folds chosen by what the rows hold, never by where they stand."""

import numpy as np

from nearbayes.core.hashing import hash_groups, hash_integers, occurrence_numbers
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import bag_hashes, copy_keys, rank_hashes


def shuffle_by_content(examples: Examples, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """An order for the rows, and a pseudo-random key for each row in that order.

    Keys ignore row order, column order, units and spelling. Rows share a key only if nothing else
    tells them apart, as in a perfectly symmetric table; samples and folds keep those together.
    """
    rows, labels = examples.rows, examples.labels
    if rows.bags and rows.n_dense:
        # Texts only tell equal rows apart, so one that says nothing leaves the model as it was.
        by_text = np.argsort(bag_hashes(rows), kind="stable")
        order, keys = shuffle_by_content(examples.without_bags[by_text], seed)
        return by_text[order], keys
    keys = rank_hashes(rows, labels)
    copies = copy_keys(rows, labels)
    for salt, values in enumerate((examples.weights, examples.times)):
        if values is not None:
            ranks = hash_integers(2 * np.unique(values, return_inverse=True)[1] + salt)
            keys, copies = hash_integers(keys + ranks), hash_integers(copies + ranks)
    if (groups := examples.groups) is not None:
        keys, copies = (
            keys + hash_groups(hash_integers(keys), groups),
            copies + hash_integers(groups),
        )
    keys = hash_integers(
        keys + hash_integers(hash_integers(occurrence_numbers(copies)) + np.uint64(seed))
    )
    order = np.argsort(keys)
    if not np.diff(keys[order]).all():
        order = np.lexsort((*rows.columns(), labels, keys))
    return order, keys[order]


def bottom_k(keys: np.ndarray, size: int, draw: int = 0) -> np.ndarray:
    """The positions of about `size` rows. A smaller sample of one draw starts a larger one."""
    tickets = hash_integers(keys + np.uint64(draw))
    last = min(size, len(keys)) - 1
    chosen = np.flatnonzero(tickets <= np.partition(tickets, last)[last])
    return chosen[np.argsort(tickets[chosen], kind="stable")][: 2 * size]


def in_sample(hashes: np.ndarray, fraction: float) -> np.ndarray:
    """A mask of about this fraction of the rows, the same however they are divided."""
    return hash_integers(hashes) <= fraction * 2.0**64
