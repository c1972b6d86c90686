"""One fold: fitting the models to its training rows, and adding up their results on the others."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from operator import add
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core.errors import notices_collected
from nearbayes.core.messages import say
from nearbayes.core.processes import can_start_python
from nearbayes.core.runner import Runner
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.encoder import encode
from nearbayes.data.hashing import frame_hashes
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.splits import Split
from nearbayes.evaluation.tasks import ClassificationTask, EvaluationTask
from nearbayes.evaluation.tested_rows import RunningTotals, TestedRows
from nearbayes.evaluation.whole_columns import target_values
from nearbayes.pipeline.audit import Auditor
from nearbayes.pipeline.batches import RowBatch
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.fitting import ModelSpec
from nearbayes.pipeline.resources import memory_limit
from nearbayes.pipeline.rules import UnreachableTarget

_MAX_KEPT_CELLS = 10_000_000  # in the encoded rows of all the folds
# A generous estimate of what a process needs: a fixed part, and a multiple of the table's size.
_BYTES_PER_PROCESS = 500e6
_FIT_TO_TABLE_RATIO = 40


class FoldResult(NamedTuple):
    totals: RunningTotals
    chosen: dict[str, dict[str, float]]  # by model and setting
    fitted: dict[str, FittedModel]

    def beside(self, other: "FoldResult", task: EvaluationTask) -> "FoldResult":
        """With the results of other models on the same rows, none of which were sampled away."""
        rows = self.totals.sample.items
        rows = replace(rows, by_model=rows.by_model | other.totals.sample.items.by_model)
        totals = RunningTotals(task.metrics(rows), rows.sample(None))
        return FoldResult(totals, self.chosen | other.chosen, self.fitted | other.fitted)


class ModelFailed(UnreachableTarget):
    """Its arguments are the message, and the name of the model that cannot be fitted as asked."""


@dataclass(frozen=True, eq=False)
class FoldModels:
    """What is tested in one fold, by name."""

    constant: dict[str, Any]  # those that give every row one prediction, the baseline first
    fitted: dict[str, FittedModel]

    def test(
        self, test: Dataset, task: EvaluationTask, fold: int = 0, groups: np.ndarray | None = None
    ) -> FoldResult:
        """`groups` has an entry for each row of the whole table."""
        # The closure may be sent to workers, so it must not refer to the dataset and its runner.
        threads = test.runner.threads
        in_memory = test.in_memory

        def test_batch(batch: RowBatch) -> RunningTotals:
            first_row = np.zeros(len(batch), np.intp)
            by_model = {name: one.take(first_row) for name, one in self.constant.items()}
            for name, fitted in self.fitted.items():
                encoded = encode(batch.X, fitted.schema, threads)
                by_model[name] = task.predict(fitted, encoded, threads)
            metadata = dict(batch.metadata)
            if groups is not None:
                metadata["groups"] = groups[batch.row_numbers]
            y = target_values(batch.y, task.classes)
            rows = TestedRows(batch.row_numbers, np.full(len(batch), fold), y, by_model, metadata)
            sample = rows.sample(None if in_memory else frame_hashes(batch.X))
            return RunningTotals(task.metrics(rows), sample)

        return FoldResult(
            totals=test.batches.map_reduce(say("Testing"), test_batch, add),
            chosen={name: _chosen_settings(model) for name, model in self.fitted.items()},
            fitted=self.fitted,
        )


@dataclass(frozen=True, eq=False)
class FoldFitter:
    """Fits models to one set of training rows. They share its audit."""

    training: Dataset
    auditor: Auditor  # of those rows
    threads: int
    fitted: dict[str, FittedModel] = field(default_factory=dict)  # Each is fitted only once.

    def models(self, specs: Mapping[str, ModelSpec], task: EvaluationTask) -> FoldModels:
        constant: dict[str, Any] = {BASELINE: task.baseline(self.training)}
        sole_class = self.auditor.sole_class
        if sole_class is not None and isinstance(task, ClassificationTask):
            # The test rows took every row of the other classes, so there is nothing to fit.
            for name, spec in specs.items():
                constant[name] = task.certain_of(sole_class, spec.decision)
            return FoldModels(constant, {})
        for name, spec in specs.items():  # First, since the others would be fitted in vain.
            if refusal := spec.refusal(self._audited(spec).schema):
                raise ModelFailed(refusal, name)
        for name, spec in specs.items():
            if name not in self.fitted:
                self.fitted[name] = self._fit(name, spec)
        return FoldModels(constant, {name: self.fitted[name] for name in specs})

    def _audited(self, spec: ModelSpec) -> Dataset:
        return self.auditor.audited(spec.kind.uses_missingness)

    def _fit(self, name: str, spec: ModelSpec) -> FittedModel:
        training = self._audited(spec)
        try:
            # Notices from tuning a rule or intervals are dropped, or every fold would repeat them.
            quietly = notices_collected() if spec.decision.tuned_flags else nullcontext()
            with quietly:
                fitted = spec.fit(training, self.threads)
            if training.schema.is_regression:
                with notices_collected():
                    fitted.interval_model(self.threads)
        except UnreachableTarget as error:
            raise ModelFailed(str(error), name) from None
        return fitted


@dataclass(frozen=True, eq=False)
class SplitFitters:
    """A fitter for each fold. They are kept from one model to the next, unless they are large."""

    dataset: Dataset
    split: Split
    overrides: ColumnOverrides
    _kept: dict[int, FoldFitter] = field(default_factory=dict)

    @classmethod
    def of(cls, dataset: Dataset, split: Split, overrides: ColumnOverrides) -> "SplitFitters":
        """Of a table in memory they hold the rows alone, as they may be sent to other processes."""
        stream = dataset.batches
        if dataset.in_memory:
            batches = list(stream)
            stream = replace(stream, tasks=lambda: batches, batches_of=lambda batch: [batch])
        return cls(Dataset(dataset.schema, design=dataset.design, stream=stream), split, overrides)

    def of_fold(self, fold: int, threads: int) -> tuple[FoldFitter, Dataset]:
        """With the fold's test rows. A table in memory is worked on with these threads."""
        dataset = self.dataset
        if dataset.in_memory:
            dataset = replace(dataset, stream=replace(dataset.batches, runner=Runner(threads)))
        training_mask, test_mask = self.split.masks(fold)
        fitter = self._kept.get(fold)
        if fitter is None:
            training = dataset.subset(training_mask)
            fitter = FoldFitter(training, Auditor(training, self.overrides, quiet=True), threads)
        if self._is_small:
            self._kept[fold] = fitter
        # With no models of its own, so that each is freed once it has been tested.
        return replace(fitter, threads=threads, fitted={}), dataset.subset(test_mask)

    @property
    def _is_small(self) -> bool:
        n_cells = (self.dataset.batches.n_rows or 0) * len(self.dataset.schema.inputs)
        return self.dataset.in_memory and len(self.split) * n_cells <= _MAX_KEPT_CELLS

    @property
    def n_processes(self) -> int:
        """As many as fit in half the memory. A large table or an encoder keeps threads busy."""
        if not self._is_small or self.overrides.encoder is not None or not can_start_python():
            return 1
        needed = _BYTES_PER_PROCESS + _FIT_TO_TABLE_RATIO * self.dataset.frame.estimated_size()
        most = min(self.dataset.runner.threads, len(self.split))
        return int(np.clip(memory_limit() / 2 / needed, 1, most))


def by_setting(folds: list[FoldResult]) -> dict[str, dict[str, list[float]]]:
    """By model and setting: what it chose in each fold."""
    by_model: dict[str, dict[str, list[float]]] = {}
    for fold in folds:
        for model, settings in fold.chosen.items():
            for setting, value in settings.items():
                by_model.setdefault(model, {}).setdefault(setting, []).append(value)
    return by_model


def _chosen_settings(fitted: FittedModel) -> dict[str, float]:
    chosen: dict[str, float] = dict(fitted.model.chosen)
    rule = fitted.rule
    if rule is None or rule.threshold is None:
        return chosen
    was_tuned = rule.arguments.keys() & {"recall", "precision", "top"}
    if was_tuned:
        chosen["threshold"] = rule.threshold
    return chosen
