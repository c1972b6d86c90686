"""The dialects of DuckDB, SQLite, MySQL and the PostgreSQL family."""

from collections.abc import Sequence

from nearbayes.pipeline.export.sql.dialect import (
    PLAIN_NUMBER,
    SPACES,
    SqlDialect,
    ascii_lower,
    cast_float_literals,
    quote_by_doubling,
    unquoted,
)
from nearbayes.pipeline.export.sql.syntax import (
    QueryPlan,
    nest_in_json_each,
    nest_in_lateral_join,
    nest_in_self_join,
    nest_with_star,
    when,
)

# For databases without regular expressions: where a comma cannot be grouping thousands.
_MISGROUPED = (
    "*,",
    "*,?",
    "*,??",
    "*,[^0-9]*",
    "*,?[^0-9]*",
    "*,??[^0-9]*",
    "*,???[0-9]*",
    "*[0-9][0-9][0-9][0-9],*",
    "*.*,*",
    "[0,]*",
    "[-+][0,]*",
)


class DuckDB(SqlDialect):
    name = "duckdb"
    text = '(CAST({0} AS VARCHAR) COLLATE "binary")'
    is_text = "(TYPEOF({0}) = 'VARCHAR' OR TYPEOF({0}) LIKE 'ENUM%')"
    float32_value = "CASE WHEN TYPEOF({0}) = 'FLOAT' THEN TRY_CAST({0} AS DOUBLE) END"
    matches = "REGEXP_MATCHES({0}, {1})"
    # DuckDB would plan a join for each IN or LIST_CONTAINS.
    is_in = "LIST_POSITION([{1}], {0}) IS NOT NULL"
    _IS_EXACT = "TYPEOF({0}) IN ('DOUBLE', 'BIGINT', 'INTEGER')"
    _IS_DATE = "(TYPEOF({0}) = 'DATE' OR TYPEOF({0}) LIKE 'TIMESTAMP%')"

    def query(self, plan: QueryPlan) -> str:
        # Under an aggregate, the planner would inline each stage into each use, without end.
        # A volatile condition stops that, and unlike OFFSET leaves the query parallel.
        outputs = {name: when("RANDOM() >= 0", value) for name, value in plan.outputs.items()}
        return nest_with_star(plan._replace(outputs=outputs), "EXCLUDE")

    def stored_number(self, cell: str) -> str:
        exact = self.try_parse.format(cell)
        return when(self._IS_EXACT.format(cell), exact, super().stored_number(cell))

    def number_text(self, cell: str) -> str:
        return when(f"NOT {self._IS_EXACT.format(cell)}", super().number_text(cell))

    def stored_seconds(self, cell: str) -> str:
        zoned = f"TYPEOF({cell}) = 'TIMESTAMP WITH TIME ZONE'"
        instant = f"EPOCH_US(TRY_CAST({cell} AS TIMESTAMPTZ))"
        plain = when(self._IS_DATE.format(cell), f"EPOCH_US(TRY_CAST({cell} AS TIMESTAMP))")
        return f"{when(zoned, instant, plain)} / 1e6"

    def date_text(self, cell: str, table: Sequence[str], column: str) -> str:
        return when(f"NOT {self._IS_DATE.format(cell)}", super().date_text(cell, table, column))

    def normalize_name(self, name: str) -> str:
        return ascii_lower(name)


class _PostgresFamily(SqlDialect):
    """What PostgreSQL and Materialize share."""

    _TYPE = "CAST(PG_TYPEOF({0}) AS TEXT)"
    is_text = f"{_TYPE} IN ('text', 'character varying', 'character')"
    float32_value = (
        f"CASE WHEN {_TYPE} = 'real' "
        "THEN CAST(CAST(CAST({0} AS TEXT) AS REAL) AS DOUBLE PRECISION) END"
    )
    try_parse = (
        f"CASE WHEN BTRIM({{0}}) ~ '{PLAIN_NUMBER}' THEN CAST({{0}} AS DOUBLE PRECISION) END"
    )
    trim_characters = "BTRIM({0}, {1})"
    matches = "{0} ~ {1}"
    names_ignore_case = False
    _IS_NUMBER = (
        f"{_TYPE} IN ('double precision', 'real', 'numeric', 'bigint', 'integer', 'smallint')"
    )

    def stored_number(self, cell: str) -> str:
        return when(self._IS_NUMBER.format(cell), self.double.format(f"CAST({cell} AS TEXT)"))

    def number_text(self, cell: str) -> str:
        return when(f"NOT {self._IS_NUMBER.format(cell)}", super().number_text(cell))


class Materialize(_PostgresFamily):
    name = "materialize"

    def query(self, plan: QueryPlan) -> str:
        # It reads a bare 1e308 as NUMERIC, and refuses that as out of range.
        return cast_float_literals(nest_in_self_join(plan), "FLOAT8", text_pattern="'[^']*'")


class PostgreSQL(_PostgresFamily):
    name = "postgres"
    text = '(CAST({0} AS TEXT) COLLATE "C")'
    max_columns = 1664

    def query(self, plan: QueryPlan) -> str:
        return nest_in_lateral_join(plan)

    def date_text(self, cell: str, table: Sequence[str], column: str) -> str:
        # JSON has ISO dates whatever the connection's DateStyle.
        return self.trim(self.text.format(f"TO_JSONB({cell}) #>> '{{}}'"))

    def normalize_name(self, name: str) -> str:
        """PostgreSQL truncates a long name, in the table and in the query alike."""
        return name.encode()[:63].decode(errors="ignore")


class SQLite(SqlDialect):
    name = "sqlite"
    text = "(CAST({0} AS TEXT) COLLATE BINARY)"
    is_text = "TYPEOF({0}) = 'text'"
    # The comparison converts the text only if all of it is a number.
    try_parse = "CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) END"
    last_character = "SUBSTRING({0}, -1)"
    spaces = "PRINTF('%{0}s', '')"
    greatest = "MAX"
    max_columns = 2000

    def query(self, plan: QueryPlan) -> str:
        return nest_in_json_each(plan)

    def stored_number(self, cell: str) -> str:
        return when(f"TYPEOF({cell}) IN ('real', 'integer')", f"CAST({cell} AS REAL)")

    def number_text(self, cell: str) -> str:
        return when(self.is_text.format(cell), super().number_text(cell))

    def has_thousands_separators(self, text: str) -> str:
        wrong = " OR ".join(f"{text} GLOB '{pattern}'" for pattern in _MISGROUPED)
        return f"NOT ({wrong})"

    def normalize_name(self, name: str) -> str:
        return ascii_lower(name)


class MySQL(SqlDialect):
    """MariaDB too. Only numbers, dates and bits have the character set `binary`."""

    name = "mysql"
    _PRINTED = "CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin"
    _IS_BIT = "CHARSET({0}) = 'binary' AND HEX(CONCAT({0})) IN ('00', '01')"
    text = f"(CASE WHEN {_IS_BIT} THEN RIGHT(HEX(CONCAT({{0}})), 1) ELSE {_PRINTED} END)"
    is_text = "CHARSET({0}) <> 'binary'"
    # A FLOAT is printed to six digits, so its text is not its value.
    float32_value = (
        f"CASE WHEN {is_text} OR {_IS_BIT} THEN NULL "
        "WHEN {0} + 0e0 <> CONCAT({0}) + 0e0 THEN {0} + 0e0 END"
    )
    double = "({0} + 0e0)"
    integer = "CAST({0} AS SIGNED)"
    try_parse = f"CASE WHEN TRIM({{0}}) REGEXP '{PLAIN_NUMBER}' THEN TRIM({{0}}) + 0e0 END"
    exact_text = "CAST({0} AS BINARY)"
    matches = "{0} REGEXP {1}"
    max_columns = 1017  # in an InnoDB table, which a large stage becomes
    max_name_length = 64
    max_stages = 60  # It nests at most 61 SELECTs.

    def query(self, plan: QueryPlan) -> str:
        key = "UNHEX(SHA2(JSON_ARRAY({0}), 256))"
        return nest_in_self_join(plan, key, fence=" LIMIT 18446744073709551615")

    def stored_number(self, cell: str) -> str:
        printed = f"CONCAT({cell}) + 0e0"
        is_enough = f"NOT ({self._IS_BIT.format(cell)}) AND CAST({printed} AS FLOAT) = {cell}"
        shortest = when(is_enough, printed, f"{cell} + 0e0")
        return when(f"NOT ({self.is_text.format(cell)})", shortest)

    def number_text(self, cell: str) -> str:
        return when(self.is_text.format(cell), self.trim(self._PRINTED.format(cell)))

    def date_text(self, cell: str, table: Sequence[str], column: str) -> str:
        # A TIMESTAMP is shown in the connection's zone. Only the catalogue tells it from DATETIME.
        *schema, name = (self.literal(unquoted(part)) for part in table)
        is_instant = (
            "EXISTS (SELECT 1 FROM information_schema.COLUMNS "
            f"WHERE TABLE_SCHEMA = {schema[-1] if schema else 'DATABASE()'} "
            f"AND TABLE_NAME = {name} "
            f"AND COLUMN_NAME = {self.literal(column)} AND DATA_TYPE = 'timestamp')"
        )
        in_utc = f"TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP({cell}) SECOND"
        return self.trim(when(is_instant, self._PRINTED.format(in_utc), self._PRINTED.format(cell)))

    def trim(self, text: str, characters: str = SPACES) -> str:
        pattern = self.literal(f"^[{characters}]+|[{characters}]+$")
        return f"REGEXP_REPLACE({text}, {pattern}, '')"

    def concatenate(self, texts: Sequence[str]) -> str:
        return f"CONCAT({', '.join(texts)})"

    def literal(self, text: str) -> str:
        """The same whatever the connection's character set, and whether backslashes escape."""
        if "\\" in text or not text.isprintable():
            return f"_utf8mb4 X'{text.encode().hex()}'"
        return ("" if text.isascii() else "_utf8mb4") + quote_by_doubling(text, "'")

    def identifier(self, name: str) -> str:
        return quote_by_doubling(name, "`")

    def allows_name(self, name: str) -> bool:
        return super().allows_name(name) and name[-1] != " " and max(name) <= "\uffff"
