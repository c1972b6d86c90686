"""Read people's files as they are."""

import logging
import os
from collections.abc import Sequence

import numpy as np
import polars as pl

from nearbayes.errors import InputError
from nearbayes.table.cells.column import Cells
from nearbayes.table.cells.rules import choose_rule, shown_conventions
from nearbayes.table.files.options import ReadOptions
from nearbayes.table.matching import match_columns
from nearbayes.table.scan import Scan
from nearbayes.table.schema import Schema
from nearbayes.table.table import Table

__all__ = [
    "ReadOptions",
    "Scan",
    "read_file",
    "read_new_rows",
    "read_table",
    "row_from_pairs",
]

FilePath = str | os.PathLike[str]


def read_table(
    path: FilePath,
    *,
    target: str | int | None = -1,
    separator: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    missing: Sequence[str] | None = None,
    sheet: str | int | None = None,
    date_order: str | None = None,
    categorical: Sequence[str | int] | None = None,
    numeric: Sequence[str | int] | None = None,
) -> pl.DataFrame:
    """Read delimited text, xlsx, Parquet or JSON Lines, gzipped or not, or a folder of them.

    Numbers come back as Float64, dates as Date or Datetime, everything else as String, and
    blanks as null. One line on what was read goes to the "nearbayes" logger. Every argument
    but `path` overrides something that is otherwise worked out from the file.

    Args:
        path: A file, a folder of parts, or "-" for standard input.
        target: The label column, by name or position, or None if there is none. Its cells stay
            text, as written; only an empty cell or ? is null.
        separator: One character. A space stands for runs of white space.
        encoding: Any that Python knows.
        header: Whether a row of names comes first. Without one, columns are x1, x2, ...
        decimal: "." or ",".
        missing: The words that mean blank, in place of ?, NA, N/A, #N/A, NaN and null.
        sheet: A sheet's name, or its number from 1.
        date_order: "dmy", "mdy" or "ymd", for dates such as 01/02/2024.
        categorical: Columns to keep as text, by name or position.
        numeric: Columns to read as numbers, whatever words they hold.
    """
    options = ReadOptions(
        separator, encoding, header, decimal, missing, sheet, date_order, categorical, numeric
    )
    table = read_file(path, options, target=target)
    logging.getLogger("nearbayes").warning(table.description)
    return table.frame


def read_file(path: FilePath, options: ReadOptions, *, target: str | int | None = -1) -> Table:
    """A training table, each column typed by its own cells."""
    return Scan(path, options, target=target, keep=True).whole()


def read_new_rows(
    path: FilePath, options: ReadOptions, schema: Schema, *, labelled: bool = False
) -> Table:
    """Rows for a fitted model, which fixes the kinds. `labelled` asks for their labels too."""
    return Scan(path, options, schema, labelled=labelled, keep=True).whole()


def row_from_pairs(pairs: dict[str, str], options: ReadOptions, schema: Schema) -> Table:
    """One new row from names and values. A word in place of a number is an error here."""
    sources = match_columns([column.name for column in schema.columns], list(pairs), where="--set")
    given = options.conventions
    missing = schema.conventions.missing if given.missing is None else given.missing
    written = pl.DataFrame({name: [value] for name, value in pairs.items()})
    cells = {name: Cells(written[source], missing) for name, source in sources.items()}
    evidence = {name: column.evidence() for name, column in cells.items()}
    likely = shown_conventions(evidence, schema.conventions)
    values = {}
    for column in schema.columns:
        name = column.name
        rule = choose_rule(name, evidence[name], column.kind, given, likely)
        values[name], strays = cells[name].typed(rule, lambda row: "--set")
        if strays:
            raise InputError(
                f"--set {name}: {strays.words[0]!r} is not a {column.kind}. "
                "Correct it, or give ? for a blank."
            )
    return Table(
        pl.DataFrame(values), written, None, np.array([1]), np.array([0]), True, likely, {}, ""
    )
