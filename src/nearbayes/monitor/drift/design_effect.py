"""How alike the rows of one group are, and so how much less they tell than rows apart would."""

from dataclasses import dataclass

import numpy as np

from nearbayes.core.state import State, checked_counts
from nearbayes.data.examples import Examples

FEWEST_ROWS = 25  # that rows which repeat are taken to be worth, so that a stuck feed is noticed
_MOST_GROUPS = 1 << 16


@dataclass(frozen=True, eq=False)
class IntraclassCorrelation:
    mates: float  # how many other rows are in the average row's group
    correlations: np.ndarray  # between two rows of a group: in each column, then in the label

    @classmethod
    def of(cls, examples: Examples) -> "IntraclassCorrelation | None":
        if (groups := examples.groups) is None or not (pairs := pairs_within(groups)):
            return None
        rows = examples.rows
        found = [
            *(_of_ranks(values, groups, pairs) for values in rows.numbers.T),
            *(_of_levels(codes, groups, pairs) for codes in (*rows.codes.T, examples.labels)),
        ]
        return cls(pairs / len(groups), np.clip(found, 0, 1))

    def blended(self, other: "IntraclassCorrelation", share: float) -> "IntraclassCorrelation":
        """`other` is of this share of the rows."""
        return IntraclassCorrelation(
            (1 - share) * self.mates + share * other.mates,
            (1 - share) * self.correlations + share * other.correlations,
        )

    def worth(self, size: float, mates: float, at: int | None = None) -> float:
        """Of so many rows (by Kish's design effect): in a column, or in answers that use all."""
        correlation = self.correlations.max() if at is None else self.correlations[at]
        return max(size / (1 + mates * float(correlation)), min(size, FEWEST_ROWS))

    @classmethod
    def restore(cls, state: State, n_columns: int) -> "IntraclassCorrelation":
        mates = max(0.0, float(state["mates"]))
        return cls(mates, checked_counts(state, "correlations", n_columns + 1))


@dataclass(frozen=True, eq=False)
class GroupSizes:
    """A bounded sample of groups, those with the smallest keys, however their rows are spread."""

    keys: np.ndarray  # hashes, rising
    rows: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, rows: np.ndarray | None = None) -> "GroupSizes":
        distinct, places = np.unique(keys, return_inverse=True)
        return cls(distinct[:_MOST_GROUPS], np.bincount(places, rows)[:_MOST_GROUPS])

    def merged(self, other: "GroupSizes") -> "GroupSizes":
        return self.of(np.append(self.keys, other.keys), np.append(self.rows, other.rows))

    @property
    def mates(self) -> float:
        """How many other rows are in the average row's group."""
        return float(np.average(self.rows - 1, weights=self.rows))


def pairs_within(keys: np.ndarray) -> float:
    """The ordered pairs of different rows that have one key."""
    counts = np.unique(keys, return_counts=True)[1].astype(np.float64)
    return float(counts @ (counts - 1))


def _of_ranks(values: np.ndarray, groups: np.ndarray, pairs: float) -> float:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[places] - len(values) / 2
    sums, squares = np.bincount(groups, ranks), float(ranks @ ranks)
    return float(sums @ sums - squares) / pairs / (squares / len(ranks)) if squares else 0.0


def _of_levels(codes: np.ndarray, groups: np.ndarray, pairs: float) -> float:
    """Cohen's kappa."""
    chance = pairs_within(codes) / (len(codes) * (len(codes) - 1))
    agreeing = pairs_within((groups.astype(np.int64) << 32) + codes) / pairs
    return (agreeing - chance) / (1 - chance) if chance < 1 else 0.0
