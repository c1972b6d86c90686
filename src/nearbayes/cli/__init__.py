"""The command line.

A command NAME is a line in COMMANDS, and two functions in the module that the line names:
`add_NAME_options(parser)` and `run_NAME(args)`. Only that module is imported, so that no command
pays for another's libraries.
"""

import atexit
import gc
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from nearbayes.cli import general, parsing, terminal
from nearbayes.core.errors import InputError, is_closed_pipe
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import os_reason


class Command(NamedTuple):
    module: str
    summary: str


COMMANDS = {
    "inspect": Command("fit", "Show each column's kind, blanks and problems."),
    "review": Command("review", "List the wrong labels, duplicates, odd cells and misspellings."),
    "evaluate": Command("evaluate", "Compare the models on held-out rows."),
    "fit": Command("fit", "Fit a model to a whole table, and save it."),
    "predict": Command("predict", "Predict new rows, each with a probability or an interval."),
    "explain": Command("model_file", "Explain the prediction for one row."),
    "similar": Command("similar", "List the most similar rows of a table or a model."),
    "fill": Command("fill", "Fill each blank number and category from the rest of its row."),
    "check": Command("model_file", "Test whether new rows have drifted from the training rows."),
    "show": Command("model_file", "Print a model's settings and what it learned."),
    "export": Command("model_file", "Write a model as SQL, ONNX, a web page or a points table."),
    "report": Command("evaluate", "Write an evaluation as one HTML page, with charts."),
    "compile": Command("compile", "Compile the fast kernels now, as for a server or a container."),
}

BAD_INPUT = 2
PIPE_CLOSED = 141  # What a shell reports for any program that a closed pipe ends.
_STOP_SIGNALS = [sig for sig in signal.Signals if sig.name in ("SIGTERM", "SIGHUP", "SIGQUIT")]

_OVERVIEW = """Predict a class or a number for each row of a table, with k nearest neighbours, naive
Bayes, a scorecard or a blend of them. Start with `nearbayes evaluate FILE`. The column to predict
is the last one, unless --target names another. similar, fill and review need no such column.
"""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    terminal.configure_stdout()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    with general.language_and_threads(arguments), _cleanup_on_signals():
        try:
            return _dispatch(arguments) or 0
        except KeyboardInterrupt:
            sys.excepthook = lambda *exception: None
            raise
        except InputError as error:
            terminal.discard_output()
            terminal.error(str(error))
        except MemoryError:
            terminal.error(say("Out of memory. Use fewer rows or columns, or --model bayes."))
        except OSError as error:
            # Python flushes standard output once more as it exits, and would complain.
            terminal.discard_output()
            if is_closed_pipe(error):
                return PIPE_CLOSED
            prefix = f"{error.filename}: " if error.filename else ""
            terminal.error(f"{prefix}{os_reason(error)}.")
    return BAD_INPUT


@atexit.register
def _end_by_ctrl_c() -> None:
    """End by SIGINT itself after Ctrl-C, which tells a shell to stop its loop too.

    Python means to, but forgets if another thread runs `eval` meanwhile, as importing Numba does.
    """
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and sys.platform != "win32":
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)


@contextmanager
def _cleanup_on_signals() -> Iterator[None]:
    """Turn a stop signal into an exit, which removes temporary files and workers as Ctrl-C does."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in _STOP_SIGNALS:
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    previous = signal.signal(number, _stop)
                    stack.callback(signal.signal, number, previous)
        yield


def _stop(number: int, frame: object) -> None:
    # A closing terminal and its shell each send SIGHUP, and the second would cut the cleanup short.
    for other in _STOP_SIGNALS:
        if signal.getsignal(other) == _stop:
            signal.signal(other, lambda number, frame: None)
    sys.exit(128 + number)


def parser_for(name: str) -> parsing.Parser:
    parser = parsing.Parser(name, COMMANDS[name].summary)
    getattr(_import_command(name), f"add_{name}_options")(parser)
    general.add_options(parser)
    return parser


def _import_command(name: str) -> ModuleType:
    module = f"nearbayes.cli.{COMMANDS[name].module}"
    if module not in sys.modules:
        # Collecting garbage among all that NumPy and polars define would add half to their cost.
        gc.disable()
        import_module(module)
        gc.freeze()
        gc.enable()
        # Python collects all garbage as it exits, which takes longer than importing Numba did.
        atexit.register(gc.freeze)
    return sys.modules[module]


def _dispatch(arguments: list[str]) -> int | None:
    first = arguments[0] if arguments else "--help"
    # Options may come before the command, as in `nearbayes --lang zh show MODEL`.
    candidates = arguments if first.startswith("-") else [first]
    name = next((word for word in candidates if word in COMMANDS), None)
    if name is not None:
        arguments.remove(name)
        args = parser_for(name).parse(arguments)
        with general.running_command(args):
            return getattr(_import_command(name), f"run_{name}")(args)
    if first == "--version":
        terminal.show([parsing.VERSION])
    elif first in ("--help", "-h"):
        summaries = {name: command.summary for name, command in COMMANDS.items()}
        terminal.show(parsing.overview(_OVERVIEW, summaries))
    else:
        raise InputError(
            say(
                "There is no command {name!r}.{hint} The commands are {names}.",
                name=first,
                hint=parsing.suggestion(first, COMMANDS),
                names=", ".join(COMMANDS),
            )
        )
    return None
