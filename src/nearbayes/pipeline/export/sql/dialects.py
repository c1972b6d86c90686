"""The dialects that `--dialect` offers."""

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.pipeline.export.sql.databases import DuckDB, Materialize, MySQL, PostgreSQL, SQLite
from nearbayes.pipeline.export.sql.dialect import SqlDialect
from nearbayes.pipeline.export.sql.warehouses import (
    Athena,
    BigQuery,
    ClickHouse,
    Snowflake,
    Spark,
    Trino,
)

_OFFERED = (
    Athena,
    BigQuery,
    ClickHouse,
    DuckDB,
    Materialize,
    MySQL,
    PostgreSQL,
    Snowflake,
    Spark,
    SQLite,
    Trino,
)
DIALECTS = {dialect.name: dialect for dialect in _OFFERED}
_ALIASES = {"postgresql": "postgres", "mariadb": "mysql", "databricks": "spark"}


def dialect_named(name: str) -> SqlDialect:
    name = str(name).lower()
    dialect = DIALECTS.get(_ALIASES.get(name, name))
    if dialect is None:
        raise InputError(
            say(
                "--dialect is {name!r}. Choose one of {names}. For another database, export to "
                "ONNX, or write the predictions to a file with predict.",
                name=name,
                names=", ".join(sorted(DIALECTS | _ALIASES)),
            )
        )
    return dialect()
