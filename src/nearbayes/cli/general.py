"""The options of every command: language, threads, and what is printed."""

import os
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from nearbayes.cli.display import Display
from nearbayes.cli.parsing import VERSION, Parser, whole_number
from nearbayes.core import progress
from nearbayes.core.errors import NearbayesWarning
from nearbayes.core.messages import LANGUAGES, language

_THREAD_LIMITS = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS")
# Our threads each call BLAS. If it had its own too, they would spin for cores that are taken.
_ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def add_options(parser: Parser) -> None:
    add = parser.add_argument_group("general").add_argument
    add("--json", action="store_true", help="Print the result as JSON.")
    add("--lang", choices=list(LANGUAGES), default="en", help="English or Chinese.")
    add("--threads", type=whole_number(1), metavar="N", help="How many to use. Default: all.")
    add("-q", "--quiet", action="store_true", help="Print no notices and no progress.")
    add("--version", action="version", version=VERSION, help="Print the version.")
    add("-h", "--help", action="help", help="Print this page.")


@contextmanager
def applied_early(arguments: list[str]) -> Iterator[None]:
    """The language, for mistakes in the options; and threads, which libraries read on import."""
    parser = Parser("", "")
    parser.add_argument("--lang", nargs="?")
    parser.add_argument("--threads", nargs="?", default="")
    given, before = parser.parse_known_args(arguments)[0], dict(os.environ)
    named = _THREAD_LIMITS if (given.threads or "").lstrip("0").isdecimal() else ()
    os.environ.update(limits := _ONE_BLAS_THREAD | dict.fromkeys(named, given.threads))
    try:
        with language(given.lang if given.lang in LANGUAGES else "en"):
            yield
    finally:
        for name in limits:
            del os.environ[name]
            os.environ.update({name: before[name]} if name in before else {})


@contextmanager
def applied(given: Namespace) -> Iterator[None]:
    from nearbayes.kernels import warmup  # It brings NumPy, which --help does without.

    with warnings.catch_warnings(), warmup.in_command(), ExitStack() as stack:
        if given.quiet:
            warnings.simplefilter("ignore")
        else:
            display = stack.enter_context(Display().running())
            stack.enter_context(progress.shown_on(display))
            warnings.simplefilter("always", NearbayesWarning)
            warnings.showwarning = lambda message, *origin: display.notice(str(message))
        yield
