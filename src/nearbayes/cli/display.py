"""What a command says on standard error while it works: remarks, notices and progress."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from nearbayes.cli import terminal
from nearbayes.core import progress
from nearbayes.core.messages import say

# Seconds before the first report and between later ones. A log gets whole lines, so far fewer.
TERMINAL_PACE = (1.0, 0.1)
LOG_PACE = (10.0, 30.0)


@dataclass(eq=False)
class _Task:
    label: str
    total: int | None
    done: int = 0

    def __str__(self) -> str:
        if self.total:
            return f"{self.label} {100 * self.done // self.total}%"
        return f"{self.label} {self.done:,}" if self.done else self.label


class Display:
    """A `progress.Display`. It says each thing once, however many batches come across it."""

    def __init__(self) -> None:
        self._tasks: list[_Task] = []
        self._said: set[str] = set()
        self._lock = threading.Lock()

    @contextmanager
    def running(self) -> Iterator["Display"]:
        finished = threading.Event()
        reporter = threading.Thread(target=self._report, args=[finished], daemon=True)
        reporter.start()
        try:
            yield self
        finally:
            finished.set()
            reporter.join()
            terminal.end_progress()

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

    def remark(self, text: str) -> None:
        if self._is_new(text):
            terminal.remark(text)

    def notice(self, text: str) -> None:
        if self._is_new(text):
            terminal.remark(text, say("Notice:"), "yellow")

    def _is_new(self, text: str) -> bool:
        with self._lock:
            new = text not in self._said
            self._said.add(text)
        return new

    def _report(self, finished: threading.Event) -> None:
        """One line, for the outermost task and the innermost."""
        started, on_terminal = time.monotonic(), sys.stderr.isatty()
        pause, interval = TERMINAL_PACE if on_terminal else LOG_PACE
        while not finished.wait(pause):
            pause = interval
            if tasks := self._tasks.copy():
                minutes, seconds = divmod(int(time.monotonic() - started), 60)
                text = f"{minutes}:{seconds:02} " + " · ".join(map(str, tasks[:1] + tasks[1:][-1:]))
                if on_terminal:
                    terminal.show_progress(text, tasks[0].done, tasks[0].total)
                else:
                    terminal.remark(text)
