"""A scale of points, on which a credit score falls in step with the log odds of a bad outcome."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.fields import Between
from nearbayes.core.messages import say

MIN_PROBABILITY = 1e-15  # A smaller one counts as this, so that every score is finite.
_LARGEST = 1e9


@dataclass(frozen=True)
class PointScale:
    """score = offset - factor * (the log odds of the positive class)"""

    score: Annotated[float, Between(-_LARGEST, _LARGEST)] = 600.0
    odds: Annotated[float, Between(1 / _LARGEST, _LARGEST)] = 50.0  # against, at that score
    doubling: Annotated[float, Between(1 / _LARGEST, _LARGEST)] = 20.0  # points to double the odds

    @classmethod
    def parse(cls, given: Any) -> "PointScale":
        """From text such as "600:50:20", or from three numbers."""
        if isinstance(given, cls):
            return given
        parts = given.replace("：", ":").split(":") if isinstance(given, str) else given
        try:
            score, odds, doubling = map(float, parts if isinstance(parts, Iterable) else ())
        except (TypeError, ValueError):
            score, odds, doubling = [math.nan] * 3
        are_positive = all(1 / _LARGEST <= number <= _LARGEST for number in (odds, doubling))
        if not (abs(score) <= _LARGEST and are_positive):
            raise InputError(
                say(
                    "--points (points=) is {given!r}. Give a score, the odds at that score and the "
                    "points that double the odds, such as 600:50:20. The last two must be above 0.",
                    given=given,
                )
            )
        return cls(score, odds, doubling)

    @property
    def factor(self) -> float:
        return self.doubling / math.log(2)

    @property
    def offset(self) -> float:
        return self.score - self.factor * math.log(self.odds)

    def scores(self, probabilities: np.ndarray, positive: int) -> np.ndarray:
        """(rows,), from (rows, classes)."""
        in_favour = probabilities[:, positive]
        # 1 - in_favour would lose the digits of a small probability.
        against = np.delete(probabilities, positive, axis=1).sum(axis=1)
        odds = in_favour.clip(MIN_PROBABILITY) / against.clip(MIN_PROBABILITY)
        return self.offset - self.factor * np.log(odds)

    def score_at(self, probability: float) -> float:
        """Of a row with this probability of the positive class."""
        return float(self.scores(np.array([[probability, 1 - probability]]), 0)[0])

    def in_words(self, label: str) -> str:
        return say(
            "A score of {score:g} means odds of {odds:g} to 1 against {label}, and {doubling:g} "
            "more points double those odds.",
            score=self.score,
            odds=self.odds,
            label=label,
            doubling=self.doubling,
        )
