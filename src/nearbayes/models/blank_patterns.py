"""When a row's combination of blanks is unlike those of training, and so carries no information.

If training saw nearly every combination that will occur, any other is unusual. Otherwise a row is
unusual only if it has more blanks than training's rows had.
"""

import numpy as np

_MAX_NEW_PATTERN_RATE = 0.02
_MIN_ROWS_PER_BLANK_COUNT = 5  # that had at least so many blanks, for the number to be usual


def are_exhaustive(pattern_counts: np.ndarray) -> bool:
    """Whether a new pattern is unlikely, given the training rows of each distinct pattern.

    The share of the rows whose pattern was seen once estimates its chance (Good-Turing).
    """
    n_seen_once = np.count_nonzero(pattern_counts == 1)
    return bool(n_seen_once <= _MAX_NEW_PATTERN_RATE * pattern_counts.sum())


def max_usual_blanks(blanks: np.ndarray) -> int:
    """The most blank cells that a usual row has. `blanks` is (rows, columns)."""
    return int(np.sort(blanks.sum(axis=1))[-_MIN_ROWS_PER_BLANK_COUNT:][0])
