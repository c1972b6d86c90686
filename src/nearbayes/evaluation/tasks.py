"""What is being predicted, classes or a number, and all that testing a model needs to know of it.

The two tasks have the same methods, so the folds are run by one piece of code.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearbayes.data.rows import Rows
from nearbayes.evaluation.metrics import ClassPredictions, PairedMetrics
from nearbayes.evaluation.number_metrics import (
    NumberMetrics,
    NumberPredictions,
    NumberTotals,
    weighted_mean,
)
from nearbayes.evaluation.tested_rows import TestedRows
from nearbayes.evaluation.whole_columns import class_codes, gather, target_values
from nearbayes.models.decision import DecisionRule
from nearbayes.models.intervals import DEFAULT_COVERAGE
from nearbayes.pipeline.batches import RowBatch
from nearbayes.pipeline.costs import cost_matrix
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.rules import DecisionOptions

_RARE_SHARE = 0.2  # With fewer positive rows than this, accuracy says little.


@dataclass(frozen=True, eq=False)
class ClassificationTask:
    """The user's decision options, among the classes of the whole table."""

    classes: tuple[str, ...]
    counts: np.ndarray  # the weight of each, as the baseline knows it
    decision: DecisionOptions

    @cached_property
    def positive(self) -> int | None:
        return self.decision.positive_code(np.array(self.classes, object), self.counts)

    @cached_property
    def costs(self) -> np.ndarray | None:
        if self.decision.costs is None:
            return None
        return cost_matrix(self.decision.costs, np.array(self.classes, object), self.positive)

    @property
    def is_ranking(self) -> bool:
        """Whether the job is to find a few rows among many, and not to be right most often."""
        shares = self.counts / self.counts.sum()
        positive_share = 1 - shares.max() if self.positive is None else shares[self.positive]
        asked = self.decision
        asks_for_ranks = asked.recall or asked.precision or asked.top or asked.points
        return bool(positive_share < _RARE_SHARE or asks_for_ranks)

    def baseline(self, training: Dataset) -> ClassPredictions:
        """Its one prediction for every row. It goes by `counts`, whatever the fold."""
        prior = (self.counts / self.counts.sum())[None]
        predictions = DecisionRule(costs=self.costs).decide(prior)
        accuracy = self.decision.accuracy
        answered = None if accuracy is None else prior.max(axis=1) >= accuracy
        return ClassPredictions(prior, predictions, answered=answered)

    def certain_of(self, label: Any, decision: DecisionOptions) -> ClassPredictions:
        """The one prediction of a model whose training rows all had this label."""
        is_label = np.equal(self.classes, label)[None]
        return ClassPredictions.of(is_label * 1.0)._replace(
            sets=is_label if decision.coverage else None,
            answered=np.ones(1, bool) if decision.accuracy else None,
        )

    def predict(self, fitted: FittedModel, rows: Rows, threads: int) -> ClassPredictions:
        """Coded by the classes of the whole table, some of which the model may not have seen."""
        predictions = ClassPredictions.by_rule(fitted.model.responses(rows, threads), fitted.rule)
        return predictions.recoded(class_codes(fitted.class_names, self.classes), len(self.classes))

    def metrics(self, rows: TestedRows[ClassPredictions]) -> PairedMetrics:
        weights = rows.metadata.get("weights")
        return PairedMetrics.of(rows.y, rows.by_model, weights, rows.row_numbers)


@dataclass(frozen=True, eq=False)
class RegressionTask:
    decision: DecisionOptions

    @property
    def classes(self) -> tuple[str, ...]:
        return ()

    @property
    def coverage(self) -> float:
        """The share of the actual numbers that the intervals are meant to hold."""
        return self.decision.coverage or DEFAULT_COVERAGE

    def baseline(self, training: Dataset) -> NumberPredictions:
        """Its one prediction for every row: the training rows' mean, between two quantiles."""

        def measure(batch: RowBatch) -> dict[str, np.ndarray]:
            weights = batch.metadata.get("weights", np.ones(len(batch)))
            return {"y": target_values(batch.y, self.classes), "weights": weights}

        columns = gather([training], measure)
        order = np.lexsort((columns["weights"], columns["y"]))  # Row order must not move the sum.
        y = columns["y"][order]
        shares = columns["weights"][order]
        shares = shares / shares.sum()
        tail = (1 - self.coverage) / 2 + 1e-9  # with a margin for rounding
        lower = y[shares.cumsum().searchsorted(tail)]
        upper = y[::-1][shares[::-1].cumsum().searchsorted(tail)]
        mean = weighted_mean(y, shares)
        return NumberPredictions(np.array([mean]), np.array([lower]), np.array([upper]))

    def predict(self, fitted: FittedModel, rows: Rows, threads: int) -> NumberPredictions:
        return NumberPredictions.of(fitted, rows, threads)

    def metrics(self, rows: TestedRows[NumberPredictions]) -> NumberTotals:
        by_model = rows.by_model.items()
        return NumberTotals(
            {name: NumberMetrics.of(rows.y, model, rows.weights) for name, model in by_model}
        )


EvaluationTask = ClassificationTask | RegressionTask
