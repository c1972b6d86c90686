"""Columns that are copies of each other share their effect equally.

Boosting gives it to whichever comes first, so a new row in which they differ, or in which one is
blank, would have an answer that depends on the order of the columns.
"""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np

from nearbayes.models.formula import LookupTable
from nearbayes.models.scorecard.purity import Draft

MOST_VARIANTS = 64  # of one table, to bound the size of the model


def shared_among_copies(draft: Draft, copies: Sequence[range]) -> Draft:
    """`copies` has, for each column, the columns that equal it, itself included."""
    curves = draft.tables[: len(copies)]
    means = {group: np.mean([curves[at].values for at in group], axis=0) for group in set(copies)}
    tables = [LookupTable.curve(column, means[group]) for column, group in enumerate(copies)]
    for table in draft.tables[len(copies) :]:
        choices = [copies[column] for column in table.columns]
        variants = [table.columns]
        if prod(map(len, choices)) <= MOST_VARIANTS:
            variants = [each for each in product(*choices) if len(set(each)) == len(each)]
        values = table.values / len(variants)
        tables += [LookupTable(columns, table.groups, values) for columns in variants]
    return Draft(draft.intercept, tables)
