"""Training rows, set beside the row that is being explained."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import clip, number, percent
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.data.examples import Examples
from nearbayes.data.values import Value, cell_text, cell_values
from nearbayes.models.explanation.base import Instance
from nearbayes.models.explanation.words import sparse_entries

_MOST_ROWS = 15
_MOST_COLUMNS = 8
_MOST_TEXTS, _TEXT_CELLS = 7, 200


class Neighbor(NamedTuple):
    """One training row, or `count` tied rows of one label, of which `row` is the first."""

    row: int
    count: int  # type: ignore[assignment]
    label: int
    distance: float
    vote: float  # of all `count` rows


def neighbor_records(
    case: Instance, known: Examples, neighbors: Sequence[Neighbor]
) -> list[dict[str, Any]]:
    """With the table's row numbers, labels and cells."""
    rows = np.array([neighbor.row for neighbor in neighbors], np.intp)
    numbers = (known.row_numbers_of(rows) + case.first_row).tolist()
    cells = cell_values(case.schema, known.rows[rows])
    return [
        neighbor._asdict() | {"row": row, "label": case.label(neighbor.label), "values": values}
        for neighbor, row, values in zip(neighbors, numbers, cells, strict=True)
    ]


def neighbor_table(
    case: Instance,
    known: Examples,
    neighbors: Sequence[Neighbor],
    importance: np.ndarray,
    shares: np.ndarray | None = None,
    with_texts: bool = True,
) -> Page:
    """In the most important columns. `shares` of the distance are (neighbours, columns)."""
    names = list(case.values)
    if shares is None or len(names) == 1:  # Texts follow the table, and are in it only for a share.
        names = names[: case.row.n_dense]
    shown = np.sort(np.argsort(-importance[: len(names)], kind="stable")[:_MOST_COLUMNS])

    def shown_cells(values: dict[str, Value]) -> list[str]:
        return [cell_text(values[names[at]]) if at < case.row.n_dense else "" for at in shown]

    rows = [[say("this row"), "", "", "", *shown_cells(case.values)]] if case.row.n_dense else []
    listed = neighbor_records(case, known, neighbors[:_MOST_ROWS])
    total = sum(neighbor.vote for neighbor in neighbors) if shares is not None else 1
    for place, found in enumerate(listed):
        cells = shown_cells(found["values"])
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
    page: Page = [TextTable(header, rows, "<<>><"[: len(header)])]
    if hidden := sum(neighbor.count for neighbor in neighbors[_MOST_ROWS:]):
        page.append(say("Farther neighbours not shown: {count:,}.", count=hidden))
    if len(shown) < len(names):
        page.append(say("Lesser columns not shown: {count:,}.", count=len(names) - len(shown)))
    for column in case.schema.bag_columns if with_texts else ():
        page += ["", say("Their {column}:", column=column.name)]
        for found in listed[:_MOST_TEXTS]:
            cell = found["values"][column.name] or ""
            if column.kind == "text" and column.placeholders:
                cell = _with_placeholders(cell)
            pieces = sparse_entries(cell).values() if column.kind == "sparse" else cell.split()
            text = " ".join(pieces) or say("(blank)")
            page.append(f"{found['row']}: {clip(text, _TEXT_CELLS)}")
    return page


def _with_placeholders(text: str) -> str:
    """Other people's texts are shown as the model compared them."""
    from nearbayes.text.placeholders import masked, spelled_out

    return spelled_out(masked(text))
