"""From a file with blanks to its cells as they were written, with the blanks filled."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from nearbayes.cells.column import RawColumn
from nearbayes.cells.inference import ColumnParser
from nearbayes.cells.names import find_columns
from nearbayes.core import progress
from nearbayes.core.errors import InputError, notices_collected
from nearbayes.core.messages import say
from nearbayes.data.encoder import encode
from nearbayes.io.overwriting import FILLED_COLUMNS
from nearbayes.io.scan import TableScan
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
    n_blank_rows: int  # rows in which every column that the filler uses was blank
    n_unreadable: int  # cells of number columns that are neither numbers nor blanks


def fit_to_file(file: TableFile, target: str | None, threads: int) -> Filler:
    """`file` itself has no target, so that all its rows are read. `target` is ignored."""
    _require_memory(file)
    table = file.scan().read_all()
    overrides = file.overrides.ignoring_target(target, table.values.columns)
    return Filler.fit(Dataset.of_table(table, file.design, threads), overrides, threads)


def fill_file(
    filler: Filler, file: TableFile, threads: int, *, mark: bool, is_training_file: bool
) -> FilledFile:
    """The file is read as new rows are, which keeps every cell as it was written."""
    schema = filler.schema
    options = replace(file.options, categorical=(), numeric=(), ignored=())
    if is_training_file:
        with notices_collected():  # They were given when it was read for fitting.
            scan = TableScan(file.files, options, schema, in_memory=True)
            table = scan.read_all()
    else:
        _require_memory(file)
        scan = TableScan(file.files, options, schema, in_memory=True)
        progress.remark(scan.description)
        table = scan.read_all()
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
    fills = filler.fills(rows, threads)
    marks = np.full(len(table), "", object)
    for fill in fills:
        name = names[fill.column.name]
        columns[name] = filled_polars(columns[name], fill, table.conventions, as_strings=True)
        marks[fill.rows] += f";{name}"
    if mark:
        listed = pl.Series(marks.tolist(), dtype=pl.String).str.strip_prefix(";")
        columns[FILLED_COLUMNS] = listed.alias(FILLED_COLUMNS)

    left_alone = find_columns(list(filler.left_alone), list(columns))
    missing = table.conventions.missing
    n_left = {name: _count_blanks(columns[given], missing) for name, given in left_alone.items()}
    return FilledFile(
        pl.DataFrame(list(columns.values())),
        dict(names),
        {fill.column.name: len(fill.rows) for fill in fills},
        {name: count for name, count in n_left.items() if count},
        int(rows.blanks().all(axis=1).sum()),
        sum(cells.count for name, cells in table.unparsed.items() if name not in left_alone),
    )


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
