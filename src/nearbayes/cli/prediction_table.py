"""Batches of predictions on standard output, as a table that fits the terminal or as JSON."""

from collections.abc import Iterable

import polars as pl

from nearbayes.cli import terminal
from nearbayes.core.messages import layout, say

_INPUT_CELLS = 20
_ROWS_AT_A_TIME = 1000


def show(batches: Iterable[pl.DataFrame]) -> None:
    """Every added column, after as many of the input's first columns as there is room for."""
    names: list[str] = []
    sizes: list[int] = []
    hidden = 0
    for batch in batches:
        added = batch.columns[batch.columns.index("prediction") :]
        for part in batch.iter_slices(_ROWS_AT_A_TIME):
            if not names:
                names = _fitting(part, added)
                hidden = part.width - len(names)
            header, *rows = cells = _as_text(pl.DataFrame([part[name] for name in names]), added)
            align = "".join(
                ">" if name in added and part[name].dtype.is_float() else "<" for name in names
            )
            needed = layout.widths(cells)
            if not sizes or any(size > known for size, known in zip(needed, sizes, strict=True)):
                sizes = list(map(max, needed, sizes or needed))
                terminal.show([layout.Bold(layout.line(header, sizes, align))])
            terminal.show(layout.line(row, sizes, align) for row in rows)
    if hidden:
        terminal.show(
            [say("(Input columns not shown: {count}. A pipe or -o gets all.)", count=hidden)]
        )


def show_json(batches: Iterable[pl.DataFrame]) -> None:
    """One array, with a line for each row."""
    held = "["
    for batch in batches:
        *lines, last = batch.write_ndjson().rstrip("\n").split("\n")
        opening = held if held == "[" else held + ","
        terminal.show(map(terminal.json_escaped, [opening, *(line + "," for line in lines)]))
        held = last
    terminal.show([terminal.json_escaped(held), "]"])


def _fitting(part: pl.DataFrame, added: list[str]) -> list[str]:
    sizes = [size + len(layout.GAP) for size in layout.widths(_as_text(part, added))]
    inputs = part.width - len(added)
    while inputs > 1 and sum(sizes[:inputs] + sizes[-len(added) :]) > terminal.width():
        inputs -= 1
    return part.columns[:inputs] + added


def _as_text(part: pl.DataFrame, added: list[str]) -> list[tuple[str, ...]]:
    """The heading and the rows."""
    columns = []
    for column in part:
        if column.name not in added:
            texts = ("" if cell is None else str(cell) for cell in (column.name, *column))
            columns.append([layout.clip(text, _INPUT_CELLS) for text in texts])
        else:
            style = ".3f" if column.dtype.is_float() else ""
            texts = ("" if cell is None else format(cell, style) for cell in column)
            columns.append([layout.printable(text) for text in (column.name, *texts)])
    return list(zip(*columns, strict=True))
