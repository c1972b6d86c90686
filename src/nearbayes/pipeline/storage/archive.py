"""A state as one NumPy `.npz` file: a JSON header, plain arrays and a digest. No pickle."""

import hashlib
import json
import math
import os
import zipfile
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from nearbayes import __version__
from nearbayes.core.errors import InputError, ModelFileError
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import os_reason
from nearbayes.core.state import State, damage_reported, require
from nearbayes.io.overwriting import atomic_path, starts_as_model
from nearbayes.pipeline.storage.migrations import FORMAT, migrated

_HEADER = "nearbayes"
_DIGEST = "sha256"
_ARRAY = "$array"


_MAX_POOLED_BYTES = 1 << 14


class _Arrays:
    """Small arrays of one type share a member, since each member costs a zip entry to read."""

    def __init__(self) -> None:
        self._pieces: dict[str, list[np.ndarray]] = {}
        self._pool_names: dict[np.dtype, str] = {}
        self._pool_sizes: dict[str, int] = {}

    def reference(self, array: np.ndarray) -> dict[str, Any]:
        """What stands for the array in the header."""
        array = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
        name = f"array{len(self._pieces)}"
        if array.nbytes > _MAX_POOLED_BYTES:
            self._pieces[name] = [array]
            return {_ARRAY: name}
        name = self._pool_names.setdefault(array.dtype, name)
        start = self._pool_sizes.get(name, 0)
        self._pool_sizes[name] = start + array.size
        self._pieces.setdefault(name, []).append(array.ravel())
        return {_ARRAY: name, "start": start, "shape": array.shape}

    def members(self) -> dict[str, np.ndarray]:
        return {
            name: np.concatenate(pieces) if name in self._pool_sizes else pieces[0]
            for name, pieces in self._pieces.items()
        }


def _resolved(members: dict[str, np.ndarray], item: dict[str, Any]) -> Any:
    if _ARRAY not in item:
        return item
    member = members[item[_ARRAY]]
    if "start" not in item:
        return member
    end = item["start"] + math.prod(item["shape"])
    return member[item["start"] : end].reshape(item["shape"])


def write_state(state: State, path: str | os.PathLike[str]) -> None:
    arrays = _Arrays()

    def set_aside(value: np.ndarray | np.generic) -> Any:
        return arrays.reference(value) if isinstance(value, np.ndarray) else value.item()

    header = {"format": FORMAT, "written_by": __version__, "state": state}
    members: dict[str, Any] = {
        _HEADER: _bytes_array(json.dumps(header, default=set_aside).encode())
    }
    members |= arrays.members()
    members[_DIGEST] = _digest(members)
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **members)


def read_state(path: str | os.PathLike[str]) -> State:
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(
            say(
                "Cannot read the model file {path}: {strerror}.",
                path=path,
                strerror=os_reason(error),
            )
        ) from None
    with file:
        members = _members(file, path)
    with damage_reported(path):
        text = members[_HEADER].tobytes()
        header = json.loads(text)
        newer = header["format"] > FORMAT
    if newer:
        raise ModelFileError(
            say(
                "{path} was written by a newer nearbayes ({value!r}, format {value2}); this one "
                "reads up to {format}. Upgrade nearbayes, or fit again.",
                path=path,
                value=header.get("written_by"),
                value2=header["format"],
                format=FORMAT,
            )
        )
    with damage_reported(path):
        require(header["format"] >= 1, "its format number is unknown")
        digest = members.pop(_DIGEST)
        require(np.array_equal(digest, _digest(members)), "it was changed after it was saved")
        whole = json.loads(text, object_hook=partial(_resolved, members))
        return migrated(whole["state"], header["format"])


def _members(file: BinaryIO, path: str | os.PathLike[str]) -> dict[str, np.ndarray]:
    if not starts_as_model(file.read(64)):
        raise ModelFileError(
            say(
                "{path} is not a nearbayes model file, or its start is damaged. Give a file "
                "written by `nearbayes fit` or by a model's `save`.",
                path=path,
            )
        )
    members = {}
    with damage_reported(path), zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            # Unpacked members cannot take more memory than the file's own size.
            require(entry.compress_type == zipfile.ZIP_STORED, "it has been repacked")
            with archive.open(entry) as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
            members[entry.filename.removesuffix(".npy")] = array
    return members


def _digest(members: dict[str, np.ndarray]) -> np.ndarray:
    """Zip checksums catch a damaged byte, but not an array that another program rewrote."""
    digest = hashlib.sha256()
    for name, array in sorted(members.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return _bytes_array(digest.digest())


def _bytes_array(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8)
