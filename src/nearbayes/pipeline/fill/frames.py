"""Filling tables in Python. A frame comes back as a frame, and anything else as an array."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.names import find_columns, match_columns
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.encoder import encode
from nearbayes.data.factors import is_blank
from nearbayes.data.schema import Schema
from nearbayes.data.sources import open_source, wrong_width_error
from nearbayes.data.sources.base import ArraySource, Source
from nearbayes.data.sources.frames import PandasSource, PolarsSource
from nearbayes.pipeline.dataset import from_arrays
from nearbayes.pipeline.fill.columns import filled_pandas, filled_polars, new_cells
from nearbayes.pipeline.fill.filler import ColumnFill, Filler


def fit_filler(X: Any, overrides: ColumnOverrides, threads: int) -> Filler:
    source = _dense_source(X)
    dataset = from_arrays(
        source, categorical=overrides.categorical, text=overrides.text, threads=threads
    )
    filler = Filler.fit(dataset, overrides, threads)
    inputs = filler.schema.inputs
    typed_levels = tuple(
        column.name
        for column in filler.schema.category_columns
        if _holds_numbers(source, inputs.index(column.name))
    )
    return replace(filler, typed_levels=typed_levels)


def filled_table(filler: Filler, X: Any, names: list[str], threads: int) -> Any:
    """The training table's columns, in its order, and then any indicators of the filled cells.

    `names` are those of all of these. A frame keeps its own, unless it is named and the
    training table was not, or its columns are numbered and the indicators' would not be.
    """
    schema = filler.schema
    indicator_names = names[len(schema.inputs) :]
    source = _dense_source(X)
    positions = _input_positions(source, schema)
    encoded = encode(source, schema, threads)
    fills = filler.fills(encoded, threads)
    for notice in filler.date_notices(encoded):
        notify(notice)
    by_position = {schema.inputs.index(fill.column.name): fill for fill in fills}
    indicators = {}
    if indicator_names:
        rows = {fill.column.name: fill.rows for fill in fills}
        for name, column in zip(indicator_names, filler.fillable, strict=True):
            indicators[name] = np.zeros(source.height, np.int8)
            indicators[name][rows.get(column.name, [])] = 1

    is_renamed = not schema.named if source.named else bool(indicators)
    if isinstance(source, PandasSource):
        frame = source.frame.take(positions, axis=1).copy()
        for position, fill in by_position.items():
            cells = frame.iloc[:, position]
            as_strings = _has_text_levels(filler, fill)
            filled = filled_pandas(cells, fill, schema.conventions, as_strings=as_strings)
            frame.isetitem(position, filled)
        frame = frame.assign(**indicators)
        return frame.set_axis(names, axis=1) if is_renamed else frame
    if isinstance(source, PolarsSource):
        columns = [source.frame.to_series(position) for position in positions]
        for position, fill in by_position.items():
            as_strings = _has_text_levels(filler, fill)
            cells = columns[position]
            columns[position] = filled_polars(
                cells, fill, schema.conventions, as_strings=as_strings
            )
        columns += [pl.Series(name, marks) for name, marks in indicators.items()]
        return pl.DataFrame(columns, schema=names if is_renamed else None)
    array = _filled_array(filler, source, positions, by_position)
    return np.column_stack([array, *indicators.values()]) if indicators else array


def _filled_array(
    filler: Filler, source: Source, positions: list[int], fills: dict[int, ColumnFill]
) -> np.ndarray:
    """Of numbers if all its cells are numbers or blanks, and else of objects."""
    has_levels = any(fill.column.kind == "category" for fill in fills.values())
    if isinstance(source, ArraySource) and not has_levels:
        array = source.array.take(positions, axis=1)
        for position, fill in fills.items():
            array[fill.rows, position] = fill.values
        return array
    array = np.empty((source.height, len(positions)), object)
    for position, given in enumerate(positions):
        cells = np.fromiter(source.cells(given), object, source.height)
        if position in fills:
            fill = fills[position]
            as_strings = _has_text_levels(filler, fill)
            conventions = filler.schema.conventions
            cells[fill.rows] = new_cells(fill, list(cells), conventions, as_strings=as_strings)
        array[:, position] = cells
    if isinstance(source, ArraySource) and set(map(type, array.flat)) <= {int, float}:
        return array.astype(source.array.dtype)
    are_floats = all(cell is None or _is_exact_float(cell) for cell in array.flat)
    return array.astype(np.float64) if are_floats else array


def _is_exact_float(cell: Any) -> bool:
    is_integer = isinstance(cell, int | np.integer) and not isinstance(cell, bool)
    return isinstance(cell, float | np.floating) or (is_integer and abs(cell) <= 2**53)


def _has_text_levels(filler: Filler, fill: ColumnFill) -> bool:
    return fill.column.kind == "category" and fill.column.name not in filler.typed_levels


def _holds_numbers(source: Source, position: int) -> bool:
    """Whether every cell is a number, a boolean or a blank."""
    cells = source.cells(position)
    return all(
        isinstance(cell, int | float | np.number | np.bool_) or is_blank(cell) for cell in cells
    )


def _dense_source(X: Any) -> Source:
    source = open_source(X)
    if source.sparse_width:
        raise InputError(say("A sparse matrix has no blanks to fill. Give X.toarray()."))
    return source


def _input_positions(source: Source, schema: Schema) -> list[int]:
    """Where the source has each column of the training table."""
    names = source.names or ()
    has_all_names = len(find_columns(schema.inputs, names)) == len(schema.inputs)
    if not has_all_names and not (source.named and schema.named):
        if source.width != len(schema.inputs):
            raise wrong_width_error(source.width, len(schema.inputs))
        return list(range(source.width))
    matches = match_columns(schema.inputs, names)
    used = set(matches.values())
    if extra := [name for name in names if name not in used]:
        notify(
            say(
                "The result leaves out {names}, which the imputer was not fitted with.",
                names=quoted_list(extra),
            )
        )
    position_of = {name: position for position, name in enumerate(names)}
    return [position_of[matches[name]] for name in schema.inputs]
