"""The commands `evaluate` and `report`, which run the same evaluation."""

from argparse import BooleanOptionalAction, Namespace
from dataclasses import replace

from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser, integer_from
from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.page import Page, as_text
from nearbayes.evaluation import wording
from nearbayes.evaluation.cross_validation import Evaluator
from nearbayes.evaluation.evaluate import Evaluation, check_page_name, evaluate_file, title_of
from nearbayes.evaluation.importance import Importance
from nearbayes.evaluation.saved import evaluate_on_file
from nearbayes.evaluation.segments import segment_names
from nearbayes.evaluation.splits import split_options
from nearbayes.io.writing import table_suffix, write_table
from nearbayes.models.kinds import KINDS
from nearbayes.pipeline import storage
from nearbayes.pipeline.fitting import ModelSpec


def add_evaluate_options(parser: Parser) -> None:
    parser.usage = "%(prog)s FILE [OPTIONS]"
    parser.add_argument(
        "--importance", action="store_true", help="Rank the columns by permutation importance."
    )
    _add_shared_options(parser)
    options.add_cluster(parser)


def run_evaluate(args: Namespace) -> None:
    options.check_force(args.force, args.predictions)
    needs_memory_for = None
    if args.predictions:
        needs_memory_for = "--predictions"
    elif args.importance:
        needs_memory_for = "--importance"
    evaluation = _evaluate(args, needs_memory_for)
    importances = evaluation.importance() if args.importance else None

    if args.json:
        output = evaluation.to_dict()
        if importances is not None:
            output["importance"] = importances.to_dicts()
        terminal.show_json(output)
        return
    terminal.show(evaluation._lines(terminal.width()))
    if importances is not None and len(importances):
        result = evaluation._result
        table = wording.importance_table(result, [Importance(*row) for row in importances.rows()])
        caption = wording.importance_caption(result.verdict.best, result.is_saved)
        page: Page = ["", caption, table]
        terminal.show(as_text(page, terminal.width()))


def add_report_options(parser: Parser) -> None:
    parser.usage = "%(prog)s FILE -o OUT.html [OPTIONS]"
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="OUT.html", help="The HTML file to write.")
    _add_shared_options(parser)


def run_report(args: Namespace) -> None:
    check_page_name(args.output)
    options.check_output(args.output, *_inputs(args), force=args.force)
    evaluation = _evaluate(args, needs_memory_for="report")
    evaluation.save(args.output, force=args.force)
    result = evaluation.to_dict()
    if args.json:
        terminal.show_json(result | {"output": args.output})
    else:
        terminal.show_sentences(
            result["verdict"]["text"],
            *wording.in_plain_words(evaluation._result),
            say("Saved to {path}.", path=args.output),
        )


def _add_shared_options(parser: Parser) -> None:
    options.add_force(parser)
    add = parser.add_argument
    add("--predictions", metavar="OUT", help="Write the best model's held-out predictions.")
    options.add_raw(parser)
    add(
        "--segment",
        action="append",
        metavar="NAME",
        help="Add scores for each level or range of this column. Repeatable.",
    )
    add("--saved", metavar="MODEL", help="Score this saved model on FILE, and fit nothing.")
    _add_fitting_options(parser)


def _add_fitting_options(parser: Parser) -> None:
    add = parser.add_argument_group("splitting").add_argument
    add("--folds", type=integer_from(2), metavar="N", help="Cross-validate in N folds. Default: 5.")
    add("--holdout", type=float, metavar="FRACTION", help="Test once, on this share of the rows.")
    add("--test", metavar="FILE", help="Test on another file's rows.")
    add(
        "--shuffle",
        action=BooleanOptionalAction,
        help="Shuffle before splitting. Without it, --holdout tests on the first rows.",
    )
    options.add_models(parser, "all. Repeatable")
    options.add_decisions(parser)
    options.add_design(parser)
    options.add_table(parser)


def _inputs(args: Namespace) -> list[str | None]:
    return [args.file, args.test, args.costs, args.saved]


def _evaluate(args: Namespace, needs_memory_for: str | None) -> Evaluation:
    """`needs_memory_for` names what rules out streaming the table, if anything does."""
    suffix = args.predictions and table_suffix(args.predictions)  # It refuses an unknown format.
    if args.raw and suffix not in (".csv", ".tsv"):
        raise InputError(say("--raw is for --predictions in a .csv or .tsv file. Drop it."))
    if args.predictions:
        options.check_output(args.predictions, *_inputs(args), force=args.force)
    if args.saved is None:
        evaluation = _fit_and_evaluate(args, needs_memory_for)
    else:
        evaluation = _evaluate_saved(args)
    if args.predictions:
        _write_predictions(evaluation, args.predictions, args.raw)
    return evaluation


def _evaluate_saved(args: Namespace) -> Evaluation:
    _refuse_fitting_options(args)
    fitted = storage.load(args.saved).with_encoder_at(args.encoder)
    threads = options.processors(args).here.threads
    segment = segment_names(args.segment)
    evaluation = evaluate_on_file(fitted, args.file, options.read_options(args), segment, threads)
    names = [title_of(args.saved), title_of(args.file)]
    return replace(evaluation, _title=" · ".join(filter(None, names)))


def _refuse_fitting_options(args: Namespace) -> None:
    """A saved model has its own columns, settings and rule. Only the file's format may be given."""
    fitting = Parser("", "")
    _add_fitting_options(fitting)
    options.add_cluster(fitting)
    reading = Parser("", "")
    options.add_reading(reading)
    allowed = {"file", "encoder", *(action.dest for action in reading._actions)}
    for action in fitting._actions:
        is_given = vars(args).get(action.dest, action.default) != action.default
        if is_given and action.dest not in allowed:
            raise InputError(
                say(
                    "{flag} does not go with --saved, which scores the model just as it was "
                    "fitted. Drop one of them.",
                    flag=action.option_strings[0],
                )
            )


def _fit_and_evaluate(args: Namespace, needs_memory_for: str | None) -> Evaluation:
    if args.points and args.accuracy and not args.predictions:  # It has no table of cut-offs.
        raise InputError(
            say("--points adds a score to each prediction. Give --predictions too, or drop it.")
        )
    table = options.table_file(args)
    shuffle = args.shuffle is not False
    split = split_options(args.folds, args.holdout, args.test, shuffle, args.seed)
    decisions = options.decision_options(args)
    specs = {
        settings.name: ModelSpec.of(settings, decisions)
        for settings in options.model_settings(args, *KINDS)
    }
    test = split if args.test is None else args.test
    are_defaults = not options.model_settings(args)
    evaluator = Evaluator(specs, table.overrides, are_defaults=are_defaults)
    processors = options.processors(args)
    segment = segment_names(args.segment)
    return evaluate_file(table, evaluator, test, processors, needs_memory_for, segment)


def _write_predictions(evaluation: Evaluation, path: str, raw: bool) -> None:
    result = evaluation._result
    best = result.verdict.best
    schemas = [fold[best].schema for fold in result.fold_models if best in fold]
    numbers = {column.name for schema in schemas for column in schema.number_columns}
    categories = {column.name for schema in schemas for column in schema.category_columns}
    text = categories
    if result.is_regression:
        numbers.add(result.target)
    else:
        text |= {"prediction", "prediction_set", result.target}
    write_table([evaluation.predictions()], path, raw=raw, text=text, parsed=numbers)
    if result.is_saved:
        progress.remark(say("Wrote the predictions of {model} to {path}.", model=best, path=path))
    else:
        progress.remark(
            say("Wrote the held-out predictions of {model} to {path}.", model=best, path=path)
        )
