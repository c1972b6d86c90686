"""The top level of an imputer's file, which is in the same archive as a model's."""

import os

from nearbayes.core.errors import InputError
from nearbayes.core.fields import decode, encode
from nearbayes.core.messages import say
from nearbayes.core.state import State, damage_reported, require
from nearbayes.data.schema import Schema
from nearbayes.pipeline.fill.filler import Filler
from nearbayes.pipeline.storage import IMPUTER_KIND, holds_imputer
from nearbayes.pipeline.storage.archive import read_state, write_state


def save_imputer(filler: Filler, path: str | os.PathLike[str], threads: int) -> None:
    filler.errors(threads)  # Measured now, so that no reader of the file has to.
    state = {"kind": IMPUTER_KIND, "schema": encode(filler.schema), "imputer": encode(filler)}
    write_state(state, path)


def load_imputer(path: str | os.PathLike[str]) -> Filler:
    state = read_state(path)
    if not holds_imputer(state, path):
        raise InputError(
            say(
                "{path} is a model that predicts, and not an imputer. Give a file written by "
                "`nearbayes fill --save` or by an Imputer's `save`.",
                path=path,
            )
        )
    with damage_reported(path):
        return imputer_from_state(state)


def imputer_from_state(state: State) -> Filler:
    schema = decode(Schema, state["schema"])
    require(not schema.bag_columns, "it has a column of text")
    return decode(Filler, state["imputer"], schema.shape(0).dimensions() | {"schema": schema})
