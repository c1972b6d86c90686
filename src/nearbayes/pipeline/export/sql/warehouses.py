"""The dialects of data warehouses and of engines that query a data lake."""

import re
import unicodedata
from collections.abc import Sequence

from nearbayes.pipeline.export.sql.dialect import (
    PLAIN_NUMBER,
    SPACES,
    SqlDialect,
    cast_float_literals,
    quote_by_doubling,
    quote_by_escaping,
)
from nearbayes.pipeline.export.sql.syntax import QueryPlan, nest_in_self_join, nest_with_star, when


class ClickHouse(SqlDialect):
    name = "clickhouse"
    text = "toString({0})"
    is_text = "match(toTypeName({0}), 'String|Enum')"
    float32_value = (
        "CASE WHEN match(toTypeName({0}), 'Float32') "
        "THEN toFloat64(toFloat32OrNull(toString({0}))) END"
    )
    double = "toFloat64({0})"
    integer = "toInt32({0})"
    try_parse = (
        f"CASE WHEN match(trimBoth({{0}}), '{PLAIN_NUMBER}') "
        "THEN toFloat64OrNull(trimBoth({0})) END"
    )
    matches = "match({0}, {1})"
    last_character = "rightUTF8({0}, 1)"
    max_bytes = 262_144  # max_query_size, which a query cannot raise for itself
    names_ignore_case = False

    def query(self, plan: QueryPlan) -> str:
        settings = "precise_float_parsing = 1, max_ast_elements = 1000000"
        return f"{nest_with_star(plan, 'EXCEPT')}\nSETTINGS {settings}"

    def stored_number(self, cell: str) -> str:
        return when(f"NOT {self.is_text.format(cell)}", f"toFloat64OrNull(toString({cell}))")

    def stored_seconds(self, cell: str) -> str:
        instant = f"accurateCastOrNull({cell}, 'DateTime64(6)')"
        seconds = f"toUnixTimestamp64Micro({instant}) / 1e6"
        return when(f"match(toTypeName({cell}), 'DateTime')", seconds)

    def trim(self, text: str, characters: str = SPACES) -> str:
        pattern = self.literal(f"^[{characters}]+|[{characters}]+$")
        return f"replaceRegexpAll({text}, {pattern}, '')"

    def literal(self, text: str) -> str:
        return quote_by_escaping(text, "'")

    def identifier(self, name: str) -> str:
        return quote_by_escaping(name, "`")


class Spark(SqlDialect):
    name = "spark"
    text = "CAST({0} AS STRING)"
    is_text = "TYPEOF({0}) LIKE 'string%'"
    float32_value = (
        "CASE WHEN TYPEOF({0}) = 'float' "
        "THEN CAST(TRY_CAST(CAST({0} AS STRING) AS FLOAT) AS DOUBLE) END"
    )
    double = "CAST({0} AS DOUBLE)"
    # Java would read 5d and 5f as 5.
    try_parse = "CASE WHEN {0} NOT RLIKE '[dDfF]' THEN TRY_CAST({0} AS DOUBLE) END"
    trim_characters = "TRIM(BOTH {1} FROM {0})"

    def stored_seconds(self, cell: str) -> str:
        seconds = f"UNIX_MICROS(TRY_CAST({cell} AS TIMESTAMP)) / 1e6"
        return when(f"TYPEOF({cell}) = 'timestamp'", seconds)

    def literal(self, text: str) -> str:
        return quote_by_escaping(text, "'")

    def identifier(self, name: str) -> str:
        return quote_by_doubling(name, "`")


class Trino(SqlDialect):
    name = "trino"
    text = "CAST({0} AS VARCHAR)"
    is_text = "TYPEOF({0}) LIKE '%char%'"
    float32_value = (
        "CASE WHEN TYPEOF({0}) = 'real' "
        "THEN CAST(TRY_CAST(CAST({0} AS VARCHAR) AS REAL) AS DOUBLE) END"
    )
    # Java would read 5d and 5f as 5.
    try_parse = "CASE WHEN NOT REGEXP_LIKE({0}, '[dDfF]') THEN TRY_CAST(TRIM({0}) AS DOUBLE) END"
    last_character = "SUBSTRING({0}, -1)"
    spaces = "RPAD('', {0}, ' ')"
    trim_characters = "TRIM(BOTH {1} FROM {0})"
    max_bytes = 1_000_000  # The default limit is of characters, so this errs on the safe side.

    def query(self, plan: QueryPlan) -> str:
        # It hashes a join only on =. IS NOT DISTINCT FROM would take quadratic time.
        return nest_in_self_join(plan, key="JSON_FORMAT(CAST(ROW({0}) AS JSON))")

    def stored_seconds(self, cell: str) -> str:
        # Its text may end in the name of a zone.
        instant = f"TRY_CAST({self.text.format(cell)} AS TIMESTAMP(6) WITH TIME ZONE)"
        return when(f"TYPEOF({cell}) LIKE '%with time zone'", f"TO_UNIXTIME({instant})")


class Athena(Trino):
    name = "athena"
    max_bytes = 262_144


class BigQuery(SqlDialect):
    name = "bigquery"
    text = "COLLATE(CAST({0} AS STRING), '')"
    is_text = "TYPEOF({0}) = 'STRING'"
    double = "CAST({0} AS FLOAT64)"
    integer = "CAST({0} AS INT64)"
    try_parse = "SAFE_CAST(TRIM({0}) AS FLOAT64)"
    matches = "REGEXP_CONTAINS({0}, {1})"
    max_columns = 10_000
    max_bytes = 1_024_000
    max_name_length = 300
    forbidden_in_names = "\0\n\r"
    # Letters, digits, marks, connectors such as "_", and dashes.
    _NAME_CATEGORIES = ("L", "N", "M", "Pc", "Pd")
    _NAME_SYMBOLS = "&%=+:'<>#|"
    _RESERVED_PREFIXES = (
        "_TABLE_",
        "_FILE_",
        "_PARTITION",
        "_ROW_TIMESTAMP",
        "__ROOT__",
        "_COLIDENTIFIER",
        "_CHANGE_SEQUENCE_NUMBER",
        "_CHANGE_TYPE",
        "_CHANGE_TIMESTAMP",
    )

    def allows_name(self, name: str) -> bool:
        if name.upper().startswith(self._RESERVED_PREFIXES):
            return False
        return super().allows_name(name) and all(map(self._allows_character, name))

    def _allows_character(self, character: str) -> bool:
        if character in self._NAME_SYMBOLS or character.isspace():
            return True
        return unicodedata.category(character).startswith(self._NAME_CATEGORIES)

    def query(self, plan: QueryPlan) -> str:
        return nest_in_self_join(plan, key="TO_JSON_STRING(STRUCT({0}))")

    def literal(self, text: str) -> str:
        return quote_by_escaping(text, "'")

    def identifier(self, name: str) -> str:
        return quote_by_escaping(name, "`")


class Snowflake(SqlDialect):
    """Snowflake keeps a name in upper case unless the name was made in quotes."""

    name = "snowflake"
    text = "COLLATE(CAST({0} AS VARCHAR), '')"
    is_text = "IS_VARCHAR(TO_VARIANT({0}))"
    max_name_length = 255

    def query(self, plan: QueryPlan) -> str:
        # Even with an exponent, a bare number is fixed-point, with at most 38 digits.
        text_pattern = r"'(?:[^'\\]|\\.)*'"
        return cast_float_literals(nest_in_self_join(plan), "DOUBLE", text_pattern)

    def stored_number(self, cell: str) -> str:
        return f"AS_DOUBLE(TO_VARIANT({cell}))"

    def stored_seconds(self, cell: str) -> str:
        # Their text is in the session's format, which by default stops at milliseconds.
        types = ("TIMESTAMP_TZ", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ")
        counts = (f"DATE_PART(EPOCH_MICROSECOND, AS_{kind}(TO_VARIANT({cell})))" for kind in types)
        days = f"DATE_PART(EPOCH_SECOND, AS_DATE(TO_VARIANT({cell})))"
        seconds = self.double.format(f"COALESCE({', '.join(counts)})")
        return f"COALESCE({seconds} / 1e6, {days})"

    def literal(self, text: str) -> str:
        return quote_by_escaping(text, "'")

    def identifier(self, name: str) -> str:
        is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", name)
        return super().identifier(name.upper() if is_plain else name)

    def table(self, parts: Sequence[str]) -> str:
        return ".".join(part if part[0] == '"' else self.identifier(part) for part in parts)

    def normalize_name(self, name: str) -> str:
        return self.identifier(name)
