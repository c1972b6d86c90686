"""The options of every command: language, threads, and what is printed."""

import os
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from nearbayes import progress
from nearbayes.cli.display import Display
from nearbayes.cli.parsing import VERSION, Parser, whole_number
from nearbayes.errors import NearbayesWarning
from nearbayes.messages import LANGUAGES, language


def add_options(parser: Parser) -> None:
    add = parser.add_argument_group("general").add_argument
    add("--json", action="store_true", help="Print the result as JSON.")
    add("--lang", choices=list(LANGUAGES), default="en", help="English or Chinese.")
    add("--threads", type=whole_number(1), metavar="N", help="How many to use. Default: all.")
    add("-q", "--quiet", action="store_true", help="Print no notices and no progress.")
    add("--version", action="version", version=VERSION, help="Print the version.")
    add("-h", "--help", action="help", help="Print this page.")


@contextmanager
def applied(given: Namespace) -> Iterator[None]:
    with language(given.lang), warnings.catch_warnings(), ExitStack() as stack:
        if given.quiet:
            warnings.simplefilter("ignore")
        else:
            display = stack.enter_context(Display().running())
            stack.enter_context(progress.shown_on(display))
            warnings.simplefilter("always", NearbayesWarning)
            warnings.showwarning = lambda message, *origin: display.notice(str(message))
        if given.threads:
            from threadpoolctl import threadpool_limits

            stack.enter_context(threadpool_limits(given.threads))
            os.environ["POLARS_MAX_THREADS"] = str(given.threads)  # Read at its first job.
        yield
