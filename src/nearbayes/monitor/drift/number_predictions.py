"""Drift in predicted numbers: in their distribution, their errors and the intervals' coverage.

Significance comes from ranks in the baseline's bins, which a skewed target or an outlier cannot
fool. Whether a change is large is then judged by means, which are in the target's unit.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import amount, percent
from nearbayes.core.messages.page import TextTable
from nearbayes.data.summary.moments import LabelledCells, Moments
from nearbayes.monitor.drift.bars import ShareBar, number_bars
from nearbayes.monitor.drift.baselines import NumberBaseline
from nearbayes.monitor.drift.histograms import NumberHistogram
from nearbayes.monitor.drift.predictions import (
    ALPHA,
    Effect,
    EffectiveSizes,
    PredictionDrift,
    PredictionFinding,
    ShareCount,
)
from nearbayes.monitor.drift.severity import MAJOR_SHARE, MODERATE_SHARE, EffectScale, Severity
from nearbayes.monitor.drift.significance import compare_ordered_bins, share_rose

# As shares of the error of a constant answer:
_MIN_MEAN_SHIFT = 0.1
_MIN_STD_SHIFT = 0.2
_MIN_ERROR_RISE = 0.01
# As multiples of the MAE in training. The first raises the squared error by about half.
_MODERATE_ERROR_RATIO = 1.25
_MAJOR_ERROR_RATIO = 1.5
_MIN_BIAS = 0.5
_ROUNDING = 1e-9  # of the predictions' size, below which a difference is none
_N_ERROR_TESTS = 3  # of the errors' size, of their bias, and of the coverage


class _Values:
    """The moments of some numbers, and their weight in each bin of a histogram if there is one."""

    def __init__(self, histogram: NumberHistogram | None) -> None:
        self._histogram = histogram
        self._counts = np.zeros(len(histogram.shares) if histogram else 0)
        self._moments: Moments
        self.n_rows = 0

    def add(self, values: np.ndarray, weights: np.ndarray) -> None:
        strata = np.zeros(len(values), np.int32)
        moments = Moments.of(LabelledCells(values.reshape(-1, 1), strata, weights, 1), threads=1)
        self._moments = self._moments.merged(moments) if self.n_rows else moments
        self.n_rows += len(values)
        if self._histogram:
            self._counts += self._histogram.count(values, weights)

    @property
    def mean(self) -> float:
        return float(self._moments.mean[0, 0])

    @property
    def std(self) -> float:
        return float(self._moments.std[0, 0])

    @property
    def shares(self) -> np.ndarray:
        return self._counts / self._counts.sum()

    def differ_from(self, expected: np.ndarray, sizes: EffectiveSizes, alpha: float) -> bool:
        """Whether their shares differ significantly from the expected ones."""
        size, batch_size = sizes.at_most(self.n_rows)
        significant, _ = compare_ordered_bins(expected * size, self.shares * batch_size, alpha)
        return significant


class NumberDrift(PredictionDrift):
    def __init__(self, baseline: NumberBaseline | None, coverage: float) -> None:
        """`coverage` is the share of the true values that the intervals should hold."""
        self._baseline = baseline
        self._coverage = coverage
        self._predictions = _Values(baseline.predictions if baseline else None)
        self._errors = _Values(baseline.errors if baseline else None)
        self._absolute_errors = _Values(baseline.absolute_errors if baseline else None)
        self._misses = ShareCount()

    def add(self, answers: np.ndarray, weights: np.ndarray) -> None:
        self._predictions.add(answers, weights)

    def add_errors(self, errors: np.ndarray, is_covered: np.ndarray, weights: np.ndarray) -> None:
        """Of rows that have a true value. An error is the prediction less that value."""
        self._errors.add(errors, weights)
        self._absolute_errors.add(np.abs(errors), weights)
        self._misses.add(~is_covered, weights)

    @property
    def scale(self) -> EffectScale:
        """Without a baseline, the spread of the batch's predictions stands in for both errors."""
        rounding = _ROUNDING * abs(self._predictions.mean)
        if self._baseline is None:
            spread = max(self._predictions.std, rounding)
            return EffectScale(spread, spread)
        return EffectScale(max(self._baseline.error_of_mean, rounding), self._baseline.max_mae)

    @property
    def min_effect(self) -> float:
        return MODERATE_SHARE * self.scale.error_of_constant or np.inf

    def effect(self, answers: np.ndarray, undone: np.ndarray) -> Effect:
        changes = answers - undone
        return Effect(float(np.abs(changes).mean()), float(changes.mean()))

    def is_harmed_by_time(self, answers: np.ndarray, undone: np.ndarray) -> bool:
        scale = self.scale
        limit = scale.error_of_model + MAJOR_SHARE * scale.error_of_constant
        return self.effect(answers, undone).size > limit

    def findings(self, sizes: EffectiveSizes) -> Iterator[PredictionFinding]:
        if self._baseline is None:
            return
        yield from self._shift(self._baseline, sizes)
        if self._errors.n_rows:
            yield from self._rise_in_errors(self._baseline, sizes)
            yield from self._bias(self._baseline, sizes)
            yield from self._fall_in_coverage(sizes)

    def format_effect(self, size: float) -> str:
        return amount(size)

    @property
    def effect_heading(self) -> str:
        return say("Changed, with how far each change moves a prediction on average:")

    @property
    def effect_definition(self) -> str:
        return say(
            "Drift is a change in a column's distribution since training. Its effect is how far a "
            "prediction would move on average if the column were distributed as in training."
        )

    def bars(self) -> list[ShareBar]:
        if self._baseline is None:
            return []
        return number_bars(self._baseline.predictions, self._predictions.shares)

    def table(self) -> TextTable:
        names = say("mean"), say("standard deviation")
        rows = []
        for name, pair in zip(names, self.as_json()["predictions"].values(), strict=True):
            rows.append([name, *amounts(pair["training"], pair["batch"])])
        return TextTable([say("prediction"), say("training"), say("this batch")], rows, "<>")

    def as_json(self) -> dict[str, Any]:
        training = self._baseline.predictions if self._baseline else None
        batch = self._predictions
        mean = {"training": training.mean if training else np.nan, "batch": batch.mean}
        spread = {"training": training.std if training else np.nan, "batch": batch.std}
        return {"predictions": {"mean": mean, "spread": spread}}

    def _shift(
        self, baseline: NumberBaseline, sizes: EffectiveSizes
    ) -> Iterator[PredictionFinding]:
        batch = self._predictions
        training = baseline.predictions
        in_sample = baseline.in_sample_predictions
        cumulative = np.cumsum([training.shares, baseline.in_sample_shares], axis=1)
        expected = np.cumsum(batch.shares).clip(*np.sort(cumulative, axis=0))
        if not batch.differ_from(np.diff(expected, prepend=0), sizes, ALPHA):
            return
        scale = self.scale
        mean_shift = _distance_outside(batch.mean, training.mean, in_sample.mean)
        std_shift = _distance_outside(batch.std, training.std, in_sample.std)
        severity = max(Severity.MODERATE, scale.grade(max(mean_shift, std_shift)))
        if mean_shift > _MIN_MEAN_SHIFT * scale.error_of_constant:
            before, now = amounts(training.mean, batch.mean)
            sentence = say(
                "The mean prediction went from {before} to {now}.", before=before, now=now
            )
            yield PredictionFinding(sentence, severity)
        elif std_shift > _MIN_STD_SHIFT * scale.error_of_constant:
            before, now = amounts(training.std, batch.std)
            sentence = say(
                "The standard deviation of the predictions went from {before} to {now}.",
                before=before,
                now=now,
            )
            yield PredictionFinding(sentence, severity)

    def _rise_in_errors(
        self, baseline: NumberBaseline, sizes: EffectiveSizes
    ) -> Iterator[PredictionFinding]:
        errors = self._absolute_errors
        mae = errors.mean - _MIN_ERROR_RISE * self.scale.error_of_constant
        if mae <= _MODERATE_ERROR_RATIO * baseline.max_mae:
            return
        if errors.differ_from(baseline.absolute_errors.shares, sizes, ALPHA / _N_ERROR_TESTS):
            before, now = amounts(baseline.mae, errors.mean)
            sentence = say(
                "The mean absolute error rose from {before} to {now}.", before=before, now=now
            )
            is_major = mae > _MAJOR_ERROR_RATIO * baseline.max_mae
            yield PredictionFinding(sentence, Severity.MAJOR if is_major else Severity.MODERATE)

    def _bias(self, baseline: NumberBaseline, sizes: EffectiveSizes) -> Iterator[PredictionFinding]:
        bias = self._errors.mean
        limit = _MIN_BIAS * baseline.max_mae + _MIN_ERROR_RISE * self.scale.error_of_constant
        if _distance_outside(bias, 0, baseline.bias) <= limit:
            return
        if self._errors.differ_from(baseline.errors.shares, sizes, ALPHA / _N_ERROR_TESTS):
            if bias > 0:
                sentence = say("Predictions are too high by {bias} on average.", bias=amount(bias))
            else:
                sentence = say("Predictions are too low by {bias} on average.", bias=amount(-bias))
            yield PredictionFinding(sentence, Severity.MODERATE)

    def _fall_in_coverage(self, sizes: EffectiveSizes) -> Iterator[PredictionFinding]:
        misses = self._misses
        sizes = sizes.at_most(misses.n_rows)
        if share_rose(1 - self._coverage, misses.share, *sizes, ALPHA / _N_ERROR_TESTS):
            sentence = say(
                "The intervals hold only {now} of the true values, where they aim at {before}.",
                before=percent(self._coverage),
                now=percent(misses.unmarked_share),
            )
            yield PredictionFinding(sentence, Severity.MODERATE)


def amounts(*values: float) -> list[str]:
    """With the decimals of the largest. NaN stands for one that is not known."""
    largest = float(np.nanmax(np.abs(values)))
    return [amount(value, largest) for value in values]


def _distance_outside(value: float, first_end: float, second_end: float) -> float:
    low, high = sorted([first_end, second_end])
    return max(low - value, value - high, 0.0)
