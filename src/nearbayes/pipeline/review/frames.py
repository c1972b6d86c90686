"""`nearbayes.review`: from a table in Python to a frame of what to look at."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.levels import level_text
from nearbayes.cells.names import chosen_names
from nearbayes.core.errors import notify
from nearbayes.core.forks import require_polars
from nearbayes.core.threads import thread_count
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.audit.task import check_task, task_of
from nearbayes.data.decoding import as_frame
from nearbayes.data.factors import is_blank
from nearbayes.data.labels import encode_amounts, encode_labels, require_one_per_row
from nearbayes.data.schema import Schema
from nearbayes.data.sources import open_source
from nearbayes.data.sources.frames import as_pandas, is_pandas
from nearbayes.data.target import Task
from nearbayes.pipeline.dataset import Dataset, from_arrays
from nearbayes.pipeline.review.checks import Review, refuse_target_options
from nearbayes.pipeline.review.entries import MIN_SCORE, checked_min_score
from nearbayes.pipeline.review.table import ReviewedTable

_MAX_WORD_SHARE = 0.1  # of the distinct cells of a column of numbers


def review(
    X: Any,
    y: Any = None,
    *,
    task: Task | None = None,
    min_score: float = MIN_SCORE,
    ignore: Any = None,
    use: Any = None,
    categorical: Any = None,
    text: Any = None,
    encoder: str | os.PathLike[str] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    n_jobs: int | None = -1,
) -> Any:
    """List the labels, duplicates, cells and spellings that are probably wrong. Nothing is changed.

    Parameters
    ----------
    X : DataFrame, array or list of rows
        The table, which may hold numbers, categories, dates, texts and blanks.
    y : array-like, default=None
        The labels, or the numbers to predict. Without them, no label is checked.
    task : {"classify", "regress"}, default=None
        What `y` holds. By default, amounts such as prices are numbers, and the rest are classes.
    min_score : float, default=0.05
        The lowest score to list.
    ignore, use, categorical, text : list of names or positions, default=None
        Columns to leave out, to keep whatever the audit says, or to read as categories or as text.
    encoder : str or path-like, default=None
        A pretrained sentence encoder, by whose vectors the labels of texts are checked too.
    sample_weight, groups, times : array-like or column name, default=None
        As for `fit`. No row is judged by others of its group, or of nearly its time.
    n_jobs : int, default=-1
        The number of threads. -1 uses all the cores. It never changes a result.

    Returns
    -------
    DataFrame
        From pandas if `X` is, and else from polars, with the surest entry first. Its columns are
        `row` (a position, from 0), `problem` ("label", "duplicate", "conflict", "cell" or
        "spelling"), `column`, `score` (from 0 to 1), `suggestion` and `reason`.

    Examples
    --------
    >>> import nearbayes
    >>> heights = [[150 + 7 * n % 40 + n / 100] for n in range(30)] + [[-999]]
    >>> nearbayes.review(heights).select("row", "problem", "suggestion").rows()
    [(30, 'cell', 'leave blank')]
    """
    require_polars()
    check_task(task)
    if y is None:
        refuse_target_options(task, encoder)
    min_score = checked_min_score(min_score)
    threads = thread_count(n_jobs)
    X = X.collect() if isinstance(X, pl.LazyFrame) else X

    def encoded(table: Any, **design: Any) -> Dataset:
        return from_arrays(table, categorical=categorical, text=text, threads=threads, **design)

    design = {"sample_weight": sample_weight, "groups": groups, "times": times}
    plain = encoded(X)
    schema = plain.schema
    unreadable, readable = _with_numbers_read(plain, [categorical, text])
    labels = None if y is None else _labels(y, task or task_of(y), schema, len(plain.examples))

    def written(name: str) -> pl.Series:
        if labels is not None and name == labels.name:
            return _as_written(np.asarray(y, object).ravel())
        return _as_written(open_source(X).cells(schema.inputs.index(name)))

    dataset = encoded(X if readable is None else readable, **design)
    overrides = ColumnOverrides(use, ignore, text, categorical, encoder, task)
    table = ReviewedTable.of(dataset, labels, overrides, written, unreadable, 0, threads)
    result = Review.of(table, min_score)
    for note in result.notes:
        notify(note)
    return as_pandas(result.entries) if is_pandas(X, "DataFrame") else result.entries


def _labels(y: Any, task: Task, schema: Schema, n_rows: int) -> pl.Series:
    name = getattr(y, "name", None)
    if not (name and isinstance(name, str)):
        name = "target" if task == "regress" else "label"
    while name in schema.inputs:
        name += "_"
    if task == "regress":
        amounts = encode_amounts(y)
        require_one_per_row(amounts, n_rows)
        return pl.Series(name, amounts, nan_to_null=True)
    classes, codes = encode_labels(y)
    require_one_per_row(codes, n_rows)
    texts = [level_text(label).strip() for label in classes.tolist()]
    return pl.Series(name, [*texts, None], pl.String).gather(codes)


def _as_written(cells: Iterable[Any]) -> pl.Series:
    return pl.Series(
        [None if is_blank(cell) else level_text(cell) for cell in cells], dtype=pl.String
    )


def _with_numbers_read(
    dataset: Dataset, declared: list[Any]
) -> tuple[dict[str, pl.Series], pl.DataFrame | None]:
    """The words that made another library read numbers as text, and the table without them."""
    schema = dataset.schema
    as_given = set().union(
        *(chosen_names(names, schema.inputs, "categorical") for names in declared)
    )
    names = []
    for column in schema.category_columns:
        n_words = _as_numbers(pl.Series(column.levels, dtype=pl.String)).null_count()
        if 0 < n_words < _MAX_WORD_SHARE * len(column.levels) and column.name not in as_given:
            names.append(column.name)
    if not names:
        return {}, None
    frame = as_frame(schema, dataset.examples.rows)
    unreadable = {}
    for name in names:
        numbers = _as_numbers(frame[name])
        unreadable[name] = frame[name].alias("").set(numbers.is_not_null(), None)
        frame = frame.with_columns(numbers.alias(name))
    return unreadable, frame


def _as_numbers(cells: pl.Series) -> pl.Series:
    numbers = cells.alias("").cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(False), None)
