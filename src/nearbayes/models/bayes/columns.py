"""Which columns each family models."""

from typing import Any

from nearbayes.data.rows import Rows
from nearbayes.models.bayes.settings import COUNTING, FAMILIES, BayesSettings


def columns_by_family(
    settings: BayesSettings, n_numbers: int, n_categories: int, n_bags: int
) -> dict[str, list[int]]:
    """The columns of each family that has any, counted as in `Rows`. Each bag is a family alone."""
    bags = tuple(f"bag{at}" for at in range(n_bags))
    numbers = settings.families(n_numbers)
    if n_bags and settings.family in COUNTING:  # It was meant for the text, and not for an age.
        numbers = ("gaussian",) * n_numbers
    names = numbers + ("category",) * n_categories + bags
    return {
        family: [column for column, name in enumerate(names) if name == family]
        for family in (*FAMILIES, "category", *bags)
        if family in names
    }


def cells_of(rows: Rows, family: str, columns: list[int]) -> Any:
    """An array, or a bag."""
    if family == "category":
        return rows.codes
    if columns[0] >= rows.n_dense:
        return rows.bags[columns[0] - rows.n_dense]
    whole = len(columns) == rows.numbers.shape[1]
    return rows.numbers if whole else rows.numbers.take(columns, axis=1)
