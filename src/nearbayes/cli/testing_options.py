"""The options that say which models are compared, and on which rows."""

from argparse import BooleanOptionalAction
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from nearbayes.cli.model_options import KINDS, ModelOptions
from nearbayes.cli.options import Columns, General, Reading
from nearbayes.cli.parsing import Option, whole_number
from nearbayes.errors import InputError
from nearbayes.evaluation.splits import Splitting
from nearbayes.evaluation.trials import Evaluation, Trial
from nearbayes.table.reading import read_new_rows
from nearbayes.table.schema import Schema
from nearbayes.table.table import Table

_split = partial(Option, section="splitting")


@dataclass(frozen=True)
class Testing:
    model: Annotated[
        list[str] | None,
        Option("knn, bayes or auto. Repeatable. Default: all.", action="append", metavar="NAME"),
    ] = None
    folds: Annotated[
        int | None, _split("Cross-validate. Default: 5 folds.", type=whole_number(2), metavar="N")
    ] = None
    holdout: Annotated[
        float | None, _split("Test on this share of the rows.", type=float, metavar="FRACTION")
    ] = None
    test: Annotated[str | None, _split("Test on another file's rows.", metavar="FILE")] = None
    shuffle: Annotated[
        bool, _split("Unshuffled, --holdout takes the first rows.", action=BooleanOptionalAction)
    ] = True
    seed: Annotated[
        int, _split("Another gives another split. Default: 0.", type=whole_number(0), metavar="N")
    ] = 0

    @property
    def splitting(self) -> Splitting:
        folds = Splitting.folds if self.folds is None else self.folds
        return Splitting(folds, self.holdout, self.shuffle, self.seed)

    def trial(self, file: str, columns: Columns, settings: ModelOptions, general: General) -> Trial:
        """Mistakes in the options are found here, before the file is read."""
        splits = {"--folds": self.folds, "--holdout": self.holdout, "--test": self.test}
        if len(given := [flag for flag, value in splits.items() if value is not None]) > 1:
            raise InputError(f"{' and '.join(given)} are different ways to split. Give one.")
        if file == self.test == "-":
            raise InputError("FILE and --test cannot both be standard input. Save one to a file.")
        models = settings.selected(self.model or [], KINDS, self.splitting.seed)
        return Trial(models, threads=general.thread_count, **columns.overrides)

    def run(self, trial: Trial, table: Table, reading: Reading, general: General) -> Evaluation:
        def read_test(schema: Schema) -> Table:
            rows = read_new_rows(str(self.test), reading.options, schema, labelled=True)
            general.remark(rows.description)
            return rows

        if self.test is None:
            return trial.split(table, self.splitting)
        return trial.against(table, read_test)
