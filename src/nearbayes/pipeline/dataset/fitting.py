"""From a labelled table to a classifier, whether the table is held whole or streams."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.runner import Result, Runner
from nearbayes.data.audit.dependence import Dependence
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.audit.target import check_target
from nearbayes.data.design import Design, zero_weights_error
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Shape
from nearbayes.data.schema import Schema
from nearbayes.models.protocol import Model, Settings
from nearbayes.monitor.drift.memory import Memory, SampledStream
from nearbayes.pipeline.aims import Aim
from nearbayes.pipeline.dataset.memory import needs_memory
from nearbayes.pipeline.dataset.outline import Outline, audit_file
from nearbayes.pipeline.dataset.parts import Parts
from nearbayes.pipeline.fitted import Classifier
from nearbayes.pipeline.out_of_fold import Unseen
from nearbayes.pipeline.pruning import pruned
from nearbayes.pipeline.training import Training, audited, prepare, require_two_classes


class Candidate(NamedTuple):
    """A model to fit. Settings that go by column or by label wait until those are known."""

    kind: type[Settings]
    settings_for: Callable[[Schema, np.ndarray], Settings]
    aim: Aim = Aim()

    @classmethod
    def of(cls, settings: Settings, aim: Aim | None = None) -> "Candidate":
        return cls(type(settings), lambda schema, classes: settings, aim or Aim())

    def fit(self, training: "Training | Streamed", threads: int) -> Classifier:
        if self.aim.given:  # A mistake in it is found before the work.
            self.aim.settled(training.classes, np.ones(len(training.classes)))
        fitted = training.fit(self.settings_for(training.schema, training.classes), threads)
        # Last, because the rule is set on rows that are coded with all the levels.
        return pruned(self.ruled(fitted, training, threads))

    def ruled(
        self, fitted: Classifier, training: "Training | Streamed", threads: int
    ) -> Classifier:
        if not self.aim.given:
            return fitted
        model = fitted.model
        rule = self.aim.rule(
            fitted.classes, model.class_counts, lambda: training.unseen(model, threads)
        )
        return replace(fitted, rule=rule)

    def obstacle(self, design: Design) -> str | None:
        """The option, if any, for which this model needs all its rows in memory."""
        options = design.by_option.items()
        by_row = [flag for flag, name in options if name is not None and self.kind.bytes_per_cell]
        return next(iter([*self.aim.targets, *by_row]), None)


@dataclass(frozen=True)
class Streamed:
    """A `Training` that stays in its parts. It is the `Stream` that a model is fitted to."""

    parts: Parts
    outline: Outline
    folder: Path | None = None  # for the model's files

    @property
    def schema(self) -> Schema:
        return self.outline.schema

    @property
    def classes(self) -> np.ndarray:
        return self.outline.classes.labels

    @property
    def dependence(self) -> Dependence:
        return self.outline.dependence

    @property
    def shape(self) -> Shape:
        return self.schema.shape(len(self.classes))

    @property
    def runner(self) -> Runner:
        return self.parts.runner

    def fold(
        self, label: str, measure: Callable[[Examples], Result], merge: Callable[..., Result]
    ) -> Result:
        outline, threads = self.outline, self.runner.threads
        return self.parts.fold(
            label, lambda part: measure(outline.encoded(part, threads)), merge, takes_codes=True
        )

    def unseen(self, model: Model, threads: int) -> Unseen:
        raise needs_memory(say("This rule"))

    def fit(self, settings: Settings, threads: int) -> Classifier:
        stream = SampledStream(self, self.schema)
        model = settings.fit_stream(stream, self.folder)
        domain = model.domain(threads).with_horizons(self.schema)  # While the workers are at hand.
        memory = Memory(sample=stream.sample).rehearsed(model, threads)
        model = model.worked_by(Runner())
        return Classifier(self.schema, self.classes, model, {}, domain, memory)


class Fitter:
    """Audits a table's columns and fits to it. Unless `quiet`, it gives every error and notice."""

    def __init__(
        self,
        parts: Parts,
        overrides: ColumnOverrides,
        quiet: bool = False,
        advises_on_splits: bool = True,
    ) -> None:
        self._advises_on_splits = advises_on_splits
        self._parts, self._overrides, self._quiet = parts, overrides, quiet
        self._audits: dict[bool, Training | Outline] = {}
        self.whole = whole_training(parts) if parts.in_memory else None
        if self.whole and not quiet:
            require_two_classes(self.whole.classes)
            examples = self.whole.examples
            counts = np.bincount(examples.labels)
            check_target(
                self.whole.schema, examples.rows, self.whole.classes, counts, overrides.categorical
            )

    def audited(self, blank_is_level: bool, folder: Path | None = None) -> Training | Streamed:
        """The first audit gives the notices. Each is made once, for all the models."""
        parts, overrides, quiet = self._parts, self._overrides, self._quiet or bool(self._audits)
        if blank_is_level not in self._audits:
            audit = partial(audited, self._with_texts) if self.whole else partial(audit_file, parts)
            self._audits[blank_is_level] = audit(
                overrides,
                blank_is_level=blank_is_level,
                quiet=quiet,
                advises_on_splits=self._advises_on_splits,
            )
        found = self._audits[blank_is_level]
        return Streamed(parts, found, folder) if isinstance(found, Outline) else found

    @cached_property
    def _with_texts(self) -> Training:
        """So that they are tokenised once."""
        assert self.whole
        return self.whole.with_texts(self._overrides)

    def fit(self, candidate: Candidate, folder: Path | None = None) -> Classifier:
        training = self.audited(candidate.kind.uses_missingness, folder)
        return candidate.fit(training, self._parts.runner.threads)


def whole_training(parts: Parts) -> Training:
    """Every column of a table that is in memory, encoded."""
    (batch,), read = parts, parts.schema
    if not read.inputs:
        raise InputError(
            say(
                "The table has one column, {target!r}, so nothing to learn from. If it should "
                "have more, name the character between them with --separator.",
                target=read.target,
            )
        )
    if parts.design.weight and not len(batch):
        raise zero_weights_error()
    weights, groups, times = map(batch.beside.get, ("weights", "groups", "times"))
    training = prepare(
        batch.X,
        batch.y,
        sample_weight=weights,
        groups=groups,
        times=times,
        threads=parts.runner.threads,
    )
    numbers = np.asarray(batch.row_numbers, np.int64)
    places = None if numbers[-1] < len(batch) else numbers
    examples = replace(training.examples, row_numbers=places, owns_data=True)
    return Training(
        replace(read, columns=training.schema.columns), training.classes, examples, parts.design
    )
