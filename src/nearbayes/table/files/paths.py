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
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from nearbayes.errors import InputError, notify
from nearbayes.messages import say
from nearbayes.table.files import limits
from nearbayes.table.files.size import estimated_cells

_PART = re.compile(r"(?i).*\.(?:csv|tsv|txt|xlsx|parquet|pq|jsonl|ndjson)(?:\.gz)?|part-[\d-]+")


class Input:
    """A file that can be read more than once. A pipe is first copied to disk."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = say("standard input") if str(path) == "-" else str(path)
        self.path = Path(path).expanduser().absolute()  # A worker has another working folder.
        if str(path) == "-" or not self.path.is_file():
            folder = tempfile.mkdtemp(prefix="nearbayes-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            with self._explained(), (Path(folder) / "piped").open("wb") as copy:
                if str(path) == "-":
                    shutil.copyfileobj(sys.stdin.buffer, copy)
                else:
                    with self.path.open("rb") as pipe:
                        shutil.copyfileobj(pipe, copy)
            self.path = Path(copy.name)

    @contextmanager
    def unpacked(self) -> Iterator[Path]:
        with self._explained():
            with self.path.open("rb") as stream:
                packed = stream.read(2) == b"\x1f\x8b"
            if not packed:
                yield self.path
                return
            with tempfile.TemporaryDirectory(prefix="nearbayes-") as folder:
                plain, packed_size = Path(folder) / "unpacked", self.path.stat().st_size
                with gzip.open(self.path) as stream, plain.open("wb") as copy:
                    while copy.write(stream.read(1 << 22)):
                        limits.check_unpacked(copy.tell(), packed_size, self.name)
                yield plain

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
        return estimated_cells([source.path for source in self.inputs])
