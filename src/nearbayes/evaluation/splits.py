"""Which rows each model is tested on."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.hashing import hash_integers, hash_string, occurrence_numbers
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import join_with_and
from nearbayes.data.design import RowMetadata
from nearbayes.data.folds import NEVER_TESTED, Folds, deal_folds


@dataclass(frozen=True)
class Splitting:
    """Stratified folds or, if `holdout` is given, one test set of that share of the rows."""

    folds: int = 5
    holdout: float | None = None
    shuffle: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.folds, Integral) or self.folds < 2:
            raise InputError(
                say("--folds is {folds}. Give 2 or more, or use --holdout.", folds=self.folds)
            )
        if self.holdout is not None and not 0 < self.holdout < 1:
            raise InputError(
                say(
                    "--holdout is {holdout:g}. Give the share of the rows to test on, between 0 "
                    "and 1, such as 0.2.",
                    holdout=self.holdout,
                )
            )


def splitting_by(
    folds: int | None, holdout: float | None, test: object, shuffle: bool, seed: int
) -> Splitting:
    """From what a user gave, of which only one way to split may be set."""
    ways = {"--folds": folds, "--holdout": holdout, "--test": test}
    if len(given := [flag for flag, value in ways.items() if value is not None]) > 1:
        raise InputError(
            say("{names} are different ways to split. Give one.", names=join_with_and(given))
        )
    return Splitting(Splitting.folds if folds is None else folds, holdout, shuffle, seed)


def split_rows(
    keys: np.ndarray,
    labels: np.ndarray,
    beside: RowMetadata,
    splitting: Splitting,
    tie_breaks: np.ndarray,
) -> Folds:
    """`tie_breaks` order the rows that differ, yet share a key because the table is symmetric."""
    groups, times = beside.get("groups"), beside.get("times")
    if groups is None and times is None:
        order = np.argsort(tie_breaks) if splitting.shuffle else np.arange(len(keys))
        in_order = assign_folds(keys[order], labels[order], splitting)
        folds = np.empty_like(in_order)
        folds[order] = in_order
        return Folds(folds)
    if not splitting.shuffle:
        raise InputError(say("--group and --time set the split themselves. Drop --no-shuffle."))
    places = _seeded(keys, splitting.seed)
    split = deal_folds(places, labels, groups, times, splitting.folds, splitting.holdout)
    if next(split.usable(), None) is None:
        raise InputError(
            say("There are too few groups or times to test on some and train on others.")
        )
    return split


def assign_folds(keys: np.ndarray, labels: np.ndarray, splitting: Splitting) -> np.ndarray:
    """For each row, the fold that tests it, counted from 0, or NEVER_TESTED."""
    rows = len(labels)
    places = _shuffled(keys, splitting.seed) if splitting.shuffle else np.arange(rows)
    by_class = np.lexsort((places, labels))
    folds = np.full(rows, NEVER_TESTED, np.min_scalar_type(-splitting.folds))

    if splitting.holdout is None:
        if splitting.folds > rows:
            raise InputError(
                say(
                    "{rows} rows cannot be split into {folds} folds. Use --folds {rows} to test "
                    "on one row at a time.",
                    rows=rows,
                    folds=splitting.folds,
                )
            )
        # Dealing gives each fold its share of each class; sorting makes those shares consecutive.
        dealt = np.arange(rows) % splitting.folds
        folds[by_class] = dealt[np.lexsort((dealt, labels[by_class]))]
        return folds

    tested = int(splitting.holdout * rows)
    if tested == 0:
        raise InputError(
            say(
                "--holdout {holdout:g} of {rows} rows leaves none to test on. Give a larger "
                "share, or use --folds.",
                holdout=splitting.holdout,
                rows=rows,
            )
        )
    evenly_spaced = (2 * np.arange(tested) + 1) * rows // (2 * tested)
    folds[by_class[evenly_spaced] if splitting.shuffle else slice(tested)] = 0
    return folds


def _shuffled(keys: np.ndarray, seed: int) -> np.ndarray:
    """A random place for each row. Copies of a row scatter, as they would in a real shuffle."""
    return hash_integers(_seeded(keys, seed) + occurrence_numbers(keys))


def _seeded(keys: np.ndarray, seed: int) -> np.ndarray:
    return hash_integers(keys ^ np.uint64(hash_string(str(seed))))
