"""A column's shares in training and in a batch, gathered into the few bars that a page shows."""

from typing import NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.monitor.drift.buckets import BLANKS, NEW, NumberBuckets
from nearbayes.monitor.drift.changes import ColumnChange
from nearbayes.monitor.drift.comparison import figures

_RANGES, _NAMES = 5, 6


class Bar(NamedTuple):
    label: str
    training: float
    batch: float


def column_bars(change: ColumnChange) -> list[Bar]:
    own, shares = change.training, np.column_stack([change.training.shares, change.shares])
    if isinstance(own, NumberBuckets):
        bars = [
            Bar(say("lower than ever"), *shares[1]),
            *_ranges(change, own, shares[2:-1]),
            Bar(say("higher than ever"), *shares[-1]),
        ]
    else:
        bars = [*named_bars(change.column.levels, shares[2:]), Bar(say("(new)"), *shares[NEW])]
    bars.append(Bar(say("(blank)"), *shares[BLANKS]))
    return [bar for bar in bars if bar.training or bar.batch]


def named_bars(names: tuple[str, ...], shares: np.ndarray) -> list[Bar]:
    """From (names, 2). Of many, those that moved most, and the rest as one."""
    if len(names) <= _NAMES + 1:
        return [Bar(name, *pair) for name, pair in zip(names, shares, strict=True)]
    order = np.argsort(-np.abs(shares[:, 1] - shares[:, 0]), kind="stable")
    bars = [Bar(names[at], *shares[at]) for at in order[:_NAMES]]
    return [*bars, Bar(say("(the rest)"), *shares[order[_NAMES:]].sum(axis=0))]


def _ranges(change: ColumnChange, own: NumberBuckets, shares: np.ndarray) -> list[Bar]:
    inside = own.among_filled[1:-1]
    if not own.filled:
        return []
    groups = ((np.cumsum(inside) - inside / 2) * _RANGES).astype(int)
    starts = np.unique(groups, return_index=True)[1]
    means = np.add.reduceat(inside * own.centres, starts) / np.add.reduceat(inside, starts)
    each = zip(figures(change.column, *means), np.add.reduceat(shares, starts), strict=True)
    return [Bar(_around(change.measure, value), *pair) for value, pair in each]


def _around(measure: str, value: str) -> str:
    return {
        "rare_words": say("around {value}% rare words", value=value),
        "length": say("around {value} words", value=value),
    }.get(measure, say("around {value}", value=value))
