"""`nearbayes.evaluate`: the command's evaluation, of a table that is already in memory."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.matching import chosen_names, find_columns
from nearbayes.core.errors import InputError
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say
from nearbayes.core.runner import Runner
from nearbayes.core.threads import thread_count
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.audit.target import check_given_labels
from nearbayes.data.decoding import as_frame
from nearbayes.data.design import reinstate_columns
from nearbayes.data.schema import Column, Schema
from nearbayes.data.sources import source_for
from nearbayes.estimators.base import TableClassifier
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.result import Evaluation
from nearbayes.evaluation.splits import splitting_by
from nearbayes.evaluation.trials import Trial
from nearbayes.io.table import TypedTable
from nearbayes.models.kinds import KINDS, kind_named
from nearbayes.pipeline.aims import Aim
from nearbayes.pipeline.dataset.fitting import Candidate
from nearbayes.pipeline.dataset.parts import Parts
from nearbayes.pipeline.training import Training, prepare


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

    Args:
        X: The table, as for `fit`.
        y: The labels.
        model: A name such as "knn", a classifier to take parameters from, a list of those, or a
            dict of them by the name to show. By default, every kind.
        folds: Cross-validate on so many folds. By default, 5.
        holdout: Test on this share of the rows instead.
        test: Test on this pair of a table and its labels instead.
        shuffle: Unshuffled, a hold-out is the first rows.
        seed: Seeds the split, and the tuning of the models that are given by name.
        categorical: Columns to treat as categories although they hold numbers or sentences.
        text: Columns to read word by word, beside those that the audit finds to be text.
        use: Columns to keep whatever the audit says.
        ignore: Columns to leave out.
        sample_weight, groups, times: As for `fit`: a value for each row, or a column's name. With
            `test`, its rows are weighted and grouped only if these are names. By default a
            repeating identifier groups the rows, and a time stamp adds a test on the latest ones.
            `groups=False` and `times=False` turn those off.
        positive, threshold, costs, recall, precision, top, coverage: As for a classifier. They take
            the place of the models' own.
        n_jobs: Threads; -1 is all of them. It never changes an answer.
    """
    splitting, runner = (
        splitting_by(folds, holdout, test, shuffle, seed),
        Runner(thread_count(n_jobs)),
    )
    if test is not None and not (isinstance(test, tuple | list) and len(test) == 2):
        raise InputError(say("test must be a pair: (X_test, y_test)."))
    require_polars()
    beside: dict[str, Any] = {"sample_weight": sample_weight, "groups": groups, "times": times}
    training = prepare(X, y, categorical=categorical, text=text, **beside, threads=runner.threads)
    check_given_labels(training.classes, np.bincount(training.examples.labels))
    aim = Aim(positive, threshold, costs, recall, precision, top, coverage)
    texts = [column.name for column in training.schema.columns if column.kind == "text"]
    # The labels become text below, and were judged above in the type that they were given.
    as_written = [*chosen_names(categorical, training.schema.inputs, "categorical")]
    overrides = ColumnOverrides(use, ignore, texts, [*as_written, _target_name(training.schema)])
    trial = Trial(_candidates(model, seed, aim, training), overrides, keep=True)
    tables: list[TypedTable] = []

    def held(rows: Training) -> Parts:
        tables.append(_table(rows, ignore))
        (batch,) = parts = Parts.whole(tables[-1], runner)
        given = {name: getattr(rows.examples, name) for name in ("groups", "times", "weights")}
        batch = replace(batch, beside={name: own for name, own in given.items() if own is not None})
        schema = replace(parts.schema, time=rows.schema.time)
        return replace(parts, pieces=lambda: [batch], schema=schema, design=rows.design)

    def read_test(schema: Schema, optional: list[Column]) -> Parts:
        assert test is not None
        names = source_for(test[0], schema).names
        if names is not None:
            present = find_columns([column.name for column in optional], names)
            optional = [column for column in optional if column.name in present]
        schema = reinstate_columns(schema, optional)
        named: dict[str, Any] = {
            name: beside[name]
            for name in ("sample_weight", "groups")
            if isinstance(beside[name], str)
        }
        return held(prepare(*test, **named, known=schema, threads=runner.threads))

    parts = held(training)
    outcome = trial.split(parts, splitting) if test is None else trial.against(parts, read_test)
    return Evaluation(outcome, trial, parts, tables, runner.threads)


def _target_name(schema: Schema) -> str:
    target = schema.target or "label"
    while target in schema.inputs:
        target += "_"
    return target


def _table(training: Training, ignore: Any) -> TypedTable:
    """What reading the same rows from a file gives, so that they get the same folds and scores."""
    schema, examples = training.schema, training.examples
    target = _target_name(schema)
    labels = pl.Series(target, [str(label) for label in training.classes]).gather(examples.labels)
    frame = as_frame(schema, examples.rows).hstack([labels])
    # A file's ignored columns stay text, which the audit reads. This is the usual spelling.
    ignored = chosen_names(ignore, schema.inputs, "--ignore")
    frame = frame.with_columns(
        column.cast(pl.String).str.strip_suffix(".0")
        for column in frame
        if column.name in ignored and column.dtype != pl.String
    )
    numbers = examples.row_numbers_of(np.arange(len(examples)))
    return TypedTable(
        frame, frame, target, numbers, numbers, schema.named, schema.conventions, {}, ""
    )


def _candidates(given: Any, seed: int, aim: Aim, training: Training) -> dict[str, Candidate]:
    classes = training.classes
    by_text = {str(label): label for label in classes.tolist()}

    def by_label(aim: Aim) -> Aim:
        """A matrix of costs goes by the order of the labels as they were given."""
        return aim.settled(classes, training.examples.class_counts) if aim.given else aim

    def candidate(model: Any) -> Candidate:
        if isinstance(model, str):
            return Candidate.of(kind_named(model).from_options({}, seed), by_label(aim))
        if not isinstance(model, TableClassifier):
            raise InputError(
                say("model holds {model!r}. Give names, or nearbayes classifiers.", model=model)
            )
        if any(getattr(model, name, None) is not None for name in ("categorical", "text", "use")):
            raise InputError(
                say("Give `categorical`, `text` and `use` to evaluate itself, for all the models.")
            )
        # Its parameters go by the labels as they were given, and the trial's are text.
        return Candidate(
            model._kind,
            lambda schema, texts: model._settings(
                schema, np.array([by_text[t] for t in texts], object)
            ),
            by_label(aim if aim.given else model._candidate.aim),
        )

    if isinstance(given, Mapping):
        named = [(str(name), candidate(model)) for name, model in given.items()]
    else:
        listed = (
            list(KINDS) if given is None else given if isinstance(given, list | tuple) else [given]
        )
        named = [(each.kind.name, each) for each in map(candidate, listed)]
    if not 0 < len(named) == len(dict(named).keys() - {BASELINE}):
        raise InputError(say("Each model needs a name of its own. Give `model` as a dict by name."))
    return dict(named)
