"""Reusing a costly step that two models would both take, on the same rows."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Result = TypeVar("Result")
KnownResults = dict[bytes, Any]  # by the digest of their inputs

_known: ContextVar[KnownResults | None] = ContextVar("known_results", default=None)


@contextmanager
def reusing(known: KnownResults) -> Iterator[None]:
    """Within this, `computed_once` looks its results up in `known`, and adds to it."""
    token = _known.set(known)
    try:
        yield
    finally:
        _known.reset(token)


def computed_once(step: Callable[..., Result], *arguments: object, **options: object) -> Result:
    """Memoise a pure function or method, whose result no caller changes.

    The key is a digest of the pickled call, which has all the state of a method's object. Equal
    calls may pickle differently, which only costs the time to compute them again. `options`, such
    as the number of threads, must not affect the result, and are no part of the key.
    """
    known = _known.get()
    if known is None:
        return step(*arguments, **options)
    key = hashlib.sha256(pickle.dumps((step, arguments))).digest()
    if key not in known:
        known[key] = step(*arguments, **options)
    return known[key]
