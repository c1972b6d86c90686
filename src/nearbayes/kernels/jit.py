"""The decorators that compile kernels, and the link between Numba and our disk cache."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from nearbayes.core import progress
from nearbayes.core.messages import say
from nearbayes.kernels import cache

Function = TypeVar("Function", bound=Callable[..., Any])


class _DiskCache(NullCache):
    """Keeps one file for each compiled signature.

    Numba's own cache ignores a folder that it cannot write to, and sets up the whole compiler
    before it loads anything, which takes as long again as importing Numba.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        module = function.__module__.removeprefix(f"{__package__}.")
        self._stem = f"{module}.{function.__qualname__}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if saved := cache.read(self._file_name(sig)):
            rtsys.initialize(target_context)
            with suppress(Exception):  # Unpickling a damaged file can raise anything.
                return CompileResult._rebuild(target_context, *pickle.loads(saved))
        progress.remark(say("Compiling for this processor. Later runs will start sooner."))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            raise TypeError(f"{self._stem} holds an address, which another process cannot use.")
        cache.write(self._file_name(sig), dumps(cres._reduce()))

    def _file_name(self, sig: Any) -> str:
        return f"{self._stem}.{hashlib.sha256(repr(sig).encode()).hexdigest()[:16]}.nbc"


def prepare_to_load() -> None:
    """Start Numba's runtime now, so that the first call of a kernel does not wait for it."""
    rtsys.initialize(cpu_target.target_context)


def kernel(function: Function) -> Function:
    """Compile, on first call, a function that Python calls.

    It must return no array: Numba runs Python to wrap one, and a Ctrl-C there becomes SystemError.
    """
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    compiled._cache = _DiskCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a helper that is inlined into the kernels that call it. It must allocate nothing.

    Without Numba's runtime it counts no references to its arrays, which would cost an atomic
    operation each and make threads fight over a cache line.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(function, error_model="numpy", forceinline=True, **options))
