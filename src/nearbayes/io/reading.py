"""Read people's files as they are."""

import logging
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.column import RawColumn
from nearbayes.cells.inference import TypeInference
from nearbayes.cells.matching import find_columns, match_columns
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import column_kind
from nearbayes.data.audit.target import looks_continuous
from nearbayes.data.schema import Schema
from nearbayes.data.sources.origin import Origin, ReadFrame
from nearbayes.io.options import ReadOptions
from nearbayes.io.roles import kinds_to_read
from nearbayes.io.scan import TableScan
from nearbayes.io.table import TypedTable, as_labels, to_standard_types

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
) -> pl.DataFrame:
    """Read delimited text, a workbook, Parquet, JSON, ARFF or another table, or a folder of them.

    Numbers come back as Float64, dates as Date or Datetime, everything else as String, and
    blanks as null. One line on what was read goes to the "nearbayes" logger. Every argument
    after `like` overrides something that is otherwise worked out from the file.

    Args:
        path: A file, a folder of parts, or "-" for standard input.
        like: A fitted model, to read new rows as `nearbayes predict` does: with the model's kinds,
            units, decimal mark, date order and blanks. Its other columns stay as written.
        target: The label column, by name or position, or None if there is none. Its cells stay
            text, unless they are amounts such as prices; only an empty cell or ? is null. By
            default it is the one that the file declares, or else the last.
        separator: One character. A space stands for runs of white space.
        encoding: Any that Python knows.
        header: Whether a row of names comes first. Without one, columns are x1, x2, ...
        decimal: "." or ",".
        missing: The words that mean blank, in place of ?, NA, N/A, #N/A, NaN and null.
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
    )
    schema, classes = (None, []) if like is None else _known_to(like)
    scan = TableScan(path, options, schema, target=target, classes=classes, keep=True)
    table = scan.whole()
    logging.getLogger("nearbayes").warning(table.description)
    frame = table.frame if schema is None else _among_its_cells(table, scan, schema)
    if schema is None and table.target and scan.roles.kinds.get(table.target) != "category":
        frame = frame.with_columns(_amounts_as_numbers(frame[table.target]))
    return ReadFrame(frame, Origin.of(frame, scan.plan))


def _amounts_as_numbers(labels: pl.Series) -> pl.Series:
    """As text, prices would be taken for classes."""
    numbers = labels.cast(pl.Float64, strict=False)
    if numbers.null_count() > labels.null_count():
        return labels
    values, counts = np.unique(numbers.drop_nulls().to_numpy(), return_counts=True)
    return numbers if looks_continuous(values, counts) else labels


def _known_to(model: Any) -> tuple[Schema, list[str]]:
    try:
        return model._fitted().schema, model._fitted().class_names
    except AttributeError:  # NotFittedError is one too.
        raise InputError(
            say("like= takes a fitted classifier, such as one that `fit` or `load` returned.")
        ) from None


def _among_its_cells(table: TypedTable, scan: TableScan, schema: Schema) -> pl.DataFrame:
    columns = table.cells.to_dict()
    for label in find_columns([schema.target or "label"], table.cells.columns).values():
        columns[label] = as_labels(columns[label])
    values = to_standard_types(table.values)
    columns |= {source: values[name] for name, source in scan.roles.sources.items()}
    return pl.DataFrame(list(columns.values()))


def read_file(path: FilePath, options: ReadOptions, *, target: str | int | None = -1) -> TypedTable:
    """A training table, each column typed by its own cells."""
    return TableScan(path, options, target=target, keep=True).whole()


def read_new_rows(
    path: FilePath, options: ReadOptions, schema: Schema, *, labelled: bool = False
) -> TypedTable:
    """Rows for a fitted model, which fixes the kinds. `labelled` asks for their labels too."""
    return TableScan(path, options, schema, labelled=labelled, keep=True).whole()


def row_from_pairs(pairs: dict[str, str], options: ReadOptions, schema: Schema) -> TypedTable:
    """One new row from names and values. A word in place of a number is an error here."""
    kinds = kinds_to_read(schema, list(pairs))
    sources = match_columns(list(kinds), list(pairs), where="--set")
    written = pl.DataFrame({name: [value] for name, value in pairs.items()})
    missing = schema.conventions.blanks(options.conventions)
    cells = {name: RawColumn(written[source], missing) for name, source in sources.items()}
    evidence = {name: column.evidence() for name, column in cells.items()}
    plan = TypeInference(evidence, kinds, options.conventions, schema.conventions, new_rows=True)
    values = {}
    for name, rule in plan.rules.items():
        values[name], strays = cells[name].typed(rule, lambda row: "--set")
        if strays:
            raise InputError(
                say(
                    "--set {name}: {cell!r} is not a {kind}. Correct it, or give ? for a blank.",
                    name=name,
                    cell=strays.words[0],
                    kind=column_kind(rule.kind),
                )
            )
    frame, first = pl.DataFrame(values), np.array([0])
    return TypedTable(frame, written, None, first + 1, first, True, plan.conventions, {}, "")
