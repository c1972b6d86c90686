"""Export a scorecard or naive Bayes model as SQL, ONNX, a web page or a points table.

`model.ExportedModel` holds what every format needs. `sql`, `graph`, `page` and `points_file` each
write one format, and each follows the arithmetic that `models.formula` defines.
"""

import os
from pathlib import Path

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.overwriting import atomic_path
from nearbayes.pipeline.export.model import ExportedModel
from nearbayes.pipeline.fitted import FittedModel

FORMATS = {".sql": "sql", ".onnx": "onnx", ".html": "html", ".htm": "html"}
TABLE_FORMATS = {".csv": "csv", ".xlsx": "xlsx"}  # for the points table


def export(
    fitted: FittedModel,
    path: str | os.PathLike[str],
    dialect: str | None = None,
    table: str | None = None,
    reasons: int | None = None,
    raw: bool = False,
) -> str:
    """Write the model in the format that the path's suffix names, and return that format."""
    model = ExportedModel.of(fitted, reasons)
    file_format = (FORMATS | TABLE_FORMATS).get(Path(path).suffix.lower())
    if file_format is None:
        raise InputError(
            say(
                "Cannot tell what to write to {path}. End it in .sql, .onnx or .html, or in .csv "
                "or .xlsx for the points table.",
                path=path,
            )
        )
    if file_format != "sql" and (dialect is not None or table is not None):
        raise InputError(say("--dialect and --table are for SQL. Drop them, or write to OUT.sql."))
    if reasons is not None and file_format not in ("sql", "onnx"):
        raise InputError(say("--reasons is for SQL and ONNX. Drop it, or write to OUT.sql."))
    if raw and file_format != "csv":
        raise InputError(say("--raw (raw=) is for a points table in a .csv file. Drop it."))

    # Each writer is imported here, since two of them load a library that the others do not need.
    if file_format in TABLE_FORMATS.values():
        from nearbayes.pipeline.export.points_file import write_points_table

        write_points_table(model, path, raw)
        return file_format
    if file_format == "sql":
        from nearbayes.pipeline.export.sql import build_query

        table = "data" if table is None else table
        content = build_query(model, dialect or "duckdb", table).encode()
    elif file_format == "onnx":
        content = _onnx_bytes(model)
    else:
        from nearbayes.pipeline.export.page import render_page

        content = render_page(model).encode()
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
    return file_format


def _onnx_bytes(model: ExportedModel) -> bytes:
    try:
        from nearbayes.pipeline.export.graph import build_graph
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "onnx":
            raise
        raise InputError(
            say(
                "This export needs {library}. Run: pip install 'nearbayes[{extra}]'",
                library="onnx",
                extra="onnx",
            )
        ) from None
    return build_graph(model).SerializeToString()
