"""The model file: saving a classifier, and loading one without trusting the file.

A model that keeps files has them in a folder of its own within `MODEL.shards`. Older folders go
only once the model file has been replaced, so a fit that fails leaves the earlier model whole.
"""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.state import damage_reported
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.storage.archive import read_state, write_state

FilePath = str | os.PathLike[str]


def save(classifier: FittedModel, path: FilePath, threads: int = 1) -> None:
    classifier.domain(threads)  # Learned once here, so that no prediction has to.
    classifier.profile(threads)
    home, own = _home(path), next((file.parent for file in classifier.model.files), None)
    if own is None or (home / own.name).exists():
        write_state(classifier.state(), path)
    else:
        with new_folder(path, own.name) as copy:
            shutil.copytree(own, copy)
            write_state(classifier.state(), path)
    for folder in home.glob("fit-*"):
        if re.fullmatch(r"fit-[0-9a-f]{12}", folder.name) and not (own and folder.name == own.name):
            shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        home.rmdir()


def disclosure(classifier: FittedModel, path: FilePath) -> list[str]:
    """What to tell whoever saves this model: nothing, unless it keeps its training rows."""
    if not classifier.model.keeps_rows:
        return []
    return [
        say(
            "{path} holds the training rows. Share it only with those who may see the data.",
            path=f"{path}.shards" if classifier.model.files else path,
        )
    ]


def load(path: FilePath) -> FittedModel:
    state = read_state(path)
    with damage_reported(path):
        return FittedModel.restore(state, _home(path))


@contextmanager
def new_folder(path: FilePath, name: str | None = None) -> Iterator[Path]:
    """A place, not yet made, for the files of the model at `path`. Gone if the block fails."""
    folder = _home(path) / (name or f"fit-{secrets.token_hex(6)}")
    try:
        yield folder
    except BaseException as error:
        with suppress(OSError):
            # Renamed first, so that a task which is still running cannot add to it.
            shutil.rmtree(folder.rename(folder.with_suffix(".failed")), ignore_errors=True)
            folder.parent.rmdir()
        if isinstance(error, OSError):
            raise InputError(
                say(
                    "Cannot write {parent}: {value}.",
                    parent=folder.parent,
                    value=error.strerror or error,
                )
            ) from error
        raise


def _home(path: FilePath) -> Path:
    return Path(f"{os.path.realpath(path)}.shards")
