"""Frames, arrays and lists of rows behind one interface, so that one encoder serves them all."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from nearbayes.core.errors import InputError
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say
from nearbayes.data.factors import is_blank
from nearbayes.data.schema import Schema
from nearbayes.data.sources.base import ArraySource, Source, SparseSource
from nearbayes.data.sources.frames import PandasSource, PolarsSource, is_pandas
from nearbayes.data.sources.objects import ObjectSource, TextSource, advice_on_word_lists
from nearbayes.data.vector_detection import holds_vectors


def open_source(X: Any) -> Source:
    """The source for whatever form of table the user gave."""
    if isinstance(X, Source):
        return X
    if _holds_texts(X):
        return TextSource(list(X), getattr(X, "name", None))
    if (isinstance(X, pl.Series) or is_pandas(X, "Series")) and holds_vectors(X):
        names = (X.name,) if isinstance(X.name, str) and X.name else None
        return ObjectSource([X.to_list()], len(X), names)
    if isinstance(X, np.ndarray):
        return _from_array(X)
    if is_pandas(X, "DataFrame"):
        return PandasSource(X)
    if isinstance(X, pl.DataFrame | pl.LazyFrame):
        require_polars()
        return PolarsSource(X if isinstance(X, pl.DataFrame) else X.collect())
    if isinstance(X, list | tuple):
        return _from_rows(X)
    if type(X) is dict and X and all(map(_is_scalar, X.values())):
        return _from_rows([X])
    if _is_arrow_table(X):
        require_polars()
        return PolarsSource(pl.DataFrame(_in_utc(X)))
    if hasattr(X, "toarray"):
        if X.ndim != 2:
            raise _not_a_table_error(X.shape)
        if X.dtype.kind == "c" or not X.shape[1]:
            return _from_array(np.empty((X.shape[0], 0), X.dtype))  # for its error messages
        return SparseSource(X)
    if hasattr(X, "__array__"):
        return _from_array(np.asarray(X))
    problem = say(
        "X is of type {type}. Give a pandas, polars or Arrow table, a NumPy array or "
        "a list of rows.",
        type=type(X).__name__,
    )
    advice = say(" Read a file with nearbayes.read_table.") if isinstance(X, str) else ""
    raise InputError(problem + advice)


def source_for(X: Any, schema: Schema) -> Source:
    """The source of rows for a model, which may have been fitted to another form of table."""
    if len(schema.inputs) == 1 and schema.columns[0].kind == "text":
        if isinstance(X, str):
            raise InputError(say("X is one string. Give a list of texts: [text]."))
        if _is_flat(X) and all(map(_is_scalar, X)):
            X = TextSource(list(X), getattr(X, "name", None))
    if type(X) is dict and schema.bag_columns and _is_record_with_vectors(X, schema):
        X = [X]
    source = open_source(X)
    if not (schema.bag_columns or source.sparse_width or isinstance(source, TextSource)):
        return source
    kinds = [column.kind for column in schema.columns]
    if isinstance(source, TextSource) and len(schema.inputs) > 1 and source.names is None:
        raise _not_a_table_error((source.height,))
    if kinds == ["sparse"] and isinstance(source, ArraySource):
        source = SparseSource(source.array)
    if kinds == ["vector"] and len(schema.inputs) == 1 and isinstance(source, ArraySource):
        source = ObjectSource([list(source.array)], source.height)
    if source.sparse_width and kinds != ["sparse"]:
        raise InputError(
            say("X is a sparse matrix, and the model was not fitted to one. Give X.toarray().")
        )
    if source.sparse_width and schema.columns[0].width not in (0, source.sparse_width):
        raise wrong_width_error(source.sparse_width, schema.width)
    return source


def wrong_width_error(width: int, expected: int) -> InputError:
    return InputError(
        say(
            "X has {width} features, but nearbayes is expecting {expected} features as input. "
            "Give the columns it was fitted on, in order and without the label.",
            width=width,
            expected=expected,
        )
    )


def _in_utc(table: Any) -> Any:
    """An Arrow table with its timestamps in UTC, as polars knows no time zone like +05:30."""
    arrow = sys.modules.get("pyarrow")
    if arrow is None:
        return table
    table = arrow.table(table)
    for position, column in enumerate(table.schema):
        if getattr(column.type, "tz", None):
            moments = table.column(position).cast(arrow.timestamp(column.type.unit, "UTC"))
            table = table.set_column(position, column.name, moments)
    return table


def _holds_texts(X: Any) -> bool:
    """Whether it is a flat list, array or series of strings and blanks."""
    if not _is_flat(X):
        return False
    first = next((cell for cell in X if not is_blank(cell)), None)
    if not isinstance(first, str):
        return False
    # A spreadsheet makes a number of a text that is only digits.
    return all(isinstance(cell, str | int | float) or is_blank(cell) for cell in X)


def _is_scalar(cell: Any) -> bool:
    return isinstance(cell, str) or not np.iterable(cell)


def _is_record_with_vectors(cells: dict[Any, Any], schema: Schema) -> bool:
    """Whether a dict is one row. In a dict of whole columns, vectors would be nested lists."""
    has_vectors = any(column.kind == "vector" for column in schema.bag_columns)
    lists = [cell for cell in cells.values() if not _is_scalar(cell)]
    return has_vectors and all(_is_scalar(next(iter(cell), None)) for cell in lists)


def _is_arrow_table(X: Any) -> bool:
    """A single Arrow column has the same interface, but it has a type too."""
    return hasattr(X, "__arrow_c_stream__") and not hasattr(X, "dtype") and not hasattr(X, "type")


def _is_flat(X: Any) -> bool:
    """Whether it has one axis, or is a list and so may have one."""
    one_axis = getattr(X, "ndim", None) == 1 and not hasattr(X, "toarray")
    return one_axis or isinstance(X, list | tuple | pl.Series)


def _from_array(array: np.ndarray) -> Source:
    if array.dtype.names and array.ndim == 1:
        names = array.dtype.names  # of a structured array
        return _from_rows([dict(zip(names, row, strict=True)) for row in array.tolist()])
    if array.ndim != 2:
        raise _not_a_table_error(array.shape, array if array.ndim == 1 else ())
    if type(array) is not np.ndarray:
        if np.ma.is_masked(array):
            return _from_rows(array.tolist())  # Masked cells become None.
        array = np.asarray(array)
    if array.dtype.kind in "biuf":
        return ArraySource(array)
    if array.dtype.kind == "c":
        raise InputError(
            say("Complex data not supported: give real and imaginary parts as columns.")
        )
    if array.dtype.kind == "m":
        return ArraySource(array / np.timedelta64(1, "D"))
    if array.dtype.kind == "S":
        array = np.strings.decode(array, "utf-8", "replace")
    if array.dtype.kind == "M":
        array = array.astype("datetime64[us]")
    return ObjectSource(array.T.tolist(), len(array))


def _from_rows(rows: Sequence[Any]) -> Source:
    row_types = set(map(type, rows))
    if rows and all(hasattr(row_type, "keys") for row_type in row_types):  # dicts, or series
        records = list(map(dict, rows))
        keys = list(dict.fromkeys(chain.from_iterable(records)))
        columns = [[record.get(key) for record in records] for key in keys]
        return ObjectSource(columns, len(rows), tuple(map(str, keys)))
    if not rows or not all(map(_is_row_type, row_types)):
        raise _not_a_table_error((len(rows),))
    if len(set(map(len, rows))) > 1:
        uneven = next(number for number, row in enumerate(rows) if len(row) != len(rows[0]))
        raise InputError(
            say(
                "Row {row} of X has {count} cells, but row 0 has {width}. Give None for a blank "
                "cell.",
                row=uneven,
                count=len(rows[uneven]),
                width=len(rows[0]),
            )
            + advice_on_word_lists(rows)
        )
    cell_types = set(map(type, chain.from_iterable(rows)))
    if cell_types <= {float, np.float64} or cell_types <= {int, np.int64}:
        return _from_array(np.array(rows))
    return ObjectSource([list(column) for column in zip(*rows, strict=True)], len(rows))


def _is_row_type(row_type: type) -> bool:
    return hasattr(row_type, "__len__") and not issubclass(row_type, str | bytes | Mapping)


def _not_a_table_error(shape: tuple[int, ...], cells: Iterable[Any] = ()) -> InputError:
    return InputError(
        say(
            "X has shape {shape}, but must have rows and columns. Reshape your data: [row] is a "
            "table of one row, and array.reshape(-1, 1) is a table of one column.",
            shape=shape,
        )
        + advice_on_word_lists(cells)
    )
