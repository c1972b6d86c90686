"""Refuse now what the database would refuse later, or would silently get wrong."""

from collections import defaultdict
from collections.abc import Sequence

from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.data.schema import Schema
from nearbayes.pipeline.export.model import ExportedModel
from nearbayes.pipeline.export.sql.dialect import SqlDialect
from nearbayes.pipeline.export.sql.syntax import QueryPlan


def check_names(dialect: SqlDialect, model: ExportedModel, outputs: Sequence[str]) -> None:
    """Each name that the query reads or writes must be allowed, and must mean one column."""
    schema = model.fitted.schema
    needed = [*(model.header(column.name) for column in schema.columns), *outputs]
    if invalid := [name for name in needed if not dialect.allows_name(name)]:
        raise InputError(
            say(
                "In {dialect}, a column cannot be named {names}. Rename the column or the label, "
                "and fit again.",
                dialect=dialect.name,
                names=", ".join(map(repr, invalid)),
            )
        )
    spellings = defaultdict(list)
    for name in (*map(model.header, schema.inputs), *outputs):
        spellings[dialect.normalize_name(name)].append(name)
    for name in needed:
        clashing = spellings[dialect.normalize_name(name)]
        if len(clashing) > 1:
            raise InputError(
                say(
                    "In {dialect}, the columns {names} would have one name. Rename a column or a "
                    "label, and fit again.",
                    dialect=dialect.name,
                    names=", ".join(map(repr, clashing)),
                )
            )
    if schema.target and dialect.normalize_name(schema.target) in spellings:
        notify(
            say(
                "In {dialect}, the label's column {target!r} and {name!r} have one name. Run the "
                "query on a table without the label's column.",
                dialect=dialect.name,
                target=schema.target,
                name=spellings[dialect.normalize_name(schema.target)][0],
            )
        )


def check_size(dialect: SqlDialect, schema: Schema, plan: QueryPlan, query: str) -> None:
    n_returned = len(schema.inputs) + len(plan.outputs) + 1  # with the label
    n_columns = max(n_returned, *map(len, plan.select_lists()))
    if 0 < dialect.max_columns < n_columns:
        raise InputError(
            say(
                "The query needs {count:,} columns at once, and {dialect} allows {most:,}. Fit to "
                "fewer columns, or export to DuckDB or ONNX.",
                count=n_columns,
                dialect=dialect.name,
                most=dialect.max_columns,
            )
        )
    n_bytes = len(query.encode())
    if 0 < dialect.max_bytes < n_bytes:
        raise InputError(
            say(
                "The query has {count:,} bytes, and {dialect} allows {most:,}. Fit to fewer "
                "columns, or export to DuckDB or ONNX.",
                count=n_bytes,
                dialect=dialect.name,
                most=dialect.max_bytes,
            )
        )
    if 0 < dialect.max_stages < len(plan.stages):
        raise InputError(
            say(
                "The query nests {count} SELECTs, and {dialect} allows {most}. Ask for fewer "
                "reasons.",
                count=len(plan.stages),
                dialect=dialect.name,
                most=dialect.max_stages,
            )
        )
