"""A model that keeps no rows, written for another program to run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.writing import atomic_path
from nearbayes.pipeline.export.portable import Portable
from nearbayes.pipeline.fitted import Classifier

FORMATS = {".sql": "sql", ".onnx": "onnx", ".html": "html", ".htm": "html"}


def export(
    classifier: Classifier,
    path: str | os.PathLike[str],
    dialect: str | None = None,
    table: str | None = None,
) -> str:
    """The name's ending chooses the format, which is returned."""
    portable, form = Portable.of(classifier), FORMATS.get(Path(path).suffix.lower())
    if form is None:
        raise InputError(
            say("Cannot tell what to write to {path}. End it in .sql, .onnx or .html.", path=path)
        )
    if form != "sql" and (dialect, table) != (None, None):
        raise InputError(say("--dialect and --table are for SQL. Drop them, or write to OUT.sql."))
    with _extra_named():
        if form == "sql":
            from nearbayes.pipeline.export.sql import query

            written = query(
                portable, dialect or "duckdb", "data" if table is None else table
            ).encode()
        elif form == "onnx":
            from nearbayes.pipeline.export.graph import graph

            written = graph(portable).SerializeToString()
        else:
            from nearbayes.pipeline.export.page import page

            written = page(portable).encode()
    with atomic_path(path) as scratch:
        scratch.write_bytes(written)
    return form


@contextmanager
def _extra_named() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as absent:
        if (absent.name or "").partition(".")[0] != "onnx":
            raise
        raise InputError(
            say(
                "This export needs {library}. Run: pip install 'nearbayes[{extra}]'",
                library="onnx",
                extra="onnx",
            )
        ) from None
