"""A batch beside the training rows: what was found, as figures and in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import clip, number
from nearbayes.data.decoding import cell_value
from nearbayes.data.schema import Column
from nearbayes.monitor.drift.detection import ColumnChange
from nearbayes.monitor.drift.histograms import BLANKS, NEW, CategoryBuckets, NumberBuckets
from nearbayes.monitor.drift.reference import DriftReference

_NAME_CELLS = 40
_NAMED = 3
_FEW_ROWS = 50
_GONE = 0.95  # the share of blanks at which a column is said to have gone blank


@dataclass(frozen=True, eq=False)
class DriftReport:
    profile: DriftReference
    classes: list[str]
    rows: int
    columns: list[ColumnChange]  # in order of effect
    mix: np.ndarray  # of the predictions
    moved_class: int | None
    error_rate: float | None  # only if it is clearly above training's
    new_labels: bool  # whether many rows have labels that the model has never seen

    @property
    def changed_columns(self) -> list[ColumnChange]:
        return [change for change in self.columns if change.matters]

    @property
    def mixes(self) -> np.ndarray:
        """(classes, 2): the predictions in training, or 0 if they are not known, and now."""
        habits = self.profile.habits
        return np.column_stack([habits.mix if habits else self.mix * 0, self.mix])

    @property
    def matters(self) -> bool:
        answers = self.moved_class is not None or self.error_rate is not None or self.new_labels
        return answers or bool(self.changed_columns)

    @property
    def headline(self) -> str:
        if self.matters:
            return say("This batch differs from the training rows.")
        return say("Nothing has changed enough to matter.")

    def sentences(self) -> Iterator[str]:
        """What happened to the columns, then to the answers."""
        gone = [c for c in self.changed_columns if c.has("blanks") and c.shares[BLANKS] >= _GONE]
        others = [c for c in self.changed_columns if c not in gone]
        if gone:
            yield say("{columns} went blank.", columns=_named([c.column.name for c in gone]))
        if len(others) == 1:
            name = _quoted(others[0].column.name)
            yield say("{column}: {change}.", column=name, change=describe_drift(others[0]))
        elif others:
            yield say("{columns} changed.", columns=_named([c.column.name for c in others]))
        habits = self.profile.habits
        if habits and (at := self.moved_class) is not None:
            label, before, now = _quoted(self.classes[at]), habits.mix[at], self.mix[at]
            said = {"label": label, "before": format_share(before), "now": format_share(now)}
            if now < before:
                yield say("Predictions of {label} fell from {before} of rows to {now}.", **said)
            else:
                yield say("Predictions of {label} rose from {before} of rows to {now}.", **said)
        if habits and self.error_rate is not None:
            said = {"before": format_share(habits.error_rate), "now": format_share(self.error_rate)}
            yield say("Errors rose from {before} of rows to {now}.", **said)
        if self.new_labels:
            yield say("Some labels are new to the model.")

    @property
    def verdict(self) -> str:
        return " ".join([self.headline, *self.sentences()])

    def notes(self) -> Iterator[str]:
        if not self.matters and min(self.rows, self.profile.size) < _FEW_ROWS:
            yield say("With so few rows, new or in training, only a gross change would show.")
        if self.profile.rough:
            yield say(
                "This model was saved by an earlier version, so a number column is compared only "
                "by its range, mean and blanks. Fit it again for a full check."
            )
        if self.profile.habits and self.profile.habits.optimism:
            yield say(
                "The model's error rate in training was not measured on held-out rows or groups, "
                "so only a large rise would show."
            )
        if not self.profile.habits:
            yield say(
                "The model does not record how it answered in training, so the predictions and "
                "errors are compared with nothing."
            )

    def as_json(self) -> dict[str, Any]:
        habits = self.profile.habits
        before = habits.mix if habits else [None] * len(self.mix)
        return {
            "rows": self.rows,
            "matters": self.matters,
            "verdict": self.verdict,
            "changed": [change.column.name for change in self.changed_columns],
            "columns": {change.column.name: _as_json(change) for change in self.columns},
            "predictions": {
                label: {"training": then, "batch": now}
                for label, then, now in zip(self.classes, before, self.mix, strict=True)
            },
            "notes": list(self.notes()),
        }


def describe_drift(change: ColumnChange) -> str:
    """What happened to a column, as a phrase."""
    own, now, phrases = change.training, change.shares, []
    if change.has("blanks"):
        said = {"before": format_share(own.shares[BLANKS]), "now": format_share(now[BLANKS])}
        phrases.append(say("blank in {now} of rows, from {before}", **said))
    if isinstance(own, NumberBuckets) and change.has("shift", "spread", "unit"):
        phrases.append(_moved_numbers(change, own))
    if isinstance(own, NumberBuckets) and change.has("rare_words"):
        said = {"before": format_share(own.mean / 100), "now": format_share(change.mean / 100)}
        phrases.append(
            say("{now} of a text's words were rare or absent in training, from {before}", **said)
        )
    if isinstance(own, NumberBuckets) and change.has("length"):
        before, after = figures(change.column, own.mean, change.mean)
        phrases.append(
            say(
                "the mean number of different words went from {before} to {now}",
                before=before,
                now=after,
            )
        )
    if change.new_values:
        first, rest = change.new_values[:_NAMED], change.new_values[_NAMED:]
        values = _in_turn([*map(_quoted, first), *["…"] * bool(rest)])
        phrases.append(
            say("new in {now} of rows: {values}", now=format_share(now[NEW]), values=values)
        )
    if change.has("mix"):
        shares = own.among_filled[1:], now[2:] / now[1:].sum()
        at = int(np.lexsort((shares[0], -np.abs(shares[1] - shares[0]).round(9)))[0])
        said = {"before": format_share(shares[0][at]), "now": format_share(shares[1][at])}
        value = _quoted(change.column.levels[at])
        phrases.append(say("{value} went from {before} to {now}", value=value, **said))
    return say("; ").join(phrases)


def format_share(value: float) -> str:
    """As a person would round it, but never to all or none."""
    if 0 < value < 0.0005 or 0.995 <= value < 1 - 1e-9:
        return "<0.1%" if value < 0.5 else ">99%"
    return f"{value:.1%}".replace(".0%", "%") if value < 0.0995 else f"{value:.0%}"


def figures(column: Column, *values: float) -> list[str]:
    """With just enough digits to tell them apart."""
    if column.kind == "date":
        return [str(cell_value(column, float(np.floor(value)))) for value in values]
    for digits in range(3, 16):
        texts = [number(value, digits) for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def _moved_numbers(change: ColumnChange, own: NumberBuckets) -> str:
    if change.has("unit") and (factor := change.factor):
        times = f"{float(f'{max(factor, 1 / factor):.2g}'):,.12g}"
        if factor > 1:
            return say("about {times} times as large, so perhaps in another unit", times=times)
        return say("about {times} times smaller, so perhaps in another unit", times=times)
    if change.has("spread"):
        before, now = figures(change.column, own.std, change.std)
        return say("the spread went from {before} to {now}", before=before, now=now)
    if abs(change.mean - own.mean) < 0.05 * own.std:
        return say("the values are spread differently, about the same mean")
    before, now = figures(change.column, own.mean, change.mean)
    return say("the mean went from {before} to {now}", before=before, now=now)


def _as_json(change: ColumnChange) -> dict[str, Any]:
    own, column = change.training, change.column
    found: dict[str, Any] = {
        "kind": column.kind,
        "changed": change.matters,
        "findings": [finding.name for finding in change.findings],
        "description": describe_drift(change),
        "effect": change.effect,
        "blank": {"training": own.shares[BLANKS], "batch": change.shares[BLANKS]},
    }
    if isinstance(own, CategoryBuckets):
        return found | {"new": {"share": change.shares[NEW], "values": change.new_values}}
    before, spread = (own.mean, own.std) if own.filled else (np.nan, np.nan)
    return (
        found
        | ({"measure": change.measure} if change.measure else {})
        | {
            "mean": {
                "training": cell_value(column, before),
                "batch": cell_value(column, change.mean),
            },
            "spread": {"training": spread, "batch": change.std},
        }
    )


def _quoted(name: str) -> str:
    return say("“{name}”", name=clip(name, _NAME_CELLS))


def _in_turn(items: list[str]) -> str:
    return reduce(lambda first, second: say("{first}, {second}", first=first, second=second), items)


def _named(names: list[str]) -> str:
    shown = [_quoted(name) for name in names[:_NAMED]]
    if more := len(names) - len(shown):
        return say("{names} and {count:,} more", names=_in_turn(shown), count=more)
    if len(shown) == 1:
        return shown[0]
    return say("{names} and {last}", names=_in_turn(shown[:-1]), last=shown[-1])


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
