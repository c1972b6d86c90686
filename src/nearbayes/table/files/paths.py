"""From what the user named to plain files on disk: folders, pipes and gzip."""

import gzip
import os
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

import polars as pl

from nearbayes.errors import InputError, notify
from nearbayes.messages import say
from nearbayes.table.files import limits
from nearbayes.table.files.formats import FORMATS, START_BYTES, format_of
from nearbayes.table.files.options import ReadOptions
from nearbayes.table.files.part import Expected, Part

_SUFFIXES = "|".join(suffix for form in FORMATS for suffix in form.SUFFIXES.split())
_PART = re.compile(rf"(?i).*\.(?:{_SUFFIXES})(?:\.gz)?|part-[\d-]+")
_GZIP = b"\x1f\x8b"


class Input:
    """A file that can be read more than once. A pipe is first copied to disk."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = say("standard input") if str(path) == "-" else str(path)
        self.path = Path(path).expanduser().absolute()  # A worker has another working folder.
        if str(path) == "-" or not self.path.is_file():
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
            if _start(path).startswith(_GZIP):
                path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "unpacked"
                with gzip.open(self.path) as stream, path.open("wb") as copy:
                    while copy.write(stream.read(1 << 22)):
                        limits.check_unpacked(copy.tell(), self.path.stat().st_size, self.name)
            yield format_of(_start(path))(path, self.name, options, expected)

    def cells_a_byte(self) -> float:
        start, expansion = _start(self.path), 1.0
        if start.startswith(_GZIP):
            unpacker, packed = zlib.decompressobj(wbits=31), len(start)
            start = unpacker.decompress(start, START_BYTES)
            expansion = len(start) / (packed - len(unpacker.unconsumed_tail + unpacker.unused_data))
        return expansion * format_of(start).cells_a_byte(self.path, start)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(
                f"{self.name} is a damaged or incomplete gzip file ({error}). Fetch it again."
            ) from error
        except OSError as error:
            raise InputError(
                f"Cannot read {self.name}: {error.strerror or error}. Check the path."
            ) from error


def _start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(START_BYTES)


def list_parts(path: str | os.PathLike[str]) -> list[Path]:
    """A folder's tables, with part-2 before part-10."""
    entries = [entry for entry in Path(path).expanduser().iterdir() if entry.name[0] not in "._~"]
    parts = [entry for entry in entries if _PART.fullmatch(entry.name) and not entry.is_dir()]
    if not parts:
        raise InputError(
            f"The folder {path} holds no CSV, TSV, xlsx, Parquet or JSON Lines file. "
            "Name a file, or the folder that the parts are directly in."
        )
    if others := sorted(entry.name for entry in set(entries) - set(parts)):
        notify(
            say("{folder}: not read as parts: {names}.", folder=path, names=", ".join(others[:5]))
        )
    return sorted(
        parts, key=lambda part: (re.sub(r"\d+", lambda n: n[0].zfill(20), part.name), part)
    )


class Files:
    """What the user named: one input, or the parts of a folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"Expected the path of a file or folder, not a {type(path).__name__}.")
        is_folder = str(path) != "-" and Path(path).expanduser().is_dir()
        self.inputs = [Input(part) for part in list_parts(path)] if is_folder else [Input(path)]
        self.name = self.inputs[0].name if len(self.inputs) == 1 else str(path)

    @cached_property
    def estimated_cells(self) -> int:
        """Judged by the start of the largest part. What cannot be read is left to the reader."""
        sizes = [source.path.stat().st_size for source in self.inputs]
        try:
            return int(sum(sizes) * self.inputs[sizes.index(max(sizes))].cells_a_byte())
        except (OSError, zlib.error, pl.exceptions.PolarsError):
            return 0
