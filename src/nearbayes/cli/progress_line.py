"""Progress on standard error, for work that lasts long enough to need it."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from nearbayes import progress
from nearbayes.cli import terminal
from nearbayes.messages import say

# Seconds before the first report and between later ones. A log gets whole lines, so far fewer.
TERMINAL_PACE = (1.0, 0.1)
LOG_PACE = (10.0, 30.0)
_BAR_CELLS = 20


@dataclass(eq=False)
class _Task:
    label: str
    total: int | None
    done: int = 0

    def __str__(self) -> str:
        if self.total:
            return f"{self.label} {100 * self.done // self.total}%"
        return f"{self.label} {self.done:,}" if self.done else self.label


class ProgressLine:
    """A `progress.Display`: one line for the outermost task and the innermost."""

    def __init__(self) -> None:
        self._tasks: list[_Task] = []
        self._lock = threading.Lock()
        self._finished = threading.Event()
        self._said_compiling = False

    @contextmanager
    def running(self) -> Iterator[None]:
        reporter = threading.Thread(target=self._report, daemon=True)
        reporter.start()
        try:
            with progress.shown_on(self):
                yield
        finally:
            self._finished.set()
            reporter.join()
            terminal.status("")

    @contextmanager
    def task(self, label: str, total: int | None) -> Iterator[progress.Advance]:
        task = _Task(label, total)

        def advance(steps: int) -> None:
            with self._lock:
                task.done += steps

        self._tasks.append(task)
        try:
            yield advance
        finally:
            self._tasks.remove(task)

    def compiling(self) -> None:
        with self._lock:
            said, self._said_compiling = self._said_compiling, True
        if not said:
            terminal.remark(say("Compiling for this processor. Later runs will start sooner."))

    def _report(self) -> None:
        started, on_terminal = time.monotonic(), sys.stderr.isatty()
        pause, interval = TERMINAL_PACE if on_terminal else LOG_PACE
        while not self._finished.wait(pause):
            pause = interval
            tasks = self._tasks.copy()
            minutes, seconds = divmod(int(time.monotonic() - started), 60)
            clock = f"{minutes}:{seconds:02}"
            text = " · ".join(map(str, tasks[:1] + tasks[1:][-1:]))
            if on_terminal:
                terminal.status(f"{clock} {_bar(tasks[0])}{text}" if tasks else "")
            elif tasks:
                terminal.remark(f"{clock} {text}")


def _bar(task: _Task) -> str:
    if not task.total:
        return ""
    return ("█" * (_BAR_CELLS * task.done // task.total)).ljust(_BAR_CELLS, "░") + " "
