"""`nearbayes report`"""

from argparse import Namespace

from nearbayes.cli import terminal
from nearbayes.cli.evaluate import add_trial, evaluated
from nearbayes.cli.parsing import Parser
from nearbayes.cli.paths import add_force, check_output
from nearbayes.core.messages import layout, say
from nearbayes.evaluation.evaluate import check_page_name
from nearbayes.evaluation.wording import in_plain_words


def add_options(parser: Parser) -> None:
    parser.usage = "%(prog)s FILE -o OUT.html [OPTIONS]"
    parser.add_argument("-o", "--output", required=True, metavar="OUT.html", help="The page.")
    add_force(parser)
    add_trial(parser)


def run(given: Namespace) -> None:
    check_page_name(given.output)
    check_output(given.output, given.file, given.test, given.costs, force=given.force)
    found = evaluated(given, "report")
    found.save(given.output, force=given.force)
    figures = found.to_dict()
    if given.json:
        terminal.show_json(figures | {"output": given.output})
    else:
        lines = [
            figures["verdict"]["text"],
            *in_plain_words(found._outcome),
            say("Saved to {path}.", path=given.output),
        ]
        terminal.show(layout.wrap_each(lines, terminal.width()))
