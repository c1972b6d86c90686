"""What an evaluation found."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import amount, percent
from nearbayes.core.messages.wording import join_sentences
from nearbayes.data.design import Design
from nearbayes.evaluation import comparison
from nearbayes.evaluation.comparison import BASELINE, Basis, Verdict
from nearbayes.evaluation.metrics import ClassMetrics
from nearbayes.evaluation.number_metrics import Interval, NumberMetrics, score_intervals
from nearbayes.evaluation.ranking import Ranking
from nearbayes.evaluation.splits import SplitOptions
from nearbayes.evaluation.tasks import ClassificationTask, EvaluationTask, RegressionTask
from nearbayes.evaluation.tested_rows import RunningTotals, TestedRows
from nearbayes.evaluation.uncertainty import Estimate
from nearbayes.pipeline.fitted import FittedModel

if TYPE_CHECKING:
    from nearbayes.evaluation.segments import Segmentation
    from nearbayes.evaluation.stricter import StricterTest


@dataclass(frozen=True, eq=False)
class EvaluationResult(ABC):
    """How the rows were tested. A subclass for each task scores the predictions."""

    is_regression: ClassVar[bool]

    target: str
    task: EvaluationTask
    split_options: SplitOptions | None  # None if the test rows came from a table of their own
    design: Design  # that the split obeyed, whether the user gave it or the audit found it
    totals: RunningTotals
    chosen: dict[str, dict[str, list[float]]]  # by model and setting: what it chose in each fold
    fold_models: list[dict[str, FittedModel]]  # by fold and model, if they were kept
    copies: int = 0  # rows that the split kept together with a copy of theirs
    stricter: "StricterTest | None" = None
    segments: "tuple[Segmentation, ...]" = ()  # one for each column that was asked for
    is_saved: bool = False  # whether a model that was already fitted was tested as it is
    warnings: tuple[str, ...] = ()  # why these scores may mislead

    @staticmethod
    def of(task: EvaluationTask, **fields: Any) -> "EvaluationResult":
        if isinstance(task, RegressionTask):
            return RegressionResult(task=task, **fields)
        return ClassificationResult(task=task, **fields)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.task.classes

    @cached_property
    def tested(self) -> TestedRows:
        """In the table's order."""
        rows = self.totals.sample.items
        return rows[np.argsort(rows.row_numbers)]

    @cached_property
    @abstractmethod
    def scores(self) -> dict[str, Any]:
        """Each model's metrics, the baseline's first."""

    @cached_property
    @abstractmethod
    def verdict(self) -> Verdict: ...

    @abstractmethod
    def is_clearly_worse(self, other: Self, model: str, basis: Basis, level: float) -> bool:
        """Whether the model does worse on these rows than on the other result's, at this level."""

    @abstractmethod
    def score_in_words(self, model: str, basis: Basis) -> str: ...

    def restricted_to(self, positions: np.ndarray) -> Self:
        """The result of just these of the `tested` rows."""
        rows = self.tested[positions]
        totals = RunningTotals(self.task.metrics(rows), rows.sample(None))
        return replace(self, totals=totals, stricter=None, segments=())

    @property
    def includes_overlap(self) -> bool:
        """Whether some of the scored rows overlap the training rows."""
        return bool(self.stricter and self.stricter.overlap and not self.stricter.leads)

    @property
    def method(self) -> str:
        """What was tested, in a sentence or two."""
        n_rows = self.scores[BASELINE].rows
        n_sampled = len(self.tested.y)
        sentences = [self._opening(n_rows)]
        is_weighted = "weights" in self.tested.metadata  # Test rows may lack training's weights.
        if is_weighted and self.is_regression:
            sentences.append(say("Scores are weighted, and counts are of rows."))
        elif is_weighted:
            sentences.append(say("Percentages are weighted, and counts are of rows."))
        if n_sampled < n_rows and self.is_regression:
            sentences.append(say("The tests use a sample of {rows:,}.", rows=n_sampled))
        elif n_sampled < n_rows:
            sentences.append(say("Ranking is scored on a sample of {rows:,}.", rows=n_sampled))
        return join_sentences(sentences)

    def _opening(self, n_rows: int) -> str:
        facts = {"target": self.target, "rows": n_rows, "how": self._split_in_words()}
        may_be_seen = self.includes_overlap or self.is_saved
        if self.is_regression and may_be_seen:
            return say("Predicting a number, {target}, for {rows:,} rows ({how}).", **facts)
        if self.is_regression:
            return say("Predicting a number, {target}, for {rows:,} unseen rows ({how}).", **facts)
        if may_be_seen:
            return say("Predicting {target} for {rows:,} rows ({how}).", **facts)
        return say("Predicting {target} for {rows:,} unseen rows ({how}).", **facts)

    def _split_in_words(self) -> str:
        if self.is_saved:
            return say("the saved model, which was not fitted again")
        options = self.split_options
        if options is None:
            if self.stricter and self.stricter.leads:
                return say("the test file, without its overlap with the training rows")
            return say("the test file")
        group = self.design.group
        by_time = self.design.time is not None
        phrases = [self._test_rows_in_words(options)]
        if group is not None:
            phrases.append(say("no {group} on both sides", group=group or say("group")))
        if self.copies:
            phrases.append(say("{count:,} copies kept together", count=self.copies))
        is_plain = group is None and not by_time and not self.copies
        if is_plain and self.classes and (options.shuffle or not options.holdout):
            phrases.append(say("stratified by class"))
        if options.shuffle and (group is not None or not by_time):
            phrases.append(say("seed {seed}", seed=options.seed))
        return say(", ").join(phrases)

    def _test_rows_in_words(self, options: SplitOptions) -> str:
        n_folds = len(self.fold_models)
        if self.design.time is not None:
            if options.holdout:
                return say("the latest, predicted from the earlier")
            return say("{n} periods, each predicted from those before", n=n_folds)
        if options.holdout:
            return say("a hold-out") if options.shuffle else say("the first in the file")
        if options.shuffle:
            return say("{n}-fold cross-validation", n=n_folds)
        return say("{n} folds in file order", n=n_folds)


@dataclass(frozen=True, eq=False)
class ClassificationResult(EvaluationResult):
    is_regression: ClassVar[bool] = False

    task: ClassificationTask

    @cached_property
    def scores(self) -> dict[str, ClassMetrics]:
        return {
            model: replace(metrics, efficiency=self.tested.efficiency(model))
            for model, metrics in self.totals.metrics.scores.items()
        }

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        return {model: self.tested.ranking(model, self.task.positive) for model in self.scores}

    @cached_property
    def verdict(self) -> Verdict:
        metrics = self.totals.metrics
        if self.task.costs is not None:
            return comparison.by_cost(metrics, self.tested, self.task.costs)
        if self.task.is_ranking and self.rankings[BASELINE].n_minority:
            return comparison.by_ranking(metrics, self.tested, self.rankings)
        return comparison.by_accuracy(metrics, None if self.tested.independent else self.tested)

    def is_clearly_worse(self, other: Self, model: str, basis: Basis, level: float) -> bool:
        reference = other._score(model, basis)
        return comparison.is_clearly_lower(self._score(model, basis), reference, level)

    def _score(self, model: str, basis: Basis) -> Estimate:
        """Higher is better."""
        if basis == "ranking":
            return self.tested.ranking(model, self.task.positive).auc
        rows = self.tested
        predictions = rows.by_model[model].predictions
        if basis == "cost":
            costs = np.asarray(self.task.costs)
            return rows.mean(-costs[rows.y, predictions] / costs.max())
        return rows.mean(predictions == rows.y)

    def score_in_words(self, model: str, basis: Basis) -> str:
        scores = self.scores[model]
        if basis == "ranking":
            return say("an AUC of {auc:.3f}", auc=self.rankings[model].auc.value)
        if basis == "cost":
            cost = scores.cost(np.asarray(self.task.costs))
            return say("a cost of {cost:,.4g} a row", cost=cost)
        return say("an accuracy of {accuracy}", accuracy=percent(scores.accuracy))

    def threshold(self, model: str) -> float | None:
        """The probability from which the model predicts the positive class, if there is one.

        A tuned threshold is the mean of the folds'.
        """
        decision = self.task.decision
        if tuned := self.chosen.get(model, {}).get("threshold"):
            return float(np.mean(tuned))
        if isinstance(decision.costs, tuple):
            miss, false_alarm = decision.costs
            return false_alarm / (miss + false_alarm)
        if decision.has_threshold or decision.costs is not None:
            return decision.threshold
        return 0.5 if len(self.classes) == 2 else None


@dataclass(frozen=True, eq=False)
class RegressionResult(EvaluationResult):
    is_regression: ClassVar[bool] = True

    task: RegressionTask

    @cached_property
    def scores(self) -> dict[str, NumberMetrics]:
        return self.totals.metrics.scores

    @cached_property
    def intervals(self) -> dict[str, dict[str, Interval]]:
        """The 95% intervals, by model and metric."""
        rows = self.tested
        return {
            name: score_intervals(rows.y, model, rows.weights, rows.groups, self.scores[name])
            for name, model in rows.by_model.items()
        }

    @cached_property
    def verdict(self) -> Verdict:
        return comparison.by_rmse(self.totals.metrics, self.tested)

    def is_clearly_worse(self, other: Self, model: str, basis: Basis, level: float) -> bool:
        """The RMSE must be higher, and the sizes of the errors must rank higher (Wilcoxon).

        A test of the RMSE itself would blame whichever rows happen to hold the largest outlier.
        """
        if self.scores[model].rmse <= (1 + comparison.MIN_GAP) * other.scores[model].rmse:
            return False
        sizes = self._error_sizes(model)
        other_sizes = other._error_sizes(model)
        pooled = np.sort(np.append(sizes, other_sizes))

        def mid_ranks(values: np.ndarray) -> np.ndarray:
            ends = pooled.searchsorted(values) + pooled.searchsorted(values, "right")
            return ends / (2 * len(pooled))

        mean_rank = self.tested.mean(mid_ranks(sizes))
        other_mean_rank = other.tested.mean(mid_ranks(other_sizes))
        return comparison.is_clearly_lower(other_mean_rank, mean_rank, level)

    def score_in_words(self, model: str, basis: Basis) -> str:
        return say("an RMSE of {rmse}", rmse=amount(self.scores[model].rmse))

    def worst_misses(self, model: str, limit: int) -> np.ndarray:
        """The positions, among the `tested` rows, of the model's largest errors."""
        sizes = self._error_sizes(model)
        largest = np.argsort(-sizes, kind="stable")[:limit]
        return largest[sizes[largest] > 0]

    def _error_sizes(self, model: str) -> np.ndarray:
        return np.abs(self.tested.by_model[model].errors(self.tested.y))
