"""The commands that read a model file: `show`, `explain`, `check` and `export`.

`predict`, which is longer, has a module of its own.
"""

from argparse import Namespace
from pathlib import Path

from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser, integer_from
from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.page import as_text
from nearbayes.pipeline import storage
from nearbayes.pipeline.export import TABLE_FORMATS, export
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.prediction_file import explain_row

DRIFT_STATUS = 1  # the exit status of `check` when the new rows differ


def add_show_options(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL [OPTIONS]"
    options.add_model_file(parser)


def run_show(args: Namespace) -> None:
    description = storage.load(args.model).describe()
    if args.json:
        terminal.show_json(description.to_dict())
    else:
        terminal.show(description.lines(terminal.width()))


def add_explain_options(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL [FILE] [OPTIONS]"
    add = parser.add_argument
    add("--row", type=integer_from(1), metavar="N", help="The row of FILE to explain, from 1.")
    add("--class", dest="label", metavar="LABEL", help="Explain this class, not the predicted one.")
    add("--steps", action="store_true", help="Also show the arithmetic, step by step.")
    _add_output_options(parser)
    options.add_new_rows(parser)


def _add_output_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--points", metavar="SCORE:ODDS:DOUBLING", help="Add a score, on a scale like 600:50:20.")
    add("--positive", metavar="LABEL", help="The class that the score or the reason codes are for.")
    add("--coverage", type=float, metavar="SHARE", help="Of a number's interval, such as 0.8.")


def _load_with_output_options(args: Namespace) -> FittedModel:
    fitted = storage.load(args.model).with_positive(args.positive)
    return fitted.with_points(args.points).at_coverage(args.coverage)


def run_explain(args: Namespace) -> None:
    rows = options.new_rows(args)
    threads = options.processors(args).here.threads
    if args.row and args.file is None:
        raise InputError(say("--row picks a row of a FILE. With --set, leave it out."))
    if args.steps and args.json:
        raise InputError(
            say("--steps is for reading, and --json has every figure. Give one of them.")
        )
    if args.positive is not None and args.points is None:
        raise InputError(
            say("--positive names the class for --points. To explain a class, give --class.")
        )
    fitted = _load_with_output_options(args).with_encoder_at(args.encoder)
    read_options = options.read_options(args)
    explanation = explain_row(fitted, rows, args.row, args.label, read_options, threads)
    if args.json:
        terminal.show_json(explanation.to_dict())
    else:
        terminal.show(as_text(explanation.page(args.steps), terminal.width()))


def add_check_options(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL FILE [OPTIONS]"
    options.add_model_file(parser)
    add = parser.add_argument
    add("file", metavar="FILE", help="The new rows: a table, a folder, or - for standard input.")
    add("-o", "--output", metavar="OUT.html", help="Also write the result as an HTML page.")
    options.add_encoder_location(parser)
    options.add_force(parser)
    options.add_reading(parser)


def run_check(args: Namespace) -> int:
    # Imported here, so that the other commands of this module start without them.
    from nearbayes.evaluation.check import check_file
    from nearbayes.evaluation.evaluate import check_page_name

    options.check_force(args.force, args.output)
    if args.output is not None:
        check_page_name(args.output)
        options.check_output(args.output, args.model, args.file, force=args.force)
    threads = options.processors(args).here.threads
    fitted = storage.load(args.model).with_encoder_at(args.encoder)
    result = check_file(fitted, args.file, options.read_options(args), threads, args.model)
    if args.output:
        result.save(args.output, force=args.force)
        progress.remark(say("Saved to {path}.", path=args.output))
    if args.json:
        terminal.show_json(result.to_dict())
    else:
        terminal.show(result._lines(terminal.width()))
    return DRIFT_STATUS if result.matters else 0


def add_export_options(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL -o OUT [OPTIONS]"
    options.add_model_file(parser)
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="OUT", help="A .sql, .onnx, .html, .csv or .xlsx.")
    add("--dialect", metavar="NAME", help="For SQL: duckdb (default), sqlite, postgres, mysql, ...")
    add("--table", metavar="NAME", help="For SQL: the table that the query reads. Default: data.")
    add("--reasons", type=integer_from(1), metavar="N", help="Add the N columns that count most.")
    _add_output_options(parser)
    options.add_raw(parser)
    options.add_force(parser)


def run_export(args: Namespace) -> None:
    options.check_output(args.output, args.model, force=args.force)
    if args.positive is not None and args.points is None and args.reasons is None:
        raise InputError(say("--positive names the class for --points or --reasons. Give one too."))
    fitted = _load_with_output_options(args)
    if Path(args.output).suffix.lower() in TABLE_FORMATS:
        if args.coverage is not None:
            raise InputError(say("A points table has no intervals. Drop --coverage."))
        if args.points is not None and len(fitted.classes) > 2:
            raise InputError(say("Only a table of two classes can have points. Drop --points."))
    file_format = export(fitted, args.output, args.dialect, args.table, args.reasons, args.raw)
    if args.json:
        terminal.show_json({"format": file_format, "output": args.output})
    else:
        terminal.show_sentences(say("Saved to {path}.", path=args.output))
