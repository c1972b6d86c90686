"""From what the user named to plain files on disk: folders, pipes and archives."""

import errno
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
from pathlib import Path

import polars as pl

from nearbayes.core.errors import InputError, notify
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say
from nearbayes.io.formats import limits
from nearbayes.io.formats.formats import format_of, has_table_suffix
from nearbayes.io.formats.labelled_texts import ClassFolders, natural_order, texts_by_class
from nearbayes.io.formats.packing import ABOUT, packed_table, start_of, unpacked_start
from nearbayes.io.formats.part import Expected, Part
from nearbayes.io.options import ReadOptions

_TEXT_BYTES_A_CELL = 4
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Input:
    """A file that can be read more than once. A pipe is first copied to disk."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = say("standard input") if str(path) == "-" else str(path)
        self.path = Path(path).expanduser().absolute()  # A worker has another working folder.
        if str(path) == "-" or not self.path.is_file():
            with self._explained():
                folder = tempfile.mkdtemp(prefix="nearbayes-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            named, self.path = self.path, Path(folder) / "piped"
            with self._explained(), self.path.open("wb") as copy:
                piped = nullcontext(sys.stdin.buffer) if str(path) == "-" else named.open("rb")
                with piped as stream:
                    shutil.copyfileobj(stream, copy)

    @contextmanager
    def opened(self, options: ReadOptions, expected: Expected) -> Iterator[Part]:
        with self._explained(), ExitStack() as stack:
            path = self.path
            with packed_table(path, self.name) as stream:
                if stream:
                    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="nearbayes-"))
                    with (path := Path(folder) / "unpacked").open("wb") as copy:
                        while copy.write(stream.read(1 << 22)):
                            limits.check_unpacked(copy.tell(), self.path.stat().st_size, self.name)
            yield format_of(start_of(path))(path, self.name, options, expected)

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def held_in_a_byte(self) -> tuple[float, float]:
        """Cells, and bytes of long text."""
        start, expansion = unpacked_start(self.path, self.name)
        form = format_of(start)
        cells, text = form.cells_a_byte(self.path, start), form.text_a_byte(self.path, start)
        return expansion * cells, expansion * text

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # With no room at all, tempfile finds no folder that it can use.
            if error.errno in _NO_ROOM or "temporary directory" in str(error.strerror):
                raise InputError(
                    say(
                        "Cannot copy {file} to the temporary folder {folder}: {error}. Free some "
                        "space there, or set TMPDIR to a folder that has more.",
                        file=self.name,
                        folder=tempfile.tempdir or os.environ.get("TMPDIR", ""),
                        error=error.strerror,
                    )
                ) from error
            raise InputError(
                say(
                    "Cannot read {file}: {error}. Check the path.",
                    file=self.name,
                    error=error.strerror or error,
                )
            ) from error


class TextsInput(Input):
    """A folder with a folder of texts for each class."""

    def __init__(self, path: str | os.PathLike[str], texts: list[Path]) -> None:
        self.name = str(path)
        self.path = Path(path).expanduser().absolute()
        self._count = len(texts)
        self._size = sum(text.stat().st_size for text in texts)

    @contextmanager
    def opened(self, options: ReadOptions, expected: Expected) -> Iterator[Part]:
        with self._explained():
            yield ClassFolders(self.path, self.name, options, expected)

    @property
    def size(self) -> int:
        return self._size

    def held_in_a_byte(self) -> tuple[float, float]:
        return 2 * self._count / max(1, self._size), 1


def _inputs_in(path: str | os.PathLike[str]) -> list[Input]:
    folder = Path(path).expanduser()
    has_tables = any(_is_part(entry) and not ABOUT.match(entry.name) for entry in _entries(folder))
    if not has_tables and (texts := texts_by_class(folder)):
        return [TextsInput(path, texts)]
    return [Input(part) for part in list_parts(path)]


def _entries(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if entry.name[0] not in "._~"]


def _is_part(entry: Path) -> bool:
    named_so = has_table_suffix(entry.name) or re.fullmatch(r"part-[\d-]+", entry.name)
    return bool(named_so) and not entry.is_dir()


def list_parts(path: str | os.PathLike[str]) -> list[Path]:
    """A folder's tables, with part-2 before part-10."""
    entries = _entries(Path(path).expanduser())
    parts = list(filter(_is_part, entries))
    if not parts:
        raise InputError(
            say(
                "The folder {path} holds no CSV, TSV, xlsx, Parquet or JSON Lines file. Name a "
                "file, or the folder that the parts are directly in.",
                path=path,
            )
        )
    if others := sorted(entry.name for entry in set(entries) - set(parts)):
        notify(
            say("{folder}: not read as parts: {names}.", folder=path, names=", ".join(others[:5]))
        )
    return sorted(parts, key=natural_order)


class InputFiles:
    """What the user named: one input, or the parts of a folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(
                say(
                    "Expected the path of a file or folder, not a {type}.", type=type(path).__name__
                )
            )
        require_polars()
        is_folder = str(path) != "-" and Path(path).expanduser().is_dir()
        self.inputs = _inputs_in(path) if is_folder else [Input(path)]
        self.name = self.inputs[0].name if len(self.inputs) == 1 else str(path)

    @property
    def estimated_cells(self) -> int:
        return self._estimates[0]

    @property
    def size_in_cells(self) -> int:
        """In cells, with long text counted as so many as would take the same memory."""
        cells, text = self._estimates
        return cells + text // _TEXT_BYTES_A_CELL

    @cached_property
    def _estimates(self) -> tuple[int, int]:
        """Judged by the start of the largest part. What cannot be read is left to the reader."""
        sizes = [source.size for source in self.inputs]
        try:
            cells, text = self.inputs[sizes.index(max(sizes))].held_in_a_byte()
        except (OSError, zlib.error, zipfile.BadZipFile, pl.exceptions.PolarsError):
            return 0, 0
        return int(sum(sizes) * cells), int(sum(sizes) * text)
