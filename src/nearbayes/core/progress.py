"""Progress reports from long work. Nothing shows unless a front end installs a display."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol

Advance = Callable[[int], None]  # takes the number of steps that were just finished


class ProgressDisplay(Protocol):
    def task(self, label: str, total: int | None) -> AbstractContextManager[Advance]:
        """Show work of `total` steps, or of unknown length. Tasks may nest."""

    def remark(self, text: str) -> None:
        """Show a line of information, once. It may be called from any thread."""


_display: ContextVar[ProgressDisplay | None] = ContextVar("display", default=None)


@contextmanager
def shown_on(display: ProgressDisplay) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def task(label: str | None, total: int | None = None) -> AbstractContextManager[Advance]:
    display = _display.get()
    return display.task(label, total) if display and label else nullcontext(lambda steps: None)


def remark(text: str) -> None:
    if text and (display := _display.get()):
        display.remark(text)
