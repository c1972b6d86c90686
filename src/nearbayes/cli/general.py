"""The options of every command: language, threads, and what is printed.

Unlike `options`, this imports nothing heavy, since it runs before the command is known.
"""

import os
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from nearbayes.cli.display import StderrDisplay
from nearbayes.cli.parsing import VERSION, Parser, integer_from
from nearbayes.core import progress
from nearbayes.core.errors import NearbayesWarning
from nearbayes.core.messages import LANGUAGES, language

_THREAD_VARIABLES = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS")
# Our threads each call BLAS. If it had its own too, they would spin for cores that are taken.
_ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def add_options(parser: Parser) -> None:
    add = parser.add_argument_group("general").add_argument
    add("--json", action="store_true", help="Print the result as JSON.")
    add("--lang", choices=list(LANGUAGES), default="en", help="Print in English or Chinese.")
    add("--threads", type=integer_from(1), metavar="N", help="Use N threads. Default: all cores.")
    add("-q", "--quiet", action="store_true", help="Print no notices and no progress.")
    add("--version", action="version", version=VERSION, help="Print the version.")
    add("-h", "--help", action="help", help="Print this help.")


@contextmanager
def language_and_threads(arguments: list[str]) -> Iterator[None]:
    """Apply --lang and --threads before the other options are parsed.

    Errors in those need the language, and libraries read their thread limits on import.
    """
    parser = Parser("", "")
    parser.add_argument("--lang", nargs="?")
    parser.add_argument("--threads", nargs="?")
    args, _ = parser.parse_known_args(arguments)
    limits = dict(_ONE_BLAS_THREAD)
    if (args.threads or "").lstrip("0").isdecimal():
        limits |= dict.fromkeys(_THREAD_VARIABLES, args.threads)
    previous = {name: os.environ[name] for name in limits if name in os.environ}
    os.environ.update(limits)
    try:
        with language(args.lang if args.lang in LANGUAGES else "en"):
            yield
    finally:
        for name in limits:
            del os.environ[name]
        os.environ.update(previous)


@contextmanager
def running_command(args: Namespace) -> Iterator[None]:
    """Show warnings and progress on standard error, unless --quiet."""
    from nearbayes.kernels import warmup  # It imports NumPy, which --help does without.

    with warnings.catch_warnings(), warmup.in_command(), ExitStack() as stack:
        if args.quiet:
            warnings.simplefilter("ignore")
        else:
            display = stack.enter_context(StderrDisplay().running())
            stack.enter_context(progress.shown_on(display))
            warnings.simplefilter("always", NearbayesWarning)
            warnings.showwarning = lambda message, *origin: display.notice(str(message))
        yield
