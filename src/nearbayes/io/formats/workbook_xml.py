"""What the workbook library does not tell: how far a sheet reaches, and its cells in error."""

import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.formats import limits

# Elements that are not empty. Columns up to Z cannot take a sheet past the limit.
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d+"[^>/]*>')
_ROW = re.compile(rb'row [^>]*?r="(\d+)"[^>/]*>')
_NO_RESULT = rb"(?:</f>|<f [^>]*/>)(?:<v ?/>|<v></v>)?</c>"
_FAILED = re.compile(
    rb'<c r="(\w+)"(?:[^>]* t="e"|(?![^>]* t="str")[^>/]*>(?:<f[^>/]*>[^<]*)?' + _NO_RESULT + b")"
)


def failed_cells(path: Path, name: str) -> dict[str, list[str]]:
    """By sheet, the cells with an error or with a formula and no result. Checks the limits too.

    The library holds a whole sheet in memory, empty cells included, so this must come first.
    """
    if not zipfile.is_zipfile(path):
        return {}
    failed: dict[str, list[str]] = {}
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check_unpacked(size, path.stat().st_size, name)
        for sheet, member in _sheets(archive):
            column, row, failed[sheet] = b"Z", 0, []
            for text in _pieces(archive, member):
                column = max([column, *set(_FAR_COLUMN.findall(text))], key=_column_number)
                row = max([row, *map(int, _ROW.findall(text))])
                if b't="e"' in text or b"</f>" in text:
                    failed[sheet] += map(bytes.decode, _FAILED.findall(text))
            if _column_number(column) * row > limits.MAX_SHEET_CELLS:
                raise InputError(
                    say(
                        "A sheet of {file} reaches cell {cell}, past the limit of {limit:,} cells. "
                        "Delete its unused rows and columns, or save it as CSV.",
                        file=name,
                        cell=f"{column.decode()}{row}",
                        limit=limits.MAX_SHEET_CELLS,
                    )
                )
    return failed


def _sheets(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    """Each sheet's name and its member. An archive that is not xlsx has none."""
    members = {PurePosixPath(n).name.lower(): n for n in archive.namelist()}
    if not {"workbook.xml", "workbook.xml.rels"} <= members.keys():
        return
    links = ElementTree.fromstring(archive.read(members["workbook.xml.rels"]))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in ElementTree.fromstring(archive.read(members["workbook.xml"])).findall(
        ".//{*}sheet"
    ):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        target = "/" + targets.get(link, "").lower().lstrip("/")
        for member in archive.namelist():
            if f"/{member.lower()}".endswith(target):
                yield sheet.get("name", ""), member


def _pieces(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """A sheet's XML, cut only between cells."""
    rest = b""
    with archive.open(member) as stream:
        while more := stream.read(1 << 22):
            text, end, rest = (rest + more).rpartition(b"c>")
            yield text + end
    yield rest


def _column_number(letters: bytes) -> int:
    return reduce(lambda total, letter: 26 * total + letter - 64, letters, 0)
