"""Number columns that move together, and how far apart they were ever seen.

Among many columns, two that contradict each other add little to a distance. So each column is
also compared with the one that it follows most closely.
"""

from dataclasses import dataclass

import numpy as np

from nearbayes.core.state import State, checked_array, require
from nearbayes.data.rows import is_constant
from nearbayes.data.summary.moments import Moments

_CORRELATED = 0.8 + 1e-9  # Off the round figure, which whole numbers can hit exactly.
_FEWEST_ROWS = 20  # with both cells filled; fewer correlate by chance
_COLUMNS_AT_ONCE = 256


@dataclass(frozen=True)
class Pairs:
    columns: np.ndarray  # (pairs, 2)
    signs: np.ndarray  # of the correlations
    widest: np.ndarray  # the largest plausible gap between the two standard scores

    @classmethod
    def of(cls, scores: np.ndarray, slack: float) -> "Pairs":
        """From the `standard_scores` of some training rows."""
        filled, values = 1.0 - np.isnan(scores), np.nan_to_num(scores)
        values -= filled * values.sum(axis=0) / filled.sum(axis=0).clip(1)
        columns, signs = [], []
        for start in range(0, scores.shape[1], _COLUMNS_AT_ONCE):
            some = slice(start, start + _COLUMNS_AT_ONCE)
            own, has = values[:, some].T, filled[:, some].T
            # Over the rows that have both cells.
            squares = (own**2 @ filled) * (has @ values**2)
            correlations = (own @ values) / np.sqrt(squares.clip(1e-18))
            correlations[has @ filled < _FEWEST_ROWS] = 0
            np.fill_diagonal(correlations[:, some], 0)
            for column, row in enumerate(correlations, start):
                if abs(row[partner := np.abs(row).argmax()]) > _CORRELATED:
                    columns.append((column, partner))
                    signs.append(np.sign(row[partner]))
        pairs = cls(np.array(columns, np.int64).reshape(-1, 2), np.array(signs), np.empty(0))
        widest = np.fmax.reduce(pairs._gaps(scores), axis=0, initial=0) * slack + 0.25
        return cls(pairs.columns, pairs.signs, widest)

    def broken(self, scores: np.ndarray) -> np.ndarray:
        """(rows, pairs). A blank breaks nothing."""
        return self._gaps(scores) > self.widest

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def restore(cls, state: State, n_numbers: int) -> "Pairs":
        columns = checked_array(state, "columns", np.int64, None, 2)
        require(((columns >= 0) & (columns < n_numbers)).all(), "a column is out of range")
        figures = (checked_array(state, k, np.float64, len(columns)) for k in ("signs", "widest"))
        return cls(columns, *figures)

    def _gaps(self, scores: np.ndarray) -> np.ndarray:
        first, second = self.columns.T
        return np.abs(scores[:, first] - self.signs * scores[:, second])


def standard_scores(numbers: np.ndarray, pooled: Moments) -> np.ndarray:
    """NaN for a blank, and in a constant column."""
    spread = np.where(is_constant(pooled.low, pooled.high), np.nan, pooled.std)
    with np.errstate(all="ignore"):
        return np.clip((numbers - pooled.mean - pooled.mean_remainder) / spread, -1e100, 1e100)
