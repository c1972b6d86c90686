"""A second, stricter test of the same models, which leads the results if they do clearly worse.

It is on the latest rows of a table that has a time stamp, or on the rows of a test table that do
not overlap the training rows.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from nearbayes.core.messages import say
from nearbayes.evaluation.comparison import Basis
from nearbayes.evaluation.overlap import Overlap
from nearbayes.evaluation.results import ClassificationResult, EvaluationResult

_SIGNIFICANCE = 0.01
_MIN_ROWS = 10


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
        """Whether the strict score is clearly worse."""
        if not self.strict or self.strict.scores[self._model].rows < _MIN_ROWS:
            return False
        return self.strict.is_clearly_worse(self.ordinary, self._model, self._basis, _SIGNIFICANCE)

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
        if basis != "ranking" or not isinstance(self.strict, ClassificationResult):
            return basis
        return "accuracy" if math.isnan(self.strict.rankings[self._model].auc.value) else basis

    def _figures(self, strict: EvaluationResult) -> dict[str, object]:
        return {
            "model": self._model,
            "rows": strict.scores[self._model].rows,
            "strict": strict.score_in_words(self._model, self._basis),
            "ordinary": self.ordinary.score_in_words(self._model, self._basis),
        }
