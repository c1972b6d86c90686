"""One sheet of an Excel workbook, as text with its stored numbers beside it."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nearbayes.errors import InputError
from nearbayes.messages import say
from nearbayes.table.files import limits
from nearbayes.table.files.header import Record
from nearbayes.table.files.laid_out import LaidOut
from nearbayes.table.files.part import HEAD_ROWS, Block


class Sheet(LaidOut):
    SIGNATURE, SUFFIXES = rb"PK\x03\x04|\xd0\xcf\x11\xe0\xa1\xb1", "xlsx"

    @staticmethod
    def cells_a_byte(path: Path, start: bytes) -> float:
        return 0.15

    def first_rows(self) -> tuple[list[Record], list[str]]:
        import fastexcel

        path, name = self.path, self.name
        try:
            if zipfile.is_zipfile(path):
                _check_size(path, name)
            book = fastexcel.read_excel(path.read_bytes())
            sheet, others = _choose(book, name, self.options.sheet)
            limits.check_columns(sheet.width, name)
            readings = [
                _load(book, sheet.name, dtype).to_polars() for dtype in ("float", "boolean")
            ]
        except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise InputError(
                f"{name} is not a workbook that can be read: it is damaged, has a password, or is "
                "another kind of archive. Unpack it, or save it again as xlsx or CSV."
            ) from error
        pairs = [_column(*column) for column in zip(sheet.to_polars(), *readings, strict=True)]
        self._cells = pl.DataFrame({str(at): cells for at, (cells, _) in enumerate(pairs)})
        self._stored = pl.DataFrame({str(at): stored for at, (_, stored) in enumerate(pairs)})
        rows = self._cells.head(HEAD_ROWS).fill_null("").iter_rows()
        notice = say(
            "{file}: read sheet {name}, and not {others}. "
            "To choose, use --sheet (sheet= in Python).",
            file=name,
            name=repr(sheet.name),
            others=", ".join(map(repr, others)),
        )
        self.notices += [notice] if others else []
        head = [Record(line, list(row)) for line, row in enumerate(rows, 1)]
        return head, [say("sheet {name}", name=repr(sheet.name))]

    def raw_blocks(self, first_line: int, width: int, floats: set[int]) -> Iterator[Block]:
        absent = [str(column) for column in range(self._cells.width, width)]
        cells, stored = (
            frame[first_line - 1 :].with_columns(pl.lit(None, dtype).alias(name) for name in absent)
            for frame, dtype in ((self._cells, pl.String), (self._stored, pl.Float64))
        )
        yield Block(cells, first_line + np.arange(len(cells)), stored=stored)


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
                f"{name} has no sheet {wanted!r}. Give --sheet (sheet= in Python) one of "
                f"{', '.join(map(repr, names))}, or a number from 1 to {len(names)}."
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
    # The library's text stops at nine decimals, and gives every date a time and every time a date.
    rounded = (text.cast(pl.Float64, strict=False) - stored).abs() > 1e-15 * stored.abs()
    text = stored.cast(pl.String).zip_with(rounded.fill_null(False), text)
    return text.str.replace(r"^1899-12-31 |^(\d{4}-\d\d-\d\d) 00:00:00$", "$1"), stored


def _check_size(path: Path, name: str) -> None:
    """The library holds a whole sheet in memory, empty cells included, so look first."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        limits.check_unpacked(sum(m.file_size for m in members), path.stat().st_size, name)
        for member in members:
            with archive.open(member) as stream:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', stream.read(2000))
            if corner:
                width = reduce(lambda total, letter: 26 * total + letter - 64, corner[1], 0)
                if width * int(corner[2]) > limits.MAX_SHEET_CELLS:
                    raise InputError(
                        f"A sheet of {name} reaches cell {(corner[1] + corner[2]).decode()}, past "
                        f"the limit of {limits.MAX_SHEET_CELLS:,} cells. Delete its unused rows "
                        "and columns, or save it as CSV."
                    )
