"""A sharded model's training rows: files beside the model file, which holds their digests.

Each fit writes to a new folder within `MODEL.shards`, and older ones go only once the model file
has been replaced. So a fit that fails leaves the earlier model whole.
"""

import hashlib
import io
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nearbayes.classifier import Classifier
from nearbayes.errors import InputError, ModelFileError
from nearbayes.knn.sharded import Held, ShardedKNN, Shards
from nearbayes.state import State, checked_array, require
from nearbayes.storage.archive import damage_reported, write_state
from nearbayes.table.rows import restore_rows
from nearbayes.table.writing import atomic_path

_FIT = r"fit-[0-9a-f]{12}"


@dataclass(frozen=True)
class ShardFile:
    path: Path
    size: int  # in bytes
    digest: str
    n_numbers: int
    levels: tuple[int, ...]
    n_classes: int

    @classmethod
    def write(cls, folder: Path, held: Held, n_classes: int) -> "ShardFile":
        """The same rows give the same name and bytes, so a task can safely run twice."""
        rows, labels, row_numbers = held
        path, buffer = folder / f"{row_numbers[0]}.npz", io.BytesIO()
        np.savez(buffer, numbers=rows.numbers, codes=rows.codes, labels=labels, rows=row_numbers)
        data = buffer.getvalue()
        with atomic_path(path) as scratch:
            scratch.write_bytes(data)
        digest = hashlib.sha256(data).hexdigest()
        return cls(path, len(data), digest, rows.numbers.shape[1], rows.levels, n_classes)

    @property
    def cells(self) -> int:
        return self.size // 8

    def check(self) -> None:
        """Quick, and enough to find a shard that is missing or cut short."""
        if not self.path.is_file():
            raise self._problem("is missing")
        if self.path.stat().st_size != self.size:
            raise self._problem("was changed after the model was saved")

    def load(self) -> Held:
        self.check()
        data = self.path.read_bytes()
        if hashlib.sha256(data).hexdigest() != self.digest:
            raise self._problem("was changed after the model was saved")
        with damage_reported(self.path), np.load(io.BytesIO(data)) as arrays:
            rows, labels = restore_rows(arrays, self.n_numbers, self.levels, self.n_classes)
            return Held(rows, labels, checked_array(arrays, "rows", np.int64, len(labels)))

    def _problem(self, what: str) -> ModelFileError:
        return ModelFileError(
            f"The shard {self.path} {what}. A model needs its .shards folder beside it, under the "
            "same name and at the same path for every worker. Copy it again, or fit again."
        )


@contextmanager
def new_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A folder for the shards of the model that the block saves at `path`. Gone if it fails."""
    folder = _home(path) / f"fit-{secrets.token_hex(6)}"
    try:
        folder.parent.mkdir(exist_ok=True)
        folder.mkdir()
    except OSError as error:
        raise InputError(f"Cannot write {folder.parent}: {error.strerror}.") from error
    try:
        yield folder
    except BaseException:
        # Renamed first, so that a task which is still running cannot add to it.
        shutil.rmtree(folder.rename(folder.with_suffix(".failed")), ignore_errors=True)
        with suppress(OSError):
            folder.parent.rmdir()
        raise
    for other in folder.parent.iterdir():
        if other != folder and re.fullmatch(_FIT, other.name):
            shutil.rmtree(other, ignore_errors=True)


def save(classifier: Classifier, path: str | os.PathLike[str]) -> None:
    """Write the model file, after copying the shards if they are another file's."""
    files = classifier.model.shards.shards
    if files[0].path.parents[1] == _home(path):
        return _write_listing(classifier, files, path)
    with new_folder(path) as folder:
        copies = [ShardFile.write(folder, file.load(), file.n_classes) for file in files]
        return _write_listing(classifier, copies, path)


def load(state: State, path: str | os.PathLike[str]) -> Classifier:
    files = []

    def restore(saved: State, *shape: Any) -> ShardedKNN:
        for name, size, digest in state["shards"]:
            require(re.fullmatch(rf"{_FIT}/\d+\.npz", name), "a shard has a foreign name")
            files.append(ShardFile(_home(path) / name, int(size), digest, *shape))
        require(files, "it lists no shard")
        return ShardedKNN.restore(saved, Shards(tuple(files)), *shape)

    with damage_reported(path):
        classifier = Classifier.restore(state, restore)
    for file in files:
        file.check()
    return classifier


def _write_listing(
    classifier: Classifier, files: list[ShardFile], path: str | os.PathLike[str]
) -> None:
    listing = [(f"{f.path.parent.name}/{f.path.name}", f.size, f.digest) for f in files]
    write_state(classifier.state() | {"shards": listing}, path)


def _home(path: str | os.PathLike[str]) -> Path:
    return Path(f"{os.path.realpath(path)}.shards")
