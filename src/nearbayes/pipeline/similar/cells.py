"""The cells that are shown for a model's training rows, and those of a query given in part."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.names import find_columns, match_columns
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.decoding import as_frame
from nearbayes.data.examples import Examples
from nearbayes.data.row_ids import decode_ids
from nearbayes.data.schema import Schema
from nearbayes.models.explanation.neighbors import with_placeholders

_MAX_EXACT_INTEGER = 2.0**53


class TrainingCells:
    """A model's training rows as a table: the identifier, the target, and the columns it uses."""

    def __init__(self, schema: Schema, classes: np.ndarray, examples: Examples) -> None:
        self._schema = schema
        self._examples = examples
        # All at once, so that a column has one type in every batch.
        dense = as_frame(replace(schema, columns=schema.dense_columns), examples.rows.with_bags())
        self._dense = [_as_integers_if_whole(column) for column in dense]
        self._target = _target_column(schema, classes, examples)

    def __call__(self, positions: np.ndarray) -> pl.DataFrame:
        schema = self._schema
        examples = self._examples
        by_name = {column.name: column.gather(positions) for column in self._dense}
        for column, bag in zip(schema.bag_columns, examples.rows.bags, strict=True):
            texts = bag[positions].cells()
            if column.kind == "text" and column.placeholders:
                texts = [text and with_placeholders(text) for text in texts]
            by_name[column.name] = pl.Series(column.name, texts, pl.String)
        columns = [self._target.gather(positions), *(by_name[c.name] for c in schema.columns)]
        if schema.id and examples.ids is not None:
            columns.insert(0, decode_ids(schema.id, examples.ids[positions]))
        return pl.DataFrame(columns)


def completed(cells: Mapping[str, Any], schema: Schema, blank: Any) -> dict[str, Any]:
    """One query's cells, with a `blank` for each column that it lacks, which the search skips."""
    names = [*schema.inputs, *filter(None, [schema.target])]
    match_columns([str(name) for name in cells], names)  # A misspelt name must not go unnoticed.
    given = find_columns([column.name for column in schema.columns], list(cells))
    if not given:
        raise InputError(
            say(
                "None of the given columns is compared. Give some of these: {names}.",
                names=", ".join(column.name for column in schema.columns[:10]),
            )
        )
    absent = [column.name for column in schema.columns if column.name not in given]
    return {**cells, **dict.fromkeys(absent, blank)}


def _target_column(schema: Schema, classes: np.ndarray, examples: Examples) -> pl.Series:
    name = schema.target or ("target" if schema.is_regression else "label")
    while name in schema.inputs:
        name += "_"
    if schema.is_regression:
        return _as_integers_if_whole(pl.Series(name, examples.y))
    labels = pl.Series(name, classes.tolist() if classes.dtype == object else classes)
    return labels.gather(examples.labels)


def _as_integers_if_whole(column: pl.Series) -> pl.Series:
    if not column.dtype.is_float():
        return column
    numbers = column.drop_nulls().to_numpy()
    are_whole = (numbers == np.rint(numbers)) & (np.abs(numbers) < _MAX_EXACT_INTEGER)
    return column.cast(pl.Int64) if are_whole.all() else column
