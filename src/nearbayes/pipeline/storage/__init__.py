"""The model file: saving a fitted model, and loading one without trusting the file.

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
from nearbayes.core.messages.wording import os_reason
from nearbayes.core.state import State, damage_reported
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.storage.archive import read_state, write_state
from nearbayes.pipeline.storage.layout import from_state, to_state

FilePath = str | os.PathLike[str]
IMPUTER_KIND = "imputer"  # in place of the kind of a model


def save(fitted: FittedModel, path: FilePath, threads: int = 1) -> None:
    state = to_state(fitted.finalized(threads))
    home = _home(path)
    shards = fitted.model.files[0].parent if fitted.model.files else None
    if shards is None or (home / shards.name).exists():
        write_state(state, path)
    else:
        with new_folder(path, shards.name) as copy:
            shutil.copytree(shards, copy)
            write_state(state, path)
    for folder in home.glob("fit-*"):
        is_in_use = shards is not None and folder.name == shards.name
        if re.fullmatch(r"fit-[0-9a-f]{12}", folder.name) and not is_in_use:
            shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        home.rmdir()


def disclosure(fitted: FittedModel, path: FilePath) -> list[str]:
    """What to tell whoever saves this model: nothing, unless it keeps its training rows."""
    if not fitted.model.keeps_rows:
        return []
    return [rows_disclosure(f"{path}.shards" if fitted.model.files else path)]


def rows_disclosure(path: FilePath) -> str:
    return say(
        "{path} holds the training rows. Share it only with those who may see the data.", path=path
    )


def load(path: FilePath) -> FittedModel:
    return model_from(read_state(path), path)


def model_from(state: State, path: FilePath) -> FittedModel:
    """`state` is what the file at `path` holds."""
    if holds_imputer(state, path):
        raise InputError(
            say(
                "{path} is an imputer, which fills blanks and predicts no target. Use it with "
                "`nearbayes fill FILE --saved`, or give a model saved by `nearbayes fit`.",
                path=path,
            )
        )
    with damage_reported(path):
        return from_state(state, _home(path))


def holds_imputer(state: State, path: FilePath) -> bool:
    with damage_reported(path):
        return bool(state["kind"] == IMPUTER_KIND)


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
                    value=os_reason(error),
                )
            ) from error
        raise


def _home(path: FilePath) -> Path:
    return Path(f"{os.path.realpath(path)}.shards")
