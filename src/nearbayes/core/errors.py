"""How the package tells its user that something is wrong, or was assumed."""

import errno
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_PACKAGE = str(Path(__file__).parents[1])
_collecting: ContextVar[list[str] | None] = ContextVar("notices", default=None)


class InputError(ValueError):
    """A mistake in the data or the settings. The message says where, and what to do."""


class ModelFileError(InputError):
    """A model file that is damaged, foreign or newer than this version."""


class NearbayesWarning(UserWarning):
    """Something was assumed or left out. The command line prints these as notices."""


def is_closed_pipe(error: OSError) -> bool:
    """Windows reports a write to a closed pipe as an invalid argument."""
    on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or on_windows


def notify(message: str) -> None:
    """Warn, pointing at the user's line rather than at one inside the package."""
    if (notices := _collecting.get()) is not None:
        notices.append(message)
        return
    level = 1
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level += 1
        frame = frame.f_back
    warnings.warn(message, NearbayesWarning, stacklevel=level)


@contextmanager
def notices_collected() -> Iterator[list[str]]:
    """Collect notices instead of warning. Unlike `catch_warnings`, it is thread-safe."""
    notices: list[str] = []
    token = _collecting.set(notices)
    try:
        yield notices
    finally:
        _collecting.reset(token)
