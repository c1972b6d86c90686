"""What an evaluation found."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nearbayes.core.messages import say
from nearbayes.data.design import Design
from nearbayes.evaluation import comparison
from nearbayes.evaluation.comparison import BASELINE, Verdict
from nearbayes.evaluation.metrics import ClassMetrics
from nearbayes.evaluation.ranking import Ranking
from nearbayes.evaluation.splits import SplitOptions
from nearbayes.evaluation.tested_rows import RunningTotals, TestedRows
from nearbayes.pipeline.costs import cost_matrix
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.rules import DecisionOptions

if TYPE_CHECKING:
    from nearbayes.evaluation.stricter import StricterTest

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
        has_ranking_rule = self.decision.recall or self.decision.precision or self.decision.top
        return bool(positive_share < _RARE_SHARE or has_ranking_rule)


@dataclass(frozen=True, eq=False)
class EvaluationResult:
    target: str
    task: ClassificationTask
    split_options: SplitOptions | None  # None if the test rows came from a table of their own
    design: Design  # that the split obeyed, whether the user gave it or the audit found it
    totals: RunningTotals
    chosen: dict[str, dict[str, list[float]]]  # by model and setting: what it chose in each fold
    fold_models: list[dict[str, FittedModel]]  # by fold and model, if they were kept
    copies: int = 0  # rows that the split kept together with a copy of theirs
    stricter: "StricterTest | None" = None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.task.classes

    @cached_property
    def tested(self) -> TestedRows:
        """In the table's order."""
        rows = self.totals.sample.items
        return rows[np.argsort(rows.row_numbers)]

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

    @property
    def includes_overlap(self) -> bool:
        """Whether some of the scored rows overlap the training rows."""
        return bool(self.stricter and self.stricter.overlap and not self.stricter.leads)

    @property
    def method(self) -> str:
        """What was tested, in a sentence or two."""
        n_rows = self.scores[BASELINE].rows
        n_ranked = len(self.tested.labels)
        facts = {"target": self.target, "rows": n_rows, "how": self._split_in_words()}
        if self.includes_overlap:
            sentences = [say("Predicting {target} for {rows:,} rows ({how}).", **facts)]
        else:
            sentences = [say("Predicting {target} for {rows:,} unseen rows ({how}).", **facts)]
        if "weights" in self.tested.metadata:  # Test rows may have none, though training did.
            sentences.append(say("Percentages are weighted, and counts are of rows."))
        if n_ranked < n_rows:
            sentences.append(say("Ranking is scored on a sample of {rows:,}.", rows=n_ranked))
        return " ".join(sentences)

    def _split_in_words(self) -> str:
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
        if is_plain and (options.shuffle or not options.holdout):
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
