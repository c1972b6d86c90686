"""Samples and folds chosen by what the rows hold, never by where they stand."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from nearbayes.table.fingerprints import scrambled
from nearbayes.table.rows import UNSEEN, Rows

FOLDS = 5
HELD_OUT_ROWS = 4000  # Enough to settle the blend's few numbers.


def shuffle(rows: Rows, labels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """An order for the rows, and a pseudo-random key for each row in that order.

    Keys ignore row order, column order, units and spelling. Rows share a key only if nothing else
    tells them apart, as in a perfectly symmetric table; samples and folds keep those together.
    """
    ranks = [np.unique(column, return_inverse=True)[1] for column in rows.numbers.T]
    levels = [codes - UNSEEN for codes in rows.codes.T]

    # A level, class or column cannot go by name or position, so each goes by a sum over its rows.
    cells = [*ranks, *(~np.bincount(level)[level] for level in levels)]
    outlines = scrambled(sum(map(scrambled, cells), np.zeros(len(rows), np.uint64)))
    keys = _group_sums(outlines, labels)
    outlines = scrambled(outlines + keys)
    for cell in chain(map(scrambled, ranks), (_group_sums(outlines, level) for level in levels)):
        keys += scrambled(cell + scrambled(cell + outlines).sum())

    content = scrambled(labels)
    for cell in (*ranks, *levels):
        content = scrambled(content + cell.astype(np.uint64))
    # Copies of a row are interchangeable, so they may be numbered and then treated as distinct.
    order = np.argsort(content)
    content = content[order]
    copy_number = np.arange(len(rows)) - np.searchsorted(content, content)
    keys = scrambled(keys[order] + scrambled(scrambled(copy_number) + np.uint64(seed)))
    by_key = np.argsort(keys, kind="stable")
    return order[by_key], keys[by_key]


def sample(keys: np.ndarray, size: int, draw: int = 0) -> np.ndarray:
    """The positions of about `size` rows. A smaller sample of one draw starts a larger one."""
    tickets = scrambled(keys + np.uint64(draw))
    last = min(size, len(keys)) - 1
    chosen = np.flatnonzero(tickets <= np.partition(tickets, last)[last])
    return chosen[np.argsort(tickets[chosen], kind="stable")][: 2 * size]


def folds(keys: np.ndarray, labels: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The training and held-out positions of stratified folds, until enough are held out."""
    order = np.lexsort((keys, _group_sums(keys, labels)))
    dealt = np.empty(len(keys), np.intp)
    dealt[order] = np.cumsum(np.r_[False, keys[order][1:] != keys[order][:-1]])
    n_folds = max(FOLDS, len(keys) // HELD_OUT_ROWS)
    for fold in range(min(FOLDS, -(-HELD_OUT_ROWS * FOLDS // len(keys)))):
        outside = dealt % n_folds != fold
        # A row whose whole class is held out with it says nothing about any member.
        held_out = np.flatnonzero(~outside & np.isin(labels, labels[outside]))
        if len(held_out):
            yield np.flatnonzero(outside), held_out


def _group_sums(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, the sum over the rows of its group."""
    sums = np.zeros(groups.max() + 1, np.uint64)
    np.add.at(sums, groups, values)
    return sums[groups]
