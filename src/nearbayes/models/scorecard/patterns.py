"""Which combinations of blank cells the training rows had.

What a blank means was learned beside the blanks that came with it. A row with another combination
lost its cells for some new reason, so its blanks say nothing.
"""

import numpy as np

from nearbayes.core.hashing import hash_integers
from nearbayes.core.state import State, checked_array, require
from nearbayes.models.formula import BlankPatterns

MOST_PATTERNS = 256
NEW_PATTERNS = 0.02  # If more of the new rows would have a new one, only the count is judged.
FEWEST_ROWS = 5  # must have had so many blanks, for a count to be usual


def fit_patterns(blanks: np.ndarray, learned: np.ndarray, varying: np.ndarray) -> BlankPatterns:
    """`blanks` is (rows, columns), and `learned` marks the columns whose blank has a bin.

    In a column that is not `varying`, such as a tick box, a blank is always an answer.
    """
    n_columns = len(learned)
    ordinary = blanks[~blanks[:, varying & ~learned].any(axis=1)]
    # Sums of hashes tell patterns apart, and are easy for an export to compute.
    hashes = hash_integers(np.arange(1, n_columns + 1)) % np.uint64(2**30 // n_columns)
    weights = (hashes.astype(np.int64) + 1) * varying
    patterns, counts = np.unique(_sums(ordinary, weights), return_counts=True)
    # The share of rows whose pattern is seen once estimates the chance of a new one (Good-Turing).
    if len(patterns) < MOST_PATTERNS and np.sum(counts == 1) <= NEW_PATTERNS * len(ordinary):
        return BlankPatterns(weights, np.union1d([0], patterns))
    most = most_blanks(ordinary[:, varying])
    return BlankPatterns(np.where(learned, 1, most + 1) * varying, np.arange(most + 1))


def most_blanks(blanks: np.ndarray) -> int:
    """The most blank cells that a usual row has."""
    return int(np.sort(blanks.sum(axis=1))[-FEWEST_ROWS:][0])


def unexpected(patterns: BlankPatterns, blanks: np.ndarray) -> np.ndarray:
    """(rows, columns): the blanks that are unknown."""
    sums = _sums(blanks, patterns.weights)
    is_usual = patterns.usual.take(patterns.usual.searchsorted(sums), mode="clip") == sums
    return blanks & (patterns.weights > 0) & ~is_usual[:, None]


def restored_patterns(state: State, n_columns: int) -> BlankPatterns:
    weights = checked_array(state, "weights", np.int64, n_columns)
    usual = checked_array(state, "usual", np.int64, None)
    require(
        ((weights >= 0) & (weights < 2**31)).all() and len(usual) and (np.diff(usual) > 0).all(),
        "its bins are out of order",
    )
    return BlankPatterns(weights, usual)


def _sums(blanks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("rc,c->r", blanks, weights)
