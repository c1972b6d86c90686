"""The entry points for reading: `read_table` for users, and typed tables for the pipeline."""

import logging
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.column import RawColumn
from nearbayes.cells.inference import TypeInference
from nearbayes.cells.names import find_columns, match_columns
from nearbayes.cells.unparsed import warn_unparsed
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import column_kind
from nearbayes.data.schema import Schema
from nearbayes.data.sources.origin import Origin, ReadFrame
from nearbayes.data.target import Task
from nearbayes.io.options import ReadOptions
from nearbayes.io.roles import ColumnRoles, kinds_to_read, target_name
from nearbayes.io.scan import TableScan
from nearbayes.io.table import TypedTable, as_amounts, as_labels, to_standard_types

FilePath = str | os.PathLike[str]


def read_table(
    path: FilePath,
    *,
    like: Any = None,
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
    names: Sequence[str] | str | None = None,
    skip: int | None = None,
    header_rows: int | None = None,
    quote: str | None = None,
    keep_case: bool = False,
    task: Task | None = None,
) -> pl.DataFrame:
    """Read delimited text, a workbook, Parquet, JSON, ARFF or another table, or a folder of them.

    Numbers come back as Float64, dates as Date or Datetime, everything else as String, and
    missing values as null. One line on what was read goes to the "nearbayes" logger. Every argument
    after `like` overrides something that is otherwise inferred from the file.

    Args:
        path: A file, a folder of parts, or "-" for standard input.
        like: A fitted model, to read new rows as `nearbayes predict` does: with the model's types,
            units, decimal mark, date order and missing values. Other columns stay as written.
        target: The label column, by name or position, or None if there is none. Its cells stay
            text, unless they are amounts such as prices; only an empty cell or ? is null. By
            default it is the one that the file declares, or else the last.
        separator: One character. A space stands for runs of white space.
        encoding: Any that Python knows.
        header: Whether a row of names comes first. Without one, columns are x1, x2, ...
        decimal: "." or ",".
        missing: The missing values, in place of ?, NA, N/A, #N/A, NaN and null.
        sheet: A sheet's name, or its number from 1. Also a table of an SQLite file.
        date_order: "dmy", "mdy" or "ymd", for dates such as 01/02/2024.
        categorical: Columns to keep as text, by name or position.
        numeric: Columns to read as numbers, whatever words they hold.
        names: A name for each column, in place of the header's or of x1, x2, ...
        skip: How many lines come before the table.
        header_rows: How many rows the header takes. The names come from the first.
        quote: The quote character, or "none".
        keep_case: Keep apart the labels and categories that differ only in letter case, width
            or spaces.
        task: "classify" to keep the label column as text, or "regress" to read it as numbers.
    """
    options = ReadOptions(
        separator=separator,
        encoding=encoding,
        header=header,
        decimal=decimal,
        missing=missing,
        sheet=sheet,
        date_order=date_order,
        categorical=categorical,
        numeric=numeric,
        names=names,
        skip=skip,
        header_rows=header_rows,
        quote=quote,
        keep_case=keep_case,
        task=task,
    )
    schema, classes = (None, []) if like is None else _schema_and_classes(like)
    scan = TableScan(path, options, schema, target=target, classes=classes, in_memory=True)
    table = scan.read_all()
    logging.getLogger("nearbayes").warning(table.description)
    if schema is not None:
        frame = _with_other_columns(table, scan.roles, schema, options)
    else:
        frame = table.frame
    return ReadFrame(frame, Origin.of(frame, scan.inference))


def read_file(path: FilePath, options: ReadOptions, *, target: str | int | None = -1) -> TypedTable:
    """A training table, with the type of each column inferred from its cells."""
    return TableScan(path, options, target=target, in_memory=True).read_all()


def row_from_pairs(pairs: dict[str, str], options: ReadOptions, schema: Schema) -> TypedTable:
    """One new row from the names and values of --set. A cell that does not parse is an error."""
    kinds = kinds_to_read(schema, list(pairs))
    sources = match_columns(list(kinds), list(pairs), where="--set")
    cells = pl.DataFrame({name: [value] for name, value in pairs.items()})
    missing = schema.conventions.missing_values(options.conventions)
    columns = {name: RawColumn(cells[source], missing) for name, source in sources.items()}
    counts = {name: column.count_cells() for name, column in columns.items()}
    inference = TypeInference(counts, kinds, options.conventions, schema.conventions, new_rows=True)
    values = {}
    for name, parser in inference.parsers.items():
        values[name], unparsed = columns[name].parse(parser, lambda row: "--set")
        if unparsed:
            raise InputError(
                say(
                    "--set {name}: {cell!r} is not a {kind}. Correct it, or give ? for a blank.",
                    name=name,
                    cell=unparsed.words[0],
                    kind=column_kind(parser.kind),
                )
            )
    return TypedTable(
        values=pl.DataFrame(values),
        raw_cells=cells,
        target=None,
        lines=np.array([1]),
        row_numbers=np.array([0]),
        has_header=True,
        conventions=inference.conventions,
    )


def parse_target(table: TypedTable, source: str, schema: Schema, options: ReadOptions) -> pl.Series:
    """The true values that came with a model's new rows: labels as text, or numbers."""
    cells = table.cells[source]
    if not schema.is_regression:
        return as_labels(cells)
    name = target_name(schema)
    column = RawColumn(cells, schema.conventions.missing_values(options.conventions))
    counts = {name: column.count_cells()}
    inference = TypeInference(
        counts, {name: "number"}, options.conventions, schema.conventions, new_rows=True
    )

    def locate(row: int) -> str:
        return say("row {number}", number=int(table.row_numbers[row]) + 1)

    numbers, unparsed = column.parse(inference.parsers[name], locate)
    if unparsed:
        warn_unparsed({name: unparsed})
    return as_amounts(numbers)


def _schema_and_classes(model: Any) -> tuple[Schema, list[str]]:
    try:
        fitted = model._fitted()
    except AttributeError:  # NotFittedError is one too.
        raise InputError(
            say("like= takes a fitted model, such as one that `fit` or `load` returned.")
        ) from None
    return fitted.schema, fitted.class_names


def _with_other_columns(
    table: TypedTable, roles: ColumnRoles, schema: Schema, options: ReadOptions
) -> pl.DataFrame:
    """The file's columns as written, with the model's replaced by their parsed values."""
    columns = table.cells.to_dict()
    for name in find_columns([target_name(schema)], list(columns)).values():
        columns[name] = parse_target(table, name, schema, options)
    values = to_standard_types(table.values)
    for name, source in roles.sources.items():
        columns[source] = values[name]
    return pl.DataFrame(list(columns.values()))
