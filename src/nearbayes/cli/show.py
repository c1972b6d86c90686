"""`nearbayes show`"""

from argparse import Namespace

from nearbayes import storage
from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser


def add_options(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL [OPTIONS]"
    options.add_model_file(parser)


def run(given: Namespace) -> None:
    description = storage.load(given.model).describe()
    if given.json:
        terminal.show_json(description.to_dict())
    else:
        terminal.show(description.lines(terminal.width()))
