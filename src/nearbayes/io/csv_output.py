"""Batches as CSV or TSV. Each is made by itself, so any thread or worker can do that."""

import io
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import polars as pl

from nearbayes.cells.column import starts_with_numbers
from nearbayes.cells.enums import enum_values
from nearbayes.io.formats.verbatim import Verbatim

_FORMULA = r"^\s*[-+=@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^\s*(?:[-+]?\p{Sc}?[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)? ?[%\p{Sc}]?|[-+=@＝＋－＠])?\s*$"


class CsvChunk(NamedTuple):
    names: list[str]
    rows: bytes
    defused: int = 0  # cells


@dataclass(frozen=True)
class CsvFormat:
    separator: str
    escape_formulas: (
        bool  # with an apostrophe, each cell or name that a spreadsheet would run as a formula
    )

    def header(self, names: list[str]) -> CsvChunk:
        text, defused = self._prepared(pl.Series(names))
        line = pl.DataFrame(schema=text.fill_null("").to_list()).write_csv(separator=self.separator)
        return CsvChunk(names, line.encode(), defused)

    def chunk(self, batch: pl.DataFrame) -> CsvChunk:
        columns, defused = zip(*map(self._prepared, batch), strict=True)
        return CsvChunk(
            batch.columns, self._written(pl.DataFrame(columns), "necessary"), sum(defused)
        )

    def format_from_raw_lines(
        self, verbatim: Verbatim, width: int, batch: pl.DataFrame
    ) -> CsvChunk | None:
        """`chunk`, by copying the lines that the first `width` columns were read from.

        None unless that gives the same.
        """
        columns = batch.get_columns()
        added = [enum_values(column) for column in columns[width:] if _is_text(column)]
        if (
            verbatim.separator != self.separator
            or any(text.alias("").str.contains(f'[{self.separator}"\r\n]').any() for text in added)
            or (self.escape_formulas and any(_has_formulas(c) for c in columns if _is_text(c)))
        ):
            return None
        longer = pl.DataFrame([verbatim.lines.alias(columns[0].name), *columns[width:]])
        return CsvChunk(batch.columns, self._written(longer, "never"))

    def _prepared(self, column: pl.Series) -> tuple[pl.Series, int]:
        if not _is_text(column):
            return column, 0
        text, defused = column.alias(""), 0
        if self.escape_formulas and _has_formulas(text):
            risky = _formulas(text := text.cast(pl.String))
            text, defused = ("'" + text).zip_with(risky, text), int(risky.sum())
        # Quoted empty strings would read as "" in tools that do not expect them.
        if (enum_values(text) == "").any():
            text = text.cast(pl.String).replace("", None)
        return text.alias(column.name), defused

    def _written(self, batch: pl.DataFrame, quoting: Literal["necessary", "never"]) -> bytes:
        text = io.BytesIO()
        batch.write_csv(text, separator=self.separator, include_header=False, quote_style=quoting)
        return text.getvalue()


def _is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Enum)


def _has_formulas(column: pl.Series) -> bool:
    """An Enum may have one that no cell holds."""
    if column.dtype == pl.Enum:
        return _any_is_a_formula(tuple(enum_values(column).to_list()))
    text = column.alias("")
    if starts_with_numbers(text):  # Parsing a cell is far quicker than matching it.
        text = text.filter(~text.cast(pl.Float64, strict=False).is_finite().fill_null(False))
    return bool(_formulas(text.filter(text.str.contains(_FORMULA))).any())


@lru_cache(64)
def _any_is_a_formula(values: tuple[str, ...]) -> bool:
    return bool(_formulas(pl.Series(values, dtype=pl.String)).any())


def _formulas(text: pl.Series) -> pl.Series:
    return (text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)).fill_null(False)
