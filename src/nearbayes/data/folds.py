"""Cross-validation folds: those that evaluate a model (outer), and those within it (inner).

`deal_folds` is the one dealer. It covers scikit-learn's `StratifiedKFold`, `StratifiedGroupKFold`,
`TimeSeriesSplit` and `train_test_split`, but shuffles by hashes of the rows' content, so that the
order of the rows does not matter.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nearbayes.core.codes import dense_codes
from nearbayes.core.hashing import hash_groups, hash_integers
from nearbayes.data.duplicates import duplicate_text_groups, merge_groups
from nearbayes.data.examples import Examples

NEVER_TESTED = -1
N_INNER_FOLDS = 5
# Enough to tune a few numbers on. Events are the rows without the commonest class or value.
MIN_VALIDATION_ROWS = 4000
MIN_VALIDATION_EVENTS = 300
_MIN_EVENT_RATE = 0.01


@dataclass(frozen=True)
class Folds:
    folds: np.ndarray  # for each row, the fold that tests it, or NEVER_TESTED
    periods: np.ndarray | None = None  # with times: fold i trains on the periods before i
    groups: np.ndarray | None = None  # with times too: a tested group is kept out of training

    def __len__(self) -> int:
        return int(self.folds.max()) + 1

    def masks(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows to train on, and the rows to test on."""
        tested = self.folds == fold
        training = ~tested if self.periods is None else self.periods < fold
        if self.groups is not None:
            training &= ~np.isin(self.groups, self.groups[tested])
        return training, tested

    def usable(self) -> Iterator[int]:
        """The folds that have both training and test rows."""
        for fold in range(len(self)):
            training, tested = self.masks(fold)
            if training.any() and tested.any():
                yield fold


def deal_folds(
    hashes: np.ndarray | None,
    strata: np.ndarray,
    groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
    n_folds: int = N_INNER_FOLDS,
    holdout: float | None = None,
    *,
    contiguous: bool = False,
) -> Folds:
    """Stratified folds or, given `holdout`, one fold that tests that fraction of the rows.

    `hashes` are pseudo-random, and shuffle the rows. None leaves the rows in their order, which
    groups and times do not allow. A group stays within one fold. With times, each fold tests one
    period and trains on the earlier ones. Few groups or times may give fewer folds than asked for.

    Independent rows are dealt out in turn, and those with equal hashes stay together. If
    `contiguous`, or unshuffled, a fold instead gets one run of each stratum, as in scikit-learn.
    """
    if groups is None and times is None:
        if holdout is not None:
            return Folds(_hold_out_rows(hashes, strata, holdout))
        if hashes is None or contiguous:
            return Folds(_cut_into_runs(hashes, strata, n_folds))
        return Folds(_row_turns(hashes, strata) % n_folds)

    if hashes is None:
        raise ValueError("Folds by group or by time need hashes.")
    if groups is not None:
        groups = dense_codes(groups)
        turns = _group_turns(hashes, strata, groups)
    if times is None:
        if holdout is None:
            return Folds(turns % n_folds)
        tested = np.floor((turns + 1) * holdout + 0.5) > np.floor(turns * holdout + 0.5)
        return Folds(np.where(tested, 0, NEVER_TESTED))

    if holdout is None:
        periods = _periods(times, np.arange(1, n_folds + 1) / (n_folds + 1))
    else:
        periods = _periods(times, np.array([1 - holdout]))
    if groups is None:
        return Folds(periods, periods)
    # Each period tests half the groups. If subjects stay throughout, testing all of them would
    # leave none to train on.
    return Folds(np.where(turns % 2 == periods % 2, periods, NEVER_TESTED), periods, groups)


def inner_folds(
    examples: Examples, hashes: np.ndarray, size_factor: int = 1
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The training and validation positions of just enough folds to tune a model on.

    A small table gives all its folds, and a large one a single fold. With times, the latest fold
    comes first. `size_factor` multiplies the number of validation rows that is wanted.
    """
    strata = examples.strata
    n_rows = len(hashes)
    event_rate = max(1 - np.bincount(examples.target_codes).max() / n_rows, _MIN_EVENT_RATE)
    n_wanted = size_factor * max(MIN_VALIDATION_ROWS, int(MIN_VALIDATION_EVENTS / event_rate))
    folds = _deal_examples(examples, hashes, max(N_INNER_FOLDS, n_rows // n_wanted))

    fold_numbers = list(range(len(folds)))
    if folds.periods is not None:
        fold_numbers.reverse()
    n_used = min(N_INNER_FOLDS, math.ceil(n_wanted * N_INNER_FOLDS / n_rows))
    for fold in fold_numbers[:n_used]:
        training, tested = folds.masks(fold)
        # A row whose whole stratum is held out with it says nothing about the model.
        validation = np.flatnonzero(tested & np.isin(strata, strata[training]))
        if len(validation):
            yield np.flatnonzero(training), validation


def _deal_examples(examples: Examples, hashes: np.ndarray, n_folds: int) -> Folds:
    """Folds that obey the groups and times, and keep duplicate texts together."""
    times = examples.times
    if times is not None and not np.ptp(times):
        times = None  # A single period has no past to train on, and no future to leak.
    groups = examples.groups
    if times is None and examples.rows.bags:
        text_groups = duplicate_text_groups(examples.rows)
        if text_groups is not None:
            groups = merge_groups(groups, text_groups)
    return deal_folds(hashes, examples.strata, groups, times, n_folds)


def _row_turns(hashes: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Each row's turn to be dealt, stratum by stratum. Rows with equal hashes share a turn."""
    # Strata are ordered by their hashes, since their codes depend on spelling.
    order = np.lexsort((hashes, hash_groups(hashes, strata)))
    ordered = hashes[order]
    turns = np.empty(len(hashes), np.intp)
    turns[order] = np.cumsum(np.r_[False, ordered[1:] != ordered[:-1]])
    return turns


def _group_turns(hashes: np.ndarray, strata: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, its group's turn. Groups go by their rarest stratum, so each fold has some."""
    stratum_hashes = hash_groups(hashes, strata)
    stratum_sizes = np.bincount(strata)[strata]
    group_hashes = hash_integers(hash_groups(hashes, groups))
    by_rarity = np.lexsort((stratum_hashes, stratum_sizes, groups))
    _, group_starts = np.unique(groups[by_rarity], return_index=True)
    rarest = by_rarity[group_starts]  # one row of each group
    order = np.lexsort((group_hashes[rarest], stratum_hashes[rarest], stratum_sizes[rarest]))
    return np.argsort(order)[groups]


def _by_stratum(hashes: np.ndarray | None, strata: np.ndarray) -> np.ndarray:
    return np.argsort(strata, kind="stable") if hashes is None else np.lexsort((hashes, strata))


def _cut_into_runs(hashes: np.ndarray | None, strata: np.ndarray, n_folds: int) -> np.ndarray:
    order = _by_stratum(hashes, strata)
    # Dealing gives each fold its part of each stratum, and sorting makes those parts consecutive.
    dealt = np.arange(len(strata)) % n_folds
    folds = np.empty(len(strata), np.min_scalar_type(-n_folds))
    folds[order] = dealt[np.lexsort((dealt, strata[order]))]
    return folds


def _hold_out_rows(hashes: np.ndarray | None, strata: np.ndarray, fraction: float) -> np.ndarray:
    """A stratified sample is tested or, if the rows are not shuffled, the first ones are."""
    n_rows = len(strata)
    n_tested = int(fraction * n_rows)
    folds = np.full(n_rows, NEVER_TESTED, np.int8)
    if hashes is None:
        folds[:n_tested] = 0
    else:
        evenly_spaced = (2 * np.arange(n_tested) + 1) * n_rows // (2 * n_tested)
        folds[_by_stratum(hashes, strata)[evenly_spaced]] = 0
    return folds


def _periods(times: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Each row's period, from -1. One starts at the time nearest each fraction of the rows.

    Equal times stay together.
    """
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < 2:
        return np.full(len(times), NEVER_TESTED)
    fractions_before = counts.cumsum()[:-1] / len(times)
    midpoints = (fractions_before[1:] + fractions_before[:-1]) / 2
    starts = np.unique(distinct[1:][midpoints.searchsorted(fractions)])
    return starts.searchsorted(times, "right") - 1
