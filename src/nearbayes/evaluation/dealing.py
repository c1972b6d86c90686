"""A table's rows dealt into folds, whether it is held whole or streams."""

from dataclasses import dataclass
from operator import add

import numpy as np

from nearbayes.core.errors import notify
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data.design import Design
from nearbayes.data.folds import NEVER_TESTED, Folds
from nearbayes.evaluation.columns import class_codes
from nearbayes.evaluation.row_keys import RowKeys
from nearbayes.evaluation.splits import Splitting, split_rows
from nearbayes.pipeline.dataset.parts import Batch, Parts


@dataclass(frozen=True, eq=False)
class Deal:
    labelled: np.ndarray  # a mask over the whole table
    split: Folds  # of those rows
    folds: list[int]  # those that have rows on both sides
    known: np.ndarray  # the weight of each class that the baseline may see
    groups: np.ndarray | None  # of the whole table's rows: the units that are independent
    design: Design  # that the split obeys, whether the user gave it or the audit found it
    copies: int  # rows that were kept beside a copy of theirs

    @classmethod
    def of(cls, rows: RowKeys, classes: tuple[str, ...], splitting: Splitting) -> "Deal":
        labels = rows.labels
        weights = rows.beside.get("weights")
        split = split_rows(rows.keys, labels, rows.beside, splitting, rows.tie_breaks)
        # A fold's own commonest class is the one that its test rows lack, which would make the
        # baseline worse than chance. So under cross-validation it sees every label.
        known = np.bincount(labels, weights, len(classes))
        if splitting.holdout is not None:
            known, tested = (
                np.bincount(labels, side if weights is None else side * weights, len(classes))
                for side in split.masks(0)
            )
            warn_of_absent_classes(classes, known, tested, splitting)
        groups = None
        if "groups" in rows.beside:
            groups = np.zeros(len(rows.labelled), rows.beside["groups"].dtype)
            groups[rows.labelled] = rows.beside["groups"]
        folds = list(split.usable())
        return cls(rows.labelled, split, folds, known, groups, rows.design, rows.copies)

    @property
    def tested(self) -> int:
        return int(np.count_nonzero(self.split.folds != NEVER_TESTED))

    def masks(self, turn: int) -> np.ndarray:
        """Over the whole table: the rows to train on, and those to test."""
        masks = np.zeros((2, len(self.labelled)), bool)
        for mask, side in zip(masks, self.split.masks(self.folds[turn]), strict=True):
            mask[self.labelled] = side
        return masks


def class_weights(parts: Parts, classes: tuple[str, ...]) -> np.ndarray:
    def measure(batch: Batch) -> np.ndarray:
        return np.bincount(class_codes(batch.y, classes), batch.beside.get("weights"), len(classes))

    return parts.fold(say("Counting"), measure, add)


def warn_of_absent_classes(
    classes: tuple[str, ...], training: np.ndarray, test: np.ndarray, splitting: Splitting | None
) -> None:
    """`training` and `test` hold the rows of each class."""

    def absent_from(counts: np.ndarray) -> str:
        return quoted_list([classes[code] for code in np.flatnonzero(counts == 0)])

    advice = ""
    if splitting and not splitting.shuffle:
        advice = " " + say("If the file is sorted by label, drop --no-shuffle.")
    if names := absent_from(training):
        notify(
            say("The training rows lack these classes, so none is predicted: {names}.", names=names)
            + advice
        )
    if names := absent_from(test):
        notify(
            say("The test rows lack these classes, so the scores skip them: {names}.", names=names)
            + advice
        )
