"""The blocks that a scan's first pass parsed, kept on disk so that later passes need not."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import IO, Any

from nearbayes.core import spool
from nearbayes.io.formats.part import Block, Part

MOST_BYTES = 1_000_000_000  # The temporary folder may be in memory.
_SHARE_OF_FREE_SPACE = 0.25
_GROWTH = 2  # A block takes about this many times the bytes of its text.


class Parsed:
    """A file is here whole or not at all. Whatever finds no room is simply parsed again."""

    def __init__(self, room: float = MOST_BYTES) -> None:
        self._room, self._end, self._writing = room, 0, Lock()
        self._starts: dict[Path, dict[int, int] | None] = {}  # by block; None if it was given up
        self._parts: dict[Path, Part] = {}
        self._file: IO[bytes] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has neither the file nor a use for one of its own."""
        return Parsed, (0,)

    def add(self, path: Path, number: int, block: Block, part: Part) -> None:
        """The blocks of the file at `path` may come in any order, from any thread."""
        with self._writing:
            starts, self._starts[path] = self._starts.get(path, {}), None
            if starts is None or not self._room:
                return
            try:
                file = self._file or self._open()
                if self._end + (0 if starts else _GROWTH * path.stat().st_size) < self._room:
                    starts[number] = file.seek(self._end)
                    spool.write_item(block, file)
                    file.flush()
                    self._end, self._starts[path], self._parts[path] = file.tell(), starts, part
            except OSError:
                self._room, self._starts = 0, {}

    def blocks(self, path: Path) -> Iterator[tuple[Block, Part]] | None:
        if not (starts := self._starts.get(path)) or not (file := self._file):
            return None
        blocks = (next(spool.read_items(file, 1, starts[number])) for number in range(len(starts)))
        return ((block, self._parts[path]) for block in blocks)

    def _open(self) -> IO[bytes]:
        free = shutil.disk_usage(tempfile.gettempdir()).free
        self._room = min(self._room, _SHARE_OF_FREE_SPACE * free)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        return self._file


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk, closing tries the failed write again.
        file.close()
