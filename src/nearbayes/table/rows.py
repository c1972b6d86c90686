"""A table as the models see it: one array of numbers and one of category codes."""

from dataclasses import dataclass

import numpy as np

from nearbayes.state import State, checked_array, require

BLANK = -1
UNSEEN = -2


@dataclass(frozen=True)
class Rows:
    """The used columns, number columns first. Models count columns in that order.

    `numbers` may be the user's own array, so it is never written to.
    """

    numbers: np.ndarray  # float64, C-ordered, (rows, number columns); NaN is blank; no infinity
    codes: np.ndarray  # int32, C-ordered, (rows, category columns); a level, BLANK or UNSEEN
    levels: tuple[int, ...]  # for each category column, how many levels training saw

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Rows":
        return Rows(self.numbers[chosen], self.codes[chosen], self.levels)

    def copy(self) -> "Rows":
        return Rows(self.numbers.copy(), self.codes.copy(), self.levels)


def restore_rows(
    state: State, n_numbers: int, levels: tuple[int, ...], n_classes: int
) -> tuple[Rows, np.ndarray]:
    """The training rows and labels of a model file or a shard."""
    labels = checked_array(state, "labels", np.int32, None)
    numbers = checked_array(state, "numbers", np.float64, len(labels), n_numbers)
    codes = checked_array(state, "codes", np.int32, len(labels), len(levels))
    require(len(labels), "it has no rows")
    require(((labels >= 0) & (labels < n_classes)).all(), "a label is out of range")
    require(((codes >= BLANK) & (codes < levels)).all(), "a category is out of range")
    require(not np.isinf(numbers).any(), "a number is infinite")
    return Rows(numbers, codes, tuple(levels)), labels


def is_constant(lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """Whether each range is empty, or at most 4 ulps of its largest magnitude."""
    with np.errstate(invalid="ignore", over="ignore"):
        ulp = 2 * np.spacing(np.maximum(np.abs(lowest), np.abs(highest)) / 2)
        return ~(highest - lowest > 4 * np.maximum(ulp, np.spacing(0.0)))
