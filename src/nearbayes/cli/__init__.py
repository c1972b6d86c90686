"""The command line.

A command is a module with `add_options` and `run`, and a line in COMMANDS.
"""

import atexit
import gc
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module

from nearbayes.cli import general, parsing, terminal
from nearbayes.core.errors import InputError, is_closed_pipe
from nearbayes.core.messages import say

COMMANDS = {
    "inspect": "Show each column's kind, blanks and problems.",
    "evaluate": "Compare the models on rows they have not seen.",
    "fit": "Learn from every row of a table, and save the model.",
    "predict": "Label new rows, each with a probability and flags.",
    "explain": "Say why one row gets its label.",
    "check": "Say whether new rows are like the training rows.",
    "show": "Print what a model chose and learned.",
    "export": "Write a scorecard or naive Bayes model as SQL, ONNX or a web page.",
    "report": "Write one HTML page: the verdict, charts and explained mistakes.",
    "compile": "Compile the kernels now, as for a server or a container image.",
}

BAD_INPUT = 2
PIPE_CLOSED = 141  # What a shell reports for any program that a closed pipe ends.
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGQUIT")]

_OVERVIEW = """Classify the rows of a table with k nearest neighbours, naive Bayes, a scorecard or
a blend. Start with `nearbayes evaluate FILE`. The label is the last column unless --target names
it.
"""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    terminal.accept_any_text()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    with general.applied_early(arguments), _unwinding_on_signals():
        try:
            return _dispatch(arguments) or 0
        except KeyboardInterrupt:
            sys.excepthook = lambda *exception: None
            raise
        except InputError as mistake:
            terminal.discard_output()
            terminal.error(str(mistake))
        except MemoryError:
            terminal.error(say("Out of memory. Use fewer rows or columns, or --model bayes."))
        except OSError as failure:
            # Python flushes standard output once more as it exits, and would complain.
            terminal.discard_output()
            if is_closed_pipe(failure):
                return PIPE_CLOSED
            place = f"{failure.filename}: " if failure.filename else ""
            terminal.error(f"{place}{failure.strerror or failure}.")
    return BAD_INPUT


@atexit.register
def _end_by_ctrl_c() -> None:
    """Ending by the signal itself tells a shell to stop its loop as well.

    Python means to, but forgets if another thread runs `eval` meanwhile, as importing Numba does.
    """
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and sys.platform != "win32":
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """So that temporary files and workers go, as they do after Ctrl-C."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in _STOP_SIGNALS:
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    before = signal.signal(number, _stop)
                    stack.callback(signal.signal, number, before)
        yield


def _stop(number: int, frame: object) -> None:
    # A closing terminal and its shell each send SIGHUP, and the second would cut the cleanup short.
    for other in _STOP_SIGNALS:
        if signal.getsignal(other) == _stop:
            signal.signal(other, lambda number, frame: None)
    sys.exit(128 + number)


def parser_for(name: str) -> parsing.Parser:
    """Only the command that runs is imported, so none pays for another's libraries."""
    module = f"nearbayes.cli.{name}"
    if module not in sys.modules:
        # Looking for garbage among all that NumPy and polars define would add half to their cost.
        gc.disable()
        import_module(module)
        gc.freeze()
        gc.enable()
    parser = parsing.Parser(name, COMMANDS[name])
    sys.modules[module].add_options(parser)
    general.add_options(parser)
    return parser


def _dispatch(arguments: list[str]) -> int | None:
    first = arguments[0] if arguments else "--help"
    # Options may come before the command, as in `nearbayes --lang zh show MODEL`.
    for name in arguments if first.startswith("-") else [first]:
        if name in COMMANDS:
            arguments.remove(name)
            given = parser_for(name).parse(arguments)
            with general.applied(given):
                return import_module(f"nearbayes.cli.{name}").run(given)
    if first == "--version":
        terminal.show([parsing.VERSION])
    elif first in ("--help", "-h"):
        terminal.show(parsing.overview(_OVERVIEW, COMMANDS))
    else:
        raise InputError(
            say(
                "There is no command {first!r}.{value} The commands are {names}.",
                first=first,
                value=parsing.suggestion(first, COMMANDS),
                names=", ".join(COMMANDS),
            )
        )
    return None
