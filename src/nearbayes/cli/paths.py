"""Checks on where a result will go, made before the work rather than after it."""

import os
from contextlib import suppress
from pathlib import Path

from nearbayes.cli.parsing import Parser
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.replacing import check_replaceable


def add_force(parser: Parser) -> None:
    text = "Replace a file that is not an earlier output."
    parser.add_argument("--force", action="store_true", help=text)


def check_output(
    output: str, *inputs: str | None, force: bool = False, model: bool = False
) -> None:
    """Not even `force` lets an output replace an input."""
    path = Path(output)
    if path.is_dir():
        raise InputError(
            say("Cannot write {output}: it is a folder. Give a file name.", output=output)
        )
    if not path.parent.is_dir():
        raise InputError(
            say(
                "Cannot write {output}: there is no folder {parent}. Make it first.",
                output=output,
                parent=path.parent,
            )
        )
    if path.is_file() and any(_is_read(path, source) for source in inputs if source):
        raise InputError(
            say("Writing {output} would overwrite an input. Give -o another name.", output=output)
        )
    check_replaceable(output, force=force, model=model)


def _is_read(path: Path, source: str) -> bool:
    """Whether `source` is this file under any name, or a folder that holds it."""
    with suppress(OSError):  # The reader reports an absent input better.
        read = os.fstat(0) if source == "-" else Path(source).stat()
        places = [path, *path.resolve().parents]
        return any(os.path.samestat(place.stat(), read) for place in places)
    return False
