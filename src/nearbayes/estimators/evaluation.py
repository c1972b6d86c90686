"""`nearbayes.evaluate`: the command's evaluation, of a table that is already in memory."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from nearbayes.cells.names import chosen_names, find_columns
from nearbayes.core.errors import InputError, notify
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say
from nearbayes.core.runner import Runner
from nearbayes.core.threads import thread_count
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.audit.target import check_given_labels
from nearbayes.data.audit.task import check_task, doubt_about_task, task_of
from nearbayes.data.design import reinstate_columns
from nearbayes.data.schema import Column, Schema
from nearbayes.data.sources import source_for
from nearbayes.data.target import Task
from nearbayes.estimators.base import TableEstimator
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.cross_validation import Evaluator
from nearbayes.evaluation.evaluate import Evaluation, evaluate_dataset
from nearbayes.evaluation.segments import rows_to_score, segment_names
from nearbayes.evaluation.splits import split_options
from nearbayes.models.intervals import DEFAULT_COVERAGE
from nearbayes.models.kinds import KINDS, kind_named
from nearbayes.models.protocol import Settings
from nearbayes.pipeline.dataset import Dataset, from_arrays
from nearbayes.pipeline.fitting import ModelSpec
from nearbayes.pipeline.rules import DecisionOptions


def evaluate(
    X: Any,
    y: Any,
    *,
    task: Task | None = None,
    model: Any = None,
    folds: int | None = None,
    holdout: float | None = None,
    test: tuple[Any, Any] | None = None,
    shuffle: bool = True,
    seed: int = 0,
    categorical: Any = None,
    text: Any = None,
    encoder: Any = None,
    use: Any = None,
    ignore: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    positive: Any = None,
    threshold: float | None = None,
    costs: Any = None,
    recall: float | None = None,
    precision: float | None = None,
    top: float | None = None,
    accuracy: float | None = None,
    coverage: float | None = None,
    points: tuple[float, float, float] | None = None,
    segment: str | list[str] | None = None,
    n_jobs: int | None = -1,
) -> Evaluation:
    """Compare models on rows they have not seen, as `nearbayes evaluate` does.

    Parameters
    ----------
    X
        The table, as for `fit`.
    y
        The labels, or the numbers to predict.
    task
        "classify" or "regress". By default it is that of the estimators in `model`, or else amounts
        such as prices are regressed, and text or a few whole numbers are classes.
    model
        A name such as "knn", an estimator to take parameters from, a list of those, or a dict of
        them by the name to show. By default, every kind that suits the task.
    folds
        Cross-validate on so many folds. By default, 5.
    holdout
        Test on this share of the rows instead.
    test
        Test on this pair of a table and its labels instead.
    shuffle
        Unshuffled, a hold-out is the first rows.
    seed
        Seeds the split, and the tuning of the models that are given by name.
    categorical
        Columns to treat as categories although they hold numbers or sentences.
    text
        Columns to read word by word, beside those that the audit finds to be text.
    encoder
        The name or folder of a sentence encoder, which gives each text a vector.
    use
        Columns to keep whatever the audit says.
    ignore
        Columns to leave out.
    sample_weight, groups, times
        As for `fit`: a value for each row, or a column's name. With `test`, its rows are weighted
        and grouped only if these are names. By default a repeating identifier groups the rows, and
        a time stamp adds a test on the latest ones. `groups=False` and `times=False` turn those
        off.
    positive, threshold, costs, recall, precision, top, accuracy, coverage, points
        As for a classifier, and `coverage` as for a regressor. They take the place of the models'
        own.
    segment
        The name of a column, or several. The scores are also given for each of its levels or
        ranges. The models need not learn from it.
    n_jobs
        Threads; -1 is all of them. It never changes a result.
    """
    splitting = split_options(folds, holdout, test, shuffle, seed)
    threads = thread_count(n_jobs)
    if test is not None and not (isinstance(test, tuple | list) and len(test) == 2):
        raise InputError(say("test must be a pair: (X_test, y_test)."))
    require_polars()
    check_task(task)
    segments = segment_names(segment)
    given_task = task or _task_of_estimators(model)
    encoded = from_arrays(
        X,
        y,
        task=given_task or task_of(y),
        categorical=categorical,
        text=text,
        sample_weight=sample_weight,
        groups=groups,
        times=times,
        threads=threads,
    )
    dataset = encoded.with_batches(threads)
    if task is None:
        _check_target(encoded, str(dataset.schema.target), was_inferred=given_task is None)
    options = DecisionOptions(
        positive=positive,
        threshold=threshold,
        costs=costs,
        recall=recall,
        precision=precision,
        top=top,
        accuracy=accuracy,
        coverage=coverage,
        points=points,
    )
    models = _model_specs(model, seed, options, encoded)

    texts = [column.name for column in encoded.schema.columns if column.kind == "text"]
    as_written = [*chosen_names(categorical, encoded.schema.inputs, "categorical")]
    # With a task, the audit accepts the target, which was checked in the type that it was given.
    overrides = ColumnOverrides(use, ignore, texts, as_written, encoder, encoded.schema.task)
    evaluator = Evaluator(models, overrides, keeps_models=True, are_defaults=model is None)
    if test is None:
        return evaluate_dataset(dataset, evaluator, splitting, Runner(threads), segments)
    read_test = partial(_test_dataset, *test, sample_weight, groups, segments, threads)
    return evaluate_dataset(dataset, evaluator, read_test, Runner(threads), segments)


def _task_of_estimators(given: Any) -> Task | None:
    """That of the first estimator among the models, if there is one."""
    if isinstance(given, Mapping):
        given = list(given.values())
    models = given if isinstance(given, list | tuple) else [given]
    return next((model._task for model in models if isinstance(model, TableEstimator)), None)


def _check_target(dataset: Dataset, name: str, was_inferred: bool) -> None:
    values, counts = np.unique(dataset.examples.y, return_counts=True)
    if not dataset.schema.is_regression:
        values = dataset.classes
        check_given_labels(values, counts)
    is_in_doubt = was_inferred and values.dtype.kind in "iuf"
    if is_in_doubt and (doubt := doubt_about_task(dataset.schema.task, name, values, counts)):
        notify(doubt)


def _test_dataset(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    segments: list[str],
    threads: int,
    schema: Schema,
    optional: list[Column],
) -> Dataset:
    """The training rows' weights and groups apply only if they were given as columns' names."""
    names = source_for(X, schema).names
    if names is not None:
        present = find_columns([column.name for column in optional], names)
        optional = [column for column in optional if column.name in present]
    encoded = from_arrays(
        X,
        y,
        sample_weight=sample_weight if isinstance(sample_weight, str) else None,
        groups=groups if isinstance(groups, str) else None,
        known=reinstate_columns(schema, optional),
        threads=threads,
    )
    return rows_to_score(encoded, X, segments, threads)


def _model_specs(
    given: Any, seed: int, options: DecisionOptions, dataset: Dataset
) -> dict[str, ModelSpec]:
    to_spec = partial(_model_spec, seed=seed, options=options, dataset=dataset)
    if isinstance(given, Mapping):
        named = [(str(name), to_spec(model)) for name, model in given.items()]
    else:
        if given is None:
            given = list(KINDS)
        elif not isinstance(given, list | tuple):
            given = [given]
        named = [(spec.kind.name, spec) for spec in map(to_spec, given)]
    specs = dict(named)
    if not specs or len(specs) < len(named) or BASELINE in specs:
        raise InputError(say("Each model needs a name of its own. Give `model` as a dict by name."))
    coverages = {spec.decision.coverage or DEFAULT_COVERAGE for spec in specs.values()}
    if dataset.schema.is_regression and len(coverages) > 1:
        raise InputError(say("Give `coverage` to evaluate itself, for all the models."))
    return specs


def _model_spec(model: Any, seed: int, options: DecisionOptions, dataset: Dataset) -> ModelSpec:
    if isinstance(model, str):
        spec = ModelSpec.of(kind_named(model).from_options({}, seed))
    else:
        spec = _estimator_spec(model, dataset)
    if not options.given:
        options = spec.decision
    if options.given and not dataset.schema.is_regression:
        # A matrix of costs goes by the order of the labels as they were given.
        options = options.by_label(dataset.classes, dataset.examples.class_counts)
    return spec._replace(decision=options)


def _estimator_spec(model: Any, dataset: Dataset) -> ModelSpec:
    if not isinstance(model, TableEstimator):
        raise InputError(
            say("model holds {model!r}. Give names, or nearbayes estimators.", model=model)
        )
    if model._task != dataset.schema.task:
        raise InputError(
            say(
                "{model} does not suit the task, which is {task!r}. Give only classifiers, or only "
                "regressors.",
                model=type(model).__name__,
                task=dataset.schema.task,
            )
        )
    if any(getattr(model, name, None) is not None for name in ("categorical", "text", "use")):
        raise InputError(
            say("Give `categorical`, `text` and `use` to evaluate itself, for all the models.")
        )
    if getattr(model, "encoder", None) is not None:
        raise InputError(say("Give `encoder` to evaluate itself, for all the models."))
    if getattr(model, "id", None) is not None:
        raise InputError(
            say("evaluate keeps no model, so drop `id`. Name that column in `ignore` instead.")
        )
    label_of = {str(label): label for label in dataset.classes.tolist()}

    def settings_for(schema: Schema, names: np.ndarray) -> Settings:
        """The parameters go by the labels as they were given, and the evaluator's are text."""
        return model._settings(schema, np.array([label_of[name] for name in names], object))

    return model._spec._replace(settings_for=settings_for)
