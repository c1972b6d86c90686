"""Two histograms, of the training rows and of a batch, gathered into a few labelled bars."""

import math
from typing import NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.wording import value_range
from nearbayes.data.decoding import cell_value
from nearbayes.data.schema import Column
from nearbayes.monitor.drift.column_tests import ColumnDrift
from nearbayes.monitor.drift.histograms import (
    BELOW_RANGE_BIN,
    BLANK_BIN,
    FIRST_VALUE_BIN,
    UNSEEN_BIN,
    NumberHistogram,
)

_MAX_RANGE_BARS = 5
_MAX_NAMED_BARS = 6
_MIN_DAYS = 10  # Dates that span fewer are labelled with the time of day too.


class ShareBar(NamedTuple):
    """One pair of bars in a chart."""

    label: str
    training: float
    batch: float


def column_bars(drift: ColumnDrift) -> list[ShareBar]:
    reference = drift.reference
    if isinstance(reference, NumberHistogram):
        return number_bars(reference, drift.shares, drift.column)
    shares = np.column_stack([reference.shares, drift.shares])
    bars = named_bars(drift.column.levels, shares[FIRST_VALUE_BIN:])
    bars.append(ShareBar(say("(new)"), *shares[UNSEEN_BIN]))
    bars.append(ShareBar(say("(blank)"), *shares[BLANK_BIN]))
    return _without_empty(bars)


def bars_caption(drift: ColumnDrift) -> str:
    """What the ranges of a text or vector column are of."""
    return {
        "": "",
        "rare_words": say("By the percentage of rare words in a text:"),
        "length": say("By the number of different words in a text:"),
        "distance": say("By the distance from the centre of the training vectors:"),
    }[drift.measure]


def named_bars(names: tuple[str, ...], shares: np.ndarray) -> list[ShareBar]:
    """From (n_names, 2) shares. Of many names: those that moved most, and the rest as one."""
    if len(names) <= _MAX_NAMED_BARS + 1:
        return [ShareBar(name, *pair) for name, pair in zip(names, shares, strict=True)]
    order = np.argsort(-np.abs(shares[:, 1] - shares[:, 0]), kind="stable")
    bars = [ShareBar(names[position], *shares[position]) for position in order[:_MAX_NAMED_BARS]]
    return [*bars, ShareBar(say("(the rest)"), *shares[order[_MAX_NAMED_BARS:]].sum(axis=0))]


def number_bars(
    reference: NumberHistogram, batch_shares: np.ndarray, column: Column | None = None
) -> list[ShareBar]:
    """Adjacent bins are joined into ranges that held about equally many training rows."""
    shares = np.column_stack([reference.shares, batch_shares])
    blank = ShareBar(say("(blank)"), *shares[BLANK_BIN])
    if not reference.filled_share:
        return _without_empty([ShareBar(say("(new)"), *shares[1:].sum(axis=0)), blank])
    weights = reference.shares_of_filled[1:-1]
    range_of_bin = ((np.cumsum(weights) - weights / 2) * _MAX_RANGE_BARS).astype(int)
    starts = np.unique(range_of_bin, return_index=True)[1]
    ranges = _range_ends(reference, starts, column)
    below, above = _outside_labels(ranges[0][0], ranges[-1][1], column)
    bars = [ShareBar(below, *shares[BELOW_RANGE_BIN])]
    range_shares = np.add.reduceat(shares[FIRST_VALUE_BIN:-1], starts)
    for (low, high), pair in zip(ranges, range_shares, strict=True):
        bars.append(ShareBar(low if low == high else value_range(low, high), *pair))
    bars.append(ShareBar(above, *shares[-1]))
    return _without_empty([*bars, blank])


def _outside_labels(low: str, high: str, column: Column | None) -> tuple[str, str]:
    if column and column.kind == "date":
        return say("before {date}", date=low), say("after {date}", date=high)
    return say("below {value}", value=low), say("above {value}", value=high)


def _range_ends(
    reference: NumberHistogram, starts: np.ndarray, column: Column | None
) -> list[tuple[str, str]]:
    """The ends of the ranges that start at these bins. Those of whole numbers are exact."""
    low, high = reference.value_range
    if reference.is_whole:
        low, high = np.round([low, high])
    inner = reference.edges[starts[1:]]
    lows = np.r_[low, np.floor(inner) + 1 if reference.is_whole else inner]
    highs = np.r_[np.floor(inner) if reference.is_whole else inner, high]
    ends = np.r_[lows, highs]
    if column and column.kind == "date":
        days = np.floor(ends) if high - low >= _MIN_DAYS else ends
        texts = [str(cell_value(column, day)) for day in days.tolist()]
    else:
        texts = _rounded(ends, reference.is_whole)
    return list(zip(texts[: len(lows)], texts[len(lows) :], strict=True))


def _rounded(ends: np.ndarray, are_whole: bool) -> list[str]:
    """All to the same decimal place, which is the second digit of the narrowest range."""
    largest = np.abs(ends).max()
    gaps = np.diff(np.unique(ends / 2)) * 2  # Halving first avoids an overflow.
    narrowest = gaps.min() if len(gaps) else largest / 100
    if largest >= 1e15 or narrowest < 1e-9:
        return [f"{end:.4g}" for end in ends]
    decimals = 0 if are_whole else max(0, 1 - math.floor(math.log10(narrowest)))
    separator = "," if largest >= 10_000 else ""  # Smaller numbers may be years.
    return [f"{end:z{separator}.{decimals}f}" for end in ends]


def _without_empty(bars: list[ShareBar]) -> list[ShareBar]:
    return [bar for bar in bars if bar.training or bar.batch]
