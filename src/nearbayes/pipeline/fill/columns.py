"""Putting the filled values into a column, in the type and the notation of its other cells."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.column import as_text
from nearbayes.cells.conventions import Conventions
from nearbayes.cells.number_style import NumberStyle
from nearbayes.pipeline.fill.filler import ColumnFill

_BOOLEANS = {"True": True, "False": False}


def new_cells(
    fill: ColumnFill, cells: Sequence[Any], conventions: Conventions, *, as_strings: bool
) -> list[Any]:
    """The filled values as Python objects like `cells`, which are the whole column.

    `as_strings` decides for a category, and for numbers in a column that is wholly blank.
    """
    if fill.column.kind == "category":
        levels = fill.column.levels if as_strings else list(map(_typed, fill.column.levels))
        return [levels[code] for code in fill.values]
    known = np.flatnonzero(~np.isnan(fill.cells))
    examples = [cells[position] for position in known.tolist()]
    types = set(map(type, examples))
    if all(issubclass(kind, str) for kind in types) and (types or as_strings):
        mark = conventions.notation(fill.column.name, "number") or "."
        return NumberStyle(examples, fill.cells[known], mark).write(fill.values)
    values = fill.values.tolist()
    if any(issubclass(kind, timedelta) for kind in types):
        return list(map(_duration, values))
    if time in types:
        return [(datetime.min + _duration(days)).time() for days in values]
    if Decimal in types:
        return [Decimal(repr(value).removesuffix(".0")) for value in values]
    if types and all(issubclass(kind, int | np.integer) for kind in types):
        return [int(value) if value.is_integer() else value for value in values]
    return values


def filled_polars(
    cells: pl.Series, fill: ColumnFill, conventions: Conventions, *, as_strings: bool
) -> pl.Series:
    """It keeps its type, unless that cannot hold the new values."""
    dtype = cells.dtype
    if fill.column.kind == "category" and dtype == pl.Boolean:
        new = pl.Series(fill.values == fill.column.matcher.code(True))
    elif fill.column.kind == "category":
        new = pl.Series(fill.column.levels).gather(fill.values)
        if dtype == pl.Null and not as_strings:
            new = pl.Series(new_cells(fill, (), conventions, as_strings=False), strict=False)
    elif dtype.is_numeric() or dtype in (pl.Null, pl.Boolean):
        new = pl.Series(fill.values)
    elif dtype == pl.Duration:
        new = pl.Series(list(map(_duration, fill.values))).cast(dtype)
    else:
        new = pl.Series(new_cells(fill, cells.to_list(), conventions, as_strings=True))

    if _holds(dtype, new):
        new = new.cast(dtype)
    else:
        cells = as_text(cells) if new.dtype == pl.String else cells.cast(new.dtype)
    positions = np.arange(len(cells))
    positions[fill.rows] = len(cells) + np.arange(len(new))
    return pl.concat([cells, new.alias(cells.name)]).gather(positions)


def filled_pandas(
    cells: Any, fill: ColumnFill, conventions: Conventions, *, as_strings: bool
) -> Any:
    """It keeps its type, unless that cannot hold the new values."""
    import pandas as pd

    dtype = cells.dtype
    is_number = fill.column.kind == "number"
    if is_number and isinstance(dtype, np.dtype) and dtype.kind == "f":
        numbers = cells.to_numpy(copy=True)
        numbers[fill.rows] = fill.values
        return pd.Series(numbers, cells.index)

    objects = cells.to_numpy(object, copy=True)
    if is_number and dtype.kind == "m":
        new = list(map(_duration, fill.values))
    else:
        as_strings = (
            as_strings and dtype.kind != "b" and not (dtype.kind in "iuf" and cells.count())
        )
        new = new_cells(fill, objects, conventions, as_strings=as_strings and not is_number)
    if isinstance(dtype, pd.CategoricalDtype):
        if not is_number:
            by_code = {fill.column.matcher.code(level): level for level in dtype.categories}
            new = [by_code.get(code, level) for code, level in zip(fill.values, new, strict=True)]
        added = sorted(set(new) - set(dtype.categories), key=str)
        dtype = cells.cat.add_categories(added).dtype
    objects[fill.rows] = new
    filled = pd.Series(objects, cells.index, object)
    if cells.count() or dtype != object:  # noqa: E721  (A dtype equals its type.)
        with suppress(TypeError, ValueError):
            typed = filled.astype(dtype)
            if (dtype.kind == "f" and is_number) or typed.iloc[fill.rows].tolist() == new:
                return typed
    return filled.infer_objects()


def _holds(dtype: pl.DataType, new: pl.Series) -> bool:
    """Whether a column of this type can take these values unchanged."""
    if dtype == new.dtype or (new.dtype.is_float() and (dtype.is_float() or dtype.is_decimal())):
        return True
    try:
        converted = new.cast(dtype)
        restored = as_text(converted) if new.dtype == pl.String else converted.cast(new.dtype)
    except pl.exceptions.PolarsError:
        return False
    return restored.equals(new)


def _typed(level: str) -> Any:
    """The boolean or the number that a level stands for, or else its text."""
    for convert in (_BOOLEANS.__getitem__, int, float):
        with suppress(KeyError, ValueError):
            return convert(level)
    return level


def _duration(days: float) -> timedelta:
    return timedelta(seconds=round(days * 86_400, 3))
