"""`nearbayes evaluate`"""

from typing import Annotated

from typer import Option

from nearbayes.cli import scorecard, terminal
from nearbayes.cli.model_options import KINDS, ModelOptions
from nearbayes.cli.options import Columns, DataFile, General, Reading, in_section
from nearbayes.errors import InputError
from nearbayes.evaluation.splits import Splitting
from nearbayes.evaluation.trials import Trial
from nearbayes.table.reading import read_new_rows
from nearbayes.table.schema import Schema
from nearbayes.table.table import Table

_SPLIT = "Splitting"


def evaluate(
    file: DataFile,
    *,
    model: Annotated[
        list[str] | None,
        Option(help="knn, bayes or auto. Repeatable.", metavar="NAME", show_default="all three"),
    ] = None,
    folds: Annotated[
        int | None, in_section(_SPLIT, "Cross-validate on N folds.", metavar="N", show_default="5")
    ] = None,
    holdout: Annotated[
        float | None, in_section(_SPLIT, "Test on this share of the rows.", metavar="FRACTION")
    ] = None,
    test: Annotated[
        str | None, in_section(_SPLIT, "Test on the rows of another file.", metavar="FILE")
    ] = None,
    shuffle: Annotated[
        bool, in_section(_SPLIT, "Without shuffling, --holdout takes the first rows.")
    ] = True,
    seed: Annotated[
        int,
        in_section(
            _SPLIT, "Another seed gives another split.", metavar="N", min=0, show_default="0"
        ),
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
