"""The result of a check for drift: its severity, as sentences and as JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import amount, clip
from nearbayes.core.messages.wording import join_sentences
from nearbayes.data.decoding import cell_value
from nearbayes.monitor.drift.column_tests import ColumnDrift
from nearbayes.monitor.drift.histograms import BLANK_BIN, UNSEEN_BIN, CategoryHistogram
from nearbayes.monitor.drift.predictions import EffectiveSizes, PredictionDrift, PredictionFinding
from nearbayes.monitor.drift.reference import DriftReference
from nearbayes.monitor.drift.severity import Severity
from nearbayes.monitor.drift.wording import column_names, describe_drift

_FEW_ROWS = 50
_NAME_WIDTH = 40
_ALL_BLANK_SHARE = 0.95  # from which a column is said to have gone blank


@dataclass(frozen=True, eq=False)
class DriftReport:
    reference: DriftReference
    rows: int  # in the batch
    columns: list[ColumnDrift]  # in order of effect
    predictions: PredictionDrift
    sizes: EffectiveSizes  # for the tests on the predictions

    @property
    def changed_columns(self) -> list[ColumnDrift]:
        return [drift for drift in self.columns if drift.matters]

    @property
    def has_baseline(self) -> bool:
        """Whether the predictions in training are known."""
        return self.reference.baseline is not None

    @property
    def prediction_findings(self) -> list[PredictionFinding]:
        return list(self.predictions.findings(self.sizes))

    @property
    def severity(self) -> Severity:
        """That of the worst change. The columns' effects also count together."""
        changed = self.changed_columns
        severities = [drift.severity for drift in changed]
        severities += [finding.severity for finding in self.prediction_findings]
        if changed:
            severities.append(self.predictions.scale.grade(sum(drift.effect for drift in changed)))
        return max(severities, default=Severity.NONE)

    @property
    def matters(self) -> bool:
        return self.severity > Severity.NONE

    @property
    def headline(self) -> str:
        return [
            say("Nothing has changed enough to matter."),
            say("Minor drift: the rows have changed, but the predictions are hardly affected."),
            say("Moderate drift: this batch differs from the training rows."),
            say("Major drift: this batch differs from the training rows, and the effect is large."),
        ][self.severity]

    @property
    def summary(self) -> str:
        """What happened to the columns, and then to the predictions."""
        sentences = [
            *self._column_sentences(),
            *(finding.sentence for finding in self.prediction_findings),
        ]
        return join_sentences(sentences)

    @property
    def verdict(self) -> str:
        return join_sentences(filter(None, [self.headline, self.summary]))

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
                "whether the predictions or their errors have changed."
            )
        elif baseline.optimism:
            yield say(
                "The model's errors in training were not measured on held-out rows or groups, "
                "so only a large rise would show."
            )

    def as_json(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "matters": self.matters,
            "severity": self.severity.as_json,
            "verdict": self.verdict,
            "changed": [drift.column.name for drift in self.changed_columns],
            "columns": {drift.column.name: _column_json(drift) for drift in self.columns},
            **self.predictions.as_json(),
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
            yield say("{columns} went blank.", columns=column_names(blank))
        if len(others) == 1:
            change = describe_drift(others[0])
            yield say("{column}: {change}.", column=column_names(others), change=change)
        elif others:
            yield say("{columns} changed.", columns=column_names(others))


def describe_column(drift: ColumnDrift) -> str:
    """What happened to it, and to the predictions, as sentences."""
    change = say(
        "{column}: {change}.",
        column=clip(drift.column.name, _NAME_WIDTH),
        change=describe_drift(drift),
    )
    return join_sentences(filter(None, [change, describe_direction(drift)]))


def describe_direction(drift: ColumnDrift) -> str:
    """Which way a column's drift moves a predicted number, if it is mostly one way."""
    change = drift.mean_change
    if not (drift.matters and change) or abs(change) < drift.effect / 2:
        return ""
    if change > 0:
        return say("This raises the mean prediction by {amount}.", amount=amount(change))
    return say("This lowers the mean prediction by {amount}.", amount=amount(-change))


def _column_json(drift: ColumnDrift) -> dict[str, Any]:
    reference = drift.reference
    column = drift.column
    result: dict[str, Any] = {
        "kind": column.kind,
        "changed": drift.matters,
        "severity": drift.severity.as_json,
        "findings": [finding.name for finding in drift.findings],
        "description": describe_drift(drift),
        "effect": drift.effect,
        "blank": {"training": reference.shares[BLANK_BIN], "batch": drift.shares[BLANK_BIN]},
    }
    if drift.mean_change is not None:
        result["mean_change"] = drift.mean_change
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
