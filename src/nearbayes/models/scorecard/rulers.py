"""The orders along which boosting may cut a column."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN
from nearbayes.models.scorecard.binned import Binned, credibility

LEVEL_SLOTS = 64
MOST_ORDERS = 4
PRIOR_ROWS = 10  # Every level starts with so many, in the classes' proportions.
RARE_ROWS = 8  # Rarer levels keep together, since their order would only repeat their labels.


class Ruler(NamedTuple):
    column: int
    slots: np.ndarray  # uint8: where each bin lies along it
    worth: float = 1  # of a gain along it


def rulers_of(rows: Binned) -> Iterator[Ruler]:
    for column, heights in enumerate(rows.heights):
        yield from (_level_rulers if heights is None else _number_rulers)(rows, column)


def _number_rulers(rows: Binned, column: int) -> Iterator[Ruler]:
    """Rising, with blanks at one end and then the other. Unknown cells go with the median."""
    counts = rows.counts(column)
    slots, below = np.arange(len(counts), dtype=np.uint8), np.cumsum(counts[FIRST_VALUE_BIN:])
    slots[:FIRST_VALUE_BIN] = FIRST_VALUE_BIN + below.searchsorted(below[-1] / 2)
    for place in (BLANK_BIN, len(counts)) if counts[BLANK_BIN] else (slots[BLANK_BIN],):
        slots[BLANK_BIN] = place
        yield Ruler(column, slots - slots.min())


def _level_rulers(rows: Binned, column: int) -> Iterator[Ruler]:
    """By their share of a class, for each of the classes that they tell most about."""
    counts, prior = rows.class_counts(column), rows.prior[:, None]
    common = counts.sum(axis=0) >= min(RARE_ROWS, len(rows) / 50)
    common[UNKNOWN_BIN] = False
    groups = np.cumsum(common) * common
    counts = np.c_[counts[:, ~common].sum(axis=1), counts[:, common]]
    totals = counts.sum(axis=0)
    lifts = (counts / prior + PRIOR_ROWS) / (totals + PRIOR_ROWS)
    telling = np.argsort(-(totals * prior * np.square(lifts - 1)).sum(axis=1), kind="stable")
    wanted = 1 if rows.n_classes == 2 else np.clip(np.count_nonzero(totals) - 2, 1, MOST_ORDERS)
    for label in telling[:wanted]:
        order = np.argsort(lifts[label], kind="stable")
        along = np.cumsum(np.sqrt(totals[order]))
        if len(order) > LEVEL_SLOTS:
            along = (along / along[-1] * (LEVEL_SLOTS - 1)).astype(int)
        slots = np.empty(len(order), np.uint8)
        slots[order] = np.unique(along, return_inverse=True)[1]
        yield Ruler(column, slots[groups], credibility(counts))
