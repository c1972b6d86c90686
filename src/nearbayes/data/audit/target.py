"""Whether a label column holds classes, and not amounts, identifiers or lists of labels.

A file's cells are text, so no type can tell. The tests read the distinct labels, `classes`, and
the number of rows of each, `counts`.
"""

import re
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells import parsing
from nearbayes.cells.names import find_columns
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data.audit.screening import cells_by_column
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema

_MIN_DISTINCT_AMOUNTS = 6
_FEW_CLASSES = 20
_MAX_UNSEEN_SHARE = 0.05
_MAX_SUGGESTED_CLASSES = 30
_LIST_SEPARATOR = re.compile(r"[,;|，；、]")
_DECIMAL_COMMA_RATING = re.compile(r"-?\d+,(?:5|[27]5|\d*0)")  # such as 1,5 and 2,75
_UNIT = r"(\d) ?[\p{L}&&[^万亿]]+$"  # in the syntax of polars


def check_target(
    schema: Schema, rows: Rows, classes: np.ndarray, counts: np.ndarray, categorical: Any = ()
) -> None:
    """Naming the label among the `categorical` columns insists that it holds classes."""
    if problem := target_problem(schema, rows, classes, counts, categorical):
        raise InputError(problem)


def check_given_labels(classes: np.ndarray, counts: np.ndarray) -> None:
    """For labels from Python, where giving them as text insists that they are classes."""
    if classes.dtype.kind in "iuf":
        # A program may number classes of one example each, as a lookup does.
        is_one_shot = _are_numbered(classes) and counts.mean() < 2
        if not is_one_shot and looks_continuous(classes, counts):
            raise InputError(
                say(
                    "The labels look continuous: they are {count:,} different numbers in {rows:,} "
                    "rows. nearbayes predicts classes, not amounts: cut them into ranges. If they "
                    "do name classes, give them as text.",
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
    schema: Schema, rows: Rows, classes: np.ndarray, counts: np.ndarray, categorical: Any = ()
) -> str:
    """A message, which is empty if there is no problem. `rows` may be a sample."""
    n_rows = int(counts.sum())
    values = {"target": schema.target, "count": len(classes), "rows": n_rows}
    insisted = _names_the_target(categorical, schema)
    if looks_continuous(classes, counts):
        if insisted:
            return ""
        problem = say(
            "The label column {target!r} looks continuous: it holds {count:,} different numbers in "
            "{rows:,} rows. nearbayes predicts classes, not amounts: cut it into ranges, or choose "
            "another column with --target. If the numbers do name classes, name the column in "
            "--categorical.",
            **values,
        )
    elif n_rows >= 10 and np.count_nonzero(counts == 1) > 0.7 * n_rows:
        problem = say(
            "The label column {target!r} holds {count:,} different values in {rows:,} rows, as an "
            "identifier or free text would. Choose another column with --target.",
            **values,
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
        return ""
    if suggestions := _columns_with_few_values(schema, rows):
        problem += " " + say("Likelier label columns: {names}.", names=quoted_list(suggestions))
    return problem


def looks_continuous(classes: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the labels measure something, rather than name classes."""
    if len(classes) < _MIN_DISTINCT_AMOUNTS:
        return False
    numbers = _as_numbers(classes)
    if np.isfinite(numbers).mean() < 0.9:
        return False
    usable = np.isfinite(numbers) & (counts > 0)
    values, inverse = np.unique(numbers[usable], return_inverse=True)
    counts = np.bincount(inverse, counts[usable])
    are_many = len(values) > _FEW_CLASSES
    seldom_repeat = len(values) > counts.sum() / 2
    if (values % 1).any():
        return are_many or seldom_repeat
    if not are_many:
        return False
    if seldom_repeat:
        return True
    if _are_numbered(values):
        return _is_smooth(counts) and _has_two_tails(counts)
    # The Good-Turing estimate of the probability that a new row's label was never seen.
    unseen_share = np.count_nonzero(counts == 1) / counts.sum()
    return bool(unseen_share > _MAX_UNSEEN_SHARE) or _is_smooth(counts)


def _are_numbered(values: np.ndarray) -> bool:
    """Whether they run from 0 or 1, with few gaps."""
    return bool(values.min() in (0, 1) and len(values) >= 0.9 * values.max())


def _as_numbers(classes: np.ndarray) -> np.ndarray:
    """NaN for a word, and for a code such as 007. A unit that the labels share is dropped."""
    if classes.dtype.kind in "iuf":
        return classes.astype(np.float64)
    text = parsing.to_half_width(pl.Series([str(label) for label in classes], dtype=pl.String))
    if text.str.extract(r"\d ?(\p{L}+)$").drop_nulls().n_unique() == 1:
        text = text.str.replace(_UNIT, "$1")
    numbers = parsing.parse_numbers(text, ".").fill_null(parsing.parse_numbers(text, ","))
    has_leading_zero = text.str.contains(r"^0\d+(\.|$)")
    return numbers.set(has_leading_zero, None).to_numpy()


def _is_smooth(counts: np.ndarray) -> bool:
    """Adjacent amounts are about as frequent, and some are rare. Adjacent codes are unrelated."""
    if counts.max() < 5 * counts.min():
        return False
    centred = np.log(counts) - np.log(counts).mean()
    autocorrelation = centred[1:] @ centred[:-1] / (centred @ centred)
    return bool(autocorrelation > max(0.3, 3 / np.sqrt(len(counts))))


def _has_two_tails(counts: np.ndarray) -> bool:
    """Classes that are numbered by their size have only one."""
    higher_end = max(counts[:2].mean(), counts[-2:].mean())
    return bool(3 * higher_end < np.quantile(counts, 0.75))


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


def _names_the_target(categorical: Any, schema: Schema) -> bool:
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
