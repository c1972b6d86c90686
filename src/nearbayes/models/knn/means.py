"""From neighbourhoods to a number: the mean of the neighbours' targets, weighted by their votes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearbayes.models.knn.weights import NeighborWeights, TieGroups
from nearbayes.search.neighborhoods import Neighborhoods

_INTEGER_BITS = 62  # A sum of this size fits an int64, with room for the rounding of its terms.
_ROUNDING_ERROR = 2.0**-50  # of a mean of numbers below 1, which takes a few roundings of 2 ** -53


@dataclass(frozen=True)
class AveragingRule:
    """The counterpart of `VotingRule` for a numeric target."""

    low: float  # the range of the training target
    high: float
    by_distance: bool = False  # whether a vote is weighted by 1 / distance

    @classmethod
    def of(cls, y: np.ndarray, by_distance: bool) -> "AveragingRule":
        return cls(float(y.min()), float(y.max()), by_distance)

    @cached_property
    def exponent(self) -> int:
        """Targets are divided by this power of two, after which no sum or square overflows."""
        return int(np.frexp(max(abs(self.low), abs(self.high)))[1])

    def weigh(
        self,
        neighborhoods: Neighborhoods,
        y: np.ndarray,
        weights: np.ndarray | None = None,
        query_y: np.ndarray | None = None,
        query_weights: np.ndarray | None = None,
    ) -> "NeighborMeans":
        return NeighborMeans(neighborhoods, self, y, weights, query_y, query_weights)

    def losses(self, responses: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By k and row, the squared and absolute error, in a unit where neither overflows."""
        errors = np.ldexp(responses[..., 0], -self.exponent) - np.ldexp(y, -self.exponent)
        errors[np.abs(errors) < _ROUNDING_ERROR] = 0
        return np.square(errors), np.abs(errors)

    def summarize(self, errors: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the means of the `losses`, the RMSE and the MAE in the target's unit.

        They are rounded, so that neither the order of a sum nor that unit can decide a tie.
        """
        mantissas, exponents = np.frexp([np.sqrt(errors), scores])
        with np.errstate(over="ignore"):
            rmse, mae = np.nan_to_num(np.ldexp(mantissas.round(11), exponents + self.exponent))
        return rmse, mae


class _RunningSums(NamedTuple):
    """Cumulative sums over the entries, in fixed point, so that no order of the rows changes them.

    They may wrap around from one query to the next, but a difference within a query is exact.
    """

    before: np.ndarray  # int64, for each entry and the end
    exponents: np.ndarray  # by query: the sums are in units of this power of two

    def between(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        return np.ldexp((self.before[stops] - self.before[starts]).astype(float), self.exponents)


class NeighborMeans(NeighborWeights):
    def __init__(
        self,
        neighborhoods: Neighborhoods,
        rule: AveragingRule,
        y: np.ndarray,
        weights: np.ndarray | None = None,
        query_y: np.ndarray | None = None,
        query_weights: np.ndarray | None = None,
    ) -> None:
        super().__init__(neighborhoods, y, weights, query_y, query_weights)
        self._rule = rule
        self._y = np.ldexp(y, -rule.exponent)

    def responses(self, k: int) -> np.ndarray:
        return self._as_responses(self._mean(self._target_sums, self._voting_entries(k)))

    def responses_by_k(self, ks: np.ndarray) -> np.ndarray:
        return self._as_responses(self._mean(self._target_sums, self.tie_groups(ks[:, None])))

    def responses_and_spreads(self, k: int) -> tuple[np.ndarray, ...]:
        """A spread is the standard deviation of the neighbours' targets."""
        ties = self._voting_entries(k)
        responses = self._as_responses(self._mean(self._target_sums, ties))
        means = np.ldexp(responses[:, 0], -self._rule.exponent)
        squares = np.square(self._y - means[self._query_ids])
        variances = self._mean(self._running_sums(squares * self._votes), ties)
        return responses, np.ldexp(np.sqrt(variances), self._rule.exponent)

    def _voting_entries(self, k: int) -> TieGroups:
        if self._every_row_votes(k):
            stops = self._starts[1:]
            return TieGroups(stops, stops, np.zeros(len(stops)))
        return self.tie_groups(k)

    def _as_responses(self, means: np.ndarray) -> np.ndarray:
        # Rounding must not carry a mean out of the range, or away from a constant target.
        rule = self._rule
        low, high = np.ldexp([rule.low, rule.high], -rule.exponent)
        return np.ldexp(means.clip(low, high), rule.exponent)[..., None]

    def _mean(self, sums: _RunningSums, ties: TieGroups) -> np.ndarray:
        def total(sums: _RunningSums) -> np.ndarray:
            nearer = sums.between(self._starts[:-1], ties.starts)
            return nearer + ties.fractions * sums.between(ties.starts, ties.stops)

        # Votes round to 0 only for a small k, beside a farther row of vastly more weight.
        votes = total(self._vote_sums)
        return total(sums) / np.where(votes > 0, votes, 1)

    @cached_property
    def _votes(self) -> np.ndarray:
        """The weight of a whole vote from one row of each entry."""
        votes = (self._counts > 0).astype(float)
        if self._weights is not None:
            votes *= self._weights
        if self._rule.by_distance:
            votes *= self._inverse_distances
        return votes

    @cached_property
    def _vote_sums(self) -> _RunningSums:
        return self._running_sums(self._votes)

    @cached_property
    def _target_sums(self) -> _RunningSums:
        return self._running_sums(self._votes * self._y)

    def _running_sums(self, terms: np.ndarray) -> _RunningSums:
        """`terms` has the value of one row of each entry."""
        # A query's sum is below 2 ** (size_bits + term_bits), so it takes at most _INTEGER_BITS.
        _, size_bits = np.frexp(np.diff(self._rows_before[self._starts]))
        _, term_bits = np.frexp(np.maximum.reduceat(np.abs(terms), self._starts[:-1]))
        exponents = size_bits + term_bits - _INTEGER_BITS
        integers = np.rint(np.ldexp(terms, -exponents[self._query_ids])).astype(np.int64)
        before = np.zeros(len(terms) + 1, np.int64)
        np.cumsum(integers * self._counts, out=before[1:])
        return _RunningSums(before, exponents)
