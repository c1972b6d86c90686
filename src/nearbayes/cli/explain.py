"""`nearbayes explain`"""

from argparse import Namespace

from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser, whole_number
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.page import as_text
from nearbayes.pipeline import storage
from nearbayes.pipeline.prediction_file import explain_row


def add_options(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL [FILE] [OPTIONS]"
    parser.add_argument(
        "--row", type=whole_number(1), metavar="N", help="Which row of FILE, from 1."
    )
    parser.add_argument(
        "--class",
        dest="label",
        metavar="LABEL",
        help="Give the reasons for and against this class.",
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
    found = explain_row(
        storage.load(given.model), rows, given.row, given.label, options.reading(given), threads
    )
    if given.json:
        terminal.show_json(found.to_dict())
    else:
        terminal.show(as_text(found.page(given.steps), terminal.width()))
