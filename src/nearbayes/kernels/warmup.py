"""Warm-up: loading or compiling the kernels in the background, while NumPy answers.

A thread imports Numba. Compiling would hold the GIL for half a minute, so `nearbayes compile` does
that in another process. A command's compiler finishes even if the command ends first, or short
commands would never get kernels. A library's ends with the program, and its work is kept.
"""

import atexit
import os
import pkgutil
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import lru_cache
from importlib import import_module
from pathlib import Path

from nearbayes.core import progress
from nearbayes.core.messages import say
from nearbayes.core.processes import can_start_python, start_python
from nearbayes.kernels import cache

_MAX_COMPILE_SECONDS = 600
# The compiler of a library. Its stdin is a pipe from the parent, which closes however the parent
# ends. `atexit` would not do, because pool workers skip it.
_COMPILE_UNTIL_ORPHANED = """
import os, shutil, sys, threading

def end_with_parent():
    os.read(0, 1)
    for temporary_root in sys.argv[1:]:
        shutil.rmtree(temporary_root, ignore_errors=True)
    os._exit(1)

threading.Thread(target=end_with_parent, daemon=True).start()
from nearbayes.cli import main
main(["compile", "--quiet", "--threads=1"])
"""

is_warm = False  # Numba is imported, and no kernel needs compiling.
# A fork or an exit in the middle of an import would leave it broken, so both wait for this.
_importing = threading.RLock()
_in_command = ContextVar("in_command", default=False)
_compilers: list[subprocess.Popen[bytes]] = []  # those that end with this process


@contextmanager
def in_command() -> Iterator[None]:
    """A compiler that is started in the block may outlive this process."""
    token = _in_command.set(True)
    try:
        yield
    finally:
        _in_command.reset(token)


@lru_cache
def start() -> None:
    """Start the warm-up thread, once in each process."""
    run = copy_context().run  # carries the language and the progress display
    threading.Thread(target=run, args=[_warm_up], name="nearbayes-warmup", daemon=True).start()


def load() -> None:
    """Import Numba and every module of kernels."""
    global is_warm
    with _importing:
        for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
            import_module(module.name)
        import_module(f"{__package__}.jit").prepare_to_load()
    is_warm = True


@contextmanager
def compile_lock(name: str = "lock") -> Iterator[None]:
    """Wait for any other process that is compiling. Its kernels then need only be loaded."""
    with ExitStack() as held:
        for _ in range(_MAX_COMPILE_SECONDS):
            if cache.complete_folder() or _try_lock(held, name):
                break
            time.sleep(1)
        yield


def _try_lock(held: ExitStack, name: str) -> bool:
    """Take a lock between processes, and return False if another process holds it.

    SQLite has the only lock in the standard library that is portable and ends with its process.
    """
    # A fork inside a call of SQLite would leave its mutexes locked in the child.
    with _importing:
        import sqlite3

        try:
            lock = sqlite3.connect(cache.writable_folder() / name, timeout=0)
            held.callback(_between_forks, lock.close)
            lock.execute("BEGIN EXCLUSIVE")
        except (OSError, sqlite3.Error) as error:  # Where nothing can be locked, go ahead.
            return getattr(error, "sqlite_errorname", "") != "SQLITE_BUSY"
    return True


def _between_forks(work: Callable[[], None]) -> None:
    with _importing:
        work()


def _warm_up() -> None:
    with _importing:
        is_cached = cache.complete_folder()
    if not is_cached and _may_start_compiler():
        # The compiler takes the main lock only once it has started, too late to stop a second
        # from being started. So starting one has a lock too.
        with compile_lock("starter-lock"):
            with compile_lock():
                is_cached = cache.complete_folder()
            if not is_cached:
                with suppress(OSError):
                    _compile_in_subprocess()
    if cache.complete_folder():
        load()


def _may_start_compiler() -> bool:
    return can_start_python() and os.environ.get("NEARBAYES_BACKGROUND_COMPILE") != "0"


def _compile_in_subprocess() -> None:
    # Under the lock, so that no fork or exit comes between starting the child and recording it.
    with _importing:
        temporary_root = None
        try:
            cache.writable_folder()
        except OSError:
            if _is_worker():  # Each would compile for itself, and none would remove its folder.
                return
            temporary_root = tempfile.mkdtemp(prefix="nearbayes-")
            atexit.register(_remove_folder, temporary_root, os.getpid())
            cache.add_root(Path(temporary_root))
        if _in_command.get() and temporary_root is None:
            command = ["-m", "nearbayes", "compile", "--quiet", "--threads=1"]
            child = _start_compiler(command, subprocess.DEVNULL, None)
        else:
            command = ["-c", _COMPILE_UNTIL_ORPHANED]
            if temporary_root:
                command.append(temporary_root)
            child = _start_compiler(command, subprocess.PIPE, temporary_root)
            _compilers.append(child)
            atexit.register(_stop_compilers)
        progress.remark(
            say(
                "Compiling for this processor in the background (process {pid}), for about half a "
                "minute. NEARBAYES_BACKGROUND_COMPILE=0 prevents this.",
                pid=child.pid,
            )
        )
    child.wait()


def _is_worker() -> bool:
    from multiprocessing import parent_process

    return parent_process() is not None


def _start_compiler(
    arguments: list[str], stdin: int, cache_root: str | None
) -> subprocess.Popen[bytes]:
    variables = {"NUMBA_CACHE_DIR": cache_root} if cache_root else {}
    # With this process's output, whoever reads that would wait for both.
    child = start_python(arguments, variables, stdin, stdout=subprocess.DEVNULL)
    with suppress(AttributeError, OSError):
        os.setpriority(os.PRIO_PROCESS, child.pid, 10)
    return child


def _stop_compilers() -> None:
    for child in _compilers:
        child.kill()
        child.wait()
    _close_pipes()


def _close_pipes() -> None:
    while _compilers:
        if pipe := _compilers.pop().stdin:
            pipe.close()


def _remove_folder(folder: str, creator_pid: int) -> None:
    if os.getpid() == creator_pid:  # A forked child inherits the exit handler.
        shutil.rmtree(folder, ignore_errors=True)


def _in_forked_child() -> None:
    _close_pipes()  # An open copy would keep the parent's compiler alive.
    start.cache_clear()
    _importing.release()


atexit.register(_importing.acquire)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_importing.acquire,
        after_in_parent=_importing.release,
        after_in_child=_in_forked_child,
    )
