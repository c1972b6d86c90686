"""The commands `inspect` and `fit`."""

from argparse import Namespace

from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.models.kinds import DEFAULT
from nearbayes.pipeline import storage
from nearbayes.pipeline.fitting import ModelSpec
from nearbayes.pipeline.inspection import Inspection
from nearbayes.pipeline.training_file import fit_file


def add_inspect_options(parser: Parser) -> None:
    parser.usage = "%(prog)s FILE [OPTIONS]"
    options.add_table(parser)


def run_inspect(args: Namespace) -> None:
    inspection = Inspection.of(options.table_file(args))
    if args.json:
        terminal.show_json(inspection.to_dict())
    else:
        terminal.show(inspection.lines(terminal.width()))


def add_fit_options(parser: Parser) -> None:
    parser.usage = "%(prog)s FILE -o MODEL [OPTIONS]"
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
    add("--id", metavar="NAME", help="A column to show with similar rows, and never learn from.")
    options.add_force(parser)
    options.add_models(parser, DEFAULT)
    options.add_decisions(parser)
    options.add_design(parser)
    options.add_table(parser)
    options.add_cluster(parser)


def run_fit(args: Namespace) -> None:
    settings, *other_settings = options.model_settings(args, DEFAULT)
    if other_settings:
        raise InputError(
            say("fit makes one model. Give one --model, and only the options of that one.")
        )
    if args.output == "-":
        raise InputError(say("A model cannot go to standard output. Give -o a file name."))
    options.check_output(args.output, args.file, args.costs, force=args.force, model=True)
    spec = ModelSpec.of(settings, options.decision_options(args))
    fitted = fit_file(options.table_file(args), spec, args.output, options.processors(args))
    description = fitted.describe()
    if args.json:
        saved = {"output": args.output, "holds_training_rows": fitted.model.keeps_rows}
        terminal.show_json(description.overview() | saved)
    else:
        terminal.show_sentences(
            *description.headline(),
            *description.guarantees(),
            say("Saved to {path}.", path=args.output),
            *storage.disclosure(fitted, args.output),
        )
