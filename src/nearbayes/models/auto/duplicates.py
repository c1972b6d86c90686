"""The member for tables with many duplicate rows: a vote among the training rows equal to a row.

Folds keep such duplicates together, so the other members are tuned for rows that are new. A row
that training had is better predicted by its targets there. For any other row this member abstains.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from nearbayes.core.fields import Between, Shared
from nearbayes.core.messages import say
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import value_hashes
from nearbayes.data.rows import Rows
from nearbayes.models.auto.member import (
    MemberInput,
    SeparatelyFitted,
    TrainingFold,
    standardized_examples,
)
from nearbayes.models.blend import row_weights

SMOOTHING = 0.2  # Shared out by the prior, so that a class with no vote stays possible.
# The candidates for the number of identical rows that is worth as much as all the other members.
PRIOR_ROWS = 2.0 ** np.arange(6, -7, -1)


class _Duplicates(SeparatelyFitted):
    default_share = 0.0

    examples: Examples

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

    def importance(self, inputs: MemberInput) -> np.ndarray:
        return np.zeros(inputs.rows.n_dense)

    @abstractmethod
    def _row_votes(self, examples: Examples) -> np.ndarray:
        """(rows, totals): what each row adds. Rounded, so that sums are exact in any order."""

    def _votes(self, rows: Rows) -> np.ndarray:
        """(rows, totals), over the training rows that equal each."""
        hashes = value_hashes(rows.with_bags())
        distinct, votes = self._vote_table
        positions = distinct.searchsorted(hashes).clip(max=len(distinct) - 1)
        return votes[positions] * (distinct[positions] == hashes)[:, None]

    def _leave_one_out_votes(self, positions: np.ndarray) -> np.ndarray:
        """For these training rows, each without its own."""
        examples = self.examples[positions]
        return self._votes(examples.rows) - self._row_votes(examples)

    @cached_property
    def _vote_table(self) -> tuple[np.ndarray, np.ndarray]:
        """The hashes of the distinct training rows, ascending, and the votes of each."""
        distinct, positions = np.unique(value_hashes(self.examples.rows), return_inverse=True)
        row_votes = self._row_votes(self.examples)
        votes = np.zeros((len(distinct), row_votes.shape[1]))
        np.add.at(votes, positions, row_votes)
        return distinct, votes


@dataclass(frozen=True, eq=False)
class DuplicateRows(_Duplicates):
    """The contribution is log(P(class | votes) / P(class))."""

    name = "identical_rows"
    can_abstain = True
    is_vote = True

    examples: Annotated[Examples, Shared()]
    baseline: Annotated[np.ndarray, Shared()]
    prior_votes: Annotated[float, Between(1e-300, 1e9)] = SMOOTHING

    @classmethod
    def fit(cls, training: TrainingFold) -> Self:
        return cls(training.examples, training.baseline)

    def with_examples(self, examples: Examples) -> Self:
        return replace(self, examples=examples)

    def contributions(self, inputs: MemberInput, threads: int) -> np.ndarray:
        return self._log_ratios(self._votes(inputs.rows))

    def leave_one_out_contributions(self, positions: np.ndarray) -> np.ndarray:
        return self._log_ratios(self._leave_one_out_votes(positions))

    def _log_ratios(self, votes: np.ndarray) -> np.ndarray:
        totals = votes.sum(axis=1, keepdims=True) + self.prior_votes
        return np.log((votes / np.exp(self.baseline) + self.prior_votes) / totals)

    def _row_votes(self, examples: Examples) -> np.ndarray:
        votes = np.zeros((len(examples), len(self.baseline)))
        votes[np.arange(len(examples)), examples.labels] = _rounded(row_weights(examples))
        return votes


@dataclass(frozen=True, eq=False)
class DuplicateMean(_Duplicates):
    """For a numeric target. The contribution is the identical rows' mean.

    n such rows take n / (n + prior_rows) of the weight from the other members, as in a model with a
    random effect for each distinct row.
    """

    name = "mean_of_identical_rows"

    examples: Annotated[Examples, Shared(standardized_examples)]
    prior_rows: Annotated[float, Between(1e-300, 1e9)] = 1.0

    @classmethod
    def fit(cls, training: TrainingFold) -> Self:
        return cls(training.examples)

    def with_examples(self, examples: Examples) -> Self:
        return replace(self, examples=examples)

    def contributions(self, inputs: MemberInput, threads: int) -> np.ndarray:
        counts, sums = self._votes(inputs.rows).T
        return (sums / np.where(counts, counts, 1))[:, None]

    def shares(self, inputs: MemberInput) -> np.ndarray:
        """Of each row's weight."""
        counts = self._votes(inputs.rows)[:, 0]
        return counts / (counts + self.prior_rows)

    def with_best_prior(self, positions: np.ndarray, predicted: np.ndarray) -> Self:
        """By leave-one-out on these training rows, given what the other members predict."""
        examples = self.examples[positions]
        counts, sums = self._leave_one_out_votes(positions).T
        prior_rows = PRIOR_ROWS[:, None]
        blended = (sums + prior_rows * predicted) / (counts + prior_rows)
        errors = np.square(blended - examples.y) @ row_weights(examples)
        best = np.flatnonzero(errors <= errors.min() * (1 + 1e-9))[0]
        return replace(self, prior_rows=float(PRIOR_ROWS[best]))

    def _row_votes(self, examples: Examples) -> np.ndarray:
        weights = _rounded(row_weights(examples))
        return np.column_stack([weights, _rounded(weights * examples.y)])


def _rounded(votes: np.ndarray) -> np.ndarray:
    return np.rint(votes * 2.0**24) / 2.0**24
