"""Making the kernels ready while the caller goes on without them.

A thread imports Numba. Compiling would hold the GIL for half a minute, so `nearbayes compile` does
that in another process. A command's compiler finishes even if the command ends first, or short
commands would never get kernels. A library's ends with the program, and its work is kept.
"""

import atexit
import os
import pkgutil
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from importlib import import_module
from pathlib import Path

from nearbayes.core import progress
from nearbayes.core.messages import say
from nearbayes.kernels import store

_LONGEST_COMPILE_SECONDS = 600
# Its input is a pipe from the parent, which closes however that ends. Pool workers skip `atexit`.
_COMPILE_UNTIL_ORPHANED = """
import os, shutil, sys, threading

def end_with_parent():
    os.read(0, 1)
    for private in sys.argv[1:]:
        shutil.rmtree(private, ignore_errors=True)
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


@cache
def start() -> None:
    run = copy_context().run  # for the language, and the display
    threading.Thread(target=run, args=[_warm_up], name="nearbayes-warming", daemon=True).start()


def load() -> None:
    global is_warm
    with _importing:
        for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
            import_module(f"{__package__}.{module.name}")
        import_module(f"{__package__}.compiler").prepare_to_load()
    is_warm = True


@contextmanager
def turn_to_compile(lock: str = "lock") -> Iterator[None]:
    """Wait for any other process that is compiling. Its kernels then need only be loaded."""
    with ExitStack() as held:
        for _ in range(_LONGEST_COMPILE_SECONDS):
            if store.complete_folder() or _take_turn(held, lock):
                break
            time.sleep(1)
        yield


def _take_turn(held: ExitStack, name: str) -> bool:
    """SQLite's is the one lock in the library that works anywhere, and ends with its process."""
    with _importing:
        import sqlite3
    try:
        lock = sqlite3.connect(store.writable_folder() / name, timeout=0)
        held.enter_context(closing(lock)).execute("BEGIN EXCLUSIVE")
    except (OSError, sqlite3.Error) as error:  # Where nothing can be locked, go ahead.
        return getattr(error, "sqlite_errorname", "") != "SQLITE_BUSY"
    return True


def _warm_up() -> None:
    with _importing:
        stored = store.complete_folder()
    if not stored and _may_start_python():
        # The compiler takes the other lock only once it has started, too late to stop a second.
        with turn_to_compile("starter-lock"):
            with turn_to_compile():
                stored = store.complete_folder()
            if not stored:
                with suppress(OSError):
                    _compile_elsewhere()
    if store.complete_folder():
        load()


def _may_start_python() -> bool:
    """In a frozen or embedded program, such as uWSGI, `sys.executable` is that program."""
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    return is_python and os.environ.get("NEARBAYES_BACKGROUND_COMPILE") != "0"


def _compile_elsewhere() -> None:
    # Under the lock, or a fork or an exit could come between starting it and noting that.
    with _importing:
        private = None
        try:
            store.writable_folder()
        except OSError:
            if _is_worker():  # Each would compile for itself, and none would remove its folder.
                return
            private = tempfile.mkdtemp(prefix="nearbayes-")
            atexit.register(_remove_folder, private, os.getpid())
            store.add_root(Path(private))
        if _in_command.get() and private is None:
            command = ["-m", "nearbayes", "compile", "--quiet", "--threads=1"]
            child = _start_python(command, subprocess.DEVNULL, None)
        else:
            command = ["-c", _COMPILE_UNTIL_ORPHANED, *([private] if private else [])]
            child = _start_python(command, subprocess.PIPE, private)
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


def _start_python(arguments: list[str], stdin: int, cache: str | None) -> subprocess.Popen[bytes]:
    settings = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    if cache:
        settings["NUMBA_CACHE_DIR"] = cache
    child = subprocess.Popen(
        [sys.executable, "-P", *arguments],
        env=os.environ | settings,
        stdin=stdin,
        stdout=subprocess.DEVNULL,  # Or whoever reads this process's pipe would wait for both.
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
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


def _remove_folder(folder: str, creator: int) -> None:
    if os.getpid() == creator:  # and not a fork of it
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
