"""`nearbayes evaluate`"""

from argparse import BooleanOptionalAction, Namespace

from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser, whole_number
from nearbayes.cli.paths import add_force, check_output
from nearbayes.core import progress
from nearbayes.core.messages import page, say
from nearbayes.evaluation import wording
from nearbayes.evaluation.cross_validation import Evaluator
from nearbayes.evaluation.evaluate import Evaluation, evaluate_file
from nearbayes.evaluation.importance import Importance
from nearbayes.evaluation.splits import split_options
from nearbayes.io.writing import table_suffix, write_table
from nearbayes.models.kinds import KINDS
from nearbayes.pipeline.fitting import ModelSpec


def add_options(parser: Parser) -> None:
    parser.usage = "%(prog)s FILE [OPTIONS]"
    parser.add_argument("--importance", action="store_true", help="Rank the columns by their use.")
    add_force(parser)
    add_trial(parser)
    options.add_cluster(parser)


def run(given: Namespace) -> None:
    held_for = (
        "--predictions" if given.predictions else "--importance" if given.importance else None
    )
    found = evaluated(given, held_for)
    ranked = list(map(Importance._make, found.importance().rows())) if given.importance else None
    if given.json:
        more = {} if ranked is None else {"importance": [each._asdict() for each in ranked]}
        terminal.show_json(found.to_dict() | page.as_json_types(more))
        return
    terminal.show(found._lines(terminal.width()))
    if ranked:
        caption = wording.importance_caption(found._outcome.verdict.best)
        terminal.show(
            page.as_text(["", caption, wording.importance_table(ranked)], terminal.width())
        )


def add_trial(parser: Parser) -> None:
    parser.add_argument("--predictions", metavar="OUT", help="Write each row's held-out answer.")
    add = parser.add_argument_group("splitting").add_argument
    add("--folds", type=whole_number(2), metavar="N", help="Cross-validate. Default: 5 folds.")
    add("--holdout", type=float, metavar="FRACTION", help="Test on this share of the rows.")
    add("--test", metavar="FILE", help="Test on another file's rows.")
    add(
        "--shuffle",
        action=BooleanOptionalAction,
        help="Unshuffled, --holdout takes the first rows.",
    )
    options.add_models(parser, "all. Repeatable")
    options.add_decisions(parser)
    options.add_table(parser)


def evaluated(given: Namespace, held_for: str | None) -> Evaluation:
    if output := given.predictions:
        table_suffix(output)
        check_output(output, given.file, given.test, given.costs, force=given.force)
    shuffle, table = given.shuffle is not False, options.table(given)
    splitting = split_options(given.folds, given.holdout, given.test, shuffle, given.seed)
    aim = options.aim(given)
    models = {
        settings.name: ModelSpec.of(settings, aim) for settings in options.models(given, *KINDS)
    }
    test = splitting if given.test is None else given.test
    trial = Evaluator(models, table.overrides)
    found = evaluate_file(table, trial, test, options.processors(given), held_for)
    if output:
        best = found._outcome.verdict.best
        schemas = [fold[best].schema for fold in found._outcome.classifiers if best in fold]
        parsed = {column.name for schema in schemas for column in schema.number_columns}
        words = {column.name for schema in schemas for column in schema.category_columns}
        text = {"prediction", "prediction_set", found._outcome.target, *words}
        write_table([found.predictions()], output, text=text, parsed=parsed)
        progress.remark(
            say("Wrote the held-out answers of {model} to {path}.", model=best, path=output)
        )
    return found
