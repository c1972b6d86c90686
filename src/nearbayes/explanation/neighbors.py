"""Training rows, set beside the row that is being explained."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nearbayes.explanation.base import Case
from nearbayes.messages import say
from nearbayes.messages.layout import number, percent
from nearbayes.messages.page import Page, TextTable
from nearbayes.table.examples import Examples
from nearbayes.table.values import cell_text, cell_values

_MOST_ROWS = 15
_MOST_COLUMNS = 8


class Voter(NamedTuple):
    """One training row, or `count` tied rows of one label, of which `row` is the first."""

    row: int
    count: int  # type: ignore[assignment]
    label: int
    distance: float
    vote: float  # of all `count` rows


def described(case: Case, known: Examples, neighbors: Sequence[Voter]) -> list[dict[str, Any]]:
    """With the table's row numbers, labels and cells."""
    rows = np.array([neighbor.row for neighbor in neighbors])
    numbers = (known.in_table(rows) + case.first_row).tolist()
    cells = cell_values(case.schema, known.rows[rows])
    return [
        neighbor._asdict() | {"row": row, "label": case.label(neighbor.label), "values": values}
        for neighbor, row, values in zip(neighbors, numbers, cells, strict=True)
    ]


def beside(
    case: Case,
    known: Examples,
    neighbors: Sequence[Voter],
    importance: np.ndarray,
    shares: np.ndarray | None = None,
) -> Page:
    """In the most important columns. `shares` of the distance are (neighbours, columns)."""
    names = list(case.values)
    shown = np.sort(np.argsort(-importance, kind="stable")[:_MOST_COLUMNS])
    rows = [[say("this row"), "", "", "", *(cell_text(case.values[names[at]]) for at in shown)]]
    total = sum(neighbor.vote for neighbor in neighbors) if shares is not None else 1
    for place, found in enumerate(described(case, known, neighbors[:_MOST_ROWS])):
        cells = [cell_text(found["values"][names[at]]) for at in shown]
        if shares is not None:
            cells = [
                f"{cell} {f'({share:.0%})' if share > 0.005 else '':>6}"
                for cell, share in zip(cells, shares[place, shown], strict=True)
            ]
        row = str(found["row"])
        if found["count"] > 1:
            row = say("{row} and {count:,} tied", row=row, count=found["count"] - 1)
        label, vote = case.name(neighbors[place].label), percent(found["vote"] / total)
        rows.append([row, label, number(found["distance"], 3), vote, *cells])
    header = [say("row"), say("label"), say("distance"), say("vote"), *(names[at] for at in shown)]
    page: Page = [TextTable(header, rows, "<<>><")]
    if hidden := sum(neighbor.count for neighbor in neighbors[_MOST_ROWS:]):
        page.append(say("Farther neighbours not shown: {count:,}.", count=hidden))
    if len(shown) < len(names):
        page.append(say("Lesser columns not shown: {count:,}.", count=len(names) - len(shown)))
    return page
