"""`nearbayes show`"""

from argparse import Namespace

from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser
from nearbayes.pipeline import storage


def add_options(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL [OPTIONS]"
    options.add_model_file(parser)


def run(given: Namespace) -> None:
    description = storage.load(given.model).describe()
    if given.json:
        terminal.show_json(description.to_dict())
    else:
        terminal.show(description.lines(terminal.width()))
