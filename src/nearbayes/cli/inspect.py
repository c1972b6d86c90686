"""`nearbayes inspect`"""

from argparse import Namespace

from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser
from nearbayes.pipeline.inspection import Inspection


def add_options(parser: Parser) -> None:
    parser.usage = "%(prog)s FILE [OPTIONS]"
    options.add_table(parser)


def run(given: Namespace) -> None:
    found = Inspection.of(options.table(given))
    if given.json:
        terminal.show_json(found.to_dict())
    else:
        terminal.show(found.lines(terminal.width()))
