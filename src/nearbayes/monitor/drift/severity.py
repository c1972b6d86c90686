"""How much a change matters, graded by its effect on the predictions."""

from enum import IntEnum
from typing import NamedTuple

from nearbayes.core.messages import say

# As shares of the error of a constant answer. With two equal classes they are 1% and 10% of rows.
MODERATE_SHARE = 0.02
MAJOR_SHARE = 0.2


class Severity(IntEnum):
    NONE = 0
    MINOR = 1
    MODERATE = 2
    MAJOR = 3

    @property
    def as_json(self) -> str:
        return self.name.lower()

    @property
    def word(self) -> str:
        return [say("no drift"), say("minor"), say("moderate"), say("major")][self]


class EffectScale(NamedTuple):
    """Two errors to judge an effect by: error rates for classes, and MAEs for a number."""

    error_of_constant: float  # of always giving the commonest class, or the mean
    error_of_model: float

    def grade(self, effect: float) -> Severity:
        """Of a change that is known to be real. One that could double the errors is major."""
        if effect <= MODERATE_SHARE * self.error_of_constant:
            return Severity.MINOR
        if effect < min(MAJOR_SHARE * self.error_of_constant, self.error_of_model):
            return Severity.MODERATE
        return Severity.MAJOR
