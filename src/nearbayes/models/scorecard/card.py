"""A fitted scorecard: the log prior plus the points that the tables give a row.

With unknown cells it is log prior + trust x tables + backoff x marginals: see `unknowns`.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import count

import numpy as np

from nearbayes import kernels
from nearbayes.core.state import State, checked_array, checked_counts, checked_number, require
from nearbayes.data.rows import Shape
from nearbayes.models.formula import UNKNOWN_BIN, BinsByColumn, LookupTable, Marginals
from nearbayes.models.scorecard.bins import Bins
from nearbayes.models.scorecard.levels import LevelBins
from nearbayes.models.scorecard.lookup import Lookup
from nearbayes.models.scorecard.tables import restored_tables, tables_state, terms_of

POINTS = 1000  # in one unit of log odds
MOST_POINTS = 1_000_000


@dataclass(frozen=True, eq=False)
class Card:
    bins: Bins
    log_prior: np.ndarray
    tables: tuple[
        LookupTable, ...
    ]  # of whole points: each column's curve in turn, then interactions
    fading: np.ndarray  # by column: what its being unknown adds to the log of the trust
    shares: np.ndarray  # of the training rows in each bin, column after column
    points: int = POINTS
    marginals: Marginals | None = None

    @classmethod
    def of_prior(cls, log_prior: np.ndarray) -> "Card":
        """For a table of texts alone."""
        bins = Bins((), LevelBins(()), np.empty(0, np.int32))
        return cls(bins, log_prior, (), np.empty(0), np.empty(0))

    def compiles(self, n_rows: int) -> bool:
        return bool(self.tables) and kernels.worth_loading(self._lookup.numpy_seconds(n_rows))

    def evidence(self, bins: np.ndarray, compiled: bool) -> np.ndarray:
        """(classes, rows): what the tables add to the log prior, taking the first class's as 0."""
        evidence = np.zeros((len(self.log_prior), bins.shape[1]))
        evidence[1:] = self._lookup.leads(bins, compiled).T if self.tables else 0
        trust = self.trust(bins)
        evidence *= trust / self.points
        if self.marginals and len(partial := np.flatnonzero(trust < 1)):
            some = bins.take(partial, axis=1)
            leads = self._marginal_lookup.leads(some, compiled).T
            evidence[1:, partial] += leads * (self.backoff(some) / self.points)
        return evidence

    def trust(self, bins: np.ndarray) -> np.ndarray | float:
        """1 for a row with no unknown cell."""
        if np.count_nonzero(bins) == bins.size:
            return 1.0
        return np.exp(np.where(bins == UNKNOWN_BIN, self.fading[:, None], 0).sum(axis=0))

    def backoff(self, bins: np.ndarray) -> np.ndarray:
        """The weight of the marginals, which is 0 for a row with no unknown cell."""
        if not self.marginals:
            return np.zeros(bins.shape[1])
        return (1 - self.trust(bins)) / (1 + self.marginals.redundancies @ (bins != UNKNOWN_BIN))

    def weighted_terms(self, bins: np.ndarray) -> list[np.ndarray]:
        """For each of `terms`, (rows, classes): all that it adds to the scores."""
        trust = np.reshape(self.trust(bins), (-1, 1))
        weighted = {columns: self.term(columns, bins) * trust for columns in self.terms}
        backoff = self.backoff(bins)[:, None] / self.points
        for curve in self.marginals.curves if self.marginals else ():
            weighted[curve.columns] += curve.look_up(bins) * backoff
        return list(weighted.values())

    def term(self, columns: tuple[int, ...], bins: BinsByColumn) -> np.ndarray:
        """(rows, classes): the log odds that these columns give jointly, before the trust."""
        return reduce(np.add, (part.look_up(bins) for part in self.terms[columns])) / self.points

    @cached_property
    def terms(self) -> dict[tuple[int, ...], list[LookupTable]]:
        return terms_of(self.tables)

    @cached_property
    def bin_shares(self) -> list[np.ndarray]:
        return np.split(self.shares, np.cumsum(self.bins.sizes)[:-1])

    def state(self) -> State:
        values = [np.empty((0, len(self.log_prior)), np.int32), *(t.lines for t in self.tables)]
        return {
            **self.bins.state(),
            **tables_state(self.tables[len(self.fading) :]),
            "log_prior": self.log_prior,
            "values": np.concatenate(values),
            "fading": self.fading,
            "shares": self.shares,
            "points": self.points,
            "marginals": self.marginals and _marginals_state(self.marginals),
        }

    @classmethod
    def restore(cls, state: State, shape: Shape) -> "Card":
        bins = Bins.restore(state, shape)
        log_prior = checked_array(state, "log_prior", np.float64, shape.n_classes)
        fading = checked_array(state, "fading", np.float64, len(bins.sizes))
        require(
            np.isfinite(log_prior).all() and np.abs(fading).max(initial=0) < 9,
            "a weight is out of range",
        )
        require(fading.clip(0).sum() < 99, "a weight is out of range")
        shares = checked_counts(state, "shares", bins.sizes.sum())
        values = checked_array(state, "values", np.int32, None, shape.n_classes)
        require(len(values) >= len(shares), "its tables do not add up")
        require(
            np.abs(values, dtype=float).max(initial=0) <= MOST_POINTS, "a weight is out of range"
        )
        *curves, joint = np.split(values, np.cumsum(bins.sizes))
        tables = (
            *map(LookupTable.curve, count(), curves),
            *restored_tables(state, joint, bins.sizes),
        )
        points = checked_number(state, "points", int)
        marginals = state["marginals"] and _restored_marginals(state["marginals"], bins, shape)
        return cls(bins, log_prior, tables, fading, shares, points, marginals)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup.of(self.tables)

    @cached_property
    def _marginal_lookup(self) -> Lookup:
        assert self.marginals
        return Lookup.of(self.marginals.curves)


def _marginals_state(marginals: Marginals) -> State:
    values = np.concatenate([curve.values for curve in marginals.curves])
    return {"values": values, "redundancies": marginals.redundancies}


def _restored_marginals(state: State, bins: Bins, shape: Shape) -> Marginals:
    values = checked_array(state, "values", np.int32, bins.sizes.sum(), shape.n_classes)
    require(np.abs(values, dtype=float).max(initial=0) <= MOST_POINTS, "a weight is out of range")
    curves = np.split(values, np.cumsum(bins.sizes)[:-1])
    redundancies = checked_counts(state, "redundancies", len(bins.sizes))
    return Marginals(tuple(map(LookupTable.curve, count(), curves)), redundancies)
