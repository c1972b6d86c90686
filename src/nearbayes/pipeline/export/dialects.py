"""What differs between databases: quoting, a few functions, the layout of a query, and limits.

A query cannot know the types of its table, so each template of a cell must run on any type.
"""

import re
import unicodedata
from collections.abc import Sequence

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.pipeline.export.sql_syntax import (
    QueryPlan,
    nest_in_json_each,
    nest_in_lateral_join,
    nest_in_self_join,
    nest_with_star,
    when,
)

SPACES = " \t\r\n\u00a0\u3000"
_PLAIN_NUMBER = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9][0-9]?)?$"
_GROUPED_NUMBER = "^[-+]?[1-9][0-9]?[0-9]?(,[0-9][0-9][0-9])+([.][0-9]*)?(e-?[0-9])?$"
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


class SqlDialect:
    """The defaults. A template is a format string, whose `{0}` takes an SQL expression."""

    name: str

    # Templates that take a cell of any type.
    text = "CAST({0} AS TEXT)"  # compared letter for letter, whatever the collation
    is_text: str
    float32_value = ""  # the exact value in a column of 32-bit floats, and otherwise NULL

    # Templates that take a value of known type.
    double = "CAST({0} AS DOUBLE PRECISION)"
    integer = "CAST({0} AS INTEGER)"
    try_parse = "TRY_CAST({0} AS DOUBLE)"  # NULL if the text is no number
    trim_characters = "TRIM({0}, {1})"  # removes any of the characters in {1}
    exact_text = "{0}"  # makes trailing spaces count in a comparison
    matches = "REGEXP_LIKE({0}, {1})"
    is_in = "{0} IN ({1})"
    last_character = "RIGHT({0}, 1)"
    spaces = "REPEAT(' ', {0})"
    greatest = "GREATEST"

    # Limits. Zero means no limit.
    max_columns = 0
    max_bytes = 0
    max_name_length = 0
    names_ignore_case = True
    forbidden_in_names = "\0"

    def query(self, plan: QueryPlan) -> str:
        return nest_in_self_join(plan)

    def stored_number(self, cell: str) -> str:
        """The value in a column of numbers, and otherwise NULL."""
        parsed = self.try_parse.format(self.text.format(cell))
        return when(f"NOT ({self.is_text.format(cell)})", parsed)

    def number_text(self, cell: str) -> str:
        """The cell as text, or NULL where `stored_number` is known to be enough."""
        return self.trim(self.text.format(cell))

    def stored_seconds(self, cell: str) -> str:
        """Seconds since 1970 in the types whose text will not do. Empty if there are none."""
        return ""

    def date_text(self, cell: str, table: Sequence[str], column: str) -> str:
        """The cell as text: in ISO 8601, with any offset, if it is a date or a time stamp."""
        return self.trim(self.text.format(cell))

    def trim(self, text: str, characters: str = SPACES) -> str:
        return self.trim_characters.format(text, self.literal(characters))

    def has_thousands_separators(self, text: str) -> str:
        return self.matches.format(text, self.literal(_GROUPED_NUMBER))

    def concatenate(self, texts: Sequence[str]) -> str:
        return f"({' || '.join(texts)})"

    def literal(self, text: str) -> str:
        return _quote_by_doubling(text, "'")

    def identifier(self, name: str) -> str:
        return _quote_by_doubling(name, '"')

    def column(self, name: str) -> str:
        return f"source.{self.identifier(name)}"

    def table(self, parts: Sequence[str]) -> str:
        return ".".join(self.identifier(_unquoted(part)) for part in parts)

    def allows_name(self, name: str) -> bool:
        is_too_long = 0 < self.max_name_length < len(name)
        return bool(name) and not is_too_long and not set(name) & set(self.forbidden_in_names)

    def normalize_name(self, name: str) -> str:
        """The database takes two names for the same if these are equal."""
        return name.lower() if self.names_ignore_case else name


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
        f"CASE WHEN BTRIM({{0}}) ~ '{_PLAIN_NUMBER}' THEN CAST({{0}} AS DOUBLE PRECISION) END"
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
        return _cast_float_literals(nest_in_self_join(plan), "FLOAT8", text_pattern="'[^']*'")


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
    try_parse = f"CASE WHEN TRIM({{0}}) REGEXP '{_PLAIN_NUMBER}' THEN TRIM({{0}}) + 0e0 END"
    exact_text = "CAST({0} AS BINARY)"
    matches = "{0} REGEXP {1}"
    max_columns = 1017  # in an InnoDB table, which a large stage becomes
    max_name_length = 64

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
        *schema, name = (self.literal(_unquoted(part)) for part in table)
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
        return ("" if text.isascii() else "_utf8mb4") + _quote_by_doubling(text, "'")

    def identifier(self, name: str) -> str:
        return _quote_by_doubling(name, "`")

    def allows_name(self, name: str) -> bool:
        return super().allows_name(name) and name[-1] != " " and max(name) <= "\uffff"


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
        f"CASE WHEN match(trimBoth({{0}}), '{_PLAIN_NUMBER}') "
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
        return _quote_by_escaping(text, "'")

    def identifier(self, name: str) -> str:
        return _quote_by_escaping(name, "`")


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
        return _quote_by_escaping(text, "'")

    def identifier(self, name: str) -> str:
        return _quote_by_doubling(name, "`")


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
        return _quote_by_escaping(text, "'")

    def identifier(self, name: str) -> str:
        return _quote_by_escaping(name, "`")


class Snowflake(SqlDialect):
    """Snowflake keeps a name in upper case unless the name was made in quotes."""

    name = "snowflake"
    text = "COLLATE(CAST({0} AS VARCHAR), '')"
    is_text = "IS_VARCHAR(TO_VARIANT({0}))"
    max_name_length = 255

    def query(self, plan: QueryPlan) -> str:
        # Even with an exponent, a bare number is fixed-point, with at most 38 digits.
        text_pattern = r"'(?:[^'\\]|\\.)*'"
        return _cast_float_literals(nest_in_self_join(plan), "DOUBLE", text_pattern)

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
        return _quote_by_escaping(text, "'")

    def identifier(self, name: str) -> str:
        is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", name)
        return super().identifier(name.upper() if is_plain else name)

    def table(self, parts: Sequence[str]) -> str:
        return ".".join(part if part[0] == '"' else self.identifier(part) for part in parts)

    def normalize_name(self, name: str) -> str:
        return self.identifier(name)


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


def split_table_name(name: str) -> list[str]:
    """Split SCHEMA.NAME at its dots. A part in double quotes may have dots of its own."""
    part = r'"(?:[^"\0]|"")+"|[^."\0][^.\0]*'
    if not isinstance(name, str) or not re.fullmatch(rf"(?:{part})(?:\.(?:{part}))*", name):
        raise InputError(say("--table is {name!r}. Give NAME or SCHEMA.NAME.", name=name))
    return re.findall(part, name)


def ascii_lower(text: str) -> str:
    """Lower case for A to Z alone, as in DuckDB's and SQLite's names."""
    return text.encode().lower().decode()


def _cast_float_literals(query: str, float_type: str, text_pattern: str) -> str:
    """Write each number that has an exponent as a cast of its text, such as '1e308'::DOUBLE.

    Text literals, which `text_pattern` matches, and quoted names are left as they are.
    """
    pattern = text_pattern + r'|"[^"]*"|\b(?P<number>\d+(?:\.\d+)?e[-+]?\d+)\b'

    def cast(match: re.Match[str]) -> str:
        return f"'{match[0]}'::{float_type}" if match["number"] else match[0]

    return re.sub(pattern, cast, query)


def _unquoted(part: str) -> str:
    return part[1:-1].replace('""', '"') if part[0] == '"' else part


def _quote_by_doubling(text: str, quote: str) -> str:
    return f"{quote}{text.replace(quote, 2 * quote)}{quote}"


def _quote_by_escaping(text: str, quote: str) -> str:
    escapes = {"\\": "\\\\", quote: f"\\{quote}", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
    return f"{quote}{text.translate(str.maketrans(escapes))}{quote}"
