"""Detecting drift in a batch: in its columns, its predictions and their errors.

Drift in a column matters if it is statistically significant, and is either large or changes the
predictions. The effect on the predictions is measured by undoing the drift in a sample of the
batch and predicting again.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nearbayes.core import progress
from nearbayes.core.messages import say
from nearbayes.data.rows import Rows
from nearbayes.monitor.drift.batch import BatchSummary
from nearbayes.monitor.drift.column_tests import ColumnDrift, column_findings
from nearbayes.monitor.drift.histograms import UNSEEN_BIN, NumberHistogram
from nearbayes.monitor.drift.predictions import EffectiveSizes, PredictionDrift
from nearbayes.monitor.drift.repair import without_drift
from nearbayes.monitor.drift.report import DriftReport
from nearbayes.monitor.drift.severity import Severity

_COLUMNS_ALPHA = 0.015  # the false alarm rate of all the columns together
_EVEN_ALPHA_SHARE = 0.25  # of the columns' alpha; the rest is divided by importance
_TEXT_IMPORTANCE = 0.3

_MIN_TEXT_RATIO = 1.3
_MIN_RARE_WORD_POINTS = 10

_MAX_UNSEEN_VALUES = 10  # that a report lists for one column
_MAX_SAMPLED_VALUES = 5000
_MIN_EFFECT_ROWS = 100
_MAX_EFFECT_ROWS = 1000
_MAX_EFFECT_ROWS_IN_TOTAL = 40_000

Predict = Callable[[Rows], np.ndarray]


def detect_drift(
    batch: BatchSummary, predictions: PredictionDrift, predict: Predict
) -> DriftReport:
    """`predict` gives the model's answers for some rows, as `predictions` has counted them."""
    baseline = batch.reference.baseline
    sizes = batch.test_sizes(baseline.effective_size if baseline else 0)
    columns = _column_drifts(batch, predictions, predict)
    return DriftReport(batch.reference, batch.n_rows, columns, predictions, EffectiveSizes(*sizes))


def _column_drifts(
    batch: BatchSummary, predictions: PredictionDrift, predict: Predict
) -> list[ColumnDrift]:
    """Every column: first those that matter, by their effect on the predictions."""
    reference = batch.reference
    alphas = _alphas(np.append(reference.importance, [_TEXT_IMPORTANCE] * len(reference.texts)))
    drifts = []
    for column, drift in enumerate([*_measure_numbers(batch), *_measure_categories(batch)]):
        sizes = batch.test_sizes(reference.effective_size, column)
        drifts.append(replace(drift, findings=column_findings(drift, *sizes, alphas[column])))
    drifts = _with_effects(drifts, batch, predictions, predict)
    for text, alpha in enumerate(alphas[len(drifts) :]):
        drifts.append(_text_drift(batch, text, alpha))

    def priority(drift: ColumnDrift) -> tuple[bool, float, bool, float]:
        return not drift.matters, -drift.effect, not drift.findings, -drift.total_variation

    return sorted(drifts, key=priority)


def _alphas(importance: np.ndarray) -> np.ndarray:
    """A weighted Bonferroni correction, in which an important column needs less evidence."""
    weights = importance**2 + 1e-12
    shares = _EVEN_ALPHA_SHARE / len(weights) + (1 - _EVEN_ALPHA_SHARE) * weights / weights.sum()
    return _COLUMNS_ALPHA * shares


def _measure_numbers(batch: BatchSummary) -> list[ColumnDrift]:
    sampled = batch.sample.resample(_MAX_SAMPLED_VALUES).rows.numbers
    is_time_stamp = batch.reference.time_stamps(batch.schema)
    drifts = []
    for position, column in enumerate(batch.schema.number_columns):
        shares = batch.bin_counts[position] / batch.weight
        drift = ColumnDrift(column, batch.reference.numbers[position], shares)
        if batch.moments.count[0, position]:
            values = sampled[:, position]
            drift = replace(
                drift,
                mean=float(batch.moments.mean[0, position]),
                std=float(batch.moments.std[0, position]),
                values=values[~np.isnan(values)],
                is_time_stamp=is_time_stamp[position],
            )
        drifts.append(drift)
    return drifts


def _measure_categories(batch: BatchSummary) -> list[ColumnDrift]:
    n_numbers = len(batch.reference.numbers)
    drifts = []
    for position, column in enumerate(batch.schema.category_columns):
        shares = batch.bin_counts[n_numbers + position] / batch.weight
        counts = batch.unseen_values[position]
        commonest = sorted(counts, key=lambda value: (-counts[value], value))
        top_share = max(counts.values(), default=0) / batch.n_rows
        drift = ColumnDrift(
            column,
            batch.reference.categories[position],
            shares,
            unseen_values=tuple(commonest[:_MAX_UNSEEN_VALUES]),
            top_unseen_share=min(top_share, shares[UNSEEN_BIN]),
        )
        drifts.append(drift)
    return drifts


def _with_effects(
    drifts: list[ColumnDrift], batch: BatchSummary, predictions: PredictionDrift, predict: Predict
) -> list[ColumnDrift]:
    """Measure the effect of each column that has a finding, and decide whether it matters."""
    drifted = [column for column, drift in enumerate(drifts) if drift.findings]
    if not drifted:
        return drifts
    n_rows = min(_MAX_EFFECT_ROWS, _MAX_EFFECT_ROWS_IN_TOTAL // len(drifted))
    rows = batch.sample.resample(max(_MIN_EFFECT_ROWS, n_rows)).rows
    drifts = list(drifts)
    with progress.task(say("Measuring the effect of drift"), len(drifted)) as advance:
        answers = predict(rows)
        for column in drifted:
            drift = drifts[column]
            values_moved = drift.has("shift", "spread", "unit")
            undone = predict(without_drift(rows, column, drift.reference, values_moved))
            drifts[column] = _with_effect(drift, predictions, answers, undone)
            advance(1)
    return drifts


def _with_effect(
    drift: ColumnDrift, predictions: PredictionDrift, answers: np.ndarray, undone: np.ndarray
) -> ColumnDrift:
    """`undone` has the answers for the same rows without the column's drift."""
    effect = predictions.effect(answers, undone)
    if drift.is_only_later:
        matters = predictions.is_harmed_by_time(answers, undone)
    else:
        is_large = any(finding.is_large for finding in drift.findings)
        matters = is_large or effect.size >= predictions.min_effect
    severity = predictions.scale.grade(effect.size) if matters else Severity.NONE
    return replace(drift, effect=effect.size, mean_change=effect.mean_change, severity=severity)


def _text_drift(batch: BatchSummary, text: int, alpha: float) -> ColumnDrift:
    """By the measure that has drifted, or else the first.

    Drift in a text cannot be undone. So its effect is not known, and it is graded as moderate.
    """
    reference = batch.reference.texts[text]
    sample = batch.sample
    size, batch_size = batch.test_sizes(batch.reference.effective_size)
    batch_size = min(batch_size, sample.effective_size)
    drifts = []
    measures = reference.measure(sample.rows.bags[text])
    for measure, values in measures.items():
        histogram = reference.histograms[measure]
        shares = np.bincount(histogram.bins_of(values), sample.shares, len(histogram.shares))
        drift = ColumnDrift(batch.schema.bag_columns[text], histogram, shares, measure=measure)
        in_batch = NumberHistogram.of(values, sample.shares)
        if in_batch.filled_share:
            drift = replace(drift, mean=in_batch.mean, std=in_batch.std)
        findings = []
        for finding in column_findings(drift, size, batch_size, alpha / len(measures)):
            if finding.name == "blanks":
                findings.append(finding)
            elif _is_harmful(drift, histogram.mean):
                findings.append(finding._replace(name=measure))
        matters = any(finding.is_large for finding in findings)
        severity = Severity.MODERATE if matters else Severity.NONE
        drifts.append(replace(drift, findings=tuple(findings), severity=severity))
    return max(drifts, key=lambda drift: (drift.matters, len(drift.findings)))


def _is_harmful(drift: ColumnDrift, reference_mean: float) -> bool:
    """Whether a measure of texts has moved in a way that is likely to hurt the model.

    Fewer rare words are no harm, and the training rows themselves have fewer. Nor are shorter rows
    of a sparse matrix, since a vectorizer drops the words that are new to it.
    """
    if drift.measure == "distance":
        return drift.mean > reference_mean
    if drift.mean > _MIN_TEXT_RATIO * reference_mean:
        return True
    if drift.measure == "rare_words":
        return drift.mean > reference_mean + _MIN_RARE_WORD_POINTS
    return drift.column.kind == "text" and drift.mean < reference_mean / _MIN_TEXT_RATIO
