"""Folds that keep each group on one side, or the future apart from the past.

They serve the splits that evaluate a model, and those within it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nearbayes.data.hashing import group_sums, scrambled

NEVER_TESTED = -1


@dataclass(frozen=True)
class Split:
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


def structured(
    keys: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray | None,
    times: np.ndarray | None,
    n_folds: int,
    holdout: float | None = None,
) -> Split:
    """`keys` are random, but fixed by what the rows hold. There may be fewer folds than asked."""
    if groups is not None:
        groups = np.unique(groups, return_inverse=True)[1]
        places = _dealing_order(keys, labels, groups)
    if times is None:
        if holdout is None:
            return Split(places % n_folds)
        tested = np.floor((places + 1) * holdout + 0.5) > np.floor(places * holdout + 0.5)
        return Split(np.where(tested, 0, NEVER_TESTED))
    periods = _periods(
        times, np.arange(1, n_folds + 1) / (n_folds + 1) if holdout is None else 1 - holdout
    )
    if groups is None:
        return Split(periods, periods)
    # Where subjects stay throughout, testing them all would leave none to train on.
    return Split(np.where(places % 2 == periods % 2, periods, NEVER_TESTED), periods, groups)


def _dealing_order(keys: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's group's turn. Groups go by their rarest class, so that each fold has some."""
    class_keys, sizes = group_sums(keys, labels), np.bincount(labels)[labels]
    group_keys = scrambled(group_sums(keys, groups))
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
