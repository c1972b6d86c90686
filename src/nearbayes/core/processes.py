"""Other Python processes on this machine.

They are started afresh, since polars hangs after a fork. `multiprocessing` would do that by running
the user's script again, and would make every script that evaluates a model guard against it.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any

from nearbayes.core.messages import current_language, language
from nearbayes.core.outcome import Outcome


def can_start_python() -> bool:
    """In a frozen or embedded program, such as uWSGI, `sys.executable` is that program."""
    return Path(sys.executable or "").name.lower().startswith("python")


def start_python(
    arguments: list[str], variables: Mapping[str, str], stdin: int, stdout: int
) -> subprocess.Popen[bytes]:
    """It imports what this process does, and neither prints to the terminal nor hears Ctrl-C."""
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", *arguments],
        env={**os.environ, **variables, "PYTHONPATH": path},
        stdin=stdin,
        stdout=stdout,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


class WorkerLost(Exception):
    """A worker could not be started, or ended before it answered."""


class WorkerProcess:
    """Calls functions in another process, one at a time. It never outlives this process."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        command = ["-c", f"from {__name__} import serve; serve()"]
        try:
            self._process = start_python(command, variables, subprocess.PIPE, subprocess.PIPE)
        except OSError as error:
            raise WorkerLost from error

    def call(self, function: Any, *arguments: Any) -> Outcome:
        """In the caller's language. The function and its arguments must pickle."""
        assert self._process.stdin and self._process.stdout
        try:
            _send((current_language.get(), function, arguments), self._process.stdin)
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise WorkerLost from error

    def kill(self) -> None:
        """From any thread. A call that is waiting raises `WorkerLost`."""
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:
            self.kill()


def serve() -> None:
    """The main function of a `WorkerProcess`."""
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must stay out of the replies.
    waiting: SimpleQueue[tuple[str, Any, tuple[Any, ...]]] = SimpleQueue()
    gc.disable()  # The first call imports, and leaves little garbage for the time it would take.
    Thread(target=_receive, args=(requests, waiting), daemon=True).start()
    while True:
        code, function, arguments = waiting.get()
        with language(code):
            _send(Outcome.of(function, *arguments), replies)
        if not gc.isenabled():
            gc.freeze()
            gc.enable()


def _receive(requests: IO[bytes], waiting: SimpleQueue[Any]) -> None:
    """On a thread, to notice even during a call that the pipe has closed with the parent's end."""
    try:
        while True:
            waiting.put(pickle.load(requests))
    finally:
        os._exit(0)


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()
