"""`nearbayes fit`"""

from argparse import Namespace
from pathlib import Path

from nearbayes.classifier.kinds import DEFAULT
from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser
from nearbayes.cli.paths import check_output
from nearbayes.errors import InputError
from nearbayes.jobs.fitting import fit_file
from nearbayes.messages import layout, say
from nearbayes.storage.archive import is_model_file


def add_options(parser: Parser) -> None:
    parser.usage = "%(prog)s FILE -o MODEL [OPTIONS]"
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="Where to save it.")
    options.add_models(parser, DEFAULT)
    options.add_table(parser)
    options.add_cluster(parser)


def run(given: Namespace) -> None:
    (settings, *others), output = options.models(given, DEFAULT), given.output
    if others:
        raise InputError(
            say("fit makes one model. Give one --model, and only the options of that one.")
        )
    if output == "-":
        raise InputError(say("A model cannot go to standard output. Give -o a file name."))
    check_output(output, given.file)
    if Path(output).is_file() and Path(output).stat().st_size and not is_model_file(output):
        raise InputError(
            say(
                "{output} is not a model file, so it is not replaced. Give -o another name.",
                output=output,
            )
        )
    fitted = fit_file(options.table(given), settings, output, options.processors(given)).describe()
    if given.json:
        terminal.show_json(fitted.overview() | {"output": output})
    else:
        lines = [*fitted.headline(), say("Saved to {path}.", path=output)]
        terminal.show(layout.wrap_each(lines, terminal.width()))
