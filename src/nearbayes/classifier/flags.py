"""Reasons not to trust a prediction."""

from collections.abc import Iterable, Iterator

import numpy as np

from nearbayes.table.rows import UNSEEN, Rows
from nearbayes.table.schema import Schema

# A flag as it is written, and a mask of the rows that raise it.
Flag = tuple[str, np.ndarray]


def unseen_categories(schema: Schema, rows: Rows) -> Iterator[Flag]:
    unseen = rows.codes == UNSEEN
    for position in np.flatnonzero(unseen.any(axis=0)):
        yield f"unseen_category:{schema.category_columns[position].name}", unseen[:, position]


def joined(flags: Iterable[Flag], n_rows: int) -> list[str]:
    """One string a row: its flags with ";" between them."""
    texts = [""] * n_rows
    for flag, raised in flags:
        for row in np.flatnonzero(raised).tolist():
            texts[row] = f"{texts[row]};{flag}" if texts[row] else flag
    return texts
