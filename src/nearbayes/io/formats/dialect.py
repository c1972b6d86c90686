"""The dialect of delimited text, its separator and quoting, sniffed from the first lines."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from nearbayes.cells.levels import level_key
from nearbayes.core.messages import say

# Separators that do not stand for themselves.
WHITESPACE = " "  # any run of it
WIDE_WHITESPACE = "  "  # likewise, but a single space may be part of a cell
ANY_COMMA = ",，"
NO_SEPARATOR = "\x1f"
# In a tie the earlier one wins.
_CANDIDATES = ("\t", ";", "|", ",", "，", "；", ANY_COMMA, WHITESPACE, WIDE_WHITESPACE)
_UNQUOTED_CELL = {WHITESPACE: r"\S+", WIDE_WHITESPACE: r"\S+(?: [^\s\"]\S*)*"}
_ANY_SEPARATOR = re.compile(r"[\t;|,，；]")
_NUMBER_OR_DATE = re.compile(
    r"(?:-?\d+ days?,? )?"
    r"\W{0,3}\d(?:[.,，．'’ \u00a0\u202f/:+\-年月T]{0,2}\d|[eE][-+]?\d)*"
    r"[^\w,;|，；]{0,2}(?:[元万月日Z]|[AP]M|[ap]m)?"
)
_SINGLE_QUOTED = re.compile(r"(?:^|[,;\t|]) ?'[^']*'(?:[,;\t|]|$)")
# Between tabs, a cell that continues after its closing quote. Such quotes are part of the text.
_LITERAL_QUOTES = re.compile(r'(?:^|\t)"(?:[^"\t\n]|"")*+" *[^\s,;|]', re.MULTILINE)
# In a single column, a properly quoted cell. The last may be cut short.
_QUOTED_LINES = re.compile(r'^"(?:[^"]|"")*+(?:" *$|\Z)', re.MULTILINE)
_DATE_AND_TIME = re.compile(r"\d[-/.]\d+[-/.]\d+ \d\d?:\d\d")
_FEW_LINES = 10
_MAX_SCORED_COLUMNS = 30
_MAX_SCORED_CELLS = 300


def looks_numeric(cell: str) -> bool:
    """Whether a trimmed cell looks like a number or a date. Rough, but enough to find the table."""
    return _NUMBER_OR_DATE.fullmatch(cell) is not None


@dataclass(frozen=True)
class CsvDialect:
    separator: str
    quote: str = '"'  # empty if there is none
    backslash_escapes: bool = False  # whether a quote inside quotes is \" and not ""

    @property
    def suits_polars(self) -> bool:
        standard_quoting = self.quote in ('"', "") and not self.backslash_escapes
        return standard_quoting and self.separator.isascii() and not self.is_whitespace

    @property
    def is_whitespace(self) -> bool:
        return self.separator in _UNQUOTED_CELL

    @property
    def description(self) -> str:
        if self.separator == ",":
            return say("separated by commas")
        if self.separator == "\t":
            return say("separated by tabs")
        if self.is_whitespace:
            return say("separated by spaces")
        if self.separator == NO_SEPARATOR:
            return say("no separator")
        return say("separated by {mark}", mark=repr(self.separator))

    def split(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[list[str]]:
        """Each row's cells. Consumes only as many lines as the row needs."""
        if self.is_whitespace:
            return self._split_at_whitespace(lines)
        if self.separator == ANY_COMMA:
            lines = (line.replace("，", ",") for line in lines)
        if self.backslash_escapes:
            lines = (line.replace('\\"', '""') for line in lines)
        return csv.reader(
            lines,
            delimiter=self.separator[0],
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )

    def align(self, short_line: str, full_line: str) -> list[str] | None:
        """In fixed-width text, put a short line's cells under those of a full line.

        None unless each cell starts or ends exactly where one cell of the full line does.
        """
        is_padded = re.search(r"\s\s|^\s", short_line) or re.search(r"\S\s\s", full_line)
        if not is_padded:  # Then where a cell stands means nothing.
            return None
        cells = self._cell_pattern.findall(short_line)
        for measure in (len, _display_width):
            columns = self._cell_spans(full_line, measure)
            placed = {}
            for cell, (start, end) in zip(
                cells, self._cell_spans(short_line, measure), strict=True
            ):
                matches = [
                    position
                    for position, (column_start, column_end) in enumerate(columns)
                    if start == column_start or end == column_end
                ]
                if len(matches) == 1:
                    placed[matches[0]] = self._unquote(cell)
            if len(placed) == len(cells):
                return [placed.get(position, "") for position in range(len(columns))]
        return None

    def _split_at_whitespace(self, lines: Iterable[str]) -> Iterator[list[str]]:
        find_cells = self._cell_pattern.findall
        for line in lines:
            cells = find_cells(line)
            yield list(map(self._unquote, cells)) if self.quote in line else cells

    def _cell_spans(self, line: str, measure: Callable[[str], int]) -> list[tuple[int, int]]:
        cells = self._cell_pattern.finditer(line)
        return [(measure(line[: cell.start()]), measure(line[: cell.end()])) for cell in cells]

    @property
    def _cell_pattern(self) -> re.Pattern[str]:
        """Of one cell between whitespace."""
        unquoted = _UNQUOTED_CELL[self.separator]
        if not self.quote:
            return re.compile(unquoted)
        quote = re.escape(self.quote)
        escaped = r"\\.|" if self.backslash_escapes else ""
        return re.compile(
            rf"{quote}(?:{escaped}[^{quote}]|{quote}{quote})*+{quote}(?!\S)|{unquoted}"
        )

    def _unquote(self, cell: str) -> str:
        quote = self.quote
        if len(cell) < 2 or not cell[0] == cell[-1] == quote:
            return cell
        escaped_quote = "\\" + quote if self.backslash_escapes else 2 * quote
        return cell[1:-1].replace(escaped_quote, quote)


def sniff_dialect(lines: list[str], separator: str | None, quote: str | None) -> CsvDialect:
    """Work out whichever of `separator` and `quote` is None."""
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    if quote is None:
        quote = _sniff_quote(lines, separator)
    backslash_escapes = quote == '"' and bool(re.search(r'\\"\w', "".join(lines)))
    separator = separator or _sniff_separator(lines, quote, backslash_escapes)
    return CsvDialect(separator, quote, backslash_escapes)


def is_free_text(lines: list[str], names: Sequence[str], class_keys: frozenset[str]) -> bool:
    """Whether each line is one text: no header names it, and some line has no separator.

    In a few lines each may have a comma by chance. Then commas count only if a cell is a class.
    """
    lines = [line for line in lines if line.strip()]
    if any(name.casefold() in _rough_cells(line) for name in names for line in lines[:5]):
        return False
    commas_count = len(lines) > _FEW_LINES or any(
        level_key(cell) in class_keys for line in lines for cell in _rough_cells(line)
    )
    separator = r'[\t|]|"[,;]|[,;]"|[,;]$'
    if commas_count:
        separator += "|[,;](?! )"
    return not all(re.search(separator, line) for line in lines)


def _rough_cells(line: str) -> list[str]:
    return [cell.strip().strip('"') for cell in _ANY_SEPARATOR.split(line.casefold())]


def _sniff_quote(lines: list[str], separator: str | None) -> str:
    text = "".join(lines)
    if '"' not in text:
        last_rows = lines[1:][-5:] or lines
        return "'" if not separator and all(map(_SINGLE_QUOTED.search, last_rows)) else '"'
    if '\\"' in text:
        return '"'
    has_tabs = separator in (None, "\t") and all("\t" in line for line in lines[-5:])
    if has_tabs and _LITERAL_QUOTES.search(text):
        return ""
    if separator == NO_SEPARATOR and _LITERAL_QUOTES.search(_QUOTED_LINES.sub("", text)):
        return ""
    return '"'


class _SplitQuality(NamedTuple):
    """How much like a table the lines become under one separator."""

    score: float = 0  # consistency, reduced for cells that hold other separators
    numbers_per_row: int = 0
    consistency: float = 0  # 1 if all rows have the same length
    row_length: int = 0  # the most common


def _sniff_separator(lines: list[str], quote: str, backslash_escapes: bool) -> str:
    if _is_one_number_column(lines):
        return NO_SEPARATOR
    qualities = {
        separator: _split_quality(CsvDialect(separator, quote, backslash_escapes), lines)
        for separator in _CANDIDATES
        if separator != quote and _may_separate(separator, lines)
    }
    # Chinese prose is full of full-width marks, so they must split as consistently as any other.
    min_consistency = max(qualities.get(mark, _SplitQuality()).consistency for mark in "\t;|,")
    qualities = {
        separator: quality
        for separator, quality in qualities.items()
        if separator.isascii() or quality.consistency >= min_consistency
    }
    if any_comma := qualities.get(ANY_COMMA):
        comma = qualities.get(",", _SplitQuality())
        if any_comma.consistency == comma.consistency and any_comma.row_length == comma.row_length:
            del qualities[ANY_COMMA]  # The full-width commas are all inside quotes.
    ranks = {
        separator: (quality.score, quality.numbers_per_row)
        for separator, quality in qualities.items()
        if quality.score > 0
    }
    return max(ranks, key=ranks.__getitem__, default=NO_SEPARATOR)


def _may_separate(separator: str, lines: list[str]) -> bool:
    if separator not in _UNQUOTED_CELL:
        text = "".join(lines)
        return all(character in text for character in separator)
    # Two tabs in a row enclose an empty cell, unless most lines are padded with them.
    n_with_double_tabs = sum("\t\t" in line.strip() for line in lines)
    if 0 < n_with_double_tabs < max(2, (len(lines) - 1) / 2):
        return False
    if separator == WHITESPACE:
        return True
    return any(re.search(r"\s\s|[^\S ]", line.strip()) for line in lines)


def _split_quality(dialect: CsvDialect, lines: list[str]) -> _SplitQuality:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # Reading the file will report it, with the line.
        rows.extend(dialect.split(lines))
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    if not lengths:
        return _SplitQuality()
    length = max(lengths, key=lambda length: (lengths[length], length))
    n_usual = lengths[length]
    n_split = lengths.total()
    if dialect.is_whitespace and 2 * n_usual <= len(rows) and n_split < 0.9 * len(rows):
        return _SplitQuality()

    usual_rows = (row[:_MAX_SCORED_COLUMNS] for row in rows if len(row) == length)
    cells = [cell.strip() for row in usual_rows for cell in row][-_MAX_SCORED_CELLS:]
    penalty = sum(_other_separator_penalty(cell, dialect) for cell in cells)
    if dialect.separator == WHITESPACE:
        penalty += sum(bool(_DATE_AND_TIME.search(line)) for line in lines[-50:])
    consistency = (n_usual + n_split) / (2 * len(rows))
    n_numbers = sum(looks_numeric(cell) and " " not in cell for cell in cells)
    return _SplitQuality(
        score=consistency * max(0.05, 1 - penalty / len(cells)),
        numbers_per_row=n_numbers * min(length, _MAX_SCORED_COLUMNS) // len(cells),
        consistency=consistency,
        row_length=length,
    )


def _other_separator_penalty(cell: str, dialect: CsvDialect) -> float:
    """How strongly a cell suggests that the line should have been split on something else."""
    separators = set(_ANY_SEPARATOR.findall(cell))
    was_quoted = separators & set(dialect.separator)  # Then it may hold anything.
    if not separators or was_quoted or looks_numeric(cell):
        return 0
    if dialect.is_whitespace or not separators <= set(ANY_COMMA):
        return 1
    return 0.25 if ", " in cell or "，" in cell else 0.5  # Prose and lists have commas too.


def _is_one_number_column(lines: list[str]) -> bool:
    """Whether it is one name over numbers such as 38,4, and not a title over two columns."""
    if len(lines) < 2:
        return False
    name, *cells = (line.strip() for line in lines)
    if looks_numeric(name) or _ANY_SEPARATOR.search(name):
        return False
    others = [cell for cell in cells if not re.fullmatch(r"-?[\d.]+(,\d+)?", cell)]
    allowed_typos = max(1, len(cells) // 20) if len(cells) > 2 else 0
    # A line of words with a separator may be the header of two columns.
    return len(others) <= allowed_typos and not any(map(_ANY_SEPARATOR.search, others))


def _display_width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
