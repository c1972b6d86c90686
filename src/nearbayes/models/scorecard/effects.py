"""A scorecard's terms in the user's names, with their bins merged into a few bands."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearbayes.data.schema import Column, Schema
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, LookupTable
from nearbayes.models.scorecard.card import Scorecard
from nearbayes.models.scorecard.summary import MIN_STRENGTH, band_names, merge_into_bands, strength

MAX_NUMBER_BANDS = 8
_MAX_LEVEL_BANDS = 12


@dataclass(frozen=True, eq=False)
class MainEffect:
    card: Scorecard
    column: Column
    position: int  # among the encoded columns
    max_bins: int | None  # The bins of a card with such a limit are never merged.

    @property
    def is_ordered(self) -> bool:
        return self.column.kind != "category"

    @cached_property
    def values(self) -> np.ndarray:
        """(bins, outputs): raw scores."""
        return self.card.curves[self.position].values / self.card.points_per_unit

    @property
    def shares(self) -> np.ndarray:
        """Of the training rows, by bin."""
        return self.card.bin_shares[self.position]

    @property
    def blank(self) -> np.ndarray | None:
        """(outputs,), if training had blanks."""
        return self.values[BLANK_BIN] if self.shares[BLANK_BIN] else None

    @cached_property
    def strength(self) -> float:
        return strength(self.values, self.shares)

    @property
    def is_strong(self) -> bool:
        return self.strength >= MIN_STRENGTH * self.card.unit

    @cached_property
    def bands(self) -> list["Band"]:
        max_bands = self.max_bins or (MAX_NUMBER_BANDS if self.is_ordered else _MAX_LEVEL_BANDS)
        values = self.values / self.card.unit
        by_bin = merge_into_bands(values, self.shares, self.is_ordered, max_bands)
        bands = []
        names = band_names(self.card, self.column, self.position, by_bin, bool(self.max_bins))
        for band, name in enumerate(names, 1):
            values = self.values[by_bin == band]
            shares = self.shares[by_bin == band]
            bands.append(Band(name, float(shares.sum()), np.average(values, 0, shares), values))
        return bands

    @property
    def is_merged(self) -> bool:
        """Whether a band's mean hides differences among its bins."""
        return any(np.ptp(band.values, axis=0).any() for band in self.bands)

    @property
    def steps(self) -> np.ndarray:
        """(steps, outputs): each change from one range of a number column to the next."""
        changes = np.diff(self.values[FIRST_VALUE_BIN:], axis=0)
        return changes[changes.any(axis=1)]


class Band(NamedTuple):
    name: str
    share: float  # of the training rows
    mean: np.ndarray  # (outputs,)
    values: np.ndarray  # (its bins, outputs)


class Interaction(NamedTuple):
    names: list[str]
    strength: float
    bands: list[list[str]]  # for each column
    means: np.ndarray  # an axis of bands for each column, then outputs; NaN where there are no rows

    @classmethod
    def of(
        cls,
        card: Scorecard,
        schema: Schema,
        table: LookupTable,
        term_strength: float,
        max_bins: int | None,
    ) -> "Interaction":
        """`table` is one of `TopInteractions`."""
        columns = [schema.encoded_columns[position] for position in table.columns]
        bands = [
            band_names(card, column, position, by_bin, bool(max_bins))
            for column, position, by_bin in zip(columns, table.columns, table.groups, strict=True)
        ]
        without_band_0 = (slice(1, None),) * len(columns)
        names = [column.name for column in columns]
        return cls(names, term_strength, bands, table.values[without_band_0])


class Figure(NamedTuple):
    """How the raw scores of two classes, or of a numeric target, read as one figure."""

    label: str  # the positive class, or the target
    weights: np.ndarray  # (outputs,)

    def of(self, scores: np.ndarray) -> np.ndarray:
        """From (..., outputs): the log odds of the positive class, or the amount."""
        return scores @ self.weights


def by_variability(scores: np.ndarray) -> np.ndarray:
    """The outputs of (..., outputs), from the one that varies most."""
    spreads = np.nanstd(scores.reshape(-1, scores.shape[-1]), axis=0)
    return np.argsort(-spreads, kind="stable")
