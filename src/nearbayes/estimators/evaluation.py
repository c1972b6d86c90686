"""`nearbayes.evaluate`: the command's evaluation, of a table that is already in memory."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from nearbayes.cells.names import chosen_names, find_columns
from nearbayes.core.errors import InputError
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say
from nearbayes.core.runner import Runner
from nearbayes.core.threads import thread_count
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.audit.target import check_given_labels
from nearbayes.data.design import reinstate_columns
from nearbayes.data.schema import Column, Schema
from nearbayes.data.sources import source_for
from nearbayes.estimators.classifier import TableClassifier
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.cross_validation import Evaluator
from nearbayes.evaluation.evaluate import Evaluation, evaluate_dataset
from nearbayes.evaluation.splits import split_options
from nearbayes.models.kinds import KINDS, kind_named
from nearbayes.models.protocol import Settings
from nearbayes.pipeline.dataset import Dataset, from_arrays
from nearbayes.pipeline.fitting import ModelSpec
from nearbayes.pipeline.rules import DecisionOptions


def evaluate(
    X: Any,
    y: Any,
    *,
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
    coverage: float | None = None,
    n_jobs: int | None = -1,
) -> Evaluation:
    """Compare models on rows they have not seen, as `nearbayes evaluate` does.

    Parameters
    ----------
    X
        The table, as for `fit`.
    y
        The labels.
    model
        A name such as "knn", a classifier to take parameters from, a list of those, or a dict of
        them by the name to show. By default, every kind.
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
    positive, threshold, costs, recall, precision, top, coverage
        As for a classifier. They take the place of the models' own.
    n_jobs
        Threads; -1 is all of them. It never changes a result.
    """
    splitting = split_options(folds, holdout, test, shuffle, seed)
    threads = thread_count(n_jobs)
    if test is not None and not (isinstance(test, tuple | list) and len(test) == 2):
        raise InputError(say("test must be a pair: (X_test, y_test)."))
    require_polars()
    encoded = from_arrays(
        X,
        y,
        categorical=categorical,
        text=text,
        sample_weight=sample_weight,
        groups=groups,
        times=times,
        threads=threads,
    )
    check_given_labels(encoded.classes, np.bincount(encoded.examples.labels))
    options = DecisionOptions(positive, threshold, costs, recall, precision, top, coverage)
    models = _model_specs(model, seed, options, encoded)
    dataset = encoded.with_batches(threads)

    texts = [column.name for column in encoded.schema.columns if column.kind == "text"]
    # The labels are text now, and were checked above in the type that they were given.
    as_written = [*chosen_names(categorical, encoded.schema.inputs, "categorical")]
    as_written.append(str(dataset.schema.target))
    overrides = ColumnOverrides(use, ignore, texts, as_written, encoder)
    evaluator = Evaluator(models, overrides, keeps_models=True)
    if test is None:
        return evaluate_dataset(dataset, evaluator, splitting, Runner(threads))
    read_test = partial(_test_dataset, *test, sample_weight, groups, threads)
    return evaluate_dataset(dataset, evaluator, read_test, Runner(threads))


def _test_dataset(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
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
    return encoded.with_batches(threads)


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
    return specs


def _model_spec(model: Any, seed: int, options: DecisionOptions, dataset: Dataset) -> ModelSpec:
    if isinstance(model, str):
        spec = ModelSpec.of(kind_named(model).from_options({}, seed))
    else:
        spec = _estimator_spec(model, dataset.classes)
    if not options.given:
        options = spec.decision
    if options.given:  # A matrix of costs goes by the order of the labels as they were given.
        options = options.by_label(dataset.classes, dataset.examples.class_counts)
    return spec._replace(decision=options)


def _estimator_spec(model: Any, classes: np.ndarray) -> ModelSpec:
    if not isinstance(model, TableClassifier):
        raise InputError(
            say("model holds {model!r}. Give names, or nearbayes classifiers.", model=model)
        )
    if any(getattr(model, name, None) is not None for name in ("categorical", "text", "use")):
        raise InputError(
            say("Give `categorical`, `text` and `use` to evaluate itself, for all the models.")
        )
    if getattr(model, "encoder", None) is not None:
        raise InputError(say("Give `encoder` to evaluate itself, for all the models."))
    label_of = {str(label): label for label in classes.tolist()}

    def settings_for(schema: Schema, names: np.ndarray) -> Settings:
        """The parameters go by the labels as they were given, and the evaluator's are text."""
        return model._settings(schema, np.array([label_of[name] for name in names], object))

    return model._spec._replace(settings_for=settings_for)
