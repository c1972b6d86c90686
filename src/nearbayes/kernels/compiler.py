"""The decorators that compile kernels, and Numba's side of keeping the result between runs."""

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
from nearbayes.kernels import store

Function = TypeVar("Function", bound=Callable[..., Any])


class _Stored(NullCache):
    """One file for each compiled version.

    Numba's own cache ignores a folder that it cannot write to, and sets up the whole compiler
    before it loads anything, which takes as long again as importing Numba.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._stem = f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if saved := store.read(self._name(sig)):
            rtsys.initialize(target_context)
            with suppress(Exception):  # Unpickling a damaged file can raise anything.
                return CompileResult._rebuild(target_context, *pickle.loads(saved))
        progress.remark(say("Compiling for this processor. Later runs will start sooner."))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            raise TypeError(f"{self._stem} holds an address, which another process cannot use.")
        store.write(self._name(sig), dumps(cres._reduce()))

    def _name(self, sig: Any) -> str:
        return f"{self._stem}.{hashlib.sha256(repr(sig).encode()).hexdigest()[:16]}.nbc"


def prepare_to_load() -> None:
    """What the first load would otherwise do."""
    rtsys.initialize(cpu_target.target_context)


def kernel(function: Function) -> Function:
    """Compile, on first call, a function that Python calls.

    It must return no array: Numba runs Python to wrap one, and a Ctrl-C there becomes SystemError.
    """
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    compiled._cache = _Stored(function)
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing.

    Without Numba's runtime it counts no references to its arrays, which would cost an atomic
    operation each and make threads fight over a cache line.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(function, error_model="numpy", forceinline=True, **options))
