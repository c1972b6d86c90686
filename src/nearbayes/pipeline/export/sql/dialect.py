"""What a query needs to know of a database: quoting, a few functions, a layout, and limits.

A query cannot know the types of its table, so each template of a cell must run on any type.
"""

import re
from collections.abc import Sequence

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.pipeline.export.sql.syntax import QueryPlan, nest_in_self_join, reduce_as_tree, when

SPACES = " \t\r\n\u00a0\u3000"
PLAIN_NUMBER = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9][0-9]?)?$"
_GROUPED_NUMBER = "^[-+]?[1-9][0-9]?[0-9]?(,[0-9][0-9][0-9])+([.][0-9]*)?(e-?[0-9])?$"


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
    max_stages = 0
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

    def greatest_of(self, terms: Sequence[str]) -> str:
        return reduce_as_tree(terms, lambda group: f"{self.greatest}({', '.join(group)})")

    def literal(self, text: str) -> str:
        return quote_by_doubling(text, "'")

    def identifier(self, name: str) -> str:
        return quote_by_doubling(name, '"')

    def column(self, name: str) -> str:
        return f"source.{self.identifier(name)}"

    def table(self, parts: Sequence[str]) -> str:
        return ".".join(self.identifier(unquoted(part)) for part in parts)

    def allows_name(self, name: str) -> bool:
        is_too_long = 0 < self.max_name_length < len(name)
        return bool(name) and not is_too_long and not set(name) & set(self.forbidden_in_names)

    def normalize_name(self, name: str) -> str:
        """The database takes two names for the same if these are equal."""
        return name.lower() if self.names_ignore_case else name


def split_table_name(name: str) -> list[str]:
    """Split SCHEMA.NAME at its dots. A part in double quotes may have dots of its own."""
    part = r'"(?:[^"\0]|"")+"|[^."\0][^.\0]*'
    if not isinstance(name, str) or not re.fullmatch(rf"(?:{part})(?:\.(?:{part}))*", name):
        raise InputError(say("--table is {name!r}. Give NAME or SCHEMA.NAME.", name=name))
    return re.findall(part, name)


def ascii_lower(text: str) -> str:
    """Lower case for A to Z alone, as in DuckDB's and SQLite's names."""
    return text.encode().lower().decode()


def cast_float_literals(query: str, float_type: str, text_pattern: str) -> str:
    """Write each number that has an exponent as a cast of its text, such as '1e308'::DOUBLE.

    Text literals, which `text_pattern` matches, and quoted names are left as they are.
    """
    pattern = text_pattern + r'|"[^"]*"|\b(?P<number>\d+(?:\.\d+)?e[-+]?\d+)\b'

    def cast(match: re.Match[str]) -> str:
        return f"'{match[0]}'::{float_type}" if match["number"] else match[0]

    return re.sub(pattern, cast, query)


def unquoted(part: str) -> str:
    return part[1:-1].replace('""', '"') if part[0] == '"' else part


def quote_by_doubling(text: str, quote: str) -> str:
    return f"{quote}{text.replace(quote, 2 * quote)}{quote}"


def quote_by_escaping(text: str, quote: str) -> str:
    escapes = {"\\": "\\\\", quote: f"\\{quote}", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
    return f"{quote}{text.translate(str.maketrans(escapes))}{quote}"
