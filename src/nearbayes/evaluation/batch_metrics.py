"""A fitted model's predictions for new rows, and its metrics on those that have true values.

Both are gathered a batch at a time.
"""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic

import numpy as np

from nearbayes.cells.levels import LevelMatcher
from nearbayes.core.codes import BLANK, UNSEEN
from nearbayes.core.messages import layout, say
from nearbayes.core.messages.layout import NOTHING, amount, percent
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.core.messages.wording import quoted_list, value_range
from nearbayes.data.design import RowMetadata
from nearbayes.data.hashing import value_hashes
from nearbayes.data.labels import encode_amounts, encode_labels, require_one_per_row
from nearbayes.data.rows import Rows
from nearbayes.data.sampling import BottomKSample
from nearbayes.evaluation import abstention, wording
from nearbayes.evaluation.metrics import ClassMetrics, ClassPredictions
from nearbayes.evaluation.number_metrics import (
    Interval,
    NumberMetrics,
    NumberPredictions,
    score_intervals,
)
from nearbayes.evaluation.output import metrics_as_json
from nearbayes.evaluation.ranking import Ranking
from nearbayes.evaluation.tasks import ClassificationTask
from nearbayes.evaluation.tested_rows import Predicted, TestedRows
from nearbayes.monitor.drift.baselines import ClassBaseline, NumberBaseline, class_answers
from nearbayes.monitor.drift.class_predictions import ClassDrift
from nearbayes.monitor.drift.number_predictions import NumberDrift
from nearbayes.monitor.drift.predictions import PredictionDrift
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.rules import DecisionOptions

_MODEL = "model"


class BatchMetrics(ABC, Generic[Predicted]):
    """It also feeds `drift`, which compares the predictions and errors with the baseline's."""

    drift: PredictionDrift

    def __init__(self, fitted: FittedModel, threads: int) -> None:
        self._fitted = fitted
        self._threads = threads
        self._sample: BottomKSample[TestedRows[Predicted]] | None = None
        self.n_labelled = 0

    def add(self, rows: Rows, y: object, metadata: RowMetadata) -> None:
        """`y` is None if the rows have no true values."""
        weights = metadata.get("weights", np.ones(len(rows)))
        predicted = self._predict(rows)
        counted = weights > 0
        if counted.any():
            self.drift.add(self._answers_of(predicted)[counted], weights[counted])
        if y is None:
            return
        values, is_usable = self._true_values(y, len(rows))
        scored = np.flatnonzero(is_usable & counted)
        if not len(scored):
            return
        positions = np.arange(len(rows))
        folds = np.zeros(len(rows), int)
        tested = TestedRows(positions, folds, values, {_MODEL: predicted}, metadata)[scored]
        self._score(tested)
        sample = tested.sample(value_hashes(rows, schema=self._fitted.schema)[scored])
        self._sample = sample if self._sample is None else self._sample.merged(sample)

    @abstractmethod
    def answers(self, rows: Rows) -> np.ndarray:
        """As `drift` counts them. These rows are not added."""

    @abstractmethod
    def as_json(self) -> dict[str, Any]: ...

    @abstractmethod
    def page(self) -> Page:
        """Empty if no row had a true value."""

    @abstractmethod
    def _predict(self, rows: Rows) -> Predicted: ...

    @abstractmethod
    def _answers_of(self, predicted: Predicted) -> np.ndarray: ...

    @abstractmethod
    def _true_values(self, y: object, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Class codes or numbers, and a mask of those that can be scored. It counts the labels."""

    @abstractmethod
    def _score(self, tested: TestedRows[Predicted]) -> None: ...


class ClassBatchMetrics(BatchMetrics[ClassPredictions]):
    """The labels are matched to the model's classes as categories are."""

    drift: ClassDrift

    def __init__(self, fitted: FittedModel, threads: int) -> None:
        super().__init__(fitted, threads)
        classes = tuple(fitted.class_names)
        options = DecisionOptions()
        if rule := fitted.rule:
            positive = None if rule.positive is None else classes[rule.positive]
            options = DecisionOptions(positive, costs=rule.costs)
        self._task = ClassificationTask(classes, fitted.model.class_counts, options)
        self._matcher = LevelMatcher({name: code for code, name in enumerate(classes)})
        self._totals: ClassMetrics | None = None
        self._new_labels: Counter[str] = Counter()
        baseline = fitted.drift_reference(threads).baseline
        assert not isinstance(baseline, NumberBaseline)
        self.drift = ClassDrift(baseline, fitted.class_names, fitted.model.class_counts, rule)

    def answers(self, rows: Rows) -> np.ndarray:
        return class_answers(self._fitted.model.responses(rows, self._threads), self._fitted.rule)

    @cached_property
    def metrics(self) -> ClassMetrics | None:
        """To be read after the last batch. None if no row had one of the model's classes."""
        if self._totals is None or self._sample is None:
            return None
        return replace(self._totals, efficiency=self._sample.items.efficiency(_MODEL))

    def as_json(self) -> dict[str, Any]:
        scores = None
        if self.metrics:
            scores = metrics_as_json(self.metrics, self._task.classes) | self._ranking.as_json()
            if self._task.costs is not None:
                scores["cost"] = self.metrics.cost(self._task.costs)
        return {"scores": scores, "new_labels": dict(self._new_labels.most_common())}

    def page(self) -> Page:
        page = self._metrics_page(self.metrics) if self.metrics else []
        if self._new_labels:
            page.append(
                say(
                    "Rows not scored, because the model has no such class: {count:,} ({labels}).",
                    count=self._new_labels.total(),
                    labels=quoted_list([label for label, _ in self._new_labels.most_common()]),
                )
            )
        return page

    @cached_property
    def _ranking(self) -> Ranking:
        assert self._sample
        return self._sample.items.ranking(_MODEL, self._task.positive)

    def _metrics_page(self, metrics: ClassMetrics) -> Page:
        task = self._task
        page: Page = []
        if task.is_ranking and self._ranking.curve:
            page.append(wording.recall_in_top(self._ranking, task.classes[task.positive or 0]))
        page.append(
            say(
                "Accuracy is {accuracy} on {rows:,} labelled rows (95% interval {interval}), "
                "and log loss is {loss:.3f}.",
                accuracy=percent(metrics.accuracy),
                rows=metrics.rows,
                interval=layout.percent_range(*metrics.accuracy_interval),
                loss=metrics.log_loss,
            )
        )
        if metrics.abstains:
            page.append(abstention.in_words(metrics, self._fitted.model.settings.name))
            page.append(
                say("Every other score is of all the rows, as if each had its likeliest class.")
            )
        return [*page, *wording.by_class(metrics, task.classes)]

    def _predict(self, rows: Rows) -> ClassPredictions:
        probabilities = self._fitted.model.responses(rows, self._threads)
        return ClassPredictions.by_rule(probabilities, self._fitted.rule)

    def _answers_of(self, predicted: ClassPredictions) -> np.ndarray:
        return class_answers(predicted.probabilities, self._fitted.rule)

    def _true_values(self, y: object, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        labels, label_codes = encode_labels(y)
        require_one_per_row(label_codes, n_rows)
        codes = np.array([*map(self._matcher.code, labels.tolist()), BLANK])[label_codes]
        labelled = codes[codes != BLANK]
        self.n_labelled += len(labelled)
        self.drift.add_labels(labelled == UNSEEN)
        new_codes, counts = np.unique(label_codes[codes == UNSEEN], return_counts=True)
        for code, count in zip(new_codes, counts.tolist(), strict=True):
            self._new_labels[str(labels[code])] += count
        return codes, codes >= 0

    def _score(self, tested: TestedRows[ClassPredictions]) -> None:
        predicted = tested.by_model[_MODEL]
        totals = ClassMetrics.of(tested.y, predicted, tested.metadata.get("weights"))
        self._totals = totals if self._totals is None else self._totals + totals
        is_wrong = predicted.predictions != tested.y
        self.drift.add_errors(is_wrong, self._answers_of(predicted), tested.weights)


class NumberBatchMetrics(BatchMetrics[NumberPredictions]):
    drift: NumberDrift

    def __init__(self, fitted: FittedModel, threads: int) -> None:
        super().__init__(fitted, threads)
        baseline = fitted.drift_reference(threads).baseline
        assert fitted.coverage and not isinstance(baseline, ClassBaseline)
        self._totals: NumberMetrics | None = None
        self._training = {
            "rmse": baseline.rmse if baseline else np.nan,
            "mae": baseline.mae if baseline else np.nan,
            "bias": baseline.bias if baseline else np.nan,
            "coverage": fitted.coverage,
        }
        self.drift = NumberDrift(baseline, fitted.coverage)

    def answers(self, rows: Rows) -> np.ndarray:
        return self._fitted.model.responses(rows, self._threads)[:, 0]

    def as_json(self) -> dict[str, Any]:
        scores = self._totals.as_json(self._intervals) if self._totals else None
        return {"scores": scores, "training_scores": self._training}

    def page(self) -> Page:
        totals = self._totals
        if totals is None:
            return []
        rows = []
        for name, heading in {"rmse": "RMSE", "mae": "MAE", "bias": say("bias")}.items():
            figures = [self._training[name], getattr(totals, name), *self._intervals[name]]
            training, batch, low, high = (amount(figure, totals.rmse) for figure in figures)
            rows.append(
                [heading, training, batch, NOTHING if low == NOTHING else value_range(low, high)]
            )
        coverages = [percent(self._training["coverage"]), percent(totals.coverage)]
        rows.append(
            [say("coverage"), *coverages, layout.percent_range(*self._intervals["coverage"])]
        )
        header = ["", say("training"), say("this batch"), say("95% interval")]
        return [
            say("Errors on the {rows:,} rows that have a true value:", rows=totals.rows),
            TextTable(header, rows, "<>"),
            say(
                "Bias is the mean of the prediction less the true value. Coverage is the share of "
                "the true values that their prediction intervals hold."
            ),
        ]

    @cached_property
    def _intervals(self) -> dict[str, Interval]:
        assert self._sample
        tested = self._sample.items
        predicted = tested.by_model[_MODEL]
        return score_intervals(tested.y, predicted, tested.weights, tested.groups, self._totals)

    def _predict(self, rows: Rows) -> NumberPredictions:
        return NumberPredictions.of(self._fitted, rows, self._threads)

    def _answers_of(self, predicted: NumberPredictions) -> np.ndarray:
        return predicted.predictions

    def _true_values(self, y: object, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        values = encode_amounts(y)
        require_one_per_row(values, n_rows)
        is_known = ~np.isnan(values)
        self.n_labelled += int(is_known.sum())
        return values, is_known

    def _score(self, tested: TestedRows[NumberPredictions]) -> None:
        predicted = tested.by_model[_MODEL]
        totals = NumberMetrics.of(tested.y, predicted, tested.weights)
        self._totals = totals if self._totals is None else self._totals + totals
        self.drift.add_errors(
            predicted.errors(tested.y), predicted.covers(tested.y), tested.weights
        )


def batch_metrics(fitted: FittedModel, threads: int) -> BatchMetrics[Any]:
    if fitted.schema.is_regression:
        return NumberBatchMetrics(fitted, threads)
    return ClassBatchMetrics(fitted, threads)
