"""Training rows, set beside the row that is being explained."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nearbayes.explanation.base import Case
from nearbayes.explanation.cells import cell_text, cell_values
from nearbayes.explanation.page import Grid, Page
from nearbayes.messages import say
from nearbayes.messages.layout import number, percent

_MOST_ROWS = 15
_MOST_COLUMNS = 8


def described(case: Case, neighbors: Sequence[Any]) -> list[dict[str, Any]]:
    """A model's `Neighbor`s or `SimilarRow`s, with the table's row numbers, labels and cells."""
    classifier, rows = case.classifier, np.array([neighbor.row for neighbor in neighbors])
    numbers = (classifier.table_rows(rows) + case.first_row).tolist()
    cells = cell_values(classifier.schema, classifier.model.rows[rows])
    return [
        neighbor._asdict() | {"row": row, "label": case.label(neighbor.label), "values": values}
        for neighbor, row, values in zip(neighbors, numbers, cells, strict=True)
    ]


def beside(
    case: Case, neighbors: Sequence[Any], importance: np.ndarray, shares: np.ndarray | None = None
) -> Page:
    """In the most important columns. `shares` of the distance are (neighbours, columns)."""
    names = list(case.values)
    shown = np.sort(np.argsort(-importance, kind="stable")[:_MOST_COLUMNS])
    rows = [[say("this row"), "", "", "", *(cell_text(case.values[names[at]]) for at in shown)]]
    total = sum(neighbor.vote for neighbor in neighbors) if shares is not None else 1
    for place, found in enumerate(described(case, neighbors[:_MOST_ROWS])):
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
    page: Page = [Grid(header, rows, "<<>><")]
    if hidden := sum(neighbor.count for neighbor in neighbors[_MOST_ROWS:]):
        page.append(say("Farther neighbours not shown: {count:,}.", count=hidden))
    if len(shown) < len(names):
        page.append(say("Lesser columns not shown: {count:,}.", count=len(names) - len(shown)))
    return page
