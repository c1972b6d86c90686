"""Workers leave what they make in files, so that no result is limited by a worker's memory and
the command has only to join them.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from nearbayes.core import spool
from nearbayes.core.runner import Result, Runner


def handed_over(
    runner: Runner, make: Callable[[Any], Iterable[Result]], items: Iterable[Any], folder: Path
) -> Iterator[Result]:
    """All that `make` yields for each item, in order. The workers must share `folder`."""
    for path, count in runner.map(partial(_leave, make, folder), items):
        with path.open("rb") as file:
            yield from spool.read_items(file, count)
        path.unlink()


def _leave(make: Callable[[Any], Iterable[Any]], folder: Path, item: Any) -> tuple[Path, int]:
    """Under a new name each time, so a task can safely run twice."""
    path, count = folder / secrets.token_hex(8), 0
    with path.open("wb") as file:
        for made in make(item):
            spool.write_item(made, file)
            count += 1
    return path, count
