"""All that the commands print: results on standard output, the rest on standard error."""

import io
import json
import math
import os
import shutil
import sys
import threading
from collections.abc import Iterable
from typing import Any, TextIO

from nearbayes.messages import layout

_BOLD, _DIM, _RED, _YELLOW = "1", "2", "1;31", "33"
_PIPE_WIDTH = 160

_lock = threading.RLock()  # The status line is drawn from another thread.
_status_length = 0


def accept_any_text() -> None:
    """A pipe gets UTF-8 on every system. A terminal gets escapes for what it cannot show."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def width() -> int:
    if sys.stdout.isatty():
        return shutil.get_terminal_size().columns
    return _stderr_width() if sys.stderr.isatty() else _PIPE_WIDTH  # A pager shares the terminal.


def show(lines: Iterable[str]) -> None:
    text = "".join(
        _styled(layout.printable(line), _BOLD, sys.stdout) + "\n"
        if isinstance(line, layout.Bold)
        else layout.printable(line) + "\n"
        for line in lines
    )
    _write(text, sys.stdout)


def show_json(result: dict[str, Any]) -> None:
    text = json.dumps(_finite(result), ensure_ascii=False, indent=2)
    show(map(json_escaped, text.split("\n")))


def json_escaped(line: str) -> str:
    """JSON writers escape only the first 32 of the characters that a terminal obeys."""
    return layout.UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def remark(message: str) -> None:
    _write(_styled(_paragraph(message), _DIM, sys.stderr) + "\n", sys.stderr)


def notice(title: str, message: str) -> None:
    _titled(title, _YELLOW, message)


def error(message: str) -> None:
    _titled("Error:", _RED, message)


def status(text: str) -> None:
    """Replace the line at the foot of the terminal. Any other output wipes it."""
    global _status_length
    with _lock:
        if text:
            text = layout.clip(text, _stderr_width())
        if text or _status_length:
            length = layout.cell_len(text)
            sys.stderr.write(f"\r{text}{' ' * (_status_length - length)}\r")
            sys.stderr.flush()
            _status_length = length


def _titled(title: str, style: str, message: str) -> None:
    rest = _paragraph(f"{title} {message}").removeprefix(title)
    _write(f"{_styled(title, style, sys.stderr)}{rest}\n", sys.stderr)


def _paragraph(message: str) -> str:
    """Wrapped between words on a terminal. A log gets one line, which can be searched."""
    if sys.stderr.isatty():
        return "\n".join(layout.wrap(message, _stderr_width()))
    return layout.printable(message)


def _stderr_width() -> int:
    """One short of the edge, where some terminals wrap."""
    try:
        return (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
    except OSError:
        return 79


def _write(text: str, stream: TextIO) -> None:
    with _lock:
        status("")
        stream.write(text)
        stream.flush()


def _styled(text: str, style: str, stream: TextIO) -> str:
    plain = not stream.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if plain else f"\x1b[{style}m{text}\x1b[0m"


def _finite(value: Any) -> Any:
    """The same data in JSON's types, which have no arrays, NaN or infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
