"""The member for tables with many duplicate rows: a vote among the training rows equal to a row.

Folds keep such duplicates together, so the other members are tuned for rows that are new. A row
that training had is better predicted by its labels there. For any other row this member abstains.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from nearbayes.core.fields import Between, Shared
from nearbayes.core.messages import say
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import value_hashes
from nearbayes.models.auto.member import MemberInput, SeparatelyFitted, TrainingFold

SMOOTHING = 0.2  # Shared out by the prior, so that a class with no vote stays possible.


@dataclass(frozen=True, eq=False)
class DuplicateRows(SeparatelyFitted):
    """The contribution is log(P(class | votes) / P(class))."""

    name = "identical_rows"
    default_share = 0.0
    can_abstain = True

    examples: Annotated[Examples, Shared()]
    baseline: Annotated[np.ndarray, Shared()]
    prior_votes: Annotated[float, Between(1e-300, 1e9)] = SMOOTHING

    @staticmethod
    def title() -> str:
        return say("identical rows")

    @classmethod
    def suits(cls, examples: Examples) -> bool:
        """If the rows have groups, and those hold nothing but duplicates."""
        if examples.groups is None or examples.rows.bags:
            return False
        _, firsts, groups = np.unique(examples.groups, return_index=True, return_inverse=True)
        hashes = value_hashes(examples.rows)
        return len(firsts) < len(examples) and bool((hashes == hashes[firsts][groups]).all())

    @classmethod
    def fit(cls, training: TrainingFold) -> Self:
        return cls(training.examples, training.baseline)

    def with_examples(self, examples: Examples) -> Self:
        return replace(self, examples=examples)

    def contributions(self, inputs: MemberInput, threads: int) -> np.ndarray:
        return self._log_ratios(self._votes(value_hashes(inputs.rows.with_bags())))

    def leave_one_out_contributions(self, positions: np.ndarray) -> np.ndarray:
        """For these training rows, each without its own vote."""
        examples = self.examples[positions]
        votes = self._votes(value_hashes(examples.rows))
        votes[np.arange(len(votes)), examples.labels] -= self._row_votes[positions]
        return self._log_ratios(votes)

    def importance(self, inputs: MemberInput) -> np.ndarray:
        return np.zeros(inputs.rows.n_dense)

    def _log_ratios(self, votes: np.ndarray) -> np.ndarray:
        totals = votes.sum(axis=1, keepdims=True) + self.prior_votes
        return np.log((votes / np.exp(self.baseline) + self.prior_votes) / totals)

    def _votes(self, hashes: np.ndarray) -> np.ndarray:
        """(rows, classes)"""
        distinct, votes = self._vote_table
        positions = distinct.searchsorted(hashes).clip(max=len(distinct) - 1)
        return votes[positions] * (distinct[positions] == hashes)[:, None]

    @cached_property
    def _row_votes(self) -> np.ndarray:
        """Rounded, so that their sums are exact in any order."""
        if self.examples.weights is None:
            return np.ones(len(self.examples))
        return np.rint(self.examples.weights * 2.0**24) / 2.0**24

    @cached_property
    def _vote_table(self) -> tuple[np.ndarray, np.ndarray]:
        """The hashes of the distinct training rows, ascending, and the votes of each by class."""
        distinct, positions = np.unique(value_hashes(self.examples.rows), return_inverse=True)
        votes = np.zeros((len(distinct), len(self.baseline)))
        np.add.at(votes, (positions, self.examples.labels), self._row_votes)
        return distinct, votes
