"""The nearest training rows, as a table under the row that is being explained, and as JSON."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import clip, number, percent
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.data.decoding import Value, cell_text, cell_values
from nearbayes.data.examples import Examples
from nearbayes.data.row_ids import decode_ids
from nearbayes.data.schema import Column, Schema
from nearbayes.models.explanation.base import Instance
from nearbayes.models.explanation.words import sparse_entries

MAX_ROWS = 15
_MAX_COLUMNS = 8
_MAX_TEXTS = 7
_TEXT_WIDTH = 200


class Neighbor(NamedTuple):
    """One training row, or `count` tied rows of which `row` is the first.

    Tied rows are all of one class. For a numeric target, theirs is their weighted mean.
    """

    row: int
    count: int  # type: ignore[assignment]
    target: Any  # a class code, or a number
    distance: float
    vote: float  # of all `count` rows. For a numeric target it is their weight in the prediction.


def neighbor_records(
    instance: Instance, training: Examples, neighbors: Sequence[Neighbor]
) -> list[dict[str, Any]]:
    """For JSON: with their row numbers in the user's table, their targets and their cells."""
    positions = np.array([neighbor.row for neighbor in neighbors], np.intp)
    row_numbers = (training.row_numbers_of(positions) + instance.first_row).tolist()
    cells = cell_values(instance.schema, training.rows[positions])
    target_key, vote_key = ("target", "weight") if instance.is_regression else ("label", "vote")
    records = [
        {
            "row": row,
            "count": neighbor.count,
            target_key: instance.label(neighbor.target),
            "distance": neighbor.distance,
            vote_key: neighbor.vote,
            "values": values,
        }
        for neighbor, row, values in zip(neighbors, row_numbers, cells, strict=True)
    ]
    if instance.schema.id and training.ids is not None:
        ids = decode_ids(instance.schema.id, training.ids[positions])
        for record, row_id in zip(records, ids, strict=True):
            record["id"] = row_id
    return records


def neighbor_table(
    instance: Instance,
    training: Examples,
    neighbors: Sequence[Neighbor],
    importance: np.ndarray,
    distance_shares: np.ndarray | None = None,
    with_texts: bool = True,
    max_rows: int = MAX_ROWS,
) -> Page:
    """The neighbours' cells in the columns of most `importance`, and then their texts.

    `distance_shares`, (neighbours, columns), is each column's share of the distance. Without it,
    the votes must be shares of the total already.
    """
    n_dense = instance.row.n_dense
    names = list(instance.values)
    if distance_shares is None or len(names) == 1:
        names = names[:n_dense]  # A text column is in the table only to show its share.
    shown = np.sort(np.argsort(-importance[: len(names)], kind="stable")[:_MAX_COLUMNS])

    def shown_cells(values: dict[str, Value]) -> list[str]:
        return [cell_text(values[names[column]]) if column < n_dense else "" for column in shown]

    rows = []
    if n_dense:
        rows.append([say("this row"), "", "", "", *shown_cells(instance.values)])
    records = neighbor_records(instance, training, neighbors[:max_rows])
    total_vote = 1 if distance_shares is None else sum(neighbor.vote for neighbor in neighbors)
    for rank, (neighbor, record) in enumerate(zip(neighbors, records, strict=False)):
        cells = shown_cells(record["values"])
        if distance_shares is not None:
            cells = list(map(_with_share, cells, distance_shares[rank, shown]))
        row = str(record["row"])
        if neighbor.count > 1:
            row = say("{row} and {count:,} tied", row=row, count=neighbor.count - 1)
        vote = percent(neighbor.vote / total_vote)
        rows.append(
            [row, instance.name(neighbor.target), number(neighbor.distance, 3), vote, *cells]
        )
    if instance.is_regression:
        header = [
            say("row"),
            instance.schema.target or say("target"),
            say("distance"),
            say("weight"),
        ]
        align = "<>>><"
    else:
        header = [say("row"), say("label"), say("distance"), say("vote")]
        align = "<<>><"
    header += [names[column] for column in shown]
    if instance.schema.id and training.ids is not None:
        ids = [training.ids[neighbor.row] for neighbor in neighbors[:max_rows]]
        id_cells = [instance.schema.id.name, *[""] * (len(rows) - len(ids)), *ids]
        for line, cell in zip([header, *rows], id_cells, strict=True):
            line.insert(1, cell)
        align = "<" + align
    page: Page = [TextTable(header, rows, align[: len(header)])]

    n_hidden = sum(neighbor.count for neighbor in neighbors[max_rows:])
    if n_hidden:
        page.append(say("Farther neighbours not shown: {count:,}.", count=n_hidden))
    if len(shown) < len(names):
        count = len(names) - len(shown)
        page.append(say("Less important columns not shown: {count:,}.", count=count))
    if with_texts:
        listed = records[:_MAX_TEXTS]
        if distance_shares is not None:  # Other models show the row's text with its words marked.
            listed = [{"row": say("this row"), "values": instance.values}, *listed]
        for column in instance.schema.bag_columns:
            if column.kind != "vector":  # Its numbers would tell a reader nothing.
                page += _text_lines(column, listed)
    return page


def similar_texts_heading(schema: Schema) -> str:
    if all(column.kind == "vector" for column in schema.bag_columns):
        return say("The training rows with the most similar vector:")
    return say("The training rows with the most similar text:")


def _with_share(cell: str, share: float) -> str:
    suffix = f"({share:.0%})" if share > 0.005 else ""
    return f"{cell} {suffix:>6}"


def _text_lines(column: Column, records: list[dict[str, Any]]) -> Page:
    page: Page = ["", say("The {column} of these rows:", column=column.name)]
    for record in records:
        cell = record["values"][column.name] or ""
        if column.kind == "text" and column.placeholders:
            cell = with_placeholders(cell)
        pieces = sparse_entries(cell).values() if column.kind == "sparse" else cell.split()
        text = " ".join(pieces) or say("(blank)")
        page.append(f"{record['row']}: {clip(text, _TEXT_WIDTH)}")
    return page


def with_placeholders(text: str) -> str:
    """A training text may hold personal details, so it is shown as the model compared it."""
    from nearbayes.text.placeholders import masked, spelled_out

    return spelled_out(masked(text))
