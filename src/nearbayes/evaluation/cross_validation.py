"""Fitting models on some rows of a dataset, and testing them on others."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core import progress
from nearbayes.core.errors import InputError, notices_collected, notify
from nearbayes.core.messages import say
from nearbayes.core.runner import Runner
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.hashing import frame_hashes
from nearbayes.data.labels import match_classes
from nearbayes.data.schema import Column, Schema, sorted_levels
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.metrics import ClassPredictions
from nearbayes.evaluation.overlap import Overlap
from nearbayes.evaluation.results import ClassificationTask, EvaluationResult
from nearbayes.evaluation.splits import Split, SplitInputs, SplitOptions, warn_of_absent_classes
from nearbayes.evaluation.stricter import StricterTest
from nearbayes.evaluation.tested_rows import RunningTotals, TestedRows
from nearbayes.evaluation.whole_columns import class_codes
from nearbayes.models.decision import DecisionRule
from nearbayes.pipeline.audit import Auditor, StreamSummary
from nearbayes.pipeline.batches import RowBatch
from nearbayes.pipeline.dataset import ClassCounts, Dataset
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.fitting import ModelSpec
from nearbayes.pipeline.rules import DecisionOptions, UnreachableTarget

_LATEST_SHARE = 0.2

# Reads the test rows by the training schema. The list has the group and time columns, which the
# schema leaves out and which are read too if the test rows have them.
ReadTest = Callable[[Schema, list[Column]], Dataset]


class _FoldResult(NamedTuple):
    totals: RunningTotals
    chosen: dict[str, dict[str, float]]  # by model and setting
    fitted: dict[str, FittedModel]


class _ModelFailed(UnreachableTarget):
    """Its arguments are the message, and the name of the model that cannot be fitted as asked."""


class _FoldModels:
    """The models of one set of training rows. Each is fitted once, when it is first needed."""

    def __init__(self, auditor: Auditor, threads: int) -> None:
        self._auditor = auditor
        self._threads = threads
        self.fitted: dict[str, FittedModel] = {}
        # If the test rows took every row of the other classes, there is nothing to fit.
        self.sole_class = auditor.sole_class

    def fit(self, specs: Mapping[str, ModelSpec]) -> None:
        if self.sole_class is not None:
            return
        for name, spec in specs.items():  # First, since the others would be fitted in vain.
            if refusal := spec.refusal(self._auditor.audited(spec.kind.uses_missingness).schema):
                raise _ModelFailed(refusal, name)
        for name, spec in specs.items():
            if name not in self.fitted:
                self.fitted[name] = self._fit_one(name, spec)

    def _fit_one(self, name: str, spec: ModelSpec) -> FittedModel:
        training = self._auditor.audited(spec.kind.uses_missingness)
        try:
            # Notices from tuning a rule are dropped, or every fold would repeat them.
            with notices_collected() if spec.decision.tuned_flags else nullcontext():
                return spec.fit(training, self._threads)
        except UnreachableTarget as error:
            raise _ModelFailed(str(error), name) from None


@dataclass(frozen=True)
class Evaluator:
    """Compares models. The audit, tuning and the rule are redone on each fold's training rows."""

    models: Mapping[str, ModelSpec]
    overrides: ColumnOverrides = field(default_factory=ColumnOverrides)
    keeps_models: bool = False  # so that they can explain their predictions afterwards

    def cross_validate(
        self, dataset: Dataset, options: SplitOptions, runner: Runner | None = None
    ) -> EvaluationResult:
        """Test on folds or a hold-out. `runner` takes the folds of a table in memory side by side.

        A shuffled split keeps a repeating identifier and copies together, and a time stamp adds a
        test on the latest rows. An unshuffled one is just as the user asked.
        """
        with dataset.cached() as dataset:
            auditor = Auditor(dataset, self.overrides, advises_on_splits=not options.shuffle)
            audited = self._audited(auditor)
            inputs = SplitInputs.of(dataset, audited.schema, sorted_levels(audited.classes))
            if not options.shuffle:
                return self._on_folds(dataset, inputs, options, runner)
            group, time, _ = audited.dependence
            if group and dataset.design.group is None:
                inputs = inputs.grouped_by(dataset, group.name)
            if dataset.design.time is not None:
                return self._on_folds(dataset, inputs, options, runner)
            random_inputs = inputs
            if dataset.design.find_group:
                random_inputs = inputs.with_copies_together(dataset, audited.schema)
            result = self._on_folds(dataset, random_inputs, options, runner)
            if not time:
                return result
            return self._on_latest(dataset, inputs.ordered_by(dataset, time.name), options, result)

    def test_on(self, dataset: Dataset, read_test: ReadTest) -> EvaluationResult:
        """Train on all the rows. The test rows are read once their columns' kinds are known."""
        auditor = Auditor(dataset, self.overrides, advises_on_splits=False)
        audited = self._audited(auditor)
        group, time, _ = audited.dependence
        optional = [column for column in (group, time) if column]
        test = read_test(dataset.design.with_design_columns(audited.schema), optional)
        if not test.in_memory:
            StreamSummary.of(test).notify(test)
        training_counts = dataset.count_classes()
        test, test_counts = _with_training_spellings(test, training_counts.classes)
        classes = sorted_levels({*training_counts.classes, *test_counts.classes})
        training_weights = _class_weights(training_counts, classes)
        warn_of_absent_classes(
            classes, training_weights, _class_weights(test_counts, classes), None
        )
        overlap = Overlap.of(dataset, test, audited.schema, audited.dependence, classes)
        models = _FoldModels(auditor, dataset.runner.threads)

        def result_on(evaluator: Evaluator, rows: Dataset) -> EvaluationResult:
            def run(evaluator: Evaluator, task: ClassificationTask) -> Iterator[_FoldResult]:
                with progress.task(say("Evaluating")):
                    yield evaluator._test(models, rows, task, 0)

            return evaluator._result(dataset, classes, training_weights, None, run)

        result = result_on(self, test)
        if not overlap.rows:
            return result
        rest = None
        if overlap.rest.any():
            rest = result_on(self._only_those_in(result), test.subset(overlap.rest))
        return StricterTest(result, rest, overlap).leading_result()

    def _audited(self, auditor: Auditor) -> Dataset:
        """Give the errors and notices that `fit` would, once, rather than in every fold."""
        return auditor.audited(any(spec.kind.uses_missingness for spec in self.models.values()))

    def _only_those_in(self, result: EvaluationResult) -> "Evaluator":
        models = {name: spec for name, spec in self.models.items() if name in result.scores}
        return replace(self, models=models)

    def _on_folds(
        self,
        dataset: Dataset,
        inputs: SplitInputs,
        options: SplitOptions,
        runner: Runner | None = None,
    ) -> EvaluationResult:
        split = Split.of(inputs, options)
        map_folds = runner.map if runner and dataset.in_memory else map

        def run(evaluator: Evaluator, task: ClassificationTask) -> Iterator[_FoldResult]:
            run_fold = partial(evaluator._run_fold, dataset, split, task)
            with progress.task(say("Evaluating"), len(split)) as advance:
                for fold_result in map_folds(run_fold, range(len(split))):
                    yield fold_result
                    advance(1)

        result = self._result(dataset, inputs.classes, split.baseline_counts, options, run)
        return replace(result, design=inputs.design, copies=inputs.n_copies)

    def _on_latest(
        self,
        dataset: Dataset,
        inputs: SplitInputs,
        options: SplitOptions,
        ordinary: EvaluationResult,
    ) -> EvaluationResult:
        """The same models, trained on the earlier rows and tested on the latest."""
        options = replace(options, holdout=options.holdout or _LATEST_SHARE)
        try:
            with notices_collected() as notices:
                latest = self._only_those_in(ordinary)._on_folds(dataset, inputs, options)
        except InputError as error:
            time = inputs.design.time
            notify(say("The latest rows by {time} were not tested. {why}", time=time, why=error))
            return ordinary
        stricter = StricterTest(ordinary, latest)
        if stricter.leads:
            for notice in notices:
                notify(notice)
        return stricter.leading_result()

    def _result(
        self,
        dataset: Dataset,
        classes: tuple[str, ...],
        baseline_counts: np.ndarray,
        options: SplitOptions | None,
        run: Callable[["Evaluator", ClassificationTask], Iterable[_FoldResult]],
    ) -> EvaluationResult:
        """`run` goes through the folds. It starts again without a model that fails its target."""
        labels = np.array(classes, object)
        models = dict(self.models)
        for name, spec in self.models.items():
            if spec.decision.given:
                models[name] = spec._replace(
                    decision=spec.decision.by_label(labels, baseline_counts)
                )
        decision = next(
            (spec.decision for spec in models.values() if spec.decision.given), DecisionOptions()
        )
        task = ClassificationTask(classes, baseline_counts, decision)
        while True:
            try:
                folds = list(run(replace(self, models=models), task))
                break
            except _ModelFailed as failure:
                why, name = failure.args
                del models[name]
                if not models:
                    raise InputError(f"{name}: {why}") from None
                notify(say("Left out {model}. {why}", model=name, why=why))
        return EvaluationResult(
            target=str(dataset.schema.target),
            task=task,
            split_options=options,
            design=dataset.design,
            totals=reduce(add, (fold.totals for fold in folds)),
            chosen=_chosen_by_fold(folds),
            fold_models=[fold.fitted for fold in folds],
        )

    def _run_fold(
        self, dataset: Dataset, split: Split, task: ClassificationTask, fold: int
    ) -> _FoldResult:
        training_mask, test_mask = split.masks(fold)
        test = dataset.subset(test_mask)
        try:
            auditor = Auditor(dataset.subset(training_mask), self.overrides, quiet=True)
            models = _FoldModels(auditor, dataset.runner.threads)
            return self._test(models, test, task, fold, split.groups)
        except _ModelFailed:
            raise
        except InputError as error:
            raise InputError(
                say(
                    "With {tested:,} of {rows:,} rows set aside to test on: {mistake}",
                    tested=test.batches.n_rows,
                    rows=dataset.batches.n_rows,
                    mistake=error,
                )
            ) from error

    def _test(
        self,
        models: _FoldModels,
        test: Dataset,
        task: ClassificationTask,
        fold: int,
        groups: np.ndarray | None = None,
    ) -> _FoldResult:
        """Fit the models and test them. `groups` has an entry for each row of the whole table."""
        models.fit(self.models)
        fitted = {name: models.fitted[name] for name in self.models if name in models.fitted}
        sole_class = models.sole_class
        # The closure may be sent to workers, so it must not refer to the dataset and its runner.
        threads = test.runner.threads
        in_memory = test.in_memory

        def test_batch(batch: RowBatch) -> RunningTotals:
            by_model = {BASELINE: _baseline_predictions(task, len(batch))}
            for name, spec in self.models.items():
                if sole_class is None:
                    by_model[name] = _predictions(fitted[name], batch.X, task.classes, threads)
                else:
                    by_model[name] = _constant_predictions(task, sole_class, spec, len(batch))
            metadata = dict(batch.metadata)
            if groups is not None:
                metadata["groups"] = groups[batch.row_numbers]
            labels = class_codes(batch.y, task.classes)
            folds = np.full(len(batch), fold)
            rows = TestedRows(batch.row_numbers, folds, labels, by_model, metadata)
            return RunningTotals.of(rows, None if in_memory else frame_hashes(batch.X))

        return _FoldResult(
            totals=test.batches.map_reduce(say("Testing"), test_batch, add),
            chosen={name: _chosen_settings(model) for name, model in fitted.items()},
            fitted=fitted if self.keeps_models else {},
        )


def _with_training_spellings(test: Dataset, classes: np.ndarray) -> tuple[Dataset, ClassCounts]:
    """A test table's labels match as categories do, so that 1 finds 1.000000."""
    counts = test.count_classes()
    codes = match_classes(classes, counts.classes)
    respelled = np.where(codes < 0, counts.classes, classes[codes])
    test = test.relabelled(dict(zip(counts.classes, respelled, strict=True)))
    return test, counts._replace(classes=respelled)


def _class_weights(counts: ClassCounts, classes: tuple[str, ...]) -> np.ndarray:
    return np.bincount(class_codes(counts.classes.tolist(), classes), counts.weights, len(classes))


def _baseline_predictions(task: ClassificationTask, n_rows: int) -> ClassPredictions:
    prior = task.counts / task.counts.sum()
    predictions = np.full(n_rows, DecisionRule(costs=task.costs).decide(prior))
    return ClassPredictions(np.broadcast_to(prior, (n_rows, len(prior))), predictions)


def _constant_predictions(
    task: ClassificationTask, label: Any, spec: ModelSpec, n_rows: int
) -> ClassPredictions:
    is_label = np.broadcast_to(np.equal(task.classes, label), (n_rows, len(task.classes)))
    sets = is_label if spec.decision.coverage else None
    return ClassPredictions.of(is_label * 1.0)._replace(sets=sets)


def _predictions(
    fitted: FittedModel, X: Any, classes: tuple[str, ...], threads: int
) -> ClassPredictions:
    """Coded by the classes of the whole table, some of which the model may not have seen."""
    predictions = ClassPredictions.by_rule(fitted.responses(X, threads), fitted.rule)
    return predictions.recoded(class_codes(fitted.class_names, classes), len(classes))


def _chosen_settings(fitted: FittedModel) -> dict[str, float]:
    chosen: dict[str, float] = dict(fitted.model.chosen)
    rule = fitted.rule
    if rule is None or rule.threshold is None:
        return chosen
    was_tuned = rule.arguments.keys() & {"recall", "precision", "top"}
    if was_tuned:
        chosen["threshold"] = rule.threshold
    return chosen


def _chosen_by_fold(folds: list[_FoldResult]) -> dict[str, dict[str, list[float]]]:
    by_model: dict[str, dict[str, list[float]]] = {}
    for fold in folds:
        for model, settings in fold.chosen.items():
            for setting, value in settings.items():
                by_model.setdefault(model, {}).setdefault(setting, []).append(value)
    return by_model
