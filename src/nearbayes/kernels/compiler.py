"""The decorators that compile kernels, and the cache that keeps the result between runs."""

import glob
import hashlib
import pickle
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from nearbayes import progress
from nearbayes.messages import say

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()


class _Files:
    """One file for each compiled version, named by all that it depends on.

    Numba keys on a kernel's own file, and so misses a change to a helper in another. And its index
    is written before the code, so a failed write leaves it pointing at an older version's.
    """

    def __init__(self, folder: str, stem: str) -> None:
        self._folder, self._stem = Path(folder), stem

    def load(self, key: object) -> Any:
        return pickle.loads(self._path(key).read_bytes())

    def save(self, key: object, compiled: object) -> None:
        path = self._path(key)
        for old in self._folder.glob(f"{glob.escape(self._stem)}.*"):
            if _DIGEST[:16] not in old.name:
                old.unlink(missing_ok=True)
        scratch = path.with_suffix(f".{secrets.token_hex(4)}")
        try:
            scratch.write_bytes(dumps(compiled))
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)

    def _path(self, key: object) -> Path:
        version = hashlib.sha256(repr((numba.__version__, key)).encode()).hexdigest()
        return self._folder / f"{self._stem}.{_DIGEST[:16]}.{version[:16]}.nbc"


class _PackageCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):  # There is no file yet, or unpickling a damaged one raised.
            return super().load_overload(sig, target_context)
        progress.remark(say("Compiling for this processor. Later runs will start sooner."))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def kernel(function: Function) -> Function:
    """Compile, on first call, a function that Python calls."""
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    with suppress(RuntimeError):  # No folder is writable: compile in every process.
        compiled._cache = _PackageCache(function)
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing.

    Without Numba's runtime it counts no references to its arrays, which would cost an atomic
    operation each and make threads fight over a cache line.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(function, error_model="numpy", forceinline=True, **options))
