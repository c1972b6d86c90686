"""Samples and folds chosen by what the rows hold, never by where they stand."""

from collections.abc import Iterator

import numpy as np

from nearbayes.table.examples import Examples
from nearbayes.table.hashing import copy_keys, copy_numbers, group_sums, rank_keys, scrambled

FOLDS = 5
# Enough to settle a few numbers. Events are the rows outside the commonest class.
HELD_OUT_ROWS, HELD_OUT_EVENTS = 4000, 300


def shuffle(examples: Examples, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """An order for the rows, and a pseudo-random key for each row in that order.

    Keys ignore row order, column order, units and spelling. Rows share a key only if nothing else
    tells them apart, as in a perfectly symmetric table; samples and folds keep those together.
    """
    rows, labels = examples.rows, examples.labels
    copies = scrambled(copy_numbers(copy_keys(rows, labels)))
    keys = scrambled(rank_keys(rows, labels) + scrambled(copies + np.uint64(seed)))
    order = np.argsort(keys)
    if not np.diff(keys[order]).all():
        order = np.lexsort((*rows.columns(), labels, keys))
    return order, keys[order]


def sample(keys: np.ndarray, size: int, draw: int = 0) -> np.ndarray:
    """The positions of about `size` rows. A smaller sample of one draw starts a larger one."""
    tickets = scrambled(keys + np.uint64(draw))
    last = min(size, len(keys)) - 1
    chosen = np.flatnonzero(tickets <= np.partition(tickets, last)[last])
    return chosen[np.argsort(tickets[chosen], kind="stable")][: 2 * size]


def folds(examples: Examples, keys: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The training and held-out positions of stratified folds, until enough are held out."""
    labels = examples.labels
    order = np.lexsort((keys, group_sums(keys, labels)))
    dealt = np.empty(len(keys), np.intp)
    dealt[order] = np.cumsum(np.r_[False, keys[order][1:] != keys[order][:-1]])
    uncommon = max(1 - np.bincount(labels).max() / len(keys), 0.01)
    wanted = max(HELD_OUT_ROWS, int(HELD_OUT_EVENTS / uncommon))
    n_folds = max(FOLDS, len(keys) // wanted)
    for fold in range(min(FOLDS, -(-wanted * FOLDS // len(keys)))):
        outside = dealt % n_folds != fold
        # A row whose whole class is held out with it says nothing about any member.
        held_out = np.flatnonzero(~outside & np.isin(labels, labels[outside]))
        if len(held_out):
            yield np.flatnonzero(outside), held_out
