"""`nearbayes check`"""

from argparse import Namespace

from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser
from nearbayes.cli.paths import add_force, check_output
from nearbayes.core import progress
from nearbayes.core.messages import say
from nearbayes.evaluation.checking import check_file
from nearbayes.evaluation.evaluate import check_page_name
from nearbayes.pipeline import storage

CHANGED = 1


def add_options(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL FILE [OPTIONS]"
    options.add_model_file(parser)
    add = parser.add_argument
    add("file", metavar="FILE", help="The new rows: a table, a folder, or - for standard input.")
    add("-o", "--output", metavar="OUT.html", help="Also write a page.")
    add_force(parser)
    options.add_reading(parser)


def run(given: Namespace) -> int:
    if given.output is not None:
        check_page_name(given.output)
        check_output(given.output, given.model, given.file, force=given.force)
    threads = options.processors(given).here.threads
    found = check_file(storage.load(given.model), given.file, options.reading(given), threads)
    if given.output:
        found.save(given.output, force=given.force)
        progress.remark(say("Saved to {path}.", path=given.output))
    if given.json:
        terminal.show_json(found.to_dict())
    else:
        terminal.show(found._lines(terminal.width()))
    return CHANGED if found.matters else 0
