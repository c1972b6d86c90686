"""The result of a check for drift: as sentences, as JSON, and as the bars of a chart."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import clip, number
from nearbayes.data.decoding import cell_value
from nearbayes.data.schema import Column
from nearbayes.monitor.drift.column_tests import ColumnDrift
from nearbayes.monitor.drift.histograms import (
    BELOW_RANGE_BIN,
    BLANK_BIN,
    FIRST_VALUE_BIN,
    UNSEEN_BIN,
    CategoryHistogram,
    NumberHistogram,
)
from nearbayes.monitor.drift.reference import DriftReference

_MAX_NAME_WIDTH = 40
_MAX_NAMES = 3  # in one sentence
_FEW_ROWS = 50
_ALL_BLANK_SHARE = 0.95  # from which a column is said to have gone blank
_MAX_RANGE_BARS = 5
_MAX_NAMED_BARS = 6


@dataclass(frozen=True, eq=False)
class DriftReport:
    reference: DriftReference
    class_names: list[str]
    rows: int  # in the batch
    columns: list[ColumnDrift]  # in order of effect
    predicted_shares: np.ndarray  # by class
    shifted_class: int | None  # one whose share of the predictions has clearly changed
    error_rate: float | None  # None unless it is clearly above the baseline
    has_new_labels: bool  # whether many rows have labels that the model has never seen

    @property
    def changed_columns(self) -> list[ColumnDrift]:
        return [drift for drift in self.columns if drift.matters]

    @property
    def has_baseline(self) -> bool:
        """Whether the predictions in training are known."""
        return self.reference.baseline is not None

    @property
    def matters(self) -> bool:
        return (
            bool(self.changed_columns)
            or self.shifted_class is not None
            or self.error_rate is not None
            or self.has_new_labels
        )

    @property
    def headline(self) -> str:
        if self.matters:
            return say("This batch differs from the training rows.")
        return say("Nothing has changed enough to matter.")

    @property
    def verdict(self) -> str:
        return " ".join([self.headline, *self.sentences()])

    def sentences(self) -> Iterator[str]:
        """What happened to the columns, and then to the predictions."""
        yield from self._column_sentences()
        yield from self._prediction_sentences()
        if self.has_new_labels:
            yield say("Some labels are new to the model.")

    def notes(self) -> Iterator[str]:
        """The limits of this check."""
        if not self.matters and min(self.rows, self.reference.effective_size) < _FEW_ROWS:
            yield say(
                "With so few rows, in the batch or in training, the check can detect only severe "
                "drift (a change in the data)."
            )
        if self.reference.is_range_only:
            yield say(
                "This model was saved by an earlier version, so a number column is compared only "
                "by its range, mean and blanks. Fit it again for a full check."
            )
        baseline = self.reference.baseline
        if baseline is None:
            yield say(
                "The model has no record of its predictions in training, so the check cannot tell "
                "whether the predictions or the error rate have changed."
            )
        elif baseline.optimism:
            yield say(
                "The model's error rate in training was not measured on held-out rows or groups, "
                "so only a large rise would show."
            )

    def prediction_bars(self) -> list["ShareBar"]:
        """Each class's share of the predictions. Without a baseline, that in training is 0."""
        baseline = self.reference.baseline
        training = baseline.predicted_shares if baseline else np.zeros(len(self.class_names))
        return _named_bars(
            tuple(self.class_names), np.column_stack([training, self.predicted_shares])
        )

    def as_json(self) -> dict[str, Any]:
        baseline = self.reference.baseline
        predictions = {}
        for code, name in enumerate(self.class_names):
            training = baseline.predicted_shares[code] if baseline else None
            predictions[name] = {"training": training, "batch": self.predicted_shares[code]}
        return {
            "rows": self.rows,
            "matters": self.matters,
            "verdict": self.verdict,
            "changed": [drift.column.name for drift in self.changed_columns],
            "columns": {drift.column.name: _column_json(drift) for drift in self.columns},
            "predictions": predictions,
            "notes": list(self.notes()),
        }

    def _column_sentences(self) -> Iterator[str]:
        blank = []
        others = []
        for drift in self.changed_columns:
            if drift.has("blanks") and drift.shares[BLANK_BIN] >= _ALL_BLANK_SHARE:
                blank.append(drift)
            else:
                others.append(drift)
        if blank:
            yield say("{columns} went blank.", columns=_column_names(blank))
        if len(others) == 1:
            change = describe_drift(others[0])
            yield say("{column}: {change}.", column=_column_names(others), change=change)
        elif others:
            yield say("{columns} changed.", columns=_column_names(others))

    def _prediction_sentences(self) -> Iterator[str]:
        baseline = self.reference.baseline
        if baseline is None:
            return
        if self.shifted_class is not None:
            label = _quoted(self.class_names[self.shifted_class])
            before = baseline.predicted_shares[self.shifted_class]
            now = self.predicted_shares[self.shifted_class]
            values = {"label": label, **_before_and_now(before, now)}
            if now < before:
                yield say("Predictions of {label} fell from {before} of rows to {now}.", **values)
            else:
                yield say("Predictions of {label} rose from {before} of rows to {now}.", **values)
        if self.error_rate is not None:
            rates = _before_and_now(baseline.error_rate, self.error_rate)
            yield say("The error rate rose from {before} to {now}.", **rates)


def describe_drift(drift: ColumnDrift) -> str:
    """What happened to a column, as a phrase."""
    reference = drift.reference
    phrases = []
    if drift.has("blanks"):
        shares = _before_and_now(reference.shares[BLANK_BIN], drift.shares[BLANK_BIN])
        phrases.append(say("the share of blanks went from {before} to {now}", **shares))
    if isinstance(reference, CategoryHistogram):
        phrases += _category_phrases(drift, reference)
    elif drift.measure:
        phrases += _text_phrases(drift, reference)
    elif drift.has("shift", "spread", "unit"):
        phrases.append(_number_phrase(drift, reference))
    return say("; ").join(phrases)


def format_share(value: float) -> str:
    """As a percentage that a person would round it to, but never to all or none."""
    if 0 < value < 0.0005:
        return "<0.1%"
    if 0.995 <= value < 1 - 1e-9:
        return ">99%"
    return f"{value:.1%}".replace(".0%", "%") if value < 0.0995 else f"{value:.0%}"


def _number_phrase(drift: ColumnDrift, reference: NumberHistogram) -> str:
    if drift.has("unit") and (factor := drift.scale_factor):
        two_digits = float(f"{max(factor, 1 / factor):.2g}")
        times = f"{two_digits:,.12g}"
        if factor > 1:
            return say("about {times} times as large, so perhaps in another unit", times=times)
        return say("about {times} times smaller, so perhaps in another unit", times=times)
    if drift.has("spread"):
        before, now = _format_values(drift.column, reference.std, drift.std)
        return say("the standard deviation went from {before} to {now}", before=before, now=now)
    if abs(drift.mean - reference.mean) < 0.05 * reference.std:
        return say("the distribution changed shape, though the mean is about the same")
    before, now = _format_values(drift.column, reference.mean, drift.mean)
    return say("the mean went from {before} to {now}", before=before, now=now)


def _text_phrases(drift: ColumnDrift, reference: NumberHistogram) -> Iterator[str]:
    if drift.has("rare_words"):
        yield say(
            "the share of words that were rare or absent in training went from {before} to {now}",
            **_before_and_now(reference.mean / 100, drift.mean / 100),
        )
    if drift.has("distance"):
        before, now = _format_values(drift.column, reference.mean, drift.mean)
        yield say(
            "the mean cosine distance from the centre of the training vectors went from {before} "
            "to {now}",
            before=before,
            now=now,
        )
    if drift.has("length"):
        before, now = _format_values(drift.column, reference.mean, drift.mean)
        yield say(
            "the mean number of different words went from {before} to {now}", before=before, now=now
        )


def _category_phrases(drift: ColumnDrift, reference: CategoryHistogram) -> Iterator[str]:
    if drift.unseen_values:
        shown = [_quoted(value) for value in drift.unseen_values[:_MAX_NAMES]]
        if len(drift.unseen_values) > _MAX_NAMES:
            shown.append("…")
        share = format_share(drift.shares[UNSEEN_BIN])
        yield say("new values in {share} of rows: {values}", share=share, values=_commas(shown))
    if drift.has("mix"):
        before = reference.shares_of_filled[1:]
        now = drift.shares[FIRST_VALUE_BIN:] / drift.shares[1:].sum()
        # The level that moved most, and of equals the rarest.
        level = int(np.lexsort((before, -np.abs(now - before).round(9)))[0])
        yield say(
            "{value} went from {before} to {now}",
            value=_quoted(drift.column.levels[level]),
            **_before_and_now(before[level], now[level]),
        )


def _column_json(drift: ColumnDrift) -> dict[str, Any]:
    reference = drift.reference
    column = drift.column
    result: dict[str, Any] = {
        "kind": column.kind,
        "changed": drift.matters,
        "findings": [finding.name for finding in drift.findings],
        "description": describe_drift(drift),
        "effect": drift.effect,
        "blank": {"training": reference.shares[BLANK_BIN], "batch": drift.shares[BLANK_BIN]},
    }
    if isinstance(reference, CategoryHistogram):
        result["new"] = {"share": drift.shares[UNSEEN_BIN], "values": drift.unseen_values}
        return result
    if drift.measure:
        result["measure"] = drift.measure
    mean = reference.mean if reference.filled_share else np.nan
    std = reference.std if reference.filled_share else np.nan
    result["mean"] = {"training": cell_value(column, mean), "batch": cell_value(column, drift.mean)}
    result["spread"] = {"training": std, "batch": drift.std}
    return result


class ShareBar(NamedTuple):
    """One pair of bars in a chart."""

    label: str
    training: float
    batch: float


def column_bars(drift: ColumnDrift) -> list[ShareBar]:
    """A column's two histograms, gathered into a few bars."""
    reference = drift.reference
    shares = np.column_stack([reference.shares, drift.shares])
    if isinstance(reference, NumberHistogram):
        bars = [ShareBar(say("below the training range"), *shares[BELOW_RANGE_BIN])]
        bars += _range_bars(drift, reference, shares[FIRST_VALUE_BIN:-1])
        bars.append(ShareBar(say("above the training range"), *shares[-1]))
    else:
        bars = _named_bars(drift.column.levels, shares[FIRST_VALUE_BIN:])
        bars.append(ShareBar(say("(new)"), *shares[UNSEEN_BIN]))
    bars.append(ShareBar(say("(blank)"), *shares[BLANK_BIN]))
    return [bar for bar in bars if bar.training or bar.batch]


def _named_bars(names: tuple[str, ...], shares: np.ndarray) -> list[ShareBar]:
    """From (n_names, 2) shares. Of many names: those that moved most, and the rest as one."""
    if len(names) <= _MAX_NAMED_BARS + 1:
        return [ShareBar(name, *pair) for name, pair in zip(names, shares, strict=True)]
    order = np.argsort(-np.abs(shares[:, 1] - shares[:, 0]), kind="stable")
    bars = [ShareBar(names[position], *shares[position]) for position in order[:_MAX_NAMED_BARS]]
    return [*bars, ShareBar(say("(the rest)"), *shares[order[_MAX_NAMED_BARS:]].sum(axis=0))]


def _range_bars(
    drift: ColumnDrift, reference: NumberHistogram, shares: np.ndarray
) -> list[ShareBar]:
    """Adjacent bins are joined into ranges that held about equally many training rows."""
    if not reference.filled_share:
        return []
    weights = reference.shares_of_filled[1:-1]
    range_of_bin = ((np.cumsum(weights) - weights / 2) * _MAX_RANGE_BARS).astype(int)
    starts = np.unique(range_of_bin, return_index=True)[1]
    sums = np.add.reduceat(weights * reference.bin_means, starts)
    means = _format_values(drift.column, *sums / np.add.reduceat(weights, starts))
    ranges = zip(means, np.add.reduceat(shares, starts), strict=True)
    return [ShareBar(_range_label(drift.measure, mean), *pair) for mean, pair in ranges]


def _range_label(measure: str, value: str) -> str:
    if measure == "rare_words":
        return say("around {value}% rare words", value=value)
    if measure == "distance":
        return say("around {value} from the centre", value=value)
    if measure == "length":
        return say("around {value} words", value=value)
    return say("around {value}", value=value)


def _format_values(column: Column, *values: float) -> list[str]:
    """With just enough digits to tell them apart."""
    if column.kind == "date":
        return [str(cell_value(column, float(np.floor(value)))) for value in values]
    for digits in range(3, 16):
        texts = [number(value, digits) for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def _before_and_now(before: float, now: float) -> dict[str, str]:
    return {"before": format_share(before), "now": format_share(now)}


def _quoted(name: str) -> str:
    return say("“{name}”", name=clip(name, _MAX_NAME_WIDTH))


def _commas(items: list[str]) -> str:
    return reduce(lambda first, second: say("{first}, {second}", first=first, second=second), items)


def _column_names(drifts: list[ColumnDrift]) -> str:
    shown = [_quoted(drift.column.name) for drift in drifts[:_MAX_NAMES]]
    n_hidden = len(drifts) - len(shown)
    if n_hidden:
        return say("{names} and {count:,} more", names=_commas(shown), count=n_hidden)
    if len(shown) == 1:
        return shown[0]
    return say("{names} and {last}", names=_commas(shown[:-1]), last=shown[-1])
