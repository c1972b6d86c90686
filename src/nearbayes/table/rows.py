"""A table as the models see it: one array of numbers and one of category codes."""

from dataclasses import dataclass

import numpy as np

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


def is_constant(lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """Whether each range is empty, or at most 4 ulps of its largest magnitude."""
    with np.errstate(invalid="ignore", over="ignore"):
        ulp = 2 * np.spacing(np.maximum(np.abs(lowest), np.abs(highest)) / 2)
        return ~(highest - lowest > 4 * np.maximum(ulp, np.spacing(0.0)))
