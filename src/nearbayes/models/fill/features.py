"""Each column as a block of standardised features, and from predicted features back to cells."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Annotated, ClassVar

import numpy as np

from nearbayes.core.fields import Array, Between, Known
from nearbayes.core.state import require

MAX_INDICATORS = 16
_N_KNOTS = 32
_TAIL_SHARE = 0.01
_MAX_RANK_CORRELATION = 0.97  # Above this, normal scores add nothing to the numbers themselves.
_INDICATOR_SCALE = 2.0  # It gives variance 1 to the indicator of half the rows.


@dataclass(frozen=True)
class NumberFeatures:
    """The standard score, and for a column that is far from normal, the normal score of its rank.

    A number's one output is its standard score.
    """

    name: ClassVar[str] = "number"
    n_outputs: ClassVar[int] = 1

    unit: Annotated[float, Between(0)]  # Dividing by it first keeps any square finite.
    limits: Annotated[np.ndarray, Array(np.float64, 2)]  # Wild values are clipped to them.
    mean: float
    scale: Annotated[float, Between(0)]
    knots: Annotated[np.ndarray, Array(np.float64, "n_knots", increasing=True)]  # standard scores
    normal_scores: Annotated[np.ndarray, Array(np.float64, "n_knots")]

    @classmethod
    def fit(cls, cells: np.ndarray) -> "NumberFeatures":
        values = np.sort(cells[~np.isnan(cells)])
        none = np.empty(0)
        if not len(values):
            return cls(1.0, np.zeros(2), 0.0, 1.0, none, none)
        limits = _limits(values)
        unit = float(np.abs(limits).max()) or 1.0
        values = values.clip(*limits) / unit
        mean = float(values.mean())
        scale = float(values.std()) or 1.0
        scores = (values - mean) / scale
        knots, normal_scores = _normal_scores(scores)
        if len(knots) > 2:
            correlation = np.corrcoef(scores, np.interp(scores, knots, normal_scores))[0, 1]
            if correlation < _MAX_RANK_CORRELATION:
                return cls(unit, limits, mean, scale, knots, normal_scores)
        return cls(unit, limits, mean, scale, none, none)

    @property
    def width(self) -> int:
        return 2 if len(self.knots) else 1

    @property
    def prior(self) -> np.ndarray:
        return np.zeros(1)

    def transform(self, cells: np.ndarray) -> np.ndarray:
        """(rows, width), with NaN for a blank."""
        scores = (cells.clip(*self.limits) / self.unit - self.mean) / self.scale
        if not len(self.knots):
            return scores[:, None]
        return np.column_stack([scores, np.interp(scores, self.knots, self.normal_scores)])

    def outputs(self, features: np.ndarray) -> np.ndarray:
        return features[:, :1]

    def weighted_outputs(self, cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(rows, 1): the sum along each row of the (rows, k) cells' outputs times the weights."""
        scores = (cells.clip(*self.limits) / self.unit - self.mean) / self.scale
        return (scores * weights).sum(axis=1, keepdims=True)

    def numbers(self, scores: np.ndarray) -> np.ndarray:
        """From standard scores back to the column's units."""
        low, high = self.limits / self.unit
        return (self.mean + self.scale * scores).clip(low, high) * self.unit

    def validate(self, known: Known) -> None:
        require(self.unit and self.scale, "a column has no scale")


@dataclass(frozen=True)
class CategoryFeatures:
    """Indicators of the commonest levels. At least one level has none, as the others imply it.

    A category's outputs are the probabilities of all its levels.
    """

    name: ClassVar[str] = "category"

    prior: Annotated[np.ndarray, Array(np.float64, "n_levels", low=0, high=1)]
    indicated: Annotated[np.ndarray, Array(np.int64, None, low=0, below="n_levels")]

    @classmethod
    def fit(cls, codes: np.ndarray, n_levels: int) -> "CategoryFeatures":
        counts = np.bincount(codes[codes >= 0], minlength=n_levels)
        prior = counts / counts.sum() if counts.any() else np.full(n_levels, 1 / n_levels)
        width = min(max(np.count_nonzero(counts) - 1, 1), MAX_INDICATORS)
        return cls(prior, np.argsort(-counts, kind="stable")[:width])

    @property
    def width(self) -> int:
        return len(self.indicated)

    @property
    def n_outputs(self) -> int:
        return len(self.prior)

    def transform(self, codes: np.ndarray) -> np.ndarray:
        """(rows, width), with NaN for a blank or an unseen level."""
        centred = (codes[:, None] == self.indicated) - self.prior[self.indicated]
        return np.where(codes[:, None] >= 0, _INDICATOR_SCALE * centred, np.nan)

    def outputs(self, features: np.ndarray) -> np.ndarray:
        """The levels with no indicator share what is left, in proportion to their frequencies."""
        indicators = features / _INDICATOR_SCALE + self.prior[self.indicated]
        probabilities = np.outer(1 - indicators.sum(axis=1), self._other_shares)
        probabilities[:, self.indicated] = indicators
        return probabilities

    def weighted_outputs(self, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(rows, levels): the total weight of each level along each row of the (rows, k) codes."""
        places = codes + self.n_outputs * np.arange(len(codes))[:, None]
        totals = np.bincount(places.ravel(), weights.ravel(), len(codes) * self.n_outputs)
        return totals.reshape(len(codes), self.n_outputs)

    def validate(self, known: Known) -> None:
        require(self.width, "a column has no features")

    @cached_property
    def _other_shares(self) -> np.ndarray:
        shares = self.prior.copy()
        shares[self.indicated] = 0
        return shares / (shares.sum() or 1)


ColumnFeatures = NumberFeatures | CategoryFeatures


def features_class(name: str) -> type[ColumnFeatures]:
    return NumberFeatures if name == NumberFeatures.name else CategoryFeatures


def _limits(ordered: np.ndarray) -> np.ndarray:
    """The range of all but the tails, widened at each end by its own width."""
    n_in_tail = int(np.ceil(_TAIL_SHARE * (len(ordered) - 1)))
    low = float(ordered[n_in_tail])
    high = float(ordered[-1 - n_in_tail])
    if high <= low:
        return ordered[[0, -1]]
    return np.array([low - (high - low), high + (high - low)]).clip(ordered[0], ordered[-1])


def _normal_scores(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some of the values, and the normal quantile of the middle rank of each."""
    knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, _N_KNOTS).astype(int)])
    ranks = (ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")) / 2
    return knots, np.array(list(map(NormalDist().inv_cdf, ranks / len(ordered))))
