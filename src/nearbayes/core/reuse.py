"""Reusing a costly step that two models would both take, on the same rows."""

import hashlib
import io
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

    The key is a digest of the pickled call, which has all the state of a method's object.
    `options`, such as the number of threads, must not affect the result, and are no part of it.
    """
    known = _known.get()
    if known is None:
        return step(*arguments, **options)
    key = _digest((step, arguments))
    if key not in known:
        known[key] = step(*arguments, **options)
    return known[key]


def _digest(call: object) -> bytes:
    """Equal calls may still pickle differently, which only costs the time to compute them again."""
    pickled = io.BytesIO()
    pickler = pickle.Pickler(pickled)
    pickler.fast = True  # By value alone, as another process has other objects with these values.
    pickler.dump(call)
    return hashlib.sha256(pickled.getbuffer()).digest()
