"""Fitting models on some rows of a dataset, and testing them on others."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add

import numpy as np

from nearbayes import kernels
from nearbayes.core import progress
from nearbayes.core.errors import InputError, notices_collected, notify
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import join_with_and
from nearbayes.core.reuse import reusing
from nearbayes.core.runner import Runner
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.labels import match_classes
from nearbayes.data.schema import Column, Schema, sorted_levels
from nearbayes.evaluation.fold_scheduling import scheduled
from nearbayes.evaluation.fold_testing import (
    FoldFitter,
    FoldResult,
    ModelFailed,
    SplitFitters,
    by_setting,
)
from nearbayes.evaluation.overlap import Overlap
from nearbayes.evaluation.results import EvaluationResult
from nearbayes.evaluation.splits import Split, SplitInputs, SplitOptions, warn_of_absent_classes
from nearbayes.evaluation.stricter import StricterTest
from nearbayes.evaluation.tasks import ClassificationTask, EvaluationTask, RegressionTask
from nearbayes.evaluation.whole_columns import class_codes
from nearbayes.pipeline.audit import Auditor, StreamSummary
from nearbayes.pipeline.dataset import ClassCounts, Dataset
from nearbayes.pipeline.fitting import ModelSpec
from nearbayes.pipeline.rules import DecisionOptions

_LATEST_SHARE = 0.2
_NUMPY_SECONDS_PER_ROW = 4e-5  # to fit kNN, the quickest of the models that hold their rows

# Reads the test rows by the training schema. The list has the group and time columns, which the
# schema leaves out and which are read too if the test rows have them.
ReadTest = Callable[[Schema, list[Column]], Dataset]
# Fits the models of these names in every fold, and tests them.
_RunFolds = Callable[[Sequence[str]], Iterable[FoldResult]]


@dataclass(frozen=True)
class Evaluator:
    """Compares models. The audit, tuning and the rule are redone on each fold's training rows."""

    models: Mapping[str, ModelSpec]
    overrides: ColumnOverrides = field(default_factory=ColumnOverrides)
    keeps_models: bool = False  # so that they can explain their predictions afterwards
    are_defaults: bool = False  # whether the user named no model, and so gets all that suit
    reports_progress: bool = True  # whether to remark on each model's score as it is known

    def suited_to(self, schema: Schema) -> "Evaluator":
        """Without the default models that cannot predict this kind of target."""
        if not (self.are_defaults and schema.is_regression):
            return self
        models = {name: spec for name, spec in self.models.items() if spec.kind.can_regress}
        return replace(self, models=models)

    def cross_validate(
        self, dataset: Dataset, options: SplitOptions, runner: Runner | None = None
    ) -> EvaluationResult:
        """Test on folds or a hold-out. A remote `runner` takes the folds of a table in memory.

        A shuffled split keeps a repeating identifier and copies together, and a time stamp adds a
        test on the latest rows. An unshuffled one is just as the user asked.
        """
        self._check_task(dataset.schema)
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
        self._check_task(dataset.schema)
        auditor = Auditor(dataset, self.overrides, advises_on_splits=False)
        audited = self._audited(auditor)
        group, time, _ = audited.dependence
        optional = [column for column in (group, time) if column]
        test = read_test(dataset.design.with_design_columns(audited.schema), optional)
        if not test.in_memory:
            StreamSummary.of(test).notify(test)
        classes: tuple[str, ...] = ()
        training_weights = np.empty(0)
        if not dataset.schema.is_regression:
            test, classes, training_weights = with_shared_classes(test, dataset.count_classes())
        overlap = Overlap.of(dataset, test, audited.schema, audited.dependence, classes)
        fitter = FoldFitter(dataset, auditor, dataset.runner.threads)

        def result_on(evaluator: Evaluator, rows: Dataset) -> EvaluationResult:
            task, evaluator = evaluator._for_classes(classes, training_weights)

            def run(names: Sequence[str]) -> Iterator[FoldResult]:
                with progress.task(_progress_label(names)):
                    yield evaluator._test(fitter, rows, task, names, 0)

            return evaluator._result(dataset, task, None, run, rows.in_memory)

        with reusing({}):
            result = result_on(self, test)
        if not overlap.rows:
            return result
        rest = None
        if overlap.rest.any():
            rest = result_on(self._only_those_in(result), test.subset(overlap.rest))
        return StricterTest(result, rest, overlap).leading_result()

    def _check_task(self, schema: Schema) -> None:
        """A model or an option that does not suit the target is an error, before any work."""
        for spec in self.models.values():
            if schema.is_regression and not spec.kind.can_regress:
                raise InputError(str(spec.refusal(schema)))
            spec.decision.check_task(schema)

    def _audited(self, auditor: Auditor) -> Dataset:
        """Give the errors and notices that `fit` would, once, rather than in every fold."""
        specs = self.models.values()
        audited = auditor.audited(any(spec.kind.uses_missingness for spec in specs))
        for spec in specs:
            if not spec.refusal(audited.schema):
                spec.settings(audited)
        return audited

    def _for_classes(
        self, classes: tuple[str, ...], counts: np.ndarray
    ) -> tuple[EvaluationTask, "Evaluator"]:
        """The first model that has decision options gives those by which all are scored."""
        decisions = (spec.decision for spec in self.models.values())
        decision = next((decision for decision in decisions if decision.given), DecisionOptions())
        if not classes:
            return RegressionTask(decision), self
        # Every fold gets the whole table's positive class, since its own rarer class may differ.
        labels = np.array(classes, object)
        models = {
            name: spec._replace(decision=spec.decision.by_label(labels, counts))
            for name, spec in self.models.items()
        }
        if decision.given:
            decision = decision.by_label(labels, counts)
        return ClassificationTask(classes, counts, decision), replace(self, models=models)

    def _only_those_in(self, result: EvaluationResult) -> "Evaluator":
        models = {name: spec for name, spec in self.models.items() if name in result.scores}
        return replace(self, models=models, reports_progress=False)

    def _on_folds(
        self,
        dataset: Dataset,
        inputs: SplitInputs,
        options: SplitOptions,
        runner: Runner | None = None,
    ) -> EvaluationResult:
        split = Split.of(inputs, options)
        task, evaluator = self._for_classes(inputs.classes, split.baseline_counts)
        fitters = SplitFitters.of(dataset, split, self.overrides)
        run_fold = partial(evaluator._run_fold, fitters, task)

        def run(names: Sequence[str]) -> Iterator[FoldResult]:
            with progress.task(_progress_label(names), len(split)) as advance:
                for fold_result in results_of(names):
                    yield fold_result
                    advance(1)

        with scheduled(run_fold, list(self.models), fitters, runner) as results_of:
            if any(spec.kind.bytes_per_cell for spec in self.models.values()):
                n_fitted_rows = len(split) * (dataset.batches.n_rows or 0)
                kernels.expect(_NUMPY_SECONDS_PER_ROW * n_fitted_rows)
            result = self._result(dataset, task, options, run, dataset.in_memory)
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
        task: EvaluationTask,
        options: SplitOptions | None,
        run: _RunFolds,
        in_memory: bool,
    ) -> EvaluationResult:
        """Test rows in memory take one model at a time, and streamed ones all in one pass."""
        models = list(self.models)

        def result_of(folds: list[FoldResult]) -> EvaluationResult:
            return EvaluationResult.of(
                task,
                target=str(dataset.schema.target),
                split_options=options,
                design=dataset.design,
                totals=reduce(add, (fold.totals for fold in folds)),
                chosen=by_setting(folds),
                fold_models=[fold.fitted for fold in folds],
            )

        done: list[FoldResult] = []
        while models:
            names = models[:1] if in_memory else list(models)
            try:
                folds = list(run(names))
            except ModelFailed as failure:
                why, name = failure.args
                models.remove(name)
                if not (models or done):
                    raise InputError(f"{name}: {why}") from None
                notify(say("Left out {model}. {why}", model=name, why=why))
                continue
            models = models[len(names) :]
            if models and self.reports_progress:
                progress.remark(_score_so_far(result_of(folds)))
            if done:
                folds = [old.beside(new, task) for old, new in zip(done, folds, strict=True)]
            done = folds
        return result_of(done)

    def _run_fold(
        self,
        fitters: SplitFitters,
        task: EvaluationTask,
        names: Sequence[str],
        fold: int,
        threads: int,
    ) -> FoldResult:
        fitter, test = fitters.of_fold(fold, threads)
        try:
            return self._test(fitter, test, task, names, fold, fitters.split.groups)
        except ModelFailed:
            raise
        except InputError as error:
            raise InputError(
                say(
                    "With {tested:,} of {rows:,} rows set aside to test on: {mistake}",
                    tested=test.batches.n_rows,
                    rows=fitters.dataset.batches.n_rows,
                    mistake=error,
                )
            ) from error

    def _test(
        self,
        fitter: FoldFitter,
        test: Dataset,
        task: EvaluationTask,
        names: Sequence[str],
        fold: int,
        groups: np.ndarray | None = None,
    ) -> FoldResult:
        """Fit the models and test them. `groups` has an entry for each row of the whole table."""
        specs = {name: self.models[name] for name in names}
        result = fitter.models(specs, task).test(test, task, fold, groups)
        return result if self.keeps_models else result._replace(fitted={})


def _progress_label(names: Sequence[str]) -> str:
    return say("Evaluating {models}", models=join_with_and(names))


def _score_so_far(result: EvaluationResult) -> str:
    """Of the one model in the result."""
    model = result.verdict.best
    score = result.score_in_words(model, result.verdict.basis)
    return say("Tested {model}, which has {score}.", model=model, score=score)


def with_shared_classes(
    test: Dataset, training: ClassCounts
) -> tuple[Dataset, tuple[str, ...], np.ndarray]:
    """The test table in training's spellings, the classes of both, and their training weights."""
    test, test_counts = _with_training_spellings(test, training.classes)
    classes = sorted_levels({*training.classes, *test_counts.classes})
    training_weights = _class_weights(training, classes)
    warn_of_absent_classes(classes, training_weights, _class_weights(test_counts, classes), None)
    return test, classes, training_weights


def _with_training_spellings(test: Dataset, classes: np.ndarray) -> tuple[Dataset, ClassCounts]:
    """A test table's labels match as categories do, so that 1 finds 1.000000."""
    counts = test.count_classes()
    codes = match_classes(classes, counts.classes)
    respelled = np.where(codes < 0, counts.classes, classes[codes])
    test = test.relabelled(dict(zip(counts.classes, respelled, strict=True)))
    return test, counts._replace(classes=respelled)


def _class_weights(counts: ClassCounts, classes: tuple[str, ...]) -> np.ndarray:
    return np.bincount(class_codes(counts.classes.tolist(), classes), counts.weights, len(classes))
