"""Samples and folds chosen by what the rows hold, never by where they stand."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nearbayes.data.copies import merged, only_within
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import (
    bag_keys,
    copy_keys,
    copy_numbers,
    group_sums,
    rank_keys,
    scrambled,
)
from nearbayes.data.rows import Rows
from nearbayes.data.splitting import Split, structured

FOLDS = 5
# Enough to settle a few numbers. Events are the rows outside the commonest class.
HELD_OUT_ROWS, HELD_OUT_EVENTS = 4000, 300
STOCK_COPIES = 8


def shuffle(examples: Examples, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """An order for the rows, and a pseudo-random key for each row in that order.

    Keys ignore row order, column order, units and spelling. Rows share a key only if nothing else
    tells them apart, as in a perfectly symmetric table; samples and folds keep those together.
    """
    rows, labels = examples.rows, examples.labels
    if rows.bags and rows.n_plain:
        # Texts only tell equal rows apart, so one that says nothing leaves the model as it was.
        by_text = np.argsort(bag_keys(rows), kind="stable")
        order, keys = shuffle(examples.plain[by_text], seed)
        return by_text[order], keys
    keys = rank_keys(rows, labels)
    copies = copy_keys(rows, labels)
    for salt, values in enumerate((examples.weights, examples.times)):
        if values is not None:
            ranks = scrambled(2 * np.unique(values, return_inverse=True)[1] + salt)
            keys, copies = scrambled(keys + ranks), scrambled(copies + ranks)
    if (groups := examples.groups) is not None:
        keys, copies = keys + group_sums(scrambled(keys), groups), copies + scrambled(groups)
    keys = scrambled(keys + scrambled(scrambled(copy_numbers(copies)) + np.uint64(seed)))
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


def folds(
    examples: Examples, keys: np.ndarray, times_enough: int = 1
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The training and held-out positions of folds, until enough are held out.

    Each has its share of every class, and obeys the groups and times. The latest come first.
    """
    if examples.times is not None and not np.ptp(examples.times):
        examples = replace(
            examples, times=None
        )  # A first period has no past, nor a future to leak.
    if examples.times is None and examples.rows.bags:
        texts = _repeated_texts(examples.rows)
        groups = examples.groups if texts is None else merged(examples.groups, texts)
        examples = replace(examples, groups=groups)
    labels = examples.labels
    uncommon = max(1 - np.bincount(labels).max() / len(keys), 0.01)
    wanted = times_enough * max(HELD_OUT_ROWS, int(HELD_OUT_EVENTS / uncommon))
    n_folds = max(FOLDS, len(keys) // wanted)
    if examples.independent:
        order = np.lexsort((keys, group_sums(keys, labels)))
        dealt = np.empty(len(keys), np.intp)
        dealt[order] = np.cumsum(np.r_[False, keys[order][1:] != keys[order][:-1]])
        split = Split(dealt % n_folds)
    else:
        split = structured(keys, labels, examples.groups, examples.times, n_folds)
    turns = range(len(split))[:: 1 if examples.times is None else -1]
    for fold in turns[: min(FOLDS, -(-wanted * FOLDS // len(keys)))]:
        training, tested = split.masks(fold)
        # A row whose whole class is held out with it says nothing about the model.
        if len(held_out := np.flatnonzero(tested & np.isin(labels, labels[training]))):
            yield np.flatnonzero(training), held_out


def stock(keys: np.ndarray) -> np.ndarray:
    """Of texts' keys, those so much commoner than the others that new rows will have them too."""
    distinct, copies = np.unique(keys, return_counts=True)
    usual = np.median(copies[distinct != 0]) if distinct.any() else 1
    return distinct[(copies >= STOCK_COPIES * usual) | (distinct == 0)]


def _repeated_texts(rows: Rows) -> np.ndarray | None:
    """As groups, since a text whose copy or near copy was learned would flatter the model."""
    from nearbayes.text.near_copies import text_keys

    keys = text_keys(rows.bags)
    groups = np.unique(keys, return_inverse=True)[1]
    return merged(only_within(groups, ~np.isin(keys, stock(keys))))
