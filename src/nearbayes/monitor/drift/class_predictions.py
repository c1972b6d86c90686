"""Drift in predicted classes: in the share of each answer, and in the error rate."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import NOTHING, percent
from nearbayes.core.messages.page import TextTable
from nearbayes.models.decision import DecisionRule
from nearbayes.monitor.drift.bars import ShareBar, named_bars
from nearbayes.monitor.drift.baselines import ClassBaseline
from nearbayes.monitor.drift.predictions import (
    ALPHA,
    Effect,
    EffectiveSizes,
    PredictionDrift,
    PredictionFinding,
    ShareCount,
)
from nearbayes.monitor.drift.severity import EffectScale, Severity
from nearbayes.monitor.drift.significance import g_test, is_large_difference, share_rose
from nearbayes.monitor.drift.wording import before_and_now, format_share, quoted

_MIN_EFFECT = 0.01
_MIN_TIME_STAMP_EFFECT = 0.1  # beyond the error rate
_DEFAULT_ERROR_RATE = 0.15  # for a model with no baseline
_MAX_NEW_LABEL_SHARE = 0.05


class ClassDrift(PredictionDrift):
    """An answer is a class code, or the number of classes where the rule leaves a row blank."""

    def __init__(
        self,
        baseline: ClassBaseline | None,
        class_names: list[str],
        class_counts: np.ndarray,
        rule: DecisionRule | None,
    ) -> None:
        self._baseline = baseline
        self._class_names = class_names
        self._majority_error_rate = float(1 - class_counts.max() / class_counts.sum())
        self._abstains = rule is not None and rule.min_confidence is not None
        self._promised_accuracy = rule.arguments.get("accuracy") if rule else None
        self._counts = np.zeros(len(class_names) + self._abstains)
        self._errors = ShareCount()
        self._answered_errors = ShareCount()
        self._new_labels = ShareCount()

    def add(self, answers: np.ndarray, weights: np.ndarray) -> None:
        self._counts += np.bincount(answers, weights, len(self._counts))

    def add_errors(self, is_wrong: np.ndarray, answers: np.ndarray, weights: np.ndarray) -> None:
        """Of rows whose label is a class. A row left blank goes by its likeliest class."""
        answered = answers < len(self._class_names)
        self._errors.add(is_wrong, weights)
        self._answered_errors.add(is_wrong[answered], weights[answered])

    def add_labels(self, is_new: np.ndarray) -> None:
        """For each row that has a label, whether the model has never seen it."""
        self._new_labels.add(is_new, np.ones(len(is_new)))

    @property
    def scale(self) -> EffectScale:
        error_rate = self._baseline.max_error_rate if self._baseline else _DEFAULT_ERROR_RATE
        return EffectScale(self._majority_error_rate, error_rate)

    @property
    def min_effect(self) -> float:
        return _MIN_EFFECT

    def effect(self, answers: np.ndarray, undone: np.ndarray) -> Effect:
        return Effect(float((answers != undone).mean()))

    def is_harmed_by_time(self, answers: np.ndarray, undone: np.ndarray) -> bool:
        if self.effect(answers, undone).size >= _MIN_TIME_STAMP_EFFECT + self.scale.error_of_model:
            return True
        n_rows = len(answers)
        n_answers = max(answers.max(), undone.max()) + 1
        before = np.bincount(undone, minlength=n_answers) / n_rows
        after = np.bincount(answers, minlength=n_answers) / n_rows
        return _most_shifted(before, after, EffectiveSizes(n_rows, n_rows)) is not None

    def findings(self, sizes: EffectiveSizes) -> Iterator[PredictionFinding]:
        if self._baseline:
            yield from self._shift(self._baseline, sizes)
            yield from self._rise_in_errors(self._baseline, sizes)
        labels = self._new_labels
        if labels.marked > _MAX_NEW_LABEL_SHARE * labels.n_rows + 1:
            severity = max(Severity.MODERATE, self.scale.grade(labels.share))
            yield PredictionFinding(say("Some labels are new to the model."), severity)

    def format_effect(self, size: float) -> str:
        return format_share(size)

    @property
    def effect_heading(self) -> str:
        return say("Changed, with the share of the predictions that each change alters:")

    @property
    def effect_definition(self) -> str:
        return say(
            "Drift is a change in a column's distribution since training. Its effect is the share "
            "of the predictions that would change if the column were distributed as in training."
        )

    def bars(self) -> list[ShareBar]:
        """Without a baseline, each share in training is 0."""
        training = np.zeros(len(self._counts))
        if self._baseline:
            training = self._baseline.answer_shares[0, : len(self._counts)]
        shares = np.column_stack([training, self._shares])
        bars = named_bars(tuple(self._class_names), shares[: len(self._class_names)])
        if self._abstains:
            bars.append(ShareBar(say("(no answer)"), *shares[-1]))
        return bars

    def table(self) -> TextTable:
        rows = []
        for bar in self.bars():
            training = percent(bar.training) if self._baseline else NOTHING
            rows.append([bar.label, training, percent(bar.batch)])
        return TextTable([say("predicted"), say("training"), say("this batch")], rows, "<>")

    def as_json(self) -> dict[str, Any]:
        pairs = []
        for answer, share in enumerate(self._shares):
            training = self._baseline.answer_shares[0, answer] if self._baseline else None
            pairs.append({"training": training, "batch": share})
        result = {"predictions": dict(zip(self._class_names, pairs, strict=False))}
        return result | {"unanswered": pairs[-1]} if self._abstains else result

    @property
    def _shares(self) -> np.ndarray:
        return self._counts / self._counts.sum()

    def _shift(self, baseline: ClassBaseline, sizes: EffectiveSizes) -> Iterator[PredictionFinding]:
        """Of the answer whose share has changed most significantly, if any has."""
        shares = self._shares
        low, high = np.sort(baseline.answer_shares[:, : len(shares)], axis=0)
        expected = shares.clip(low, high)
        answer = _most_shifted(expected, shares, sizes)
        if answer is None:
            return
        before = baseline.answer_shares[0, answer]
        values = before_and_now(before, shares[answer])
        if answer == len(self._class_names):
            sentence = say(
                "The share of rows with no answer went from {before} to {now}.", **values
            )
        else:
            values["label"] = quoted(self._class_names[answer])
            if shares[answer] < before:
                sentence = say(
                    "Predictions of {label} fell from {before} of rows to {now}.", **values
                )
            else:
                sentence = say(
                    "Predictions of {label} rose from {before} of rows to {now}.", **values
                )
        severity = self.scale.grade(float(np.abs(shares - expected).max()))
        yield PredictionFinding(sentence, max(Severity.MODERATE, severity))

    def _rise_in_errors(
        self, baseline: ClassBaseline, sizes: EffectiveSizes
    ) -> Iterator[PredictionFinding]:
        accuracy = self._promised_accuracy
        alpha = ALPHA / 2 if accuracy else ALPHA
        errors = self._errors
        if share_rose(baseline.max_error_rate, errors.share, *sizes.at_most(errors.n_rows), alpha):
            rates = before_and_now(baseline.error_rate, errors.share)
            sentence = say("The error rate rose from {before} to {now}.", **rates)
            yield PredictionFinding(sentence, Severity.MAJOR)
        if not accuracy:
            return
        errors = self._answered_errors
        size = sizes.training * (1 - baseline.unanswered_share)
        batch_size = min(sizes.batch * (1 - self._shares[-1]), errors.n_rows)
        if share_rose(1 - accuracy, errors.share, size, batch_size, alpha):
            sentence = say(
                "Only {now} of the answers are right, where the rule aims at {before}.",
                before=percent(accuracy),
                now=percent(errors.unmarked_share),
            )
            yield PredictionFinding(sentence, Severity.MAJOR)


def _most_shifted(before: np.ndarray, after: np.ndarray, sizes: EffectiveSizes) -> int | None:
    n_answers = len(after)
    large = is_large_difference(before, after)
    p_values = np.where(large, g_test(before, after, *sizes), 1)
    if n_answers < 2 or p_values.min() * (n_answers - 1) >= ALPHA:
        return None
    if n_answers == 2:  # Both shift alike, and the rarer is the one of interest.
        return int(before.argmin())
    return int(np.lexsort((-np.abs(after - before), p_values))[0])
