"""A table inside a gzip file, or alone inside a zip archive."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.io.formats.formats import START_BYTES, has_table_suffix

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_IN_A_WORKBOOK = {"[Content_Types].xml", "mimetype"}
ABOUT = re.compile(r"(?i)read_?me|licen[cs]e")


def start_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(START_BYTES)


@contextmanager
def packed_table(path: Path, name: str) -> Iterator[IO[bytes] | gzip.GzipFile | None]:
    """A stream of the table's own bytes, or None if the file is not packed."""
    start = start_of(path)
    try:
        if start.startswith(_GZIP):
            with gzip.open(path) as stream:
                yield stream
        elif member := _member(path, start, name):
            with zipfile.ZipFile(path) as archive, archive.open(member) as unzipped:
                yield unzipped
        else:
            yield None
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error, RuntimeError) as error:
        raise InputError(
            say(
                "{file} is a damaged or incomplete {form} file ({error}). Fetch it again, or "
                "unpack it first.",
                file=name,
                form="gzip" if start.startswith(_GZIP) else "zip",
                error=error,
            )
        ) from error


def unpacked_start(path: Path, name: str) -> tuple[bytes, float]:
    """The table's first bytes, and about how many times the file's size the table has."""
    start = start_of(path)
    if start.startswith(_GZIP):
        unpacker = zlib.decompressobj(wbits=31)
        plain = unpacker.decompress(start, START_BYTES)
        return plain, len(plain) / (
            len(start) - len(unpacker.unconsumed_tail + unpacker.unused_data)
        )
    if member := _member(path, start, name):
        with packed_table(path, name) as stream:
            return stream.read(
                START_BYTES
            ) if stream else b"", member.file_size / path.stat().st_size
    return start, 1


def _member(path: Path, start: bytes, name: str) -> zipfile.ZipInfo | None:
    """The one table of a zip archive. None for any other file, a workbook too."""
    if not start.startswith(_ZIP) or not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    if _IN_A_WORKBOOK.intersection(member.filename for member in members):
        return None
    named = [(PurePosixPath(member.filename).name, member) for member in members]
    files = [(n, member) for n, member in named if not member.is_dir() and not n.startswith(".")]
    tables = [(n, member) for n, member in files if has_table_suffix(n) and not ABOUT.match(n)]
    if len(tables := tables or files) != 1:
        raise InputError(
            say(
                "{file} is a zip archive that does not hold exactly one table ({names}). "
                "Unpack it, and name one file or the folder.",
                file=name,
                names=quoted_list([n for n, _ in tables]),
            )
        )
    return tables[0][1]
