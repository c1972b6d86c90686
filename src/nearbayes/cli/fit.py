"""`nearbayes fit`"""

from argparse import Namespace

from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser
from nearbayes.cli.paths import add_force, check_output
from nearbayes.core.errors import InputError
from nearbayes.core.messages import layout, say
from nearbayes.models.kinds import DEFAULT
from nearbayes.pipeline import storage
from nearbayes.pipeline.fitting import ModelSpec
from nearbayes.pipeline.training_file import fit_file


def add_options(parser: Parser) -> None:
    parser.usage = "%(prog)s FILE -o MODEL [OPTIONS]"
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="Where to save it.")
    add_force(parser)
    options.add_models(parser, DEFAULT)
    options.add_decisions(parser)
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
    check_output(output, given.file, given.costs, force=given.force, model=True)
    model = ModelSpec.of(settings, options.aim(given))
    classifier = fit_file(options.table(given), model, output, options.processors(given))
    fitted = classifier.describe()
    if given.json:
        saved = {"output": output, "holds_training_rows": classifier.model.keeps_rows}
        terminal.show_json(fitted.overview() | saved)
    else:
        lines = [*fitted.headline(), say("Saved to {path}.", path=output)]
        lines += storage.disclosure(classifier, output)
        terminal.show(layout.wrap_each(lines, terminal.width()))
