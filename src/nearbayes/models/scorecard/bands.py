"""A column's many bins, gathered into the few bands that a person can take in."""

from itertools import pairwise

import numpy as np

from nearbayes.core.messages import say
from nearbayes.data.decoding import date_text
from nearbayes.data.schema import Column
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN
from nearbayes.models.scorecard.bins import Bins

_NAMED_LEVELS = 3


def banded(profiles: np.ndarray, shares: np.ndarray, ordered: bool, most: int) -> np.ndarray:
    """Each bin's band, from 1. Bands part where the bins' `profiles` differ most.

    Blanks get the last band, if training had any. Band 0 is the bins that it did not have.
    """
    profiles, present = (
        profiles.reshape(len(shares), -1),
        np.flatnonzero(shares[FIRST_VALUE_BIN:]) + FIRST_VALUE_BIN,
    )
    bands = np.zeros(len(shares), np.uint8)
    if len(present) <= most:
        bands[present] = np.arange(1, len(present) + 1)
    else:
        centred = profiles[present] - np.average(profiles[present], 0, shares[present])
        if not ordered:
            order = np.argsort(centred[:, (shares[present] @ centred**2).argmax()], kind="stable")
            present, centred = present[order], centred[order]
        starts = _starts(centred, np.sqrt(shares[present]), most)
        bands[present] = np.searchsorted(starts, np.arange(len(present)), side="right")
    if ordered:
        bands[FIRST_VALUE_BIN:] = np.maximum.accumulate(bands[FIRST_VALUE_BIN:]).clip(
            min=min(len(present), 1)
        )
    bands[BLANK_BIN] = bands.max() + 1 if shares[BLANK_BIN] else UNKNOWN_BIN
    return bands


def band_names(
    column: Column, at: int, bins: Bins, bands: np.ndarray, shares: np.ndarray
) -> list[str]:
    """Of the bands from 1 on, for the column that models count as number `at`."""
    names = []
    levels = level_names(column, at, bins) if column.kind == "category" else []
    for band in range(1, int(bands.max()) + 1):
        members = np.flatnonzero(bands == band)
        if members[0] == BLANK_BIN:
            names.append(say("(blank)"))
        elif column.kind == "category":
            commonest = members[np.argsort(-shares[members], kind="stable")] - FIRST_VALUE_BIN
            name = ", ".join(levels[code] for code in commonest[:_NAMED_LEVELS])
            more = len(members) - _NAMED_LEVELS
            names.append(f"{name} +{more}" if more > 0 else name)
        else:
            names.append(
                _range_name(
                    column,
                    bins.cuts[at],
                    members[0] - FIRST_VALUE_BIN,
                    members[-1] - FIRST_VALUE_BIN,
                )
            )
    return names


def level_names(column: Column, at: int, bins: Bins) -> list[str]:
    """Of the bins of a category column, from the first level's on."""
    level_bins = bins.levels.by_column[at - len(bins.cuts)]
    names = dict(zip(level_bins.tolist(), column.levels, strict=True))
    counts = np.bincount(level_bins)
    return [
        names[place] if count == 1 else say("({count:,} rarer levels)", count=count)
        for place, count in enumerate(counts[FIRST_VALUE_BIN:].tolist(), FIRST_VALUE_BIN)
    ]


def _starts(profiles: np.ndarray, weights: np.ndarray, most: int) -> list[int]:
    """Each time, part the run in which two means fit so much better than one."""
    sums = np.vstack([np.zeros(profiles.shape[1]), (profiles * weights[:, None]).cumsum(axis=0)])
    totals, starts = np.r_[0, weights.cumsum()], [0]

    def fit(low: np.ndarray | int, high: np.ndarray | int) -> np.ndarray:
        return np.square(sums[high] - sums[low]).sum(axis=-1) / (totals[high] - totals[low])

    while len(starts) < most:
        gains = np.zeros(len(profiles))
        for low, high in pairwise([*starts, len(profiles)]):
            inside = np.arange(low + 1, high)
            gains[inside] = fit(low, inside) + fit(inside, high) - fit(low, high)
        if gains.max() < 1e-9:
            break
        starts = sorted([*starts, int(gains.argmax())])
    return starts


def _range_name(column: Column, cuts: np.ndarray, first: int, last: int) -> str:
    if not first:
        return f"≤ {edge_text(column, cuts, last)}" if last < len(cuts) else say("any value")
    low = edge_text(column, cuts, first - 1)
    if last == len(cuts):
        return f"> {low}"
    return say("{low} to {high}", low=low, high=edge_text(column, cuts, last))


def edge_text(column: Column, cuts: np.ndarray, at: int) -> str:
    """With the fewest digits, from four, that leave it well apart from the cuts beside it."""
    if column.kind == "date":
        return date_text(cuts[at])
    room = np.diff(cuts[max(at - 1, 0) : at + 2] / 4).min(initial=np.inf)
    rounded = (float(f"{cuts[at]:.{digits}g}") for digits in range(4, 18))
    return f"{next(edge for edge in rounded if abs(edge - cuts[at]) <= room / 2):.15g}"
