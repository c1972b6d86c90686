"""The columns whose trend is clear enough to suggest a monotone constraint, or to doubt one."""

import numpy as np

from nearbayes.data.summary.moments import Moments
from nearbayes.models.formula import FIRST_VALUE_BIN
from nearbayes.models.scorecard.bin_totals import BinTotals
from nearbayes.models.scorecard.card import Scorecard
from nearbayes.models.scorecard.constraints import Constraints
from nearbayes.models.scorecard.monotone import isotonic
from nearbayes.models.scorecard.summary import TopInteractions, strength

MIN_STRENGTH = 0.05  # the standard deviation of a curve, in the card's unit
MIN_MONOTONE_SHARE = 0.9  # of a curve's variance, that the nearest monotone curve explains
MIN_LEAD = 2.0  # of a curve's strength, over that of any interaction of its column
MIN_Z_SCORE = 3.0  # of the trend in the target itself


def clear_trends(
    card: Scorecard, totals: BinTotals, interactions: TopInteractions, positive: int | None
) -> dict[int, int]:
    """By number column, 1 for up and -1 for down. `positive` is one of two classes, or None.

    The target must move that way along the column alone, since a curve may only be cancelling that
    of a correlated column. The curve must agree, and no interaction may be near enough to undo it.
    """
    rivals = np.zeros(card.n_columns)  # each column's strongest interaction
    for table, term_strength in zip(interactions.tables, interactions.strengths, strict=True):
        np.maximum.at(rivals, list(table.columns), term_strength)
    trends = {}
    for column in range(len(card.mapper.edges)):
        rows = totals.rows[column][FIRST_VALUE_BIN:]
        if np.count_nonzero(rows) < 2:
            continue
        points = card.curves[column].values[FIRST_VALUE_BIN:]
        least_strength = max(MIN_STRENGTH * card.unit, MIN_LEAD * rivals[column])
        if strength(points / card.points_per_unit, rows) < least_strength:
            continue
        sums = totals.target_sums[column][FIRST_VALUE_BIN:, positive or 0]
        if positive is None:
            curve = points[:, 0]
            is_known = ~np.isnan(sums)
            z_score = _trend_z_score(rows[is_known], sums[is_known] / card.unit, variance=1)
        else:
            curve = points[:, positive] - points[:, 1 - positive]
            rate = sums.sum() / rows.sum()
            z_score = _trend_z_score(rows, sums, variance=rate * (1 - rate))
        direction = 1 if z_score > 0 else -1
        if abs(z_score) >= MIN_Z_SCORE and _follows(curve[rows > 0], rows[rows > 0], direction):
            trends[column] = direction
    return trends


def opposed_constraints(card: Scorecard, constraints: Constraints, moments: Moments) -> list[int]:
    """The columns that a constraint has flattened, while two classes clearly differ the other way.

    Most likely, the user had the other class in mind. The test is Welch's, of the classes' means.
    """
    positive = constraints.positive
    if positive is None:
        return []
    differences = moments.mean[positive] - moments.mean[1 - positive]
    standard_errors = np.hypot(*(moments.std / np.sqrt(moments.count.clip(1))))
    is_clear = np.abs(differences) > MIN_Z_SCORE * standard_errors
    is_clear &= moments.count.min(axis=0) > 1
    opposed = []
    for column in sorted((*constraints.rising, *constraints.falling)):
        if not is_clear[column] or differences[column] * constraints.direction(column) > 0:
            continue
        curve = card.curves[column].values[FIRST_VALUE_BIN:] / card.points_per_unit
        if strength(curve, card.bin_shares[column][FIRST_VALUE_BIN:]) < MIN_STRENGTH:
            opposed.append(column)
    return opposed


def _trend_z_score(rows: np.ndarray, sums: np.ndarray, variance: float) -> float:
    """The Cochran-Armitage statistic, with the bins' mid-ranks as their scores."""
    ranks = np.cumsum(rows) - rows / 2 - rows.sum() / 2
    return float(ranks @ sums / (np.sqrt(variance * (rows @ np.square(ranks))) or np.inf))


def _follows(curve: np.ndarray, rows: np.ndarray, direction: int) -> bool:
    centered = curve - np.average(curve, weights=rows)
    variance = np.average(np.square(centered), weights=rows)
    explained = np.average(np.square(isotonic(centered, rows, direction)), weights=rows)
    return bool(explained >= MIN_MONOTONE_SHARE * variance)
