"""`nearbayes export`"""

from argparse import Namespace

from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser
from nearbayes.cli.paths import add_force, check_output
from nearbayes.core.messages import layout, say
from nearbayes.pipeline import storage
from nearbayes.pipeline.export import export


def add_options(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL -o OUT [OPTIONS]"
    options.add_model_file(parser)
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="OUT", help="Ends in .sql, .onnx or .html.")
    add("--dialect", metavar="NAME", help="duckdb (default), sqlite, postgres, mysql, ...")
    add("--table", metavar="NAME", help="The table that the query reads. Default: data.")
    add_force(parser)


def run(given: Namespace) -> None:
    check_output(given.output, given.model, force=given.force)
    form = export(storage.load(given.model), given.output, given.dialect, given.table)
    if given.json:
        terminal.show_json({"format": form, "output": given.output})
    else:
        terminal.show(layout.wrap(say("Saved to {path}.", path=given.output), terminal.width()))
