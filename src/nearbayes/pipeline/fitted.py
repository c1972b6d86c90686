"""A fitted model with all that it needs to predict, as the commands and the estimators use it."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from nearbayes.core.codes import UNSEEN
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.encoder import encode
from nearbayes.data.labels import class_code
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.data.summary.table import TableSummary
from nearbayes.models.decision import DecisionRule, decide
from nearbayes.models.description import Description, DescriptionContext
from nearbayes.models.intervals.model import IntervalModel
from nearbayes.models.points import PointScale
from nearbayes.models.protocol import Model, Predictions
from nearbayes.monitor.drift.reference import DriftReference
from nearbayes.monitor.monitor import Monitor
from nearbayes.pipeline.intervals import LazyIntervals, notify_if_unguaranteed
from nearbayes.pipeline.predictions import Assessment, Reasons, blanked
from nearbayes.pipeline.reasons import checked_count, reason_codes
from nearbayes.pipeline.rules import DecisionOptions, require_classes


@dataclass(frozen=True, eq=False)
class FittedModel:
    """The schema encodes rows, the model scores them, the rule decides and the monitor flags.

    For a numeric target there are no classes and no rule, and each prediction has an interval.
    """

    schema: Schema
    classes: np.ndarray  # sorted, in the type that the labels were given
    model: Model
    monitor: Monitor = field(default_factory=Monitor)
    rule: DecisionRule | None = None
    arguments: dict[str, Any] = field(default_factory=dict)  # of the estimator, if one fitted it
    coverage: float | None = None  # of the intervals; None for classes
    intervals: LazyIntervals = field(default_factory=LazyIntervals)

    @property
    def class_names(self) -> list[str]:
        """The classes as text, for showing and writing."""
        return [str(label) for label in self.classes]

    @property
    def positive(self) -> int | None:
        """The code of the class that was named, or else of the rarer of two."""
        if self.schema.is_regression:
            return None
        if self.rule and self.rule.positive is not None:
            return self.rule.positive
        return DecisionOptions().positive_code(self.classes, self.model.class_counts)

    def responses(self, X: object, threads: int = 1) -> np.ndarray:
        return self.model.responses(encode(X, self.schema, threads), threads)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return decide(probabilities, self.rule)

    def predict(self, X: object, threads: int = 1) -> np.ndarray:
        """Numbers, or labels, which are blank where the rule gives no answer."""
        responses = self.responses(X, threads)
        if self.schema.is_regression:
            return responses[:, 0]
        labels = self.classes[self.decide(responses)]
        answered = self.rule.answered(responses) if self.rule else None
        return labels if answered is None else blanked(labels, ~answered)

    def predict_interval(self, X: object, threads: int = 1) -> np.ndarray:
        return self.with_intervals(encode(X, self.schema, threads), threads)[1]

    def with_intervals(self, rows: Rows, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """The predicted numbers, and their (rows, 2) intervals."""
        output = self.model.predict(rows, None, threads)
        return output.responses[:, 0], self._bounds(rows, output, threads)

    def interval_model(self, threads: int = 1) -> IntervalModel:
        assert self.coverage is not None, "Only a numeric target has intervals."
        return self.intervals.get(self, self.monitor.sample, self.coverage, threads)

    def assess(self, X: object, threads: int = 1, reasons: object = None) -> Assessment:
        """`reasons` is how many reason codes to add."""
        return self.assess_rows(encode(X, self.schema, threads), threads, reasons)

    def assess_rows(self, rows: Rows, threads: int, reasons: object = None) -> Assessment:
        n_reasons = 0 if reasons is None else checked_count(self, reasons)
        output = self.model.predict(rows, self.rule, threads)
        if self.schema.is_regression:
            intervals = self._bounds(rows, output, threads)
            assessment = Assessment.of_numbers(output.responses[:, 0], intervals)
        else:
            assessment = Assessment.of_classes(output.responses, self.rule)
        flags = self.monitor.flags(self, rows, output, assessment.predictions, threads)
        if n_reasons:
            codes = reason_codes(self, rows, output.responses, n_reasons, threads)
            names = [column.name for column in self.schema.encoded_columns]
            assessment = replace(assessment, reasons=Reasons(codes, names))
        return replace(assessment, flags=flags)

    def novelty(self, X: object, threads: int = 1) -> np.ndarray:
        return self.monitor.novelty(self, encode(X, self.schema, threads), threads)

    def training_summary(self, threads: int = 1) -> TableSummary:
        return self.monitor.bounds(self, threads).summary

    def drift_reference(self, threads: int = 1) -> DriftReference:
        return self.monitor.reference(self, threads)

    def describe(self) -> Description:
        context = DescriptionContext(
            schema=self.schema,
            classes=self.class_names,
            summary=self.training_summary(),
            top_words=self.monitor.top_words(self),
            rule=self.rule,
            coverage=self.coverage,
        )
        return self.model.describe(context)

    def at_threshold(self, threshold: float | None, positive: object = None) -> "FittedModel":
        """A copy whose decision rule is this threshold. Its prediction sets and points stay."""
        if threshold is None:
            return self
        require_classes(self.schema, "--threshold")
        rule = self.rule or DecisionRule()
        if positive is None and rule.positive is not None:
            positive = self.classes.tolist()[rule.positive]
        options = DecisionOptions(positive, threshold)
        code = options.positive_code(self.classes, self.model.class_counts)
        rule = DecisionRule(code, options.threshold, cutoffs=rule.cutoffs, points=rule.points)
        return replace(self, rule=rule)

    def with_positive(self, label: object) -> "FittedModel":
        """A copy whose points and reason codes are for this class, if one is given."""
        if label is None:
            return self
        require_classes(self.schema, "--positive")
        code = class_code(self.classes, label, "--positive")
        rule = self.rule or DecisionRule()
        if rule.threshold is not None and code != rule.positive:
            raise InputError(
                say(
                    "This model's threshold is for {label}. To name another class with --positive, "
                    "give `predict` a --threshold too, or fit again.",
                    label=self.class_names[rule.positive or 0],
                )
            )
        return replace(self, rule=replace(rule, positive=code))

    def with_points(self, given: object, positive: object = None) -> "FittedModel":
        """A copy that scores each row on this scale of points, if one is given."""
        if given is None:
            return self
        require_classes(self.schema, "--points")
        options = DecisionOptions(points=given)
        rule = self.with_positive(positive).rule or DecisionRule()
        code = rule.positive
        if code is None:
            code = options.positive_code(self.classes, self.model.class_counts)
        return replace(self, rule=replace(rule, positive=code, points=PointScale(*options.points)))

    def at_coverage(self, coverage: float | None) -> "FittedModel":
        """A copy whose intervals have this coverage, if one is given."""
        if coverage is None:
            return self
        if not self.schema.is_regression:
            raise InputError(
                say("The coverage of prediction sets is fixed by `fit`. Give --coverage there.")
            )
        coverage = DecisionOptions(coverage=coverage).coverage
        if self.intervals.known and coverage:
            notify_if_unguaranteed(self.intervals.known, coverage)
        return replace(self, coverage=coverage)

    def with_encoder_at(self, name: object) -> "FittedModel":
        """With its encoder taken from this name or folder, if one is given."""
        if name is None:
            return self
        if self.schema.encoder is None:
            raise InputError(
                say("This model was fitted without an encoder. Drop --encoder (encoder=).")
            )
        return replace(self, schema=self.schema.with_encoder(self.schema.encoder.found_at(name)))

    def finalized(self, threads: int = 1) -> "FittedModel":
        """With its monitor and intervals computed, to be saved or sent to workers."""
        if self.schema.is_regression:
            self.interval_model(threads)
        return replace(self, monitor=self.monitor.finalized(self, threads))

    def without_unused_levels(self) -> "FittedModel":
        """Forget the levels that the model does not use, since one may identify a person."""
        pruned = self.model.pruned()
        if pruned is None:
            return self
        model, masks = pruned
        narrowed = {
            column.name: replace(column, levels=tuple(compress(column.levels, mask)))
            for column, mask in zip(self.schema.category_columns, masks, strict=True)
        }
        columns = tuple(narrowed.get(column.name, column) for column in self.schema.columns)
        schema = replace(self.schema, columns=columns)
        level_maps = [np.where(mask, np.cumsum(mask) - 1, UNSEEN) for mask in masks]
        monitor = self.monitor.with_levels(level_maps, schema)
        intervals = self.intervals
        if intervals.known:
            n_numbers = len(schema.number_columns)
            intervals = LazyIntervals(intervals.known.with_levels(masks, n_numbers))
        return replace(self, schema=schema, model=model, monitor=monitor, intervals=intervals)

    def _bounds(self, rows: Rows, output: Predictions, threads: int) -> np.ndarray:
        assert self.coverage is not None
        return self.interval_model(threads).bounds(rows, output, self.coverage)

    def __getstate__(self) -> dict[str, Any]:
        """A model that keeps no training rows takes no sample of them into a pickle."""
        if self.schema.is_regression:  # A pickle loses the groups and cells that they need.
            self.interval_model()
        if self.model.keeps_rows or self.monitor.sample is None:
            return vars(self)
        return vars(self.finalized())
