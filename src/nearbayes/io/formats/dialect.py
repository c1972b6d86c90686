"""How a text file separates its cells, judged from its first lines."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from nearbayes.cells.matching import level_key
from nearbayes.core.messages import say

SPACES, GAPS, ANY_COMMA, NONE = " ", "  ", ",，", "\x1f"
# On a draw the earlier one wins.
_CANDIDATES = ("\t", ";", "|", ",", "，", "；", ANY_COMMA, SPACES, GAPS)
# One space may stand inside a cell between gaps.
_UNQUOTED = {SPACES: r"\S+", GAPS: r"\S+(?: [^\s\"]\S*)*"}
_SEPARATOR = re.compile(r"[\t;|,，；]")
_VALUE = re.compile(
    r"(?:-?\d+ days?,? )?"
    r"\W{0,3}\d(?:[.,，．'’ \u00a0\u202f/:+\-年月T]{0,2}\d|[eE][-+]?\d)*"
    r"[^\w,;|，；]{0,2}(?:[元万月日Z]|[AP]M|[ap]m)?"
)
_SINGLE_QUOTED = re.compile(r"(?:^|[,;\t|]) ?'[^']*'(?:[,;\t|]|$)")
# Between tabs, a cell that goes on after its quotes close: they are the text's own.
_QUOTATION = re.compile(r'(?:^|\t)"(?:[^"\t\n]|"")*+" *[^\s,;|]', re.MULTILINE)
# In a lone column, a cell in quotes. The last may be cut short.
_QUOTED_LINES = re.compile(r'^"(?:[^"]|"")*+(?:" *$|\Z)', re.MULTILINE)
_FEW_LINES = 10
_DAY_AND_TIME = re.compile(r"\d[-/.]\d+[-/.]\d+ \d\d?:\d\d")


def is_value(cell: str) -> bool:
    """Whether a trimmed cell looks like a number or a date. Enough to find the table by."""
    return _VALUE.fullmatch(cell) is not None


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'  # empty if there is none
    backslash: bool = False  # a quote inside quotes is written \\" and not ""

    @property
    def regular(self) -> bool:
        """Whether polars can split it."""
        plain = self.quote in '"' and not self.backslash
        return plain and self.separator.isascii() and not self.aligned

    @property
    def aligned(self) -> bool:
        return self.separator in _UNQUOTED

    @property
    def name(self) -> str:
        names = {
            ",": say("separated by commas"),
            "\t": say("separated by tabs"),
            SPACES: say("separated by spaces"),
            GAPS: say("separated by spaces"),
            NONE: say("no separator"),
        }
        return names.get(self.separator) or say("separated by {mark}", mark=repr(self.separator))

    @property
    def _cell_pattern(self) -> re.Pattern[str]:
        mark, escaped = re.escape(self.quote), r"\\.|" * self.backslash
        quoted = rf"{mark}(?:{escaped}[^{mark}]|{mark}{mark})*+{mark}(?!\S)|" if mark else ""
        return re.compile(quoted + _UNQUOTED[self.separator])

    def _unquoted(self, cell: str) -> str:
        mark = self.quote
        if len(cell) < 2 or not cell[0] == cell[-1] == mark:
            return cell
        return cell[1:-1].replace("\\" + mark if self.backslash else 2 * mark, mark)

    def split(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[list[str]]:
        """Each row's cells. Takes only as many lines as the row needs."""
        if self.aligned:
            find = self._cell_pattern.findall
            return (
                [*map(self._unquoted, find(line))] if self.quote in line else find(line)
                for line in lines
            )
        if self.separator == ANY_COMMA:
            lines = (line.replace("，", ",") for line in lines)
        if self.backslash:
            lines = (line.replace('\\"', '""') for line in lines)
        return csv.reader(
            lines,
            delimiter=self.separator[0],
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )

    def line_up(self, line: str, ruler: str) -> list[str] | None:
        """Put a short line's cells under those of the full line `ruler`, if each has one place."""
        find = self._cell_pattern.finditer
        for measure in (len, _display_width):
            columns, cells = (
                [
                    (measure(text[: cell.start()]), measure(text[: cell.end()]))
                    for cell in find(text)
                ]
                for text in (ruler, line)
            )
            homes = [
                [at for at, column in enumerate(columns) if start == column[0] or end == column[1]]
                for start, end in cells
            ]
            # Cells one space apart were not padded, so where they stand means nothing.
            padded = re.search(r"\s\s|^\s", line) or re.search(r"\S\s\s", ruler)
            if padded and all(len(home) == 1 for home in homes):
                placed = {at: cell[0] for (at,), cell in zip(homes, find(line), strict=True)}
                if len(placed) == len(cells):
                    return [self._unquoted(placed.get(at, "")) for at in range(len(columns))]
        return None


def detect_dialect(lines: list[str], separator: str | None, quote: str | None) -> Dialect:
    """Whichever of `separator` and `quote` is None is worked out."""
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    text = "".join(lines)
    if quote is None:
        single = '"' not in text and all(map(_SINGLE_QUOTED.search, lines[1:][-5:] or lines))
        quote = "'" if single and not separator else '"'
        if _QUOTATION.search(text) and '\\"' not in text and separator in (None, "\t"):
            quote = "" if all("\t" in line for line in lines[-5:]) else quote
        if separator == NONE and '\\"' not in text:
            quote = "" if _QUOTATION.search(_QUOTED_LINES.sub("", text)) else quote
    backslash = quote == '"' and bool(re.search(r'\\"\w', text))
    if separator or _is_one_number_column(lines):
        return Dialect(separator or NONE, quote, backslash)
    present = [mark for mark in _CANDIDATES if mark != quote and _may_separate(mark, lines)]
    fits = {mark: _fit(Dialect(mark, quote, backslash), lines) for mark in present}
    # Chinese prose is full of these marks, so they must cut the rows as evenly as any other does.
    evenest = max((fits[mark].even for mark in fits if mark in "\t;|,"), default=0)
    fits = {mark: fit for mark, fit in fits.items() if mark.isascii() or fit.even >= evenest}
    if ANY_COMMA in fits and fits[ANY_COMMA][2:] == fits.get(",", _Fit())[2:]:
        del fits[ANY_COMMA]  # The full-width ones are all inside quotes.
    best = max(fits, key=lambda mark: fits[mark][:2], default=NONE)
    return Dialect(best if best in fits and fits[best].score > 0 else NONE, quote, backslash)


def is_prose(lines: list[str], names: Sequence[str], labels: frozenset[str]) -> bool:
    """Whether no header names the text, and some line has no mark that ends a cell.

    A few lines may each have a comma by chance. Then it ends a cell only if one is a label.
    """
    lines = [line for line in lines if line.strip()]
    if any(name.casefold() in _cells(line) for name in names for line in lines[:5]):
        return False
    by_commas = len(lines) > _FEW_LINES or any(
        level_key(cell) in labels for line in lines for cell in _cells(line)
    )
    ends_a_cell = r'[\t|]|"[,;]|[,;]"|[,;]$' + ("|[,;](?! )" if by_commas else "")
    return not all(re.search(ends_a_cell, line) for line in lines)


def _cells(line: str) -> list[str]:
    return [cell.strip().strip('"') for cell in _SEPARATOR.split(line.casefold())]


def _may_separate(mark: str, lines: list[str]) -> bool:
    text = "".join(lines)
    if mark not in _UNQUOTED:
        return all(character in text for character in mark)
    # Two tabs in a row hold a blank cell, unless they are the file's habit.
    doubled = sum("\t\t" in line.strip() for line in lines)
    if doubled and doubled < max(2, (len(lines) - 1) / 2):
        return False
    return mark == SPACES or any(re.search(r"\s\s|[^\S ]", line.strip()) for line in lines)


class _Fit(NamedTuple):
    score: float = 0
    values: int = 0  # in a row
    even: float = 0
    length: int = 0  # of the usual row


def _fit(dialect: Dialect, lines: list[str]) -> _Fit:
    """How like a table the lines become: rows of one length, and cells free of other separators."""
    rows: list[list[str]] = []
    with suppress(csv.Error):  # The real reading will name the place.
        rows.extend(dialect.split(lines))
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    if not lengths:
        return _Fit()
    length, count = max(lengths.items(), key=lambda item: (item[1], item[0]))
    if dialect.aligned and (2 * count <= len(rows) and lengths.total() < 0.9 * len(rows)):
        return _Fit()
    cells = [cell.strip() for row in rows if len(row) == length for cell in row[:30]][-300:]
    foreign = sum(_foreignness(cell, dialect) for cell in cells)
    if dialect.separator == SPACES:
        foreign += sum(bool(_DAY_AND_TIME.search(line)) for line in lines[-50:])
    even = (count + lengths.total()) / (2 * len(rows))
    values = sum(is_value(cell) and " " not in cell for cell in cells)
    score = even * max(0.05, 1 - foreign / len(cells))
    return _Fit(score, values * min(length, 30) // len(cells), even, length)


def _foreignness(cell: str, dialect: Dialect) -> float:
    """How strongly a cell suggests that it should have been split on something else."""
    marks = set(_SEPARATOR.findall(cell))
    if not marks or marks & set(dialect.separator) or is_value(cell):
        return 0  # A cell that holds the separator was quoted, and may hold anything.
    if dialect.aligned or not marks <= set(ANY_COMMA):
        return 1
    return 0.25 if ", " in cell or "，" in cell else 0.5  # Prose has commas, and lists do.


def _is_one_number_column(lines: list[str]) -> bool:
    """One name over numbers such as 38,4: not a title over two columns."""
    name, *rest = [line.strip() for line in lines] or [""]
    odd = [line for line in rest if not re.fullmatch(r"-?[\d.]+(,\d+)?", line)]
    strays = max(1, len(rest) // 20) if len(rest) > 2 else 0
    # An odd line with a separator may be the header of two columns.
    numbers = len(odd) <= strays and not any(map(_SEPARATOR.search, odd))
    return bool(rest) and numbers and not is_value(name) and not _SEPARATOR.search(name)


def _display_width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
