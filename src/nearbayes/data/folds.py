"""Folds that keep each group on one side, or the future apart from the past.

They serve the splits that evaluate a model, and those within it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nearbayes.core.hashing import hash_groups, hash_integers
from nearbayes.data.duplicates import boilerplate_hashes, merge_groups, ungroup_except
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows

NEVER_TESTED = -1
FOLDS = 5
# Enough to settle a few numbers. Events are the rows outside the commonest class.
HELD_OUT_ROWS, HELD_OUT_EVENTS = 4000, 300


@dataclass(frozen=True)
class Folds:
    folds: np.ndarray  # for each row, the one that tests it, or NEVER_TESTED
    periods: np.ndarray | None = None  # with times: a fold trains on those before its own number
    groups: np.ndarray | None = None  # with times too: those tested are kept out of training

    def __len__(self) -> int:
        return int(self.folds.max()) + 1

    def masks(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows to train on, and those to test."""
        tested = self.folds == fold
        training = ~tested if self.periods is None else self.periods < fold
        if self.groups is not None:
            training &= ~np.isin(self.groups, self.groups[tested])
        return training, tested

    def usable(self) -> Iterator[int]:
        """The folds that have rows on both sides."""
        return (fold for fold in range(len(self)) if all(side.any() for side in self.masks(fold)))


def deal_structured(
    keys: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray | None,
    times: np.ndarray | None,
    n_folds: int,
    holdout: float | None = None,
) -> Folds:
    """`keys` are random, but fixed by what the rows hold. There may be fewer folds than asked."""
    if groups is not None:
        groups = np.unique(groups, return_inverse=True)[1]
        places = _dealing_order(keys, labels, groups)
    if times is None:
        if holdout is None:
            return Folds(places % n_folds)
        tested = np.floor((places + 1) * holdout + 0.5) > np.floor(places * holdout + 0.5)
        return Folds(np.where(tested, 0, NEVER_TESTED))
    periods = _periods(
        times, np.arange(1, n_folds + 1) / (n_folds + 1) if holdout is None else 1 - holdout
    )
    if groups is None:
        return Folds(periods, periods)
    # Where subjects stay throughout, testing them all would leave none to train on.
    return Folds(np.where(places % 2 == periods % 2, periods, NEVER_TESTED), periods, groups)


def _dealing_order(keys: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's group's turn. Groups go by their rarest class, so that each fold has some."""
    class_keys, sizes = hash_groups(keys, labels), np.bincount(labels)[labels]
    group_keys = hash_integers(hash_groups(keys, groups))
    by_rarity = np.lexsort((class_keys, sizes, groups))
    rarest = by_rarity[np.unique(groups[by_rarity], return_index=True)[1]]
    order = np.lexsort((group_keys[rarest], class_keys[rarest], sizes[rarest]))
    return np.argsort(order)[groups]


def _periods(times: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
    """From -1, changing at the moment nearest each share of the rows. Equal times stay together."""
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 2:
        return np.full(len(times), NEVER_TESTED)
    before = counts.cumsum()[:-1] / len(times)
    nearest = ((before[1:] + before[:-1]) / 2).searchsorted(np.atleast_1d(shares))
    return np.unique(moments[1:][nearest]).searchsorted(times, "right") - 1


def inner_folds(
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
        groups = examples.groups if texts is None else merge_groups(examples.groups, texts)
        examples = replace(examples, groups=groups)
    labels = examples.labels
    uncommon = max(1 - np.bincount(labels).max() / len(keys), 0.01)
    wanted = times_enough * max(HELD_OUT_ROWS, int(HELD_OUT_EVENTS / uncommon))
    n_folds = max(FOLDS, len(keys) // wanted)
    if examples.independent:
        order = np.lexsort((keys, hash_groups(keys, labels)))
        dealt = np.empty(len(keys), np.intp)
        dealt[order] = np.cumsum(np.r_[False, keys[order][1:] != keys[order][:-1]])
        split = Folds(dealt % n_folds)
    else:
        split = deal_structured(keys, labels, examples.groups, examples.times, n_folds)
    turns = range(len(split))[:: 1 if examples.times is None else -1]
    for fold in turns[: min(FOLDS, -(-wanted * FOLDS // len(keys)))]:
        training, tested = split.masks(fold)
        # A row whose whole class is held out with it says nothing about the model.
        if len(held_out := np.flatnonzero(tested & np.isin(labels, labels[training]))):
            yield np.flatnonzero(training), held_out


def _repeated_texts(rows: Rows) -> np.ndarray | None:
    """As groups, since a text whose copy or near copy was learned would flatter the model."""
    from nearbayes.text.near_copies import text_keys

    keys = text_keys(rows.bags)
    groups = np.unique(keys, return_inverse=True)[1]
    return merge_groups(ungroup_except(groups, ~np.isin(keys, boilerplate_hashes(keys))))
