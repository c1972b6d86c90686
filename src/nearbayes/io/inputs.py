"""From the path that the user gave to plain files on disk: folders, pipes, gzip and zip."""

import errno
import gzip
import os
import re
import shutil
import sys
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO

import polars as pl

from nearbayes.core.errors import InputError, notify
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import os_reason, quoted_list
from nearbayes.io.formats import limits
from nearbayes.io.formats.base import FileReader, SchemaHints
from nearbayes.io.formats.labelled_texts import (
    ClassFoldersReader,
    class_folder_files,
    visible_entries,
)
from nearbayes.io.formats.registry import START_BYTES, has_table_suffix, reader_for
from nearbayes.io.options import ReadOptions

_TEXT_BYTES_PER_CELL = 4  # So much free text takes the memory of one ordinary cell.
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_GZIP_SIGNATURE = b"\x1f\x8b"
_ZIP_SIGNATURE = b"PK\x03\x04"
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}
_DOCUMENTATION = re.compile(r"(?i)read_?me|licen[cs]e")


class InputFile:
    """A file that can be read more than once. A pipe is first copied to disk."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        is_stdin = str(path) == "-"
        self.name = say("standard input") if is_stdin else str(path)
        self.path = Path(path).expanduser().absolute()  # A worker has another working folder.
        if is_stdin or not self.path.is_file():
            self.path = self._copy_pipe(is_stdin)

    @contextmanager
    def open(self, options: ReadOptions, hints: SchemaHints) -> Iterator[FileReader]:
        """A compressed file is unpacked to a temporary folder for the time."""
        with self._input_errors(), ExitStack() as stack:
            path = self.path
            with _decompressed(self.path, self.name) as stream:
                if stream:
                    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="nearbayes-"))
                    path = Path(folder) / "unpacked"
                    with path.open("wb") as copy:
                        while copy.write(stream.read(1 << 22)):
                            limits.check_unpacked(copy.tell(), self.size, self.name)
            reader_class = reader_for(_read_start(path))
            yield reader_class(path, self.name, options, hints)

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def content_per_byte(self) -> tuple[float, float]:
        """Estimates of the cells, and of the bytes of free text, for each byte on disk."""
        start, compression_ratio = _decompressed_start(self.path, self.name)
        reader_class = reader_for(start)
        cells = reader_class.cells_per_byte(self.path, start)
        text = reader_class.text_per_byte(self.path, start)
        return compression_ratio * cells, compression_ratio * text

    def _copy_pipe(self, is_stdin: bool) -> Path:
        with self._input_errors():
            folder = tempfile.mkdtemp(prefix="nearbayes-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            copy = Path(folder) / "piped"
            pipe = nullcontext(sys.stdin.buffer) if is_stdin else self.path.open("rb")
            with pipe as source, copy.open("wb") as destination:
                shutil.copyfileobj(source, destination)
        return copy

    @contextmanager
    def _input_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # With no room at all, tempfile finds no folder that it can use.
            if error.errno in _DISK_FULL or "temporary directory" in str(error.strerror):
                raise InputError(
                    say(
                        "Cannot copy {file} to the temporary folder {folder}: {error}. Free some "
                        "space there, or set TMPDIR to a folder that has more.",
                        file=self.name,
                        folder=tempfile.tempdir or os.environ.get("TMPDIR", ""),
                        error=os_reason(error),
                    )
                ) from error
            raise InputError(
                say(
                    "Cannot read {file}: {error}. Check the path.",
                    file=self.name,
                    error=os_reason(error),
                )
            ) from error


class ClassFoldersInput(InputFile):
    """A folder with a subfolder of texts for each class, which is read like one file."""

    def __init__(self, path: str | os.PathLike[str], texts: list[Path]) -> None:
        self.name = str(path)
        self.path = Path(path).expanduser().absolute()
        self._n_texts = len(texts)
        self._size = sum(text.stat().st_size for text in texts)

    @contextmanager
    def open(self, options: ReadOptions, hints: SchemaHints) -> Iterator[FileReader]:
        with self._input_errors():
            yield ClassFoldersReader(self.path, self.name, options, hints)

    @property
    def size(self) -> int:
        return self._size

    def content_per_byte(self) -> tuple[float, float]:
        return 2 * self._n_texts / max(1, self._size), 1


class InputFiles:
    """The files of one table: a single file, or the parts in a folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(
                say(
                    "Expected the path of a file or folder, not a {type}.", type=type(path).__name__
                )
            )
        require_polars()
        is_folder = str(path) != "-" and Path(path).expanduser().is_dir()
        self.inputs = _folder_inputs(path) if is_folder else [InputFile(path)]
        self.name = self.inputs[0].name if len(self.inputs) == 1 else str(path)

    @property
    def estimated_cells(self) -> int:
        return self._estimates[0]

    @property
    def size_in_cells(self) -> int:
        """Like `estimated_cells`, with free text counted by the memory that it takes."""
        n_cells, text_bytes = self._estimates
        return n_cells + text_bytes // _TEXT_BYTES_PER_CELL

    @cached_property
    def _estimates(self) -> tuple[int, int]:
        """Cells and bytes of free text, judged by the start of the largest file."""
        sizes = [file.size for file in self.inputs]
        largest = self.inputs[sizes.index(max(sizes))]
        try:
            cells_per_byte, text_per_byte = largest.content_per_byte()
        except (OSError, zlib.error, zipfile.BadZipFile, pl.exceptions.PolarsError):
            return 0, 0  # Reading it will report the problem.
        return int(sum(sizes) * cells_per_byte), int(sum(sizes) * text_per_byte)


def _folder_inputs(path: str | os.PathLike[str]) -> list[InputFile]:
    folder = Path(path).expanduser()
    entries = visible_entries(folder)
    parts = list(filter(_is_part, entries))
    has_tables = any(not _DOCUMENTATION.match(part.name) for part in parts)
    if not has_tables and (texts := class_folder_files(folder)):
        return [ClassFoldersInput(path, texts)]
    if not parts:
        raise InputError(
            say(
                "The folder {path} holds no CSV, TSV, xlsx, Parquet or JSON Lines file. Name a "
                "file, or the folder that the parts are directly in.",
                path=path,
            )
        )
    if skipped := sorted(entry.name for entry in set(entries) - set(parts)):
        notify(
            say("{folder}: not read as parts: {names}.", folder=path, names=", ".join(skipped[:5]))
        )
    return [InputFile(part) for part in parts]


def _is_part(entry: Path) -> bool:
    has_table_name = has_table_suffix(entry.name) or re.fullmatch(r"part-[\d-]+", entry.name)
    return bool(has_table_name) and not entry.is_dir()


def _read_start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(START_BYTES)


@contextmanager
def _decompressed(path: Path, name: str) -> Iterator[IO[bytes] | gzip.GzipFile | None]:
    """A stream of the table inside a gzip or zip file, or None for any other file."""
    start = _read_start(path)
    is_gzip = start.startswith(_GZIP_SIGNATURE)
    try:
        if is_gzip:
            with gzip.open(path) as stream:
                yield stream
        elif member := _zipped_table(path, start, name):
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
                form="gzip" if is_gzip else "zip",
                error=error,
            )
        ) from error


def _decompressed_start(path: Path, name: str) -> tuple[bytes, float]:
    """The table's first bytes, and an estimate of the file's compression ratio."""
    start = _read_start(path)
    if start.startswith(_GZIP_SIGNATURE):
        decompressor = zlib.decompressobj(wbits=31)
        plain = decompressor.decompress(start, START_BYTES)
        n_consumed = len(start) - len(decompressor.unconsumed_tail + decompressor.unused_data)
        return plain, len(plain) / n_consumed
    if member := _zipped_table(path, start, name):
        with _decompressed(path, name) as stream:
            plain = stream.read(START_BYTES) if stream else b""
        return plain, member.file_size / path.stat().st_size
    return start, 1


def _zipped_table(path: Path, start: bytes, name: str) -> zipfile.ZipInfo | None:
    """The one table in a zip archive. None for any other file, and for a workbook."""
    if not start.startswith(_ZIP_SIGNATURE) or not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    if _WORKBOOK_MEMBERS.intersection(member.filename for member in members):
        return None
    names = {member: PurePosixPath(member.filename).name for member in members}
    files = [member for member in members if not member.is_dir() and names[member][:1] != "."]
    tables = [
        member
        for member in files
        if has_table_suffix(names[member]) and not _DOCUMENTATION.match(names[member])
    ]
    candidates = tables or files
    if len(candidates) != 1:
        raise InputError(
            say(
                "{file} is a zip archive that does not hold exactly one table ({names}). "
                "Unpack it, and name one file or the folder.",
                file=name,
                names=quoted_list([names[member] for member in candidates]),
            )
        )
    return candidates[0]
