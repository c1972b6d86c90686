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
TERMINAL_INTERVALS = (1.0, 0.1)
LOG_INTERVALS = (10.0, 30.0)


@dataclass(eq=False)
class _Task:
    label: str
    total: int | None
    done: int = 0

    def __str__(self) -> str:
        if self.total:
            return f"{self.label} {100 * self.done // self.total}%"
        return f"{self.label} {self.done:,}" if self.done else self.label


class StderrDisplay:
    """A `progress.ProgressDisplay`. It prints each message once, however many batches raise it."""

    def __init__(self) -> None:
        self._tasks: list[_Task] = []
        self._printed: set[str] = set()
        self._lock = threading.Lock()

    @contextmanager
    def running(self) -> Iterator["StderrDisplay"]:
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
            is_new = text not in self._printed
            self._printed.add(text)
        return is_new

    def _report(self, finished: threading.Event) -> None:
        """Until finished, keep printing one line on the outermost task and the innermost."""
        started = time.monotonic()
        on_terminal = sys.stderr.isatty()
        delay, interval = TERMINAL_INTERVALS if on_terminal else LOG_INTERVALS
        while not finished.wait(delay):
            delay = interval
            tasks = self._tasks.copy()
            if not tasks:
                continue
            minutes, seconds = divmod(int(time.monotonic() - started), 60)
            text = f"{minutes}:{seconds:02} {tasks[0]}"
            if len(tasks) > 1:
                text += f" · {tasks[-1]}"
            if on_terminal:
                terminal.show_progress(text, tasks[0].done, tasks[0].total)
            else:
                terminal.remark(text)
