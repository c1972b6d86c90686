"""`nearbayes.similar` and `model.similar`: from tables in Python to a frame of matches."""

import os
from typing import Any

import numpy as np
import polars as pl

from nearbayes.core.forks import require_polars
from nearbayes.core.threads import thread_count
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.decoding import as_frame
from nearbayes.data.encoder import encode
from nearbayes.data.sources.frames import as_pandas, is_pandas
from nearbayes.pipeline.dataset import from_arrays
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.similar.cells import TrainingCells, completed
from nearbayes.pipeline.similar.finder import DIFFERENCES, RowFinder, notify_of_empty, with_cells


def similar(
    X: Any,
    queries: Any = None,
    k: int = 5,
    *,
    ignore: Any = (),
    use: Any = (),
    categorical: Any = None,
    text: Any = None,
    encoder: str | os.PathLike[str] | None = None,
    n_jobs: int | None = -1,
) -> Any:
    """Find the most similar rows of a table, exactly, over numbers, categories, text and blanks.

    Parameters
    ----------
    X : table of shape (n_samples, n_features)
        The rows to search. Identifiers are shown with the matches, but not compared.
    queries : table or dict, default=None
        The rows to search for. A dict or a pandas Series is one row, and needs only some of the
        columns. None finds each row's neighbours among the other rows of `X`.
    k : int, default=5
        How many matches each query gets.
    ignore : names or positions, default=()
        Columns to show but not compare, such as a target.
    use : names or positions, default=()
        Columns to compare although they would be left out.
    categorical, text : names or positions, default=None
        Columns to read as categories, or as text.
    encoder : str or path-like, default=None
        A pretrained sentence encoder, by whose vectors texts are then compared.
    n_jobs : int, default=-1
        The number of threads. -1 uses all the cores.

    Returns
    -------
    DataFrame
        From pandas if `X` is, and else from polars, with a line for each match. Its columns are
        `row` (the query's position, from 0), `rank` (from 1), `match` (a position in `X`),
        `distance`, the match's cells, and `differs_in`: the columns that differ most.

    Examples
    --------
    >>> import nearbayes
    >>> flats = [[50, "no lift"], [90, "lift"], [62, "no lift"]]
    >>> nearbayes.similar(flats, [[60, "no lift"]], k=2)["match"].to_list()
    [2, 0]
    """
    require_polars()
    threads = thread_count(n_jobs)
    X = X.collect() if isinstance(X, pl.LazyFrame) else X
    dataset = from_arrays(X, categorical=categorical, text=text, threads=threads)
    finder = RowFinder.of_table(dataset, ColumnOverrides(use, ignore, text, categorical, encoder))
    table, positions = _matches(finder, queries, k, threads)
    if is_pandas(X, "DataFrame"):
        return _with_pandas_cells(table, X.iloc[positions])
    if isinstance(X, pl.DataFrame):
        return with_cells(table, X[positions])
    return with_cells(table, as_frame(dataset.schema, dataset.examples.rows[positions]))


def similar_training_rows(fitted: FittedModel, queries: Any, k: int, threads: int) -> Any:
    """A frame from pandas if the queries are. None stands for the training rows themselves."""
    require_polars()
    finder = RowFinder.of_model(fitted)
    table, positions = _matches(finder, queries, k, threads)
    cells = TrainingCells(fitted.schema, fitted.classes, finder.examples)
    frame = with_cells(table, cells(positions))
    return as_pandas(frame) if is_pandas(queries, "DataFrame") else frame


def _matches(
    finder: RowFinder, queries: Any, k: int, threads: int
) -> tuple[pl.DataFrame, np.ndarray]:
    """Their table, and their positions."""
    k = finder.usable_k(k, among_others=queries is None)
    if queries is None:
        query_positions = np.arange(len(finder.examples))
        numbers = finder.examples.row_numbers_of(query_positions)
        notify_of_empty(finder.examples.rows)
        chunks = finder.search_others(query_positions, k, threads)
    else:
        if is_pandas(queries, "Series"):
            queries = queries.dropna().to_dict()
        if type(queries) is dict and not any(map(np.ndim, queries.values())):
            rows = encode(completed(queries, finder.schema, None), finder.schema, threads)
            finder = finder.for_partial(rows)
        else:
            rows = encode(queries, finder.schema, threads)
        numbers = np.arange(len(rows))
        chunks = finder.search(rows, k, threads)
    tables = []
    positions = []
    for chunk in chunks:
        tables.append(finder.table(chunk, numbers[chunk.queries], first_row=0))
        positions.append(chunk.positions.ravel())
    return pl.concat(tables), np.concatenate(positions)


def _with_pandas_cells(table: pl.DataFrame, cells: Any) -> Any:
    """The cells keep their own types."""
    import pandas as pd

    empty = pl.DataFrame(schema=dict.fromkeys(map(str, cells.columns), pl.Null))
    names = with_cells(table.clear(), empty).columns
    new_names = dict(zip(empty.columns, names[table.width - 1 : -1], strict=True))
    cells = cells.rename(columns={old: new for old, new in new_names.items() if old != new})
    matches = as_pandas(table)
    parts = [matches.drop(columns=DIFFERENCES), cells.reset_index(drop=True), matches[DIFFERENCES]]
    return pd.concat(parts, axis=1)
