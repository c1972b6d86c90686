"""Fitting a classifier to encoded rows, or to a table read from a file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nearbayes.classifier.fitted import Classifier
from nearbayes.classifier.kinds import Settings, kind_of, model_type
from nearbayes.classifier.training import Training, audited, prepare, require_two_classes
from nearbayes.errors import InputError
from nearbayes.table.labels import refuse_amounts

if TYPE_CHECKING:
    from nearbayes.table.table import Table


def fit_table(
    table: "Table",
    settings: Settings,
    *,
    use: Sequence[str] = (),
    ignore: Sequence[str] = (),
    threads: int = 1,
) -> Classifier:
    """Fit on the columns that pass the audit, with a notice of what it finds."""
    training = prepare_table(table, threads)
    blank_is_level = kind_of(settings) == "auto"
    training = audited(training, use=use, ignore=ignore, blank_is_level=blank_is_level)
    return train(training, settings, threads)


def prepare_table(table: "Table", threads: int = 1) -> Training:
    """A file's labelled rows with every column, checked and encoded."""
    table, target = table.labelled(), table.target
    if target is None:
        raise InputError("The table has no label column. Name one with --target.")
    if table.frame.width == 1:
        raise InputError(
            f"The table has one column, {target!r}, so nothing to learn from. If it should have "
            "more, name the character between them with --separator."
        )
    training = prepare(table.frame.drop(target), table.frame[target], threads=threads)
    require_two_classes(training.classes)
    refuse_amounts(training.classes, len(training.rows), target)
    schema = replace(
        training.schema,
        target=target,
        target_position=table.frame.columns.index(target),
        named=table.has_header,
        conventions=table.conventions,
    )
    row_numbers = np.asarray(table.row_numbers, np.int64)
    in_place = np.array_equal(row_numbers, np.arange(len(row_numbers)))
    return replace(training, schema=schema, row_numbers=None if in_place else row_numbers)


def train(training: Training, settings: Settings, threads: int = 1) -> Classifier:
    kind = kind_of(settings)
    weights = {} if training.weights is None else {"weights": training.weights}
    model = model_type(kind).fit(
        training.rows, training.labels, len(training.classes), settings, threads, **weights
    )
    row_numbers = None if kind == "bayes" else training.row_numbers  # Naive Bayes keeps no rows.
    return Classifier(training.schema, training.classes, model, row_numbers)
