"""`nearbayes explain`"""

from argparse import Namespace

from nearbayes import storage
from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser, whole_number
from nearbayes.errors import InputError
from nearbayes.jobs.explaining import explain_row
from nearbayes.messages import say
from nearbayes.messages.page import as_text


def add_options(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL [FILE] [OPTIONS]"
    parser.add_argument(
        "--row", type=whole_number(1), metavar="N", help="Which row of FILE, from 1."
    )
    parser.add_argument("--steps", action="store_true", help="Show the arithmetic too.")
    options.add_new_rows(parser)


def run(given: Namespace) -> None:
    rows, threads = options.new_rows(given), options.processors(given).here.threads
    if given.row and given.file is None:
        raise InputError(say("--row picks a row of a FILE. With --set, leave it out."))
    if given.steps and given.json:
        raise InputError(
            say("--steps is for reading, and --json has every figure. Give one of them.")
        )
    found = explain_row(storage.load(given.model), rows, given.row, options.reading(given), threads)
    if given.json:
        terminal.show_json(found.to_dict())
    else:
        terminal.show(as_text(found.page(given.steps), terminal.width()))
