"""From a file with blanks to its cells as they were written, with the blanks filled."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from nearbayes.cells.column import RawColumn
from nearbayes.cells.inference import ColumnParser
from nearbayes.cells.names import find_columns
from nearbayes.cells.unparsed import is_unparsed
from nearbayes.core import progress
from nearbayes.core.errors import InputError, notices_collected
from nearbayes.core.messages import say
from nearbayes.data.encoder import encode
from nearbayes.io.overwriting import FILLED_COLUMNS
from nearbayes.io.scan import TableScan
from nearbayes.io.table import TypedTable
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.fill.columns import filled_polars
from nearbayes.pipeline.fill.filler import Filler
from nearbayes.pipeline.resources import memory_limit
from nearbayes.pipeline.training_file import TableFile

_BYTES_PER_CELL = 120  # as text, as parsed, as features, and as predictions


class FilledFile(NamedTuple):
    cells: pl.DataFrame
    names: dict[str, str]  # the file's name for each column that the filler uses
    n_filled: dict[str, int]  # for those of them that had blanks
    n_left: dict[str, int]  # the blanks of each column that is left alone, if it has any
    n_blank_rows: int  # filled rows in which every column that the filler uses was blank
    n_unreadable: int  # cells of number columns that are neither numbers nor blanks
    n_other_rows: int  # of totals, units or notes, which are not filled


def fit_to_file(file: TableFile, target: str | None, threads: int) -> tuple[Filler, np.ndarray]:
    """With the lines of its rows. `file` itself has no target, and `target` is ignored."""
    _require_memory(file)
    table = file.scan().read_all()
    overrides = file.overrides.ignoring_target(target, table.values.columns)
    dataset = Dataset.of_table(table, file.design, threads)
    return Filler.fit(dataset, overrides, threads), table.lines


def fill_file(
    filler: Filler, file: TableFile, threads: int, *, mark: bool, training_lines: np.ndarray | None
) -> FilledFile:
    """`training_lines` is None unless the filler was fitted to this file.

    Even that file is read again, as new rows are. Only that keeps every row, and every cell as it
    was written.
    """
    schema = filler.schema
    options = replace(file.options, categorical=(), numeric=(), ignored=())
    if training_lines is None:
        _require_memory(file)
        scan = TableScan(file.files, options, schema, in_memory=True)
        progress.remark(scan.description)
        table = scan.read_all()
        is_data = np.ones(len(table), bool)
    else:
        with notices_collected():  # They were given when it was read for fitting.
            scan = TableScan(file.files, options, schema, in_memory=True)
            table = scan.read_all()
        is_data = _rows_of_data(table, training_lines)
    names = scan.roles.sources
    columns = table.cells.to_dict()
    if mark and FILLED_COLUMNS in columns:
        raise InputError(
            say(
                "The table has a column {name!r} already, which --mark would add. Rename that "
                "column, or drop --mark.",
                name=FILLED_COLUMNS,
            )
        )

    rows = encode(table.values, schema, threads)
    fills = filler.fills(rows, threads, is_data)
    marks = np.full(len(table), "", object)
    for fill in fills:
        name = names[fill.column.name]
        columns[name] = filled_polars(columns[name], fill, table.conventions, as_strings=True)
        marks[fill.rows] += f";{name}"
    if mark:
        listed = pl.Series(marks.tolist(), dtype=pl.String).str.strip_prefix(";")
        columns[FILLED_COLUMNS] = listed.alias(FILLED_COLUMNS)

    n_left = {
        name: _count_blanks(columns[given].filter(is_data), table.conventions.missing)
        for name, given in find_columns(list(filler.left_alone), list(columns)).items()
    }
    is_number = [column.kind == "number" for column in schema.number_columns]
    return FilledFile(
        pl.DataFrame(list(columns.values())),
        dict(names),
        {fill.column.name: len(fill.rows) for fill in fills},
        {name: count for name, count in n_left.items() if count},
        int((rows.blanks().all(axis=1) & (marks != "")).sum()),
        int(is_unparsed(rows.numbers)[is_data][:, is_number].sum()),
        int((~is_data).sum()),
    )


def _rows_of_data(table: TypedTable, training_lines: np.ndarray) -> np.ndarray:
    """A mask of the rows but those that training left out as totals, units or notes."""
    parts, training_parts = map(_part_numbers, (table.lines, training_lines))
    if parts[-1] == training_parts[-1]:
        n_parts = parts[-1] + 1
        is_data = np.isin(table.lines * n_parts + parts, training_lines * n_parts + training_parts)
    else:  # Training found no data in some part, so only the lines can be matched.
        is_data = np.isin(table.lines, training_lines)
    if not is_data.all():  # Training left out the empty rows too.
        is_empty = pl.all().cast(pl.String).str.strip_chars().fill_null("") == ""
        others = table.cells.filter(~is_data)
        is_data[~is_data] = others.select(pl.all_horizontal(is_empty)).to_series()
    return is_data


def _part_numbers(lines: np.ndarray) -> np.ndarray:
    """The lines start again in each part of a folder."""
    return np.r_[0, np.diff(lines) <= 0].cumsum()


def _count_blanks(cells: pl.Series, missing: tuple[str, ...] | None) -> int:
    if cells.dtype.is_nested() or cells.dtype.is_temporal():
        return cells.null_count()
    return RawColumn(cells, missing).parse(ColumnParser("category"))[0].null_count()


def _require_memory(file: TableFile) -> None:
    needed = file.files.size_in_cells * _BYTES_PER_CELL
    if needed > memory_limit():
        raise InputError(
            say(
                "Filling {file} needs about {needed:,.1f} GB of memory, and there is {limit:,.1f} "
                "GB. Split it, fill one part with --save, and fill the others with --saved.",
                file=file.files.name,
                needed=needed / 1e9,
                limit=memory_limit() / 1e9,
            )
        )
