"""Whether a label column can be learned, or holds identifiers or lists of labels."""

import re
from typing import NamedTuple

import numpy as np

from nearbayes.cells.names import find_columns
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data.audit.screening import ColumnOverrides, cells_by_column
from nearbayes.data.audit.task import are_numbered, doubt_about_task, looks_continuous
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.data.target import NumericTarget, Target

_MIN_NUMBERED_ROWS = 20
_MAX_SUGGESTED_CLASSES = 30
_LIST_SEPARATOR = re.compile(r"[,;|，；、]")
_DECIMAL_COMMA_RATING = re.compile(r"-?\d+,(?:5|[27]5|\d*0)")  # such as 1,5 and 2,75


class TargetCounts(NamedTuple):
    """A table's distinct labels, and the rows of each. Numbers may be counted in a sample."""

    labels: np.ndarray
    counts: np.ndarray
    n_rows: int

    @classmethod
    def of(
        cls, target: Target, classes: np.ndarray, stratum_counts: np.ndarray | None = None
    ) -> "TargetCounts":
        """If `target` is a sample, `stratum_counts` has each stratum's rows in the whole table."""
        if stratum_counts is None:
            stratum_counts = np.bincount(target.strata, minlength=target.n_strata)
        n_rows = int(stratum_counts.sum())
        if isinstance(target, NumericTarget):
            return cls(*np.unique(target.values, return_counts=True), n_rows)
        return cls(classes, stratum_counts, n_rows)


def check_target(
    schema: Schema, rows: Rows, target: TargetCounts, overrides: ColumnOverrides
) -> None:
    if problem := target_problem(schema, rows, target, overrides):
        raise InputError(problem)
    if doubt := task_notice(schema, target, overrides):
        notify(doubt)


def task_notice(schema: Schema, target: TargetCounts, overrides: ColumnOverrides) -> str:
    """Empty if the user chose the task, or if the labels leave no doubt about it."""
    if _is_task_given(overrides, schema):
        return ""
    return doubt_about_task(schema.task, str(schema.target), target.labels, target.counts)


def check_given_labels(classes: np.ndarray, counts: np.ndarray) -> None:
    """For labels from Python, where giving them as text insists that they are classes."""
    if classes.dtype.kind in "iuf":
        # A program may number classes of one example each, as a lookup does.
        is_one_shot = are_numbered(classes) and counts.mean() < 2
        if not is_one_shot and looks_continuous(classes, counts):
            raise InputError(
                say(
                    "The labels look continuous: they are {count:,} different numbers in {rows:,} "
                    "rows. To predict amounts, use a regressor, such as AutoRegressor. If they do "
                    "name classes, give them as text.",
                    count=len(classes),
                    rows=int(counts.sum()),
                )
            )
    if example := _multilabel_example(classes, counts):
        notify(
            say(
                "Some labels list several labels, as {example!r} does. nearbayes predicts one "
                "class for a row, so each list became a class. Fit one model for each label.",
                example=example,
            )
        )


def target_problem(
    schema: Schema, rows: Rows, target: TargetCounts, overrides: ColumnOverrides
) -> str:
    """A message, which is empty if there is no problem. `rows` may be a sample."""
    insisted = _is_task_given(overrides, schema)
    classes, counts, n_rows = target
    if schema.is_regression:
        problem = "" if insisted else _row_number_problem(schema, target)
    elif insisted and looks_continuous(classes, counts):
        problem = ""
    elif n_rows >= 10 and np.count_nonzero(counts == 1) > 0.7 * n_rows:
        problem = say(
            "The label column {target!r} holds {count:,} different values in {rows:,} rows, as an "
            "identifier or free text would. Choose another column with --target.",
            target=schema.target,
            count=len(classes),
            rows=n_rows,
        )
    elif not insisted and (example := _multilabel_example(classes, counts)):
        return say(
            "The cells of the label column {target!r} list several labels, as {example!r} does. "
            "nearbayes predicts one class for a row: make a yes/no column for each label, and fit "
            "a model to each. To make each list a class, name the column in --categorical.",
            target=schema.target,
            example=example,
        )
    else:
        problem = ""
    if problem and (suggestions := _columns_with_few_values(schema, rows)):
        problem += " " + say("Likelier label columns: {names}.", names=quoted_list(suggestions))
    return problem


def _row_number_problem(schema: Schema, target: TargetCounts) -> str:
    """For whole numbers that each come once, and leave few gaps."""
    values, counts, n_rows = target
    has_gaps = np.ptp(values) >= 1.1 * n_rows
    if n_rows < _MIN_NUMBERED_ROWS or has_gaps or counts.max() > 1 or (values % 1).any():
        return ""
    return say(
        "The label column {target!r} numbers the rows, as an identifier would. Choose another "
        "column with --target. To predict it all the same, use --task regress.",
        target=schema.target,
    )


def _multilabel_example(classes: np.ndarray, counts: np.ndarray) -> str:
    """The most frequent list, if the labels are free combinations of other labels.

    An item of a list can come first and last, or stand alone. The halves of "Smith, John" cannot.
    """
    if classes.dtype.kind not in "OUT":
        return ""
    items_by_class = [_split_items(str(label)) for label in classes]
    lists = [code for code, items in enumerate(items_by_class) if len(items) > 1]
    if len(lists) < 2 or counts[lists].sum() < 0.01 * counts.sum():
        return ""
    if all(_DECIMAL_COMMA_RATING.fullmatch(str(classes[code])) for code in lists):
        return ""
    first_items = {items[0] for items in items_by_class if items}
    last_items = {items[-1] for items in items_by_class if items}
    free_items = first_items & last_items
    listed_items = [item for code in lists for item in items_by_class[code]]
    if np.mean([item in free_items for item in listed_items]) < 0.6:
        return ""
    return str(classes[max(lists, key=counts.__getitem__)])


def _split_items(label: str) -> list[str]:
    """The distinct items, without the brackets and quotes of a list that Python or JSON wrote."""
    items = (item.strip(" []{}'\"") for item in _LIST_SEPARATOR.split(label))
    return list(dict.fromkeys(filter(None, items)))


def _is_task_given(overrides: ColumnOverrides, schema: Schema) -> bool:
    """Naming the label among the categorical columns insists that it holds classes."""
    if overrides.task:
        return True
    categorical = overrides.categorical
    if not isinstance(categorical, list | tuple):
        return False
    names = [name for name in categorical if isinstance(name, str)]
    return bool(find_columns(names, [str(schema.target)]))


def _columns_with_few_values(schema: Schema, rows: Rows) -> list[str]:
    """Those with the fewest come first."""
    max_values = min(_MAX_SUGGESTED_CLASSES, len(rows) / 3)
    n_values = {}
    for column, cells in cells_by_column(schema, rows[:5000]):
        n_distinct = len(np.unique(cells))
        if 2 <= n_distinct <= max_values:
            n_values[column.name] = n_distinct
    return sorted(n_values, key=n_values.__getitem__)
