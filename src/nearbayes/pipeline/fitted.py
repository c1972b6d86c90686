"""A fitted model with all that it needs to predict, as the commands and the estimators use it."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from nearbayes.core.codes import UNSEEN
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.encoder import encode
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.data.summary.table import TableSummary
from nearbayes.models.decision import DecisionRule, decide
from nearbayes.models.description import Description, DescriptionContext
from nearbayes.models.protocol import Model
from nearbayes.monitor.drift.reference import DriftReference
from nearbayes.monitor.monitor import Monitor
from nearbayes.pipeline.predictions import Assessment
from nearbayes.pipeline.rules import DecisionOptions


@dataclass(frozen=True, eq=False)
class FittedModel:
    """The schema encodes rows, the model scores them, the rule decides and the monitor flags."""

    schema: Schema
    classes: np.ndarray  # sorted, in the type that the labels were given
    model: Model
    monitor: Monitor = field(default_factory=Monitor)
    rule: DecisionRule | None = None
    arguments: dict[str, Any] = field(default_factory=dict)  # of the estimator, if one fitted it

    @property
    def class_names(self) -> list[str]:
        """The classes as text, for showing and writing."""
        return [str(label) for label in self.classes]

    def responses(self, X: object, threads: int = 1) -> np.ndarray:
        return self.model.responses(encode(X, self.schema, threads), threads)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return decide(probabilities, self.rule)

    def predict(self, X: object, threads: int = 1) -> np.ndarray:
        return self.classes[self.decide(self.responses(X, threads))]

    def assess(self, X: object, threads: int = 1) -> Assessment:
        return self.assess_rows(encode(X, self.schema, threads), threads)

    def assess_rows(self, rows: Rows, threads: int) -> Assessment:
        output = self.model.predict(rows, self.rule, threads)
        predictions = self.decide(output.responses)
        flags = self.monitor.flags(self, rows, output, predictions, threads)
        sets = self.rule.sets(output.responses) if self.rule else None
        return Assessment(predictions, output.responses, flags, sets)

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
        )
        return self.model.describe(context)

    def at_threshold(self, threshold: float | None, positive: object = None) -> "FittedModel":
        """A copy whose decision rule is this threshold. Its prediction sets stay."""
        if threshold is None:
            return self
        rule = self.rule or DecisionRule()
        if positive is None and rule.positive is not None:
            positive = self.classes.tolist()[rule.positive]
        options = DecisionOptions(positive, threshold)
        code = options.positive_code(self.classes, self.model.class_counts)
        return replace(self, rule=DecisionRule(code, options.threshold, cutoffs=rule.cutoffs))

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
        """With its monitor computed and rid of training rows, to be saved or sent to workers."""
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
        return replace(self, schema=schema, model=model, monitor=monitor)

    def __getstate__(self) -> dict[str, Any]:
        """A model that keeps no training rows takes no sample of them into a pickle."""
        if self.model.keeps_rows or self.monitor.sample is None:
            return vars(self)
        return vars(self.finalized())
