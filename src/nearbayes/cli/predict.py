"""`nearbayes predict`"""

import os
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

from nearbayes.cli import options, prediction_table
from nearbayes.cli.parsing import Parser
from nearbayes.cli.paths import add_force, check_output
from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.csv_output import CsvFormat
from nearbayes.io.writing import csv_format, warn_escaped_formulas, write_csv, write_table
from nearbayes.pipeline import storage
from nearbayes.pipeline.prediction_file import Predictor, as_chunk, as_frame, new_rows, write_parts


def add_options(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL [FILE] [OPTIONS]"
    add = parser.add_argument
    add("-o", "--output", metavar="OUT", help="Write a .csv, .tsv, .xlsx, .parquet or FOLDER/.")
    add("--probabilities", action="store_true", help="Add a column p_LABEL for each class.")
    add("--threshold", type=float, metavar="P", help="In place of the model's own rule.")
    add("--positive", metavar="LABEL", help="The class that --threshold is for.")
    add("--novelty", action="store_true", help="Add a column that ranks rows by how odd they are.")
    add("--abstain", action="store_true", help="Leave a flagged row's prediction blank.")
    add("--raw", action="store_true", help="Put no apostrophe before formula-like cells.")
    add_force(parser)
    options.add_new_rows(parser)
    options.add_cluster(parser)


def run(given: Namespace) -> None:
    rows, output = options.new_rows(given), None if given.output == "-" else given.output
    if output and given.json:
        raise InputError(say("--json prints to standard output. Drop -o, and redirect it with >."))
    if given.positive is not None and given.threshold is None:
        raise InputError(say("--positive names the class for a threshold. Give --threshold too."))
    if in_parts := bool(output and output.endswith(("/", os.sep))):
        _check_folder(str(output))
    elif output:
        check_output(output, given.model, given.file, force=given.force)
    beside = Path(output).parent if output else None
    predictor = Predictor(given.probabilities, given.abstain, given.novelty, beside)
    with options.processors(given).runner() as runner:
        classifier = storage.load(given.model).at_threshold(given.threshold, given.positive)
        tables, total = new_rows(rows, options.reading(given), classifier, runner)
        stream = partial(predictor.stream, classifier, tables, total, runner)
        if in_parts:
            csv = CsvFormat(",", escape_formulas=not given.raw)
            write_parts(predictor, classifier, tables, runner, csv, str(output))
        elif given.json:
            prediction_table.show_json(stream(as_frame))
        elif output is None and sys.stdout.isatty():
            prediction_table.show(stream(as_frame))
        elif form := csv_format(output or "-", given.raw):
            warn_escaped_formulas(write_csv(stream(partial(as_chunk, form)), form, output or "-"))
        else:
            parsed = [column.name for column in classifier.schema.number_columns]
            words = [column.name for column in classifier.schema.category_columns]
            text = ["prediction", "prediction_set", *words]
            write_table(stream(as_frame), str(output), text=text, parsed=parsed)
    if output:
        counts = {"rows": predictor.rows, "flagged": predictor.flagged}
        progress.remark(
            say("Wrote {path} (rows: {rows:,}, flagged: {flagged:,}).", path=output, **counts)
        )


def _check_folder(output: str) -> None:
    if not (path := Path(output)).exists():
        check_output(output)
    elif not path.is_dir() or any(path.iterdir()):
        raise InputError(
            say("{output} is not an empty folder. Give -o a new name for the parts.", output=output)
        )
