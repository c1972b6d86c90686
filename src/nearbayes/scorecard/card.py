"""A fitted scorecard: score = log prior + trust x the points that the tables give a row."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import prod

import numpy as np

from nearbayes import kernels
from nearbayes.scorecard.bins import UNKNOWN, Bins
from nearbayes.scorecard.lookup import Lookup
from nearbayes.scorecard.tables import MOST_COLUMNS, Table, terms_of
from nearbayes.state import State, checked_array, checked_counts, checked_number, require
from nearbayes.table.rows import Rows, Shape

POINTS = 1000  # in one unit of log odds
MOST_POINTS = 1_000_000


@dataclass(frozen=True, eq=False)
class Card:
    bins: Bins
    log_prior: np.ndarray
    tables: tuple[Table, ...]  # of whole points: each column's curve in turn, then interactions
    fading: np.ndarray  # by column: what its being unknown adds to the log of the trust
    shares: np.ndarray  # of the training rows in each bin, column after column
    points: int = POINTS

    def compiles(self, n_rows: int) -> bool:
        return kernels.worth_loading(self._lookup.numpy_seconds(n_rows))

    def evidence(self, rows: Rows, compiled: bool) -> np.ndarray:
        """(classes, rows): what the tables add to the log prior, taking the first class's as 0."""
        bins = self.bins.of(rows, compiled)
        evidence = np.zeros((len(self.log_prior), len(rows)))
        np.multiply(self._lookup.leads(bins, compiled).T, self.worth(bins), out=evidence[1:], dtype=float)
        return evidence

    def worth(self, bins: np.ndarray) -> np.ndarray | float:
        """The log odds that one point is worth in each row."""
        if bins.all():
            return 1 / self.points
        return np.exp(np.where(bins == UNKNOWN, self.fading[:, None], 0).sum(axis=0)) / self.points

    @cached_property
    def terms(self) -> dict[tuple[int, ...], list[Table]]:
        return terms_of(self.tables)

    @cached_property
    def bin_shares(self) -> list[np.ndarray]:
        return np.split(self.shares, np.cumsum(self.bins.sizes)[:-1])

    def state(self) -> State:
        """Joined, because a model file stores each array on its own."""
        curves, joint = self.tables[: len(self.fading)], self.tables[len(self.fading) :]
        columns = np.full((len(joint), MOST_COLUMNS), -1, np.int64)
        for line, table in zip(columns, joint, strict=True):
            line[: len(table.columns)] = table.columns
        groups = [np.zeros(0, np.uint8), *(own for table in joint for own in table.groups)]
        values = [table.values.reshape(-1, len(self.log_prior)) for table in (*curves, *joint)]
        return self.bins.state() | {
            "log_prior": self.log_prior,
            "columns": columns,
            "groups": np.concatenate(groups),
            "values": np.concatenate(values),
            "fading": self.fading,
            "shares": self.shares,
            "points": self.points,
        }

    @classmethod
    def restore(cls, state: State, shape: Shape) -> "Card":
        bins = Bins.restore(state, shape)
        log_prior = checked_array(state, "log_prior", np.float64, shape.n_classes)
        fading = checked_array(state, "fading", np.float64, len(bins.sizes))
        require(np.isfinite(log_prior).all() and np.abs(fading).max() < 9, "a weight is not finite")
        require(fading.clip(0).sum() < 99, "a weight is out of range")
        shares = checked_counts(state, "shares", bins.sizes.sum())
        tables = _restored_tables(state, bins.sizes.tolist(), shape.n_classes)
        return cls(bins, log_prior, tables, fading, shares, checked_number(state, "points", int))

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup.of(self.tables)


def _restored_tables(state: State, sizes: list[int], n_classes: int) -> tuple[Table, ...]:
    padded = checked_array(state, "columns", np.int64, None, MOST_COLUMNS).tolist()
    joint = [tuple(line[:2] if line[2] < 0 else line) for line in padded]
    require(
        all(a < b for columns in joint for a, b in pairwise((-1, *columns, len(sizes)))),
        "a table's columns are out of range",
    )
    lengths = [sizes[column] for columns in joint for column in columns]
    joined = checked_array(state, "groups", np.uint8, sum(lengths))
    waiting = iter(np.split(joined, np.cumsum(lengths, dtype=int)))
    axes = [((column,), (np.arange(size),)) for column, size in enumerate(sizes)]
    axes += [(columns, tuple(next(waiting) for _ in columns)) for columns in joint]
    shapes = [tuple(int(own.max()) + 1 for own in groups) for _, groups in axes]
    ends = np.cumsum([prod(shape) for shape in shapes])
    values = checked_array(state, "values", np.int32, ends[-1], n_classes)
    require(-MOST_POINTS <= values.min() and values.max() <= MOST_POINTS, "its points are too many")
    return tuple(
        Table(columns, groups, own.reshape(*shape, n_classes))
        for (columns, groups), shape, own in zip(axes, shapes, np.split(values, ends[:-1]), strict=True)
    )
