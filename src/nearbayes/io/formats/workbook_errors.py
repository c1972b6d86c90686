"""The cells in error of xls and ods workbooks, which the workbook library reads as blanks."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

# Records of BIFF8: the start of a sheet, and a cell whose value or formula's result is an error.
_SHEET_START = re.compile(rb"\x09\x08\x10\x00\x00\x06\x10\x00")
_ERROR = rb"[\x00\x07\x0f\x17\x1d\x24\x2a]"
_ERROR_CELL = re.compile(
    rb"\x05\x02\x08\x00(..)(.)\x00..%b\x01|\x06\x00.[\x00-\x20](..)(.)\x00..\x02.%b...\xff\xff"
    % (_ERROR, _ERROR),
    re.DOTALL,
)
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


def error_cells(path: Path, sheet: int) -> list[str]:
    """Such as C2, in the sheet at this position. Those of xlsx are found with its limits."""
    cells = _in_ods(path, sheet) if zipfile.is_zipfile(path) else _in_xls(path, sheet)
    return [f"{_letters(column)}{row + 1}" for row, column in cells]


def _in_xls(path: Path, sheet: int) -> list[tuple[int, int]]:
    records = b"".join(_SHEET_START.split(path.read_bytes())[sheet + 1 : sheet + 2])
    places = (filter(None, found) for found in _ERROR_CELL.findall(records))
    return [(int.from_bytes(row, "little"), ord(column)) for row, column in places]


def _in_ods(path: Path, sheet: int) -> list[tuple[int, int]]:
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml") if "content.xml" in archive.namelist() else b""
    if b'value-type="error"' not in content:
        return []
    table = ElementTree.fromstring(content).findall(f".//{_TABLE}table")[sheet]
    found = []
    row = 0
    for cells in table.iter(f"{_TABLE}table-row"):
        column = 0
        for cell in cells:
            if cell.get(_TYPE) == "error":
                found.append((row, column))
            column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        row += int(cells.get(f"{_TABLE}number-rows-repeated", 1))
    return found


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)
