"""`nearbayes evaluate`"""

from argparse import BooleanOptionalAction, Namespace

from nearbayes.classifier.kinds import KINDS
from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser, whole_number
from nearbayes.evaluation.splits import splitting_by
from nearbayes.evaluation.trials import Trial
from nearbayes.jobs.evaluation import Evaluation, evaluate_file
from nearbayes.scale.fitting import Candidate


def add_options(parser: Parser) -> None:
    parser.usage = "%(prog)s FILE [OPTIONS]"
    add_trial(parser)
    options.add_cluster(parser)


def run(given: Namespace) -> None:
    found = evaluated(given)
    if given.json:
        terminal.show_json(found.to_dict())
    else:
        terminal.show(found._lines(terminal.width()))


def add_trial(parser: Parser) -> None:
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
    options.add_table(parser)


def evaluated(given: Namespace, for_report: bool = False) -> Evaluation:
    shuffle, table = given.shuffle is not False, options.table(given)
    splitting = splitting_by(given.folds, given.holdout, given.test, shuffle, given.seed)
    models = {settings.name: Candidate.of(settings) for settings in options.models(given, *KINDS)}
    test = splitting if given.test is None else given.test
    trial = Trial(models, table.overrides, keep=for_report)
    return evaluate_file(table, trial, test, options.processors(given))
