"""One sheet of an xlsx, xls or ods workbook, as text with its stored numbers beside it."""

import zipfile
import zlib
from datetime import timedelta
from pathlib import Path
from typing import Any

import polars as pl

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.formats import limits
from nearbayes.io.formats.calendars import clock
from nearbayes.io.formats.laid_out import HeldRows

# The library gives a duration as a date, so many days after the workbook's first.
_EARLY_DATE = r"^(?:1899|190[0-6])-\d\d-\d\d "
_ERROR = r"^(?:#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)|Err:\d+)$"
_LONGEST_DURATION = timedelta(days=1000)


class Sheet(HeldRows):
    SIGNATURE, SUFFIXES = rb"PK\x03\x04|\xd0\xcf\x11\xe0\xa1\xb1", "xlsx xlsm xls ods"

    @staticmethod
    def cells_a_byte(path: Path, start: bytes) -> float:
        return 0.15

    def load(self) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
        from fastexcel import FastExcelError, read_excel

        from nearbayes.io.formats.workbook_errors import error_cells
        from nearbayes.io.formats.workbook_xml import failed_cells

        try:
            failed = failed_cells(self.path, self.name)
            book = read_excel(self.path.read_bytes())
            sheet, others = _choose(book, self.name, self.options.sheet)
            limits.check_columns(sheet.width, self.name)
            if sheet.name not in failed:
                failed[sheet.name] = error_cells(self.path, book.sheet_names.index(sheet.name))
            text = sheet.to_polars()
            if failed[sheet.name]:  # In ods, the library gives an error as its text.
                text = text.select(pl.when(~pl.all().str.contains(_ERROR)).then(pl.all()))
            readings = [_load(book, sheet.name, t).to_polars() for t in ("float", "boolean")]
            if any(column.str.contains(_EARLY_DATE).any() for column in text):
                spans = _load(book, sheet.name, "duration").to_polars()
                text = pl.DataFrame(list(map(_with_durations, text, spans)))
        except (FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, SyntaxError) as error:
            raise InputError(
                say(
                    "{file} is not a workbook that can be read: it is damaged, has a password, or "
                    "is another kind of archive. Unpack it, or save it again as xlsx or CSV.",
                    file=self.name,
                )
            ) from error
        self._tell(sheet.name, others, failed[sheet.name])
        pairs = [_column(*column) for column in zip(text, *readings, strict=True)]
        cells, stored = (
            pl.DataFrame({str(at): pair[side] for at, pair in enumerate(pairs)}) for side in (0, 1)
        )
        return cells, stored, [say("sheet {name}", name=repr(sheet.name))]

    def _tell(self, sheet: str, others: list[str], failed: list[str]) -> None:
        if others:
            self.notices.append(
                say(
                    "{file}: read sheet {name}, and not {others}. "
                    "To choose, use --sheet (sheet= in Python).",
                    file=self.name,
                    name=repr(sheet),
                    others=", ".join(map(repr, others)),
                )
            )
        if failed:
            self.notices.append(
                say(
                    "{file}: cells with an error, or with a formula and no saved result, were read "
                    "as blank ({cells}; {count} in all). Correct them in a spreadsheet, and save.",
                    file=self.name,
                    cells=", ".join(failed[:5]),
                    count=len(failed),
                )
            )


def _load(book: Any, sheet: str, dtype: str) -> Any:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)


def _choose(book: Any, name: str, wanted: str | int | None) -> tuple[Any, list[str]]:
    """The sheet to read, and the others that the user might have meant."""
    names = book.sheet_names
    if wanted is not None:
        by_number = {str(number): sheet for number, sheet in enumerate(names, 1)}
        known = by_number | {sheet.casefold(): sheet for sheet in names}
        if (chosen := known.get(str(wanted).casefold())) is None:
            raise InputError(
                say(
                    "{name} has no sheet {wanted!r}. Give --sheet (sheet= in Python) one of "
                    "{names}, or a number from 1 to {count}.",
                    name=name,
                    wanted=wanted,
                    names=", ".join(map(repr, names)),
                    count=len(names),
                )
            )
        return _load(book, chosen, "string"), []
    sheets = [_load(book, sheet, "string") for sheet in names]
    sizes = [(sheet.visible == "visible") * sheet.height * sheet.width for sheet in sheets]
    # A cover or a page of notes often comes first, and is far smaller than the table.
    first = next(at for at, size in enumerate(sizes) if 2 * size >= max(sizes))
    return sheets[first], [names[at] for at, size in enumerate(sizes) if size and at != first]


def _column(text: pl.Series, numbers: pl.Series, truths: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The cells as a person sees them, and the stored numbers to their last digit."""
    # Text such as 007 or 1.416 also reads as a float, but only a stored number reads as a boolean.
    stored = numbers.set(truths.is_null() | text.is_in(["true", "false"]), None)
    # The library's text stops at nine decimals, and gives every date a time.
    rounded = (text.cast(pl.Float64, strict=False) - stored).abs() > 1e-15 * stored.abs()
    text = stored.cast(pl.String).zip_with(rounded.fill_null(False), text)
    return text.str.replace(r"^1899-12-31 |^(\d{4}-\d\d-\d\d)[ T]00:00:00$", "$1"), stored


def _with_durations(text: pl.Series, spans: pl.Series) -> pl.Series:
    """A column of times or durations as 26:00:00, where the library wrote dates."""
    if not spans.count() or (spans.abs() > _LONGEST_DURATION).any():
        return text
    clocks = [None if span is None else clock(span.total_seconds()) for span in spans]
    return pl.Series(text.name, clocks, pl.String).fill_null(text)
