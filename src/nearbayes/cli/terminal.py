"""All that the commands print: results on standard output, the rest on standard error.

Styles and the progress bar are rich's, which is imported only once a terminal needs them.
"""

import io
import json
import os
import shutil
import sys
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TextIO

from nearbayes.core.messages import layout, say
from nearbayes.core.messages.page import as_json_types
from nearbayes.core.messages.wording import join_sentences

if TYPE_CHECKING:
    import polars as pl
    from rich.console import Console
    from rich.progress import Progress

_PIPE_WIDTH = 160

_lock = threading.RLock()  # Progress is drawn from another thread.
_bars: list["Progress"] = []  # the one on the screen, if there is one


def configure_stdout() -> None:
    """A pipe gets UTF-8 on every system. A terminal gets escapes for what it cannot show."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        raw = sys.stdout.buffer
        if isinstance(raw, io.FileIO):  # Unbuffered, it would drop the rest of a partial write.
            sys.stdout = open(raw.fileno(), "w", closefd=False)  # noqa: SIM115
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def discard_output() -> None:
    """Flush standard output, or drop what it holds if it cannot be written."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def width() -> int:
    if sys.stdout.isatty():
        return shutil.get_terminal_size().columns
    return _stderr_width() if sys.stderr.isatty() else _PIPE_WIDTH  # A pager shares the terminal.


def show(lines: Iterable[str]) -> None:
    text = []
    for line in lines:
        style = "bold" if isinstance(line, layout.Bold) else ""
        text.append(_styled(layout.printable(line), style, sys.stdout) + "\n")
    _write("".join(text), sys.stdout)


def show_sentences(*sentences: str) -> None:
    """Each on its own line, wrapped to the terminal."""
    show(layout.wrap_each(sentences, width()))


def show_json(result: dict[str, Any]) -> None:
    text = json.dumps(as_json_types(result), ensure_ascii=False, indent=2)
    show(map(escape_json, text.split("\n")))


def show_json_rows(batches: Iterable["pl.DataFrame"]) -> None:
    """One array, with a line for each row."""
    # A line is held back until it is known whether a comma must follow it.
    pending = "["
    for batch in batches:
        *lines, last = batch.write_ndjson().rstrip("\n").split("\n")
        ready = [pending if pending == "[" else pending + ","]
        ready += [line + "," for line in lines]
        show(map(escape_json, ready))
        pending = last
    show([escape_json(pending), "]"])


def escape_json(line: str) -> str:
    """JSON writers escape only the first 32 of the characters that a terminal obeys."""
    return layout.UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def remark(message: str, title: str = "", style: str = "dim") -> None:
    """Print to standard error, styling the title if there is one. A log gets one unwrapped line."""
    text = layout.printable(join_sentences([title, message]).lstrip())
    if sys.stderr.isatty():
        text = "\n".join(layout.wrap(text, _stderr_width()))
    start = title or text
    _write(f"{_styled(start, style, sys.stderr)}{text.removeprefix(start)}\n", sys.stderr)


def error(message: str) -> None:
    remark(message, say("Error:"), "bold red")


def show_progress(text: str, done: int, total: int | None) -> None:
    """Show a progress bar at the foot of the terminal, until anything else is printed."""
    from rich.progress import BarColumn, Progress, TextColumn

    with _lock:
        if not _bars:
            bar = Progress(
                BarColumn(20),
                TextColumn("{task.description}", markup=False),
                console=_console(sys.stderr),
                transient=True,
                auto_refresh=False,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            bar.start()
            _bars.append(bar)
        bar = _bars[0]
        for task in bar.task_ids:
            bar.remove_task(task)
        bar.add_task(text, total=total, completed=done)


def end_progress() -> None:
    with _lock:
        while _bars:
            _bars.pop().stop()


def _write(text: str, stream: TextIO) -> None:
    with _lock:
        end_progress()
        stream.write(text)
        stream.flush()


def _styled(text: str, style: str, stream: TextIO) -> str:
    if not (style and stream.isatty()):
        return text
    console = _console(stream)
    with console.capture() as captured:
        console.out(text, style=style, highlight=False, end="")
    return captured.get()


def _console(stream: TextIO) -> "Console":
    from rich.console import Console

    return Console(file=stream, color_system=None if os.environ.get("NO_COLOR") else "auto")


def _stderr_width() -> int:
    """One short of the edge, where some terminals wrap."""
    return _console(sys.stderr).width - 1
