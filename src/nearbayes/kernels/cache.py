"""The disk cache of compiled kernels. This module does not import Numba.

A cache folder is named for the kernels' source code and for the processor. It holds one file for
each compiled signature, and a marker once it holds them all.
"""

import errno
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
_COMPLETE_MARKER = "complete"
_failed_writes: set[str] = set()


def read(name: str) -> bytes | None:
    """A folder need not be writable to be read, as in an image that was built by another user."""
    for folder in folders():
        with suppress(OSError):
            return (folder / name).read_bytes()
    return None


def write(name: str, content: bytes) -> None:
    """Write atomically. A failure is ignored: a later process then compiles again."""
    _failed_writes.add(name)
    with suppress(OSError):
        temporary = writable_folder() / f"{name}.{os.urandom(4).hex()}"
        try:
            temporary.write_bytes(content)
            temporary.replace(temporary.with_name(name))
            _failed_writes.discard(name)
        finally:
            temporary.unlink(missing_ok=True)


def complete_folder() -> Path | None:
    """The folder that has every kernel, compiled from this code for this processor."""
    return next(
        (folder for folder in folders() if os.access(folder / _COMPLETE_MARKER, os.R_OK)), None
    )


def mark_complete() -> None:
    if not _failed_writes and not complete_folder():
        write(_COMPLETE_MARKER, b"")


@cache
def folders() -> list[Path]:
    """The folders where the cache may be, in order of preference."""
    return [root / f"{_code_key()}-{_machine_key()}" for root in _roots()]


def add_root(root: Path) -> None:
    """Also read the folder that a process writes to when its NUMBA_CACHE_DIR is `root`."""
    folders().append(root / _installation_key() / folders()[0].name)


@cache
def writable_folder() -> Path:
    """The first folder that can be written to. Caches of older code next to it are deleted."""
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            _delete_stale_folders(folder.parent)
            return folder
    raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(folders()[0]))


def _delete_stale_folders(root: Path) -> None:
    for folder in root.iterdir():
        if not folder.name.startswith(_code_key()):
            shutil.rmtree(folder, ignore_errors=True)


def _roots() -> Iterator[Path]:
    if configured_root := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(configured_root).absolute() / _installation_key()
        return
    yield _PACKAGE / "__pycache__" / "compiled"
    with suppress(RuntimeError):  # The user has no home.
        variable = "LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"
        user_cache = os.environ.get(variable) or Path.home() / ".cache"
        yield Path(user_cache) / _installation_key()


def _installation_key() -> str:
    return f"nearbayes-{_digest(os.fsencode(_PACKAGE))}"


@cache
def _code_key() -> str:
    """A hash of the whole package. Numba's key would miss an edit to a helper in another file."""
    return _digest(b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))))


def _machine_key() -> str:
    from importlib.metadata import version

    import llvmlite.binding as llvm

    from nearbayes.kernels.processor import host_features

    name = os.environ.get("NUMBA_CPU_NAME", llvm.get_host_cpu_name())
    # Numba takes a request for "generic" as one for no features.
    is_generic = os.environ.get("NUMBA_CPU_NAME", "").lower() == "generic"
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if is_generic else host_features())
    processor = llvm.get_process_triple(), name, features, os.environ.get("NUMBA_ENABLE_AVX")
    versions = sys.implementation.cache_tag, version("numba"), version("llvmlite")
    return _digest(repr((processor, versions)).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
