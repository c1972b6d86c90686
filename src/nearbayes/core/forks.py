"""A process that was forked after polars had run lacks its threads, and polars waits for ever."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Thread

import polars as pl

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

_IMPORTED_BY = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40  # among the flags that Linux keeps for a process
_PATIENCE_SECONDS = 3


def require_polars() -> None:
    """Call before work that needs polars."""
    if not _polars_answers(os.getpid()):
        raise InputError(
            say(
                "This process was forked after polars had been used, and polars would hang in it. "
                'Start workers with spawn: multiprocessing.get_context("spawn").'
            )
        )


@cache
def _polars_answers(process: int) -> bool:
    if process == _IMPORTED_BY and not _was_forked():
        return True
    trial = Thread(target=_use_every_pool, daemon=True)
    trial.start()
    trial.join(_PATIENCE_SECONDS)
    return not trial.is_alive()


def _was_forked() -> bool:
    with suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _FORKED_WITHOUT_EXEC)
    return False


def _use_every_pool() -> None:
    counts = pl.scan_csv(b"a\n1\n2\n").group_by("a").len()
    counts.collect(engine="in-memory")
    counts.collect(engine="streaming")
