"""From an audited dataset to a fitted model with its decision rule."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.runner import Runner
from nearbayes.data.design import Design
from nearbayes.data.labels import class_code
from nearbayes.data.schema import Schema
from nearbayes.data.target import Task
from nearbayes.models.intervals import DEFAULT_COVERAGE
from nearbayes.models.out_of_fold import OutOfFold
from nearbayes.models.protocol import Model, Settings
from nearbayes.monitor.drift.sample import SampledStream
from nearbayes.monitor.monitor import Monitor
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.quantile_mapping import mapped_out_of_fold
from nearbayes.pipeline.resources import needs_memory
from nearbayes.pipeline.rules import DecisionOptions, UnreachableTarget


class ModelSpec(NamedTuple):
    """A model to fit. Settings that go by column or by label wait until those are known."""

    kind: type[Settings]
    settings_for: Callable[[Schema, np.ndarray], Settings]
    decision: DecisionOptions = DecisionOptions()

    @classmethod
    def of(cls, settings: Settings, options: DecisionOptions | None = None) -> "ModelSpec":
        return cls(type(settings), lambda schema, classes: settings, options or DecisionOptions())

    def fit(self, dataset: Dataset, threads: int, folder: Path | None = None) -> FittedModel:
        """A model that keeps its rows in files, and not in memory, puts them in `folder`."""
        if refusal := self.refusal(dataset.schema):
            raise InputError(refusal)
        # A mistake in the options is reported before the work, not after it.
        self.decision.check_task(dataset.schema)
        if self.decision.given and not dataset.schema.is_regression:
            self.decision.by_label(dataset.classes, np.ones(len(dataset.classes)))
        settings = self.settings(dataset)
        if dataset.in_memory:
            model = settings.fit(dataset.examples, threads)
            monitor = Monitor.of(dataset.examples, dataset.schema, model, threads)
        else:
            stream = SampledStream(dataset, dataset.schema)
            model = settings.fit_stream(stream, folder)
            monitor = Monitor.of_stream(stream, model, threads)
        fitted = FittedModel(dataset.schema, dataset.classes, model, monitor)
        for notice in model.notices(dataset.schema, fitted.class_names):
            notify(notice)
        fitted = self.with_rule(fitted, dataset, threads)
        if not dataset.in_memory:  # Every pass over the rows has been made, so the workers may go.
            fitted = replace(fitted, model=model.with_runner(Runner()))
        # Levels are pruned last, because the rule is tuned on rows that are coded with them all.
        return fitted.without_unused_levels()

    def settings(self, dataset: Dataset) -> Settings:
        """For this audited table. An option that does not suit it is an error."""
        positive = self.decision.positive
        code = None if positive is None else class_code(dataset.classes, positive, "--positive")
        return self.settings_for(dataset.schema, dataset.classes).for_table(dataset.schema, code)

    def refusal(self, schema: Schema) -> str | None:
        """Why this kind of model cannot learn from this table, if it cannot."""
        if schema.is_regression and not self.kind.can_regress:
            return say(
                "The {model} model predicts classes, but the target is a number. Choose another "
                "model, or give --task classify if the numbers stand for classes.",
                model=self.kind.name,
            )
        return self.kind.refusal(schema)

    def with_rule(self, fitted: FittedModel, dataset: Dataset, threads: int) -> FittedModel:
        """With its decision rule or, for a numeric target, with the coverage of its intervals."""
        if dataset.schema.is_regression:
            fitted = replace(fitted, coverage=self.decision.coverage or DEFAULT_COVERAGE)
            if not fitted.model.keeps_rows:  # Now, before any of its levels are pruned.
                fitted.interval_model(threads)
            return fitted
        if not self.decision.given:
            return fitted

        def validation() -> OutOfFold[Model]:
            if not dataset.in_memory:
                raise needs_memory(say("This rule"))
            for_sets = self.decision.coverage is not None
            return mapped_out_of_fold(fitted.model, dataset.examples, threads, for_sets=for_sets)

        try:
            rule = self.decision.fit_rule(fitted.classes, fitted.model.class_counts, validation)
        except UnreachableTarget:
            finer = fitted.model.with_fewer_ties()
            if finer is None:
                raise
            return self.with_rule(replace(fitted, model=finer), dataset, threads)
        return replace(fitted, rule=rule)

    def option_needing_memory(self, design: Design, task: Task = "classify") -> str | None:
        """The flag, if any, for which this model needs all its rows in memory."""
        flags = self.decision.tuned_flags if task == "classify" else []
        if self.kind.bytes_per_cell:  # Rows in shards have no groups, times or weights.
            flags += [flag for flag, name in design.by_option.items() if name is not None]
        return flags[0] if flags else None
