"""A second, stricter test of the same models, which leads the results if they do clearly worse.

It is on the latest rows of a table that has a time stamp, or on the rows of a test table that do
not overlap the training rows.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import percent
from nearbayes.evaluation.comparison import Basis
from nearbayes.evaluation.overlap import Overlap
from nearbayes.evaluation.results import EvaluationResult
from nearbayes.evaluation.uncertainty import Estimate

_SIGNIFICANCE = 0.01
_MIN_ROWS = 10
_MIN_GAP = 0.01  # in accuracy or AUC; of a cost, this share of the dearest mistake


@dataclass(frozen=True, eq=False)
class StricterTest:
    ordinary: EvaluationResult
    strict: EvaluationResult | None  # None if every test row overlaps
    overlap: Overlap | None = None  # None if `strict` is on the latest rows

    def leading_result(self) -> EvaluationResult:
        """The one to show, which knows of the other."""
        return replace(self.strict if self.leads and self.strict else self.ordinary, stricter=self)

    @cached_property
    def leads(self) -> bool:
        """Whether the strict score is clearly worse, by a z-test for two independent samples."""
        if not self.strict or self.strict.scores[self._model].rows < _MIN_ROWS:
            return False
        ordinary = self._metric(self.ordinary)
        strict = self._metric(self.strict)
        gap = ordinary.value - strict.value
        standard_error = math.sqrt(ordinary.variance + strict.variance) + 1e-12
        return gap >= _MIN_GAP and math.erfc(gap / standard_error / math.sqrt(2)) < _SIGNIFICANCE

    def sentences(self) -> Iterator[str]:
        if self.overlap:
            yield from self._of_overlap(self.overlap)
        elif self.strict:
            yield from self._of_time(self.strict)

    def _of_time(self, strict: EvaluationResult) -> Iterator[str]:
        facts = self._figures(strict) | {"time": strict.design.time}
        if self.leads:
            yield say(
                "The pattern changes over time, so these scores are of the latest {rows:,} rows by "
                "{time}, where {model} has {strict}. A random split would give {ordinary}, which "
                "flatters it (--no-time shows that split).",
                **facts,
            )
        else:
            yield say(
                "Trained on the earlier rows by {time} and tested on the latest {rows:,}, {model} "
                "has {strict}, which is not clearly worse.",
                **facts,
            )

    def _of_overlap(self, overlap: Overlap) -> Iterator[str]:
        group, time, _ = overlap.dependence
        causes = []
        if overlap.copies:
            causes.append(say("copies of training rows: {count:,}", count=overlap.copies))
        if overlap.shared_groups and group:
            count = overlap.shared_groups
            causes.append(say("{name} seen in training: {count:,}", name=group.name, count=count))
        if overlap.earlier and time:
            count = overlap.earlier
            causes.append(
                say("{name} before the end of training: {count:,}", name=time.name, count=count)
            )
        yield say(
            "{count:,} of the {rows:,} test rows overlap the training rows ({causes}).",
            count=overlap.rows,
            rows=self.ordinary.scores[self._model].rows,
            causes=say("; ").join(causes),
        )
        if not self.strict:
            yield say("No other row is left to score, so expect worse scores on new rows.")
        elif self.leads:
            yield say(
                "These scores are of the other {rows:,}, where {model} has {strict}. All the test "
                "rows would give {ordinary}, which flatters it.",
                **self._figures(self.strict),
            )
        else:
            yield say(
                "These scores include them. On the other {rows:,}, {model} has {strict}.",
                **self._figures(self.strict),
            )

    @cached_property
    def _model(self) -> str:
        """The best, unless it could not meet its rule on the earlier rows."""
        best = self.ordinary.verdict.best
        return self.strict.verdict.best if self.strict and best not in self.strict.scores else best

    @cached_property
    def _basis(self) -> Basis:
        basis = self.ordinary.verdict.basis
        unranked = self.strict and math.isnan(self.strict.rankings[self._model].auc.value)
        return "accuracy" if basis == "ranking" and unranked else basis

    def _metric(self, result: EvaluationResult) -> Estimate:
        """Higher is better."""
        if self._basis == "ranking":
            return result.rankings[self._model].auc
        rows = result.tested
        predictions = rows.by_model[self._model].predictions
        if self._basis == "cost":
            costs = np.asarray(result.task.costs)
            return rows.mean(-costs[rows.labels, predictions] / costs.max())
        return rows.mean(predictions == rows.labels)

    def _figures(self, strict: EvaluationResult) -> dict[str, object]:
        return {
            "model": self._model,
            "rows": strict.scores[self._model].rows,
            "strict": self._score(strict),
            "ordinary": self._score(self.ordinary),
        }

    def _score(self, result: EvaluationResult) -> str:
        scores = result.scores[self._model]
        if self._basis == "ranking":
            return say("an AUC of {auc:.3f}", auc=result.rankings[self._model].auc.value)
        if self._basis == "cost":
            cost = scores.cost(np.asarray(result.task.costs))
            return say("a cost of {cost:,.4g} a row", cost=cost)
        return say("an accuracy of {accuracy}", accuracy=percent(scores.accuracy))
