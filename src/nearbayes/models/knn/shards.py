"""Training rows in files beside the model file, which holds their digests."""

import hashlib
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

import numpy as np

from nearbayes.core import progress
from nearbayes.core.errors import ModelFileError
from nearbayes.core.messages import say
from nearbayes.core.runner import Result, Runner
from nearbayes.core.state import damage_reported, require
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Shape
from nearbayes.io.writing import atomic_path

CELLS_A_TASK = 1 << 22


@dataclass(frozen=True)
class ShardFile:
    path: Path
    size: int  # in bytes
    digest: str
    shape: Shape

    @classmethod
    def write(cls, folder: Path, examples: Examples, shape: Shape) -> "ShardFile":
        """The same rows give the same name and bytes, so a task can safely run twice."""
        arrays, buffer = examples.state(), io.BytesIO()
        path = folder / f"{arrays['row_numbers'][0]}.npz"
        np.savez(buffer, rows=arrays.pop("row_numbers"), **arrays)
        data = buffer.getvalue()
        with atomic_path(path) as scratch:
            scratch.write_bytes(data)
        return cls(path, len(data), hashlib.sha256(data).hexdigest(), shape)

    @property
    def cells(self) -> int:
        return self.size // 8

    def check(self) -> None:
        """Quick, and enough to find a shard that is missing or cut short."""
        if not self.path.is_file():
            raise self._problem(say("is missing"))
        if self.path.stat().st_size != self.size:
            raise self._problem(say("was changed after the model was saved"))

    def load(self) -> Examples:
        self.check()
        data = self.path.read_bytes()
        if hashlib.sha256(data).hexdigest() != self.digest:
            raise self._problem(say("was changed after the model was saved"))
        with damage_reported(self.path), np.load(io.BytesIO(data)) as archive:
            arrays = dict(archive)
            return Examples.restore(arrays | {"row_numbers": arrays["rows"]}, self.shape)

    def _problem(self, what: str) -> ModelFileError:
        return ModelFileError(
            say(
                "The shard {path} {what}. A model needs its .shards folder beside it, under the "
                "same name and at the same path for every worker. Copy it again, or fit again.",
                path=self.path,
                what=what,
            )
        )


@dataclass(frozen=True)
class Shards:
    files: tuple[ShardFile, ...]
    runner: Runner = field(default_factory=Runner)

    def fold(
        self,
        label: str,
        measure: Callable[[Examples], Result],
        merge: Callable[[Result, Result], Result],
    ) -> Result:
        def work(group: list[ShardFile]) -> Result:
            return measure(Examples.joined([shard.load() for shard in group]))

        def results() -> Iterator[Result]:
            groups = self._groups()
            with progress.task(label, len(groups)) as advance:
                for result in self.runner.map(work, groups):
                    advance(1)
                    yield result

        return reduce(merge, results())

    def listing(self) -> list[tuple[str, int, str]]:
        return [(f"{f.path.parent.name}/{f.path.name}", f.size, f.digest) for f in self.files]

    @classmethod
    def restore(cls, listing: list[tuple[str, int, str]], shape: Shape, home: Path) -> "Shards":
        require(listing, "it lists no shard")
        for name, _, _ in listing:
            require(re.fullmatch(r"fit-\w+/\d+\.npz", name), "a shard has a foreign name")
        files = tuple(ShardFile(home / name, int(n), digest, shape) for name, n, digest in listing)
        for file in files:
            file.check()
        return cls(files)

    def _groups(self) -> list[list[ShardFile]]:
        """Runs of shards: as long as memory allows, and as many for one worker as for another."""
        cells = np.array([shard.cells for shard in self.files])
        count = -(-cells.sum() // (CELLS_A_TASK * self.runner.workers)) * self.runner.workers
        groups: dict[int, list[ShardFile]] = {}
        for shard, middle in zip(self.files, cells.cumsum() - cells / 2, strict=True):
            groups.setdefault(int(middle / cells.sum() * count), []).append(shard)
        return list(groups.values())
