"""One sheet of an xlsx, xls or ods workbook, read by fastexcel.

The library does not tell how far a sheet extends or which cells hold errors, so those are found
in the file itself.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.formats import limits
from nearbayes.io.formats.dates import format_duration
from nearbayes.io.formats.grid import InMemoryGridReader

# The library gives a duration as a date, that many days after the workbook's epoch.
_EARLY_DATE = r"^(?:1899|190[0-6])-\d\d-\d\d "
_MAX_DURATION = timedelta(days=1000)
_ERROR_TEXT = r"^(?:#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)|Err:\d+)$"

# Elements of xlsx that are not empty. Columns up to Z cannot take a sheet past the limit.
_XLSX_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d+"[^>/]*>')
_XLSX_ROW = re.compile(rb'row [^>]*?r="(\d+)"[^>/]*>')
_XLSX_NO_RESULT = rb"(?:</f>|<f [^>]*/>)(?:<v ?/>|<v></v>)?</c>"
_XLSX_ERROR_CELL = re.compile(
    rb'<c r="(\w+)"(?:[^>]* t="e"|(?![^>]* t="str")[^>/]*>(?:<f[^>/]*>[^<]*)?%b)' % _XLSX_NO_RESULT
)
# Records of xls (BIFF8): the start of a sheet, and a cell whose value or result is an error.
_XLS_SHEET_START = re.compile(rb"\x09\x08\x10\x00\x00\x06\x10\x00")
_XLS_ERROR_CODE = rb"[\x00\x07\x0f\x17\x1d\x24\x2a]"
_XLS_ERROR_CELL = re.compile(
    rb"\x05\x02\x08\x00(..)(.)\x00..%b\x01|\x06\x00.[\x00-\x20](..)(.)\x00..\x02.%b...\xff\xff"
    % (_XLS_ERROR_CODE, _XLS_ERROR_CODE),
    re.DOTALL,
)
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_VALUE_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


class WorkbookReader(InMemoryGridReader):
    SIGNATURE = rb"PK\x03\x04|\xd0\xcf\x11\xe0\xa1\xb1"
    SUFFIXES = "xlsx xlsm xls ods"

    @staticmethod
    def cells_per_byte(path: Path, start: bytes) -> float:
        return 0.15

    def load(self) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
        from fastexcel import FastExcelError, read_excel

        try:
            # The library holds a whole sheet in memory, empty cells too, so the check comes first.
            xlsx_errors = _check_xlsx(self.path, self.name)
            book = read_excel(self.path.read_bytes())
            sheet, other_sheets = self._choose_sheet(book)
            limits.check_columns(sheet.width, self.name)
            error_cells = xlsx_errors.get(sheet.name)
            if error_cells is None:
                error_cells = _xls_or_ods_errors(self.path, book.sheet_names.index(sheet.name))
            text = sheet.to_polars()
            if error_cells:  # In ods, the library gives an error as its text.
                text = text.select(pl.when(~pl.all().str.contains(_ERROR_TEXT)).then(pl.all()))
            floats = _load_sheet(book, sheet.name, "float").to_polars()
            booleans = _load_sheet(book, sheet.name, "boolean").to_polars()
            if any(column.str.contains(_EARLY_DATE).any() for column in text):
                durations = _load_sheet(book, sheet.name, "duration").to_polars()
                text = pl.DataFrame(list(map(_restore_durations, text, durations)))
        except (FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, SyntaxError) as error:
            raise InputError(
                say(
                    "{file} is not a workbook that can be read: it is damaged, has a password, or "
                    "is another kind of archive. Unpack it, or save it again as xlsx or CSV.",
                    file=self.name,
                )
            ) from error
        self._add_notices(sheet.name, other_sheets, error_cells)

        cells = {}
        numbers = {}
        for position, readings in enumerate(zip(text, floats, booleans, strict=True)):
            cells[str(position)], numbers[str(position)] = _text_and_numbers(*readings)
        note = say("sheet {name}", name=repr(sheet.name))
        return pl.DataFrame(cells), pl.DataFrame(numbers), [note]

    def _choose_sheet(self, book: Any) -> tuple[Any, list[str]]:
        """The sheet to read, and the names of others that the user might have meant."""
        names = book.sheet_names
        if self.options.sheet is not None:
            return _load_sheet(book, self._requested_sheet(names), "string"), []
        sheets = {name: _load_sheet(book, name, "string") for name in names}
        sizes = {
            name: sheet.height * sheet.width if sheet.visible == "visible" else 0
            for name, sheet in sheets.items()
        }
        # A cover or a page of notes often comes first, and is far smaller than the table.
        chosen = next(name for name in names if 2 * sizes[name] >= max(sizes.values()))
        return sheets[chosen], [name for name in names if sizes[name] and name != chosen]

    def _requested_sheet(self, names: list[str]) -> str:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        by_name = {name.casefold(): name for name in names}
        chosen = (by_number | by_name).get(str(self.options.sheet).casefold())
        if chosen is None:
            raise InputError(
                say(
                    "{name} has no sheet {wanted!r}. Give --sheet (sheet= in Python) one of "
                    "{names}, or a number from 1 to {count}.",
                    name=self.name,
                    wanted=self.options.sheet,
                    names=", ".join(map(repr, names)),
                    count=len(names),
                )
            )
        return chosen

    def _add_notices(self, sheet: str, other_sheets: list[str], error_cells: list[str]) -> None:
        if other_sheets:
            self.notices.append(
                say(
                    "{file}: read sheet {name}, and not {others}. "
                    "To choose, use --sheet (sheet= in Python).",
                    file=self.name,
                    name=repr(sheet),
                    others=", ".join(map(repr, other_sheets)),
                )
            )
        if error_cells:
            self.notices.append(
                say(
                    "{file}: cells with an error, or with a formula and no saved result, were read "
                    "as blank ({cells}; {count} in all). Correct them in a spreadsheet, and save.",
                    file=self.name,
                    cells=", ".join(error_cells[:5]),
                    count=len(error_cells),
                )
            )


def _load_sheet(book: Any, name: str, dtype: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _text_and_numbers(
    text: pl.Series, floats: pl.Series, booleans: pl.Series
) -> tuple[pl.Series, pl.Series]:
    """From a column read in three types: the cells as displayed, and the exact stored numbers."""
    # Text such as 007 or 1.416 also reads as a float, but only a stored number reads as a boolean.
    numbers = floats.set(booleans.is_null() | text.is_in(["true", "false"]), None)
    # The library's text stops at nine decimals, and gives every date a time.
    is_rounded = (text.cast(pl.Float64, strict=False) - numbers).abs() > 1e-15 * numbers.abs()
    text = numbers.cast(pl.String).zip_with(is_rounded.fill_null(False), text)
    return text.str.replace(r"^1899-12-31 |^(\d{4}-\d\d-\d\d)[ T]00:00:00$", "$1"), numbers


def _restore_durations(text: pl.Series, durations: pl.Series) -> pl.Series:
    """A column of times or durations as 26:00:00, where the library wrote dates."""
    if not durations.count() or (durations.abs() > _MAX_DURATION).any():
        return text
    formatted = [
        None if duration is None else format_duration(duration.total_seconds())
        for duration in durations
    ]
    return pl.Series(text.name, formatted, pl.String).fill_null(text)


def _check_xlsx(path: Path, name: str) -> dict[str, list[str]]:
    """Check the size limits. Returns, by sheet, the cells with an error or an unsaved result."""
    if not zipfile.is_zipfile(path):
        return {}
    error_cells: dict[str, list[str]] = {}
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check_unpacked(size, path.stat().st_size, name)
        for sheet, member in _xlsx_sheets(archive):
            last_column = b"Z"
            last_row = 0
            error_cells[sheet] = []
            for xml in _xml_chunks(archive, member):
                columns = set(_XLSX_FAR_COLUMN.findall(xml))
                last_column = max([last_column, *columns], key=_column_number)
                last_row = max([last_row, *map(int, _XLSX_ROW.findall(xml))])
                if b't="e"' in xml or b"</f>" in xml:
                    error_cells[sheet] += map(bytes.decode, _XLSX_ERROR_CELL.findall(xml))
            if _column_number(last_column) * last_row > limits.MAX_SHEET_CELLS:
                raise InputError(
                    say(
                        "A sheet of {file} reaches cell {cell}, past the limit of {limit:,} cells. "
                        "Delete its unused rows and columns, or save it as CSV.",
                        file=name,
                        cell=f"{last_column.decode()}{last_row}",
                        limit=limits.MAX_SHEET_CELLS,
                    )
                )
    return error_cells


def _xlsx_sheets(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    """Each sheet's name and its member of the archive. An archive that is not xlsx has none."""
    members = {PurePosixPath(member).name.lower(): member for member in archive.namelist()}
    if not {"workbook.xml", "workbook.xml.rels"} <= members.keys():
        return
    relationships = _parse_xml(archive.read(members["workbook.xml.rels"]))
    targets = {link.get("Id"): link.get("Target", "") for link in relationships}
    workbook = _parse_xml(archive.read(members["workbook.xml"]))
    for sheet in workbook.findall(".//{*}sheet"):
        link_id = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        target = "/" + targets.get(link_id, "").lower().lstrip("/")
        for member in archive.namelist():
            if f"/{member.lower()}".endswith(target):
                yield sheet.get("name", ""), member


def _xml_chunks(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """A sheet's XML, cut only between cells."""
    rest = b""
    with archive.open(member) as stream:
        while data := stream.read(1 << 22):
            cells, end_tag, rest = (rest + data).rpartition(b"c>")
            yield cells + end_tag
    yield rest


def _xls_or_ods_errors(path: Path, sheet_index: int) -> list[str]:
    """The cells with an error, as references such as C2."""
    find_errors = _ods_errors if zipfile.is_zipfile(path) else _xls_errors
    return [f"{_column_letters(column)}{row + 1}" for row, column in find_errors(path, sheet_index)]


def _xls_errors(path: Path, sheet_index: int) -> Iterator[tuple[int, int]]:
    sheets = _XLS_SHEET_START.split(path.read_bytes())[1:]
    if sheet_index >= len(sheets):
        return
    for groups in _XLS_ERROR_CELL.findall(sheets[sheet_index]):
        row, column = filter(None, groups)  # Only one of the two kinds of record has matched.
        yield int.from_bytes(row, "little"), ord(column)


def _ods_errors(path: Path, sheet_index: int) -> Iterator[tuple[int, int]]:
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml") if "content.xml" in archive.namelist() else b""
    if b'value-type="error"' not in content:
        return
    table = _parse_xml(content).findall(f".//{_ODS_TABLE}table")[sheet_index]
    row = 0
    for cells in table.iter(f"{_ODS_TABLE}table-row"):
        column = 0
        for cell in cells:
            if cell.get(_ODS_VALUE_TYPE) == "error":
                yield row, column
            column += int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1))
        row += int(cells.get(f"{_ODS_TABLE}number-rows-repeated", 1))


def _parse_xml(content: bytes) -> Any:
    from xml.etree import ElementTree  # Other formats need not wait for this import.

    return ElementTree.fromstring(content)


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _column_letters(position: int) -> str:
    """0 is A, and 26 is AA."""
    prefix = _column_letters(position // 26 - 1) if position >= 26 else ""
    return prefix + chr(ord("A") + position % 26)
