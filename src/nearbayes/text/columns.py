"""From a column's different strings, and a code for each cell, to its bag."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.data.schema import Column
from nearbayes.text.bag import Bag
from nearbayes.text.sparse import Sparse
from nearbayes.text.texts import Texts


def bag_of(column: Column, codes: np.ndarray, values: Sequence[str]) -> Bag:
    if column.kind == "text":
        return Texts.of(codes, values, column.name, column.placeholders)
    bag = Sparse.parsed(pl.Series(column.name, [*values, ""], pl.String))[codes]
    if column.width and not bag.matrix.indices.all():
        raise InputError(
            say(
                "These rows number their columns from 0, and the model's go from 1. Write them "
                "again with zero_based=False."
            )
        )
    if column.width and column.width not in bag.matrix.indices:
        notify(
            say(
                "These rows were taken to number their columns from 1. scikit-learn writes them "
                "from 0, unless it is given zero_based=False."
            )
        )
    return bag
