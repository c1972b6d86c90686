"""Whether a label column holds classes. A file's cells are text, so no type can tell."""

import re
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells import parsing
from nearbayes.cells.matching import find_columns
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data.audit.screening import cells_by_column
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema

_FEWEST_AMOUNTS = 6
_FEW_CLASSES = 20
_UNSEEN_SHARE = 0.05
_LIST_SEPARATOR = re.compile(r"[,;|，；、]")
_UNIT = r"(\d) ?[\p{L}&&[^万亿]]+$"


def check_target(
    schema: Schema, rows: Rows, classes: np.ndarray, counts: np.ndarray, categorical: Any = ()
) -> None:
    """Naming the label among the `categorical` columns insists that it holds classes."""
    if problem := target_problem(schema, rows, classes, counts, categorical):
        raise InputError(problem)


def check_given_labels(classes: np.ndarray, counts: np.ndarray) -> None:
    """For labels from Python, where giving them as text insists that they are classes."""
    numeric = classes.dtype.kind in "iuf"
    # A program may number classes of one example each, as a lookup does.
    one_shot = numeric and _are_numbered(classes) and counts.mean() < 2
    if numeric and not one_shot and looks_continuous(classes, counts):
        raise InputError(
            say(
                "The labels look continuous: they are {count:,} different numbers in {rows:,} "
                "rows. nearbayes predicts classes, not amounts: cut them into ranges. If they do "
                "name classes, give them as text.",
                count=len(classes),
                rows=int(counts.sum()),
            )
        )
    if example := _list_of_labels(classes, counts):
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
    """Empty if there is none. `rows` may be a sample of those that `counts` has by class."""
    n_rows = int(counts.sum())
    facts = {"target": schema.target, "count": len(classes), "rows": n_rows}
    insisted = _names_the_target(categorical, schema)
    if looks_continuous(classes, counts):
        if insisted:
            return ""
        problem = say(
            "The label column {target!r} looks continuous: it holds {count:,} different numbers in "
            "{rows:,} rows. nearbayes predicts classes, not amounts: cut it into ranges, or choose "
            "another column with --target. If the numbers do name classes, name the column in "
            "--categorical.",
            **facts,
        )
    elif n_rows >= 10 and np.count_nonzero(counts == 1) > 0.7 * n_rows:
        problem = say(
            "The label column {target!r} holds {count:,} different values in {rows:,} rows, as an "
            "identifier or free text would. Choose another column with --target.",
            **facts,
        )
    elif not insisted and (example := _list_of_labels(classes, counts)):
        return say(
            "The cells of the label column {target!r} list several labels, as {example!r} does. "
            "nearbayes predicts one class for a row: make a yes/no column for each label, and fit "
            "a model to each. To make each list a class, name the column in --categorical.",
            target=schema.target,
            example=example,
        )
    else:
        return ""
    if likelier := _few_valued(schema, rows):
        problem += " " + say("Likelier ones: {names}.", names=quoted_list(likelier))
    return problem


def looks_continuous(classes: np.ndarray, counts: np.ndarray) -> bool:
    """Whether these distinct labels, with so many rows each, measure something or name classes."""
    if len(classes) < _FEWEST_AMOUNTS:
        return False
    numbers = _as_numbers(classes)
    if np.isfinite(numbers).mean() < 0.9:
        return False
    usable = np.isfinite(numbers) & (counts > 0)
    values, positions = np.unique(numbers[usable], return_inverse=True)
    counts = np.bincount(positions, counts[usable])
    many = len(values) > _FEW_CLASSES
    seldom_repeated = len(values) > counts.sum() / 2
    if (values % 1).any():
        return many or seldom_repeated
    if not many:
        return False
    if seldom_repeated:
        return True
    if _are_numbered(values):
        return _is_smooth(counts) and _has_two_tails(counts)
    # By Good and Turing, this is the chance that a new row has a label that was never seen.
    unseen = np.count_nonzero(counts == 1) / counts.sum()
    return bool(unseen > _UNSEEN_SHARE) or _is_smooth(counts)


def _are_numbered(values: np.ndarray) -> bool:
    """From 0 or 1, with few gaps."""
    return bool(values.min() in (0, 1) and len(values) >= 0.9 * values.max())


def _as_numbers(classes: np.ndarray) -> np.ndarray:
    """NaN for a word, and for a code such as 007. A unit that the labels share is dropped."""
    if classes.dtype.kind in "iuf":
        return classes.astype(np.float64)
    text = parsing.to_half_width(pl.Series([str(label) for label in classes], dtype=pl.String))
    if text.str.extract(r"\d ?(\p{L}+)$").drop_nulls().n_unique() == 1:
        text = text.str.replace(_UNIT, "$1")
    numbers = parsing.parse_numbers(text, ".").fill_null(parsing.parse_numbers(text, ","))
    return numbers.set(text.str.contains(r"^0\d+(\.|$)"), None).to_numpy()


def _is_smooth(counts: np.ndarray) -> bool:
    """Neighbouring amounts are about as frequent, and some are rare. Codes have no neighbours."""
    if counts.max() < 5 * counts.min():
        return False
    centred = np.log(counts) - np.log(counts).mean()
    autocorrelation = centred[1:] @ centred[:-1] / (centred @ centred)
    return bool(autocorrelation > max(0.3, 3 / np.sqrt(len(counts))))


def _has_two_tails(counts: np.ndarray) -> bool:
    """Classes that are numbered by their size have only one."""
    ends = max(counts[:2].mean(), counts[-2:].mean())
    return bool(3 * ends < np.quantile(counts, 0.75))


def _list_of_labels(classes: np.ndarray, counts: np.ndarray) -> str:
    """The most frequent list, if the labels combine other labels freely.

    An item of a list can come first and last, or stand alone. The halves of "Smith, John" cannot.
    """
    if classes.dtype.kind not in "OUT":
        return ""
    items = [_items(str(label)) for label in classes]
    lists = [at for at, some in enumerate(items) if len(some) > 1]
    if len(lists) < 2 or counts[lists].sum() < 0.01 * counts.sum():
        return ""
    if all(re.fullmatch(r"-?\d+,(?:5|[27]5|\d*0)", str(classes[at])) for at in lists):
        return ""  # Ratings such as 1,5 and 2,5 have a decimal comma.
    free = {some[0] for some in items if some} & {some[-1] for some in items if some}
    if np.mean([item in free for at in lists for item in items[at]]) < 0.6:
        return ""
    return str(classes[max(lists, key=counts.__getitem__)])


def _items(label: str) -> list[str]:
    """Without the brackets and quotes of a list that Python or JSON wrote."""
    items = (item.strip(" []{}'\"") for item in _LIST_SEPARATOR.split(label))
    return list(dict.fromkeys(filter(None, items)))


def _names_the_target(categorical: Any, schema: Schema) -> bool:
    names = categorical if isinstance(categorical, list | tuple) else []
    names = [name for name in names if isinstance(name, str)]
    return bool(find_columns(names, [str(schema.target)]))


def _few_valued(schema: Schema, rows: Rows) -> list[str]:
    """Fewest values first."""
    distinct = {c.name: len(np.unique(cells)) for c, cells in cells_by_column(schema, rows[:5000])}
    few = [name for name, count in distinct.items() if 2 <= count <= min(30, len(rows) / 3)]
    return sorted(few, key=distinct.__getitem__)
