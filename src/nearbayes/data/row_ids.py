"""The identifiers that a model keeps with its training rows, to show but never to learn from."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.levels import level_text
from nearbayes.cells.names import column_position
from nearbayes.data.factors import is_blank
from nearbayes.data.schema import Column, Schema
from nearbayes.data.sources import open_source

_INT64_LIMIT = 2**63


def read_ids(X: Any, schema: Schema, column: object) -> tuple[Column, np.ndarray]:
    """From the user's own table, since its encoding rounds a long number and drops a leading 0."""
    position = column_position(column, schema.inputs, "--id / id=")
    return encode_ids(schema.inputs[position], open_source(X).cells(position))


def encode_ids(name: str, cells: Iterable[Any]) -> tuple[Column, np.ndarray]:
    """The entries for `Schema.id` and `Examples.ids`."""
    values = [None if is_blank(cell) else cell for cell in cells]
    are_integers = all(value is None or _is_int64(value) for value in values)
    texts = ["" if value is None else level_text(value) for value in values]
    return Column(name, "number" if are_integers else "category"), np.array(texts, object)


def decode_ids(column: Column, ids: np.ndarray) -> pl.Series:
    """Integers or text, as they were given."""
    texts = pl.Series(column.name, [text or None for text in ids], pl.String)
    return texts.cast(pl.Int64, strict=False) if column.kind == "number" else texts


def _is_int64(value: object) -> bool:
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    return is_integer and abs(int(value)) < _INT64_LIMIT  # type: ignore[call-overload]
