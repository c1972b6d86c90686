"""Which columns each family models."""

import numpy as np

from nearbayes.bayes.settings import FAMILIES, BayesSettings
from nearbayes.table.rows import Rows


def columns_by_family(
    settings: BayesSettings, n_numbers: int, n_categories: int
) -> dict[str, list[int]]:
    """The columns of each family that has any, counted as in `Rows`."""
    names = settings.families(n_numbers) + ("category",) * n_categories
    return {
        family: [column for column, name in enumerate(names) if name == family]
        for family in (*FAMILIES, "category")
        if family in names
    }


def cells_of(rows: Rows, family: str, columns: list[int]) -> np.ndarray:
    if family == "category":
        return rows.codes
    whole = len(columns) == rows.numbers.shape[1]
    return rows.numbers if whole else rows.numbers.take(columns, axis=1)
