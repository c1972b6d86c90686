"""What differs between databases: a few functions, and how a row goes through the stages.

A stage is a SELECT that adds named values to those before it. The query returns the table's own
columns, whatever they are, and none of those values; no one way to do that is quick everywhere.
"""

import re
from typing import NamedTuple

from nearbayes.errors import InputError
from nearbayes.messages import say

Stage = dict[str, str]  # expressions by name

# Elsewhere sqlglot writes a function that does not exist, or that counts days without a word.
_MOMENT = "CAST({0} AS TIMESTAMP)"
_SINCE_1970 = f"CAST('1970-01-01' AS TIMESTAMP), {_MOMENT}"
_SECONDS = {
    "mysql": f"(86400 * DATE_DIFF('DAY', {_SINCE_1970}) + TIME_TO_SEC({_MOMENT}))"
} | dict.fromkeys(
    (
        "athena",
        "bigquery",
        "databricks",
        "materialize",
        "presto",
        "redshift",
        "snowflake",
        "spark",
        "trino",
        "tsql",
    ),
    f"DATE_DIFF('SECOND', {_SINCE_1970})",
)


class Steps(NamedTuple):
    table: str
    stages: list[Stage]  # The first reads the table, as `source`.
    outputs: list[tuple[str, str]]  # each one's expression and name


def quoted(text: str, mark: str = "'") -> str:
    if "\0" in text:
        raise InputError(say("SQL cannot hold {text!r}, which has a NUL in it.", text=text))
    return f"{mark}{text.replace(mark, 2 * mark)}{mark}"


class Dialect:
    """The templates take one column."""

    number = "NULLIF(CAST({} AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))"
    seconds = ""  # since 1970, if it can tell
    text = "CAST({} AS TEXT)"
    greatest = "GREATEST"
    fence = ""  # Keeps the planner from copying a stage's expressions into each of their uses.
    advice = ""

    def query(self, steps: Steps) -> str:
        raise NotImplementedError

    def _staged(self, first: str, stages: list[Stage]) -> str:
        """`first` is the first stage's SELECT."""
        for at, stage in enumerate(stages[1:]):
            first = f"SELECT stage{at}.*,{_named(stage)}\nFROM ({first}{self.fence}) AS stage{at}"
        return first + self.fence


class DuckDB(Dialect):
    seconds = "(EPOCH_US(CAST({} AS TIMESTAMP)) / 1e6)"

    def query(self, steps: Steps) -> str:
        table, stages, outputs = steps
        staged = self._staged(f"SELECT *,{_named(stages[0])}\nFROM {table} AS source", stages)
        own = ", ".join(name for stage in stages for name in stage)
        return f"SELECT * EXCLUDE ({own}),{_listed(outputs)}\nFROM ({staged}) AS scored"


class PostgreSQL(Dialect):
    seconds = "CAST(EXTRACT(EPOCH FROM CAST({} AS TIMESTAMP)) AS DOUBLE PRECISION)"
    fence = " OFFSET 0"
    advice = "-- Past 100,000 rows, first SET jit = off: compiling takes longer than running.\n"

    def query(self, steps: Steps) -> str:
        table, stages, outputs = steps
        staged = self._staged(f"SELECT{_named(stages[0])}", stages)
        # Always true, but the planner takes it to pass one row in 200. So it waits for a table
        # that much larger before it compiles the query, which can take minutes.
        rows = f"SELECT * FROM {table} AS given WHERE LEAST(PG_COLUMN_SIZE(given.*), 0) = 0"
        return (
            f"SELECT source.*,{_listed(outputs)}\n"
            f"FROM ({rows}) AS source CROSS JOIN LATERAL ({staged}) AS scored"
        )


class SQLite(Dialect):
    """It has no lateral join, but a table-valued function may read the row beside it."""

    number = "CAST(NULLIF({}, '') AS REAL)"
    seconds = "(STRFTIME('%s', {0}) + (STRFTIME('%f', {0}) - STRFTIME('%S', {0})))"
    greatest = "MAX"
    fence = " LIMIT -1 OFFSET 0"

    def query(self, steps: Steps) -> str:
        table, (first, *later), outputs = steps
        # As common table expressions, because its parser has a short stack.
        stages = [f"stage0 AS (SELECT{_named(first)})"] + [
            f"stage{at + 1} AS (SELECT *,{_named(stage)}\nFROM stage{at}{self.fence})"
            for at, stage in enumerate(later)
        ]
        lists = [
            f"JSON_ARRAY({', '.join(own for own, _ in outputs[at : at + 100])})"
            for at in range(0, len(outputs), 100)  # A function takes at most 127 arguments.
        ]
        unpacked = [
            (f"JSON_EXTRACT(scored.value, '$[{at // 100}][{at % 100}]')", name)
            for at, (_, name) in enumerate(outputs)
        ]
        stages[-1] += f"\nSELECT JSON_ARRAY(JSON_ARRAY({', '.join(lists)})) FROM stage{len(later)}"
        staged = ",\n".join(stages)
        return (
            f"SELECT source.*,{_listed(unpacked)}\n"
            f"FROM {table} AS source, JSON_EACH((WITH {staged})) AS scored"
        )


class Translated(Dialect):
    """The plainest SQL, for sqlglot to translate: score the distinct rows, and join them back."""

    number = "CAST({} AS DOUBLE PRECISION)"
    _NO_VALUE = "-9e307"

    def __init__(self, name: str) -> None:
        from sqlglot.dialects import DIALECTS

        known = sorted(
            {dialect.lower() for dialect in DIALECTS} - {"dax", "prql", "tableau", "solr"}
        )
        if name not in known:
            raise InputError(
                say(
                    "--dialect is {name!r}. Choose one of {names}.",
                    name=name,
                    names=", ".join(known),
                )
            )
        self._name, self.seconds = name, _SECONDS.get(name, "")

    def query(self, steps: Steps) -> str:
        import sqlglot

        table, stages, outputs = steps
        staged = f"SELECT DISTINCT{_named(stages[0])}\nFROM {table} AS source"
        for at in range(1, len(stages)):
            # DISTINCT is the one fence that every planner respects, so it is given few columns.
            later = [
                *(own for stage in stages[at + 1 :] for own in stage.values()),
                *(own for own, _ in outputs),
            ]
            needed = {*stages[0], *re.findall(r"\w+", " ".join(later))}
            kept = ", ".join(name for stage in stages[:at] for name in stage if name in needed)
            staged = f"SELECT DISTINCT {kept},{_named(stages[at])}\nFROM ({staged}) AS stage{at}"
        same = " AND ".join(
            f"COALESCE({own}, {self._NO_VALUE}) = COALESCE(scored.{name}, {self._NO_VALUE})"
            for name, own in stages[0].items()
        )
        plain = (
            f"SELECT source.*,{_listed(outputs)}\n"
            f"FROM {table} AS source JOIN ({staged}) AS scored ON {same}"
        )
        try:
            return sqlglot.transpile(
                plain, "duckdb", self._name, unsupported_level=sqlglot.ErrorLevel.RAISE
            )[0]
        except sqlglot.errors.UnsupportedError as error:
            raise InputError(
                say(
                    "This model cannot be written for {name}: {error}.",
                    name=self._name,
                    error=str(error).splitlines()[0],
                )
            ) from None


def dialect_named(name: str) -> Dialect:
    own = {"duckdb": DuckDB, "sqlite": SQLite, "postgres": PostgreSQL, "postgresql": PostgreSQL}
    name = str(name).lower()
    return own[name]() if name in own else Translated(name)


def table_named(name: str) -> str:
    """Dots part a schema from its table. A part in double quotes may have dots of its own."""
    part = r'"(?:[^"]|"")+"|[^."][^.]*'
    if not isinstance(name, str) or not re.fullmatch(rf"(?:{part})(?:\.(?:{part}))*", name):
        raise InputError(say("--table is {name!r}. Give NAME or SCHEMA.NAME.", name=name))
    names = [
        own[1:-1].replace('""', '"') if own[0] == '"' else own for own in re.findall(part, name)
    ]
    return ".".join(quoted(own, '"') for own in names)


def _named(stage: Stage) -> str:
    return _listed([(expression, name) for name, expression in stage.items()])


def _listed(pairs: list[tuple[str, str]]) -> str:
    return ",".join(f"\n  {expression} AS {name}" for expression, name in pairs)
