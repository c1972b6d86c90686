"""One row as a dict, as a service gets it. The machinery for tables would take most of its time."""

import math
from typing import Any

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema

_ABSENT = object()
_NUMBERS = {float, int, np.float64, np.int64}


def plain_record(X: Any, schema: Schema) -> Rows | None:
    """If `X` is one dict of numbers, known levels and Nones under the model's own names."""
    record = X[0] if type(X) is list and len(X) == 1 else X
    if type(record) is not dict or schema.bag_columns:
        return None
    numbers, codes = [], []
    for column in schema.number_columns:
        cell = record.get(column.name, _ABSENT)
        if cell is None:
            cell = math.nan
        elif type(cell) not in _NUMBERS or column.kind == "date" or math.isinf(cell):
            return None
        numbers.append(cell)
    for column, known in zip(schema.category_columns, schema.plain_levels, strict=True):
        cell = record.get(column.name, _ABSENT)
        code = BLANK if cell is None else known.get(cell) if type(cell) is str else None
        if code is None:
            return None
        codes.append(code)
    return Rows.of(np.array([numbers], float), np.array([codes], np.int32), schema.level_counts)
