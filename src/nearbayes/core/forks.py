"""Detecting a fork in which polars would hang.

A process that was forked after polars had run lacks polars' threads, and waits for them for ever.
"""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Thread

import polars as pl

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

_IMPORTING_PID = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40  # among the flags that Linux keeps for a process
_TIMEOUT_SECONDS = 3


def require_polars() -> None:
    """Call before work that needs polars."""
    if not _polars_responds(os.getpid()):
        raise InputError(
            say(
                "This process was forked after polars had been used, and polars would hang in it. "
                'Start workers with spawn: multiprocessing.get_context("spawn").'
            )
        )


@cache
def _polars_responds(pid: int) -> bool:
    """In a forked process, run a tiny query on a thread, and see whether it ends."""
    if pid == _IMPORTING_PID and not _was_forked():
        return True
    probe = Thread(target=_use_every_thread_pool, daemon=True)
    probe.start()
    probe.join(_TIMEOUT_SECONDS)
    return not probe.is_alive()


def _was_forked() -> bool:
    with suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _FORKED_WITHOUT_EXEC)
    return False


def _use_every_thread_pool() -> None:
    counts = pl.scan_csv(b"a\n1\n2\n").group_by("a").len()
    counts.collect(engine="in-memory")
    counts.collect(engine="streaming")
