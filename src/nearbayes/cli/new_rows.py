"""The rows that a model is asked about: those of a file, or one given as --set NAME=VALUE."""

from typing import Annotated

from nearbayes.cli.parsing import Argument, Option
from nearbayes.errors import InputError

NewFile = Annotated[str | None, Argument("FILE", "The new rows, or - for standard input.")]
Pairs = Annotated[
    list[str] | None,
    Option(
        "One row, in place of FILE. Repeatable.", "--set", action="append", metavar="NAME=VALUE"
    ),
]


def typed_row(file: str | None, pairs: list[str] | None) -> dict[str, str]:
    """The cells given with --set, by name. There are none if the rows are in `file`."""
    if (file is None) == (not pairs):
        raise InputError(
            "Give the new rows either as a FILE (- for standard input) or as --set NAME=VALUE."
        )
    cells: dict[str, str] = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set {pair} has no value. Write --set NAME=VALUE, with no spaces.")
        if name in cells:
            raise InputError(f"--set gives {name!r} twice. For several rows, use a file.")
        cells[name] = value
    return cells
