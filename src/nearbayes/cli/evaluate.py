"""`nearbayes evaluate`"""

from argparse import BooleanOptionalAction
from functools import partial
from typing import Annotated

from nearbayes.cli import scorecard, terminal
from nearbayes.cli.model_options import KINDS, ModelOptions
from nearbayes.cli.options import Columns, DataFile, General, Reading
from nearbayes.cli.parsing import Option, whole_number
from nearbayes.errors import InputError
from nearbayes.evaluation.splits import Splitting
from nearbayes.evaluation.trials import Trial
from nearbayes.table.reading import read_new_rows
from nearbayes.table.schema import Schema
from nearbayes.table.table import Table

_split = partial(Option, section="splitting")


def evaluate(
    file: DataFile,
    *,
    model: Annotated[
        list[str] | None,
        Option("knn, bayes or auto. Repeatable. Default: all.", action="append", metavar="NAME"),
    ] = None,
    folds: Annotated[
        int | None, _split("Cross-validate. Default: 5 folds.", type=whole_number(2), metavar="N")
    ] = None,
    holdout: Annotated[
        float | None, _split("Test on this share of the rows.", type=float, metavar="FRACTION")
    ] = None,
    test: Annotated[str | None, _split("Test on another file's rows.", metavar="FILE")] = None,
    shuffle: Annotated[
        bool, _split("Unshuffled, --holdout takes the first rows.", action=BooleanOptionalAction)
    ] = True,
    seed: Annotated[
        int, _split("Another gives another split. Default: 0.", type=whole_number(0), metavar="N")
    ] = 0,
    columns: Columns,
    settings: ModelOptions,
    reading: Reading,
    general: General,
) -> None:
    """Compare the models on rows they have not seen."""
    splits = {"--folds": folds, "--holdout": holdout, "--test": test}
    if len(given := [flag for flag, value in splits.items() if value is not None]) > 1:
        raise InputError(f"{' and '.join(given)} are different ways to split. Give one.")
    if file == test == "-":
        raise InputError("FILE and --test cannot both be standard input. Save one to a file.")
    splitting = Splitting(Splitting.folds if folds is None else folds, holdout, shuffle, seed)
    models = settings.selected(model or [], KINDS, seed)
    trial = Trial(models, threads=general.thread_count, **columns.overrides)

    def read_test(schema: Schema) -> Table:
        rows = read_new_rows(str(test), reading.options, schema, labelled=True)
        general.remark(rows.description)
        return rows

    with general.applied():
        table = columns.read(file, reading)
        general.remark(table.description)
        result = trial.split(table, splitting) if test is None else trial.against(table, read_test)
        if general.json:
            terminal.show_json(scorecard.as_json(result))
        else:
            terminal.show(scorecard.as_text(result, terminal.width()))
