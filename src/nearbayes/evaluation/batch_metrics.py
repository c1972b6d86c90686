"""A fitted model's metrics on new rows that have labels, gathered a batch at a time."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from nearbayes.cells.levels import LevelMatcher
from nearbayes.core.codes import BLANK, UNSEEN
from nearbayes.core.errors import InputError
from nearbayes.core.messages import layout, say
from nearbayes.core.messages.page import Page
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data.design import RowMetadata
from nearbayes.data.labels import encode_labels
from nearbayes.data.sampling import BottomKSample
from nearbayes.evaluation import wording
from nearbayes.evaluation.metrics import ClassMetrics, ClassPredictions
from nearbayes.evaluation.output import metrics_as_json
from nearbayes.evaluation.ranking import Ranking
from nearbayes.evaluation.tasks import ClassificationTask
from nearbayes.evaluation.tested_rows import TestedRows
from nearbayes.monitor.drift.detection import LabelCounts
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.rules import DecisionOptions

_MODEL = "model"


class BatchMetrics:
    """The labels are matched to the model's classes as categories are."""

    def __init__(self, fitted: FittedModel) -> None:
        classes = tuple(fitted.class_names)
        options = DecisionOptions()
        if rule := fitted.rule:
            positive = None if rule.positive is None else classes[rule.positive]
            options = DecisionOptions(positive, costs=rule.costs)
        self._task = ClassificationTask(classes, fitted.model.class_counts, options)
        self._matcher = LevelMatcher({name: code for code, name in enumerate(classes)})
        self._totals: ClassMetrics | None = None
        self._sample: BottomKSample[TestedRows] | None = None
        self.new_labels: Counter[str] = Counter()
        self.n_unlabelled = 0

    def add(
        self, y: object, predicted: ClassPredictions, metadata: RowMetadata, hashes: np.ndarray
    ) -> None:
        """`hashes` are of the rows' content."""
        codes = self._class_codes(y, len(predicted.predictions))
        scored = np.flatnonzero((codes >= 0) & (metadata.get("weights", 1) > 0))
        if not len(scored):
            return
        row_numbers = self.n_labelled + np.arange(len(codes))
        folds = np.zeros(len(codes), int)
        rows = TestedRows(row_numbers, folds, codes, {_MODEL: predicted}, metadata)[scored]
        totals = ClassMetrics.of(rows.labels, rows.by_model[_MODEL], rows.metadata.get("weights"))
        sample = rows.sample(hashes[scored])
        self._totals = totals if self._totals is None else self._totals + totals
        self._sample = sample if self._sample is None else self._sample.merged(sample)

    @property
    def n_labelled(self) -> int:
        return self.new_labels.total() + (self._totals.rows if self._totals else 0)

    @property
    def label_counts(self) -> LabelCounts:
        if self._totals is None:
            return LabelCounts(n_new=self.new_labels.total())
        return LabelCounts(self._totals.rows, self._totals.error_rate, self.new_labels.total())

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
        return {"scores": scores, "new_labels": dict(self.new_labels.most_common())}

    def page(self) -> Page:
        page = self._metrics_page(self.metrics) if self.metrics else []
        if self.new_labels:
            page.append(
                say(
                    "Rows not scored, because the model has no such class: {count:,} ({labels}).",
                    count=self.new_labels.total(),
                    labels=quoted_list([label for label, _ in self.new_labels.most_common()]),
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
                accuracy=layout.percent(metrics.accuracy),
                rows=metrics.rows,
                interval=layout.percent_range(*metrics.accuracy_interval),
                loss=metrics.log_loss,
            )
        )
        return [*page, *wording.by_class(metrics, task.classes)]

    def _class_codes(self, y: object, n_rows: int) -> np.ndarray:
        """Each row's class, BLANK or UNSEEN. The last two are counted."""
        labels, label_codes = encode_labels(y)
        if len(label_codes) != n_rows:
            raise InputError(
                say(
                    "X has {rows:,} rows but y has {labels:,} labels. Give one label a row.",
                    rows=n_rows,
                    labels=len(label_codes),
                )
            )
        codes = np.array([*map(self._matcher.code, labels.tolist()), BLANK])[label_codes]
        self.n_unlabelled += int(np.count_nonzero(codes == BLANK))
        new_codes, counts = np.unique(label_codes[codes == UNSEEN], return_counts=True)
        for code, count in zip(new_codes, counts.tolist(), strict=True):
            self.new_labels[str(labels[code])] += count
        return codes
