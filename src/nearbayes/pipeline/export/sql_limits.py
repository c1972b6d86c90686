"""Refuse at export what the database would refuse later, or would silently get wrong."""

from collections import defaultdict
from collections.abc import Sequence

from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.data.schema import Schema
from nearbayes.pipeline.export.dialects import Dialect
from nearbayes.pipeline.export.layouts import Steps
from nearbayes.pipeline.export.portable import Portable


def check_names(dialect: Dialect, portable: Portable, outputs: Sequence[str]) -> None:
    """Each name that the query reads or writes must be allowed, and must mean one column."""
    schema = portable.classifier.schema
    needed = [*(portable.header(column.name) for column in schema.columns), *outputs]
    if barred := [name for name in needed if not dialect.allows_name(name)]:
        raise InputError(
            say(
                "In {dialect}, a column cannot be named {names}. Rename the column or the label, "
                "and fit again.",
                dialect=dialect.name,
                names=", ".join(map(repr, barred)),
            )
        )
    alike = defaultdict(list)
    for name in (*map(portable.header, schema.inputs), *outputs):
        alike[dialect.compared_name(name)].append(name)
    for name in needed:
        if len(names := alike[dialect.compared_name(name)]) > 1:
            raise InputError(
                say(
                    "In {dialect}, the columns {names} would have one name. Rename a column or a "
                    "label, and fit again.",
                    dialect=dialect.name,
                    names=", ".join(map(repr, names)),
                )
            )
    if schema.target and (names := alike.get(dialect.compared_name(schema.target), [])):
        notify(
            say(
                "In {dialect}, the label's column {target!r} and {name!r} have one name. Run the "
                "query on a table without the label's column.",
                dialect=dialect.name,
                target=schema.target,
                name=names[0],
            )
        )


def check_size(dialect: Dialect, schema: Schema, steps: Steps, query: str) -> None:
    returned = len(schema.inputs) + len(steps.outputs) + 1  # with the label
    widest = max(returned, *map(len, steps.selections()))
    if 0 < dialect.most_columns < widest:
        raise InputError(
            say(
                "The query needs {count:,} columns at once, and {dialect} allows {most:,}. Fit to "
                "fewer columns, or export to DuckDB or ONNX.",
                count=widest,
                dialect=dialect.name,
                most=dialect.most_columns,
            )
        )
    if 0 < dialect.most_bytes < (size := len(query.encode())):
        raise InputError(
            say(
                "The query has {count:,} bytes, and {dialect} allows {most:,}. Fit to fewer "
                "columns, or export to DuckDB or ONNX.",
                count=size,
                dialect=dialect.name,
                most=dialect.most_bytes,
            )
        )
