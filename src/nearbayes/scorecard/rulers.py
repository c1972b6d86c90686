"""The orders along which boosting may cut a column."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearbayes.model.formula import BLANK_BIN, FIRST
from nearbayes.scorecard.binned import Binned

LEVEL_SLOTS = 64
MOST_ORDERS = 4
PRIOR_ROWS = 10  # Every level starts with so many, in the classes' proportions.


class Ruler(NamedTuple):
    column: int
    slots: np.ndarray  # uint8: where each bin lies along it


def rulers_of(rows: Binned) -> Iterator[Ruler]:
    """Numbers rise, with blanks at either end. Levels go by their share of a class."""
    for column, (size, heights) in enumerate(zip(rows.sizes, rows.heights, strict=True)):
        if heights is None:
            yield from (Ruler(column, slots) for slots in _level_orders(rows, column))
            continue
        counts = rows.counts(column)
        slots = np.arange(size, dtype=np.uint8)
        slots[:FIRST] = np.cumsum(counts[FIRST:]).searchsorted(counts[FIRST:].sum() / 2) + FIRST
        for end in (0, size) if counts[BLANK_BIN] else (slots[BLANK_BIN],):
            slots[BLANK_BIN] = end
            yield Ruler(column, slots - slots.min())


def _level_orders(rows: Binned, column: int) -> Iterator[np.ndarray]:
    size, prior = rows.sizes[column], rows.prior[:, None]
    cells = rows.labels * size + rows.bins[column]
    counts = np.bincount(cells, rows.weights, rows.n_classes * size).reshape(-1, size)
    totals = counts.sum(axis=0)
    lifts = (counts / prior + PRIOR_ROWS) / (totals + PRIOR_ROWS)
    telling = np.argsort(-(totals * prior * np.square(lifts - 1)).sum(axis=1), kind="stable")
    wanted = 1 if rows.n_classes == 2 else np.clip(np.count_nonzero(totals) - 2, 1, MOST_ORDERS)
    for label in telling[:wanted]:
        order = np.argsort(lifts[label], kind="stable")
        along = np.cumsum(np.sqrt(totals[order]))
        if size > LEVEL_SLOTS:
            along = (along / along[-1] * (LEVEL_SLOTS - 1)).astype(int)
        slots = np.empty(size, np.uint8)
        slots[order] = np.unique(along, return_inverse=True)[1]
        yield slots
