"""Training rows in .npz files beside the model file, which holds their digests.

A digest pins a shard's bytes, so shards are never migrated, and their layout must stay readable.
"""

import hashlib
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np

from nearbayes.core import progress
from nearbayes.core.codes import BLANK
from nearbayes.core.errors import ModelFileError
from nearbayes.core.fields import Array, Format, Known, decode, encode
from nearbayes.core.messages import say
from nearbayes.core.runner import Result, Runner
from nearbayes.core.state import State, damage_reported, require
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows, Shape
from nearbayes.data.target import ClassTarget
from nearbayes.io.overwriting import atomic_path
from nearbayes.text.protocol import ColumnFormat, TokenColumn

CELLS_PER_TASK = 1 << 22


class _ShardContents(NamedTuple):
    labels: Annotated[np.ndarray, Array(np.int32, "n_rows", low=0, below="n_classes")]
    rows: Annotated[np.ndarray, Array(np.int64, "n_rows")]  # their numbers in the table
    numbers: Annotated[np.ndarray, Array(float, "n_rows", "n_numbers", nan=True)]
    codes: Annotated[
        np.ndarray, Array(np.int32, "n_rows", "n_categories", low=BLANK, below="levels")
    ]
    weights: Annotated[np.ndarray, Array(float, "n_rows", low=5e-324)] | None
    bags: tuple[Annotated[TokenColumn, ColumnFormat()], ...]


def _to_arrays(examples: Examples) -> dict[str, Any]:
    """An .npz file is flat, so the arrays of token column i have the prefix "bag{i}_"."""
    rows = examples.rows
    assert examples.row_numbers is not None
    arrays = encode(
        _ShardContents(
            examples.labels,
            examples.row_numbers,
            rows.numbers,
            rows.codes,
            examples.weights,
            rows.bags,
        )
    )
    for position, column in enumerate(arrays.pop("bags")):
        if "matrix" in column:
            flat = column["matrix"]
        elif "table" in column:
            flat = column
        else:
            placeholders = np.array([column["corpus"]["placeholders"]])
            flat = {"codes": column["codes"], "placeholders": placeholders}
            flat |= column["corpus"]["texts"]
            flat |= {f"vector_{name}": array for name, array in (column["vectors"] or {}).items()}
        arrays |= {f"bag{position}_{name}": array for name, array in flat.items()}
    return {name: array for name, array in arrays.items() if array is not None}


def _from_arrays(arrays: State, shape: Shape) -> Examples:
    bags: list[State] = []
    for position, kind in enumerate(shape.bags):
        prefix = f"bag{position}_"
        flat = {name.removeprefix(prefix): arrays[name] for name in arrays if prefix in name}
        if kind != "text":
            bags.append({"matrix": flat} if kind == "sparse" else flat)
            continue
        placeholders = bool(flat.get("placeholders", False))  # Shards of format 2 lack it.
        corpus = {"texts": flat, "placeholders": placeholders}
        vectors = None
        if "vector_table" in flat:
            vectors = {"table": flat["vector_table"], "codes": flat["vector_codes"]}
        bags.append({"codes": flat["codes"], "corpus": corpus, "vectors": vectors})
    state = {"weights": None, **arrays, "bags": bags}
    contents = decode(_ShardContents, state, shape.dimensions())
    require(len(contents.labels), "it has no rows")
    rows = Rows(contents.numbers, contents.codes, shape.levels, bags=contents.bags)
    target = ClassTarget(contents.labels, shape.n_outputs)
    return Examples(rows, target, weights=contents.weights, row_numbers=contents.rows)


@dataclass(frozen=True)
class ShardFile:
    path: Path
    size: int  # in bytes
    digest: str
    shape: Shape

    @classmethod
    def write(cls, folder: Path, examples: Examples, shape: Shape) -> "ShardFile":
        """The same rows give the same name and bytes, so a task can safely run twice."""
        arrays = _to_arrays(examples)
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        data = buffer.getvalue()
        path = folder / f"{arrays['rows'][0]}.npz"
        with atomic_path(path) as scratch:
            scratch.write_bytes(data)
        return cls(path, len(data), hashlib.sha256(data).hexdigest(), shape)

    @property
    def n_cells(self) -> int:
        """An estimate."""
        return self.size // 8

    def check(self) -> None:
        """Quick, and enough to find a shard that is missing or cut short."""
        if not self.path.is_file():
            raise self._error(say("is missing"))
        if self.path.stat().st_size != self.size:
            raise self._error(say("was changed after the model was saved"))

    def load(self) -> Examples:
        self.check()
        data = self.path.read_bytes()
        if hashlib.sha256(data).hexdigest() != self.digest:
            raise self._error(say("was changed after the model was saved"))
        with damage_reported(self.path), np.load(io.BytesIO(data)) as archive:
            return _from_arrays(dict(archive), self.shape)

    def _error(self, problem: str) -> ModelFileError:
        return ModelFileError(
            say(
                "The shard {path} {problem}. A model needs its .shards folder beside it, under the "
                "same name and at the same path for every worker. Copy it again, or fit again.",
                path=self.path,
                problem=problem,
            )
        )


@dataclass(frozen=True)
class Shards:
    files: tuple[ShardFile, ...]
    runner: Runner = field(default_factory=Runner)

    def map_reduce(
        self,
        title: str,
        measure: Callable[[Examples], Result],
        merge: Callable[[Result, Result], Result],
    ) -> Result:
        """One pass: measure each run of shards on a worker, and merge the results in order."""

        def run_task(files: list[ShardFile]) -> Result:
            return measure(Examples.joined([file.load() for file in files]))

        def results() -> Iterator[Result]:
            tasks = self._tasks()
            with progress.task(title, len(tasks)) as advance:
                for result in self.runner.map(run_task, tasks):
                    advance(1)
                    yield result

        return reduce(merge, results())

    def _tasks(self) -> list[list[ShardFile]]:
        """Runs of shards: as long as memory allows, and as many for one worker as for another."""
        sizes = np.array([file.n_cells for file in self.files])
        n_workers = self.runner.workers
        n_rounds = -(-sizes.sum() // (CELLS_PER_TASK * n_workers))
        n_tasks = n_rounds * n_workers
        midpoints = (sizes.cumsum() - sizes / 2) / sizes.sum()
        tasks: dict[int, list[ShardFile]] = {}
        for file, midpoint in zip(self.files, midpoints, strict=True):
            tasks.setdefault(int(midpoint * n_tasks), []).append(file)
        return list(tasks.values())


class ShardListing(Format):
    """Of `Shards`: each file's name below the known `home` folder, its size and its digest."""

    def encode(self, value: Shards, kind: Any) -> list[tuple[str, int, str]]:
        return [
            (f"{file.path.parent.name}/{file.path.name}", file.size, file.digest)
            for file in value.files
        ]

    def decode(self, saved: Any, kind: Any, known: Known, name: str) -> Shards:
        require(saved, "it lists no shard")
        shape = Shape(
            known.n_numbers, known.levels, known.n_classes, known.text_kinds, known.vector_widths
        )
        files = []
        for file_name, size, digest in saved:
            require(re.fullmatch(r"fit-\w+/\d+\.npz", file_name), "a shard has a foreign name")
            files.append(ShardFile(known.home / file_name, int(size), digest, shape))
        for file in files:
            file.check()
        return Shards(tuple(files))
