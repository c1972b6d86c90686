"""How well probabilities put one class first: what each threshold finds, and at what price."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Curve:
    """One step for each distinct probability, from the highest down. Rows count by weight."""

    thresholds: np.ndarray
    found: np.ndarray  # positive rows at or above each
    answered: np.ndarray  # all rows at or above each
    steps: np.ndarray  # of each row

    @classmethod
    def of(cls, scores: np.ndarray, hits: np.ndarray, weights: np.ndarray | None) -> "Curve":
        thresholds, steps = np.unique(-scores, return_inverse=True)
        weights = np.ones(len(scores)) if weights is None else weights
        found, answered = (np.bincount(steps, w).cumsum() for w in (weights * hits, weights))
        return cls(-thresholds, found, answered, steps)

    @property
    def recall(self) -> np.ndarray:
        return self.found / self.found[-1]

    @property
    def precision(self) -> np.ndarray:
        return self.found / self.answered

    @property
    def share(self) -> np.ndarray:
        """Of all the rows."""
        return self.answered / self.answered[-1]

    def recall_in_top(self, share: float) -> float:
        """Rows that tie at the edge count in part."""
        return float(np.interp(share, np.r_[0, self.share], np.r_[0, self.recall]))
