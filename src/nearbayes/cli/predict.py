"""The command `predict`, and how it prints batches of predictions as a table."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import polars as pl

from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser
from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import layout, say
from nearbayes.io.csv_output import CsvFormat, warn_escaped_formulas, write_csv
from nearbayes.io.writing import csv_format, write_table
from nearbayes.pipeline import storage
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.prediction_file import (
    Predictor,
    new_rows,
    render_csv,
    render_frame,
    write_parts,
)
from nearbayes.pipeline.reasons import checked_count, reason_headers
from nearbayes.pipeline.rules import require_classes

_MAX_INPUT_WIDTH = 20
_ROWS_PER_PRINT = 1000


def add_predict_options(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL [FILE] [OPTIONS]"
    add = parser.add_argument
    add("-o", "--output", metavar="OUT", help="Write a .csv, .tsv, .xlsx, .parquet or FOLDER/.")
    add("--probabilities", action="store_true", help="Add a column p_LABEL for each class.")
    add("--threshold", type=float, metavar="P", help="Use this in place of the model's own rule.")
    add("--positive", metavar="LABEL", help="The class for --threshold, --points or --reasons.")
    add("--points", metavar="SCORE:ODDS:DOUBLING", help="Add a score, on a scale like 600:50:20.")
    add("--reasons", type=int, metavar="N", help="Add the N columns that count most in each row.")
    add("--coverage", type=float, metavar="SHARE", help="Of a number's interval, such as 0.8.")
    add("--novelty", action="store_true", help="Add a column that scores how unusual each row is.")
    add("--abstain", action="store_true", help="Leave a flagged row's prediction blank.")
    options.add_raw(parser)
    options.add_force(parser)
    options.add_new_rows(parser)
    options.add_cluster(parser)


def run_predict(args: Namespace) -> None:
    rows = options.new_rows(args)
    output = None if args.output == "-" else args.output
    if output and args.json:
        raise InputError(say("--json prints to standard output. Drop -o, and redirect it with >."))
    is_folder = output is not None and output.endswith(("/", os.sep))
    options.check_force(args.force, output)
    if is_folder:
        _check_output_folder(args.output)
    else:
        options.check_raw(args.raw, output)
        if output:
            options.check_output(output, args.model, args.file, force=args.force)

    temporary_folder = Path(output).parent if output else None
    predictor = Predictor(
        args.probabilities, args.abstain, args.novelty, temporary_folder, args.reasons
    )
    fitted = _model_as_asked(args)
    with options.processors(args).runner() as runner:
        tables, total = new_rows(rows, options.read_options(args), fitted, runner)
        stream = partial(predictor.stream, fitted, tables, total, runner)
        if is_folder:
            part_format = CsvFormat(",", escape_formulas=not args.raw)
            write_parts(predictor, fitted, tables, runner, part_format, args.output)
        elif args.json:
            terminal.show_json_rows(stream(render_frame))
        elif output is None and sys.stdout.isatty():
            _show_table(stream(render_frame))
        elif csv := csv_format(output or "-", args.raw):
            escaped = write_csv(stream(partial(render_csv, csv)), csv, output or "-")
            warn_escaped_formulas(escaped)
        else:
            numbers = [column.name for column in fitted.schema.number_columns]
            categories = [column.name for column in fitted.schema.category_columns]
            text = ["prediction", "prediction_set", *reason_headers(args.reasons or 0), *categories]
            vectors = [column.name for column in fitted.schema.columns if column.kind == "vector"]
            write_table(
                stream(render_frame), args.output, text=text, parsed=numbers, vectors=vectors
            )
    if output:
        progress.remark(
            say(
                "Wrote {path} (rows: {rows:,}, flagged: {flagged:,}).",
                path=output,
                rows=predictor.rows,
                flagged=predictor.flagged,
            )
        )
    if output and predictor.unanswered:
        progress.remark(
            say(
                "Rows too unsure to answer, whose prediction is blank: {count:,}.",
                count=predictor.unanswered,
            )
        )


def _model_as_asked(args: Namespace) -> FittedModel:
    """The saved model with the options applied, each of which must suit it."""
    fitted = storage.load(args.model)
    if args.probabilities:
        require_classes(fitted.schema, "--probabilities")
    fitted = fitted.at_threshold(args.threshold, args.positive).with_positive(args.positive)
    uses = (args.threshold, args.points, args.reasons)
    if args.positive is not None and all(use is None for use in uses):
        raise InputError(
            say("--positive names the class for --threshold, --points or --reasons. Give one too.")
        )
    if args.reasons is not None:
        checked_count(fitted, args.reasons)
    fitted = fitted.with_points(args.points).at_coverage(args.coverage)
    return fitted.with_encoder_at(args.encoder)


def _check_output_folder(output: str) -> None:
    path = Path(output)
    if not path.exists():
        options.check_output(output)
    elif not path.is_dir() or any(path.iterdir()):
        raise InputError(
            say("{output} is not an empty folder. Give -o a new name for the parts.", output=output)
        )


def _show_table(batches: Iterable[pl.DataFrame]) -> None:
    """Every output column, after as many of the input columns as there is room for."""
    names: list[str] = []
    widths: list[int] = []
    n_hidden = 0
    for batch in batches:
        outputs = batch.columns[batch.columns.index("prediction") :]
        for chunk in batch.iter_slices(_ROWS_PER_PRINT):
            if not names:
                names = _columns_that_fit(chunk, outputs)
                widths = [0] * len(names)
                n_hidden = chunk.width - len(names)
            header, *rows = _as_text(pl.DataFrame([chunk[name] for name in names]), outputs)
            align = "".join(
                ">" if name in outputs and chunk[name].dtype.is_float() else "<" for name in names
            )
            # The header is printed again whenever a column has to widen.
            new_widths = list(map(max, widths, layout.widths([header, *rows])))
            if new_widths != widths:
                widths = new_widths
                terminal.show([layout.Bold(layout.line(header, widths, align))])
            terminal.show(layout.line(row, widths, align) for row in rows)
    if n_hidden:
        terminal.show(
            [say("(Input columns not shown: {count}. A pipe or -o gets all.)", count=n_hidden)]
        )


def _columns_that_fit(chunk: pl.DataFrame, outputs: list[str]) -> list[str]:
    widths = [width + len(layout.GAP) for width in layout.widths(_as_text(chunk, outputs))]
    n_inputs = chunk.width - len(outputs)
    room = terminal.width() - sum(widths[n_inputs:])
    while n_inputs > 1 and sum(widths[:n_inputs]) > room:
        n_inputs -= 1
    return chunk.columns[:n_inputs] + outputs


def _as_text(chunk: pl.DataFrame, outputs: list[str]) -> list[tuple[str, ...]]:
    """The header, and then the rows. Only input cells are clipped."""
    columns = []
    for column in chunk:
        if column.name in outputs:
            cells = _output_cells(chunk, column, is_regression="lower" in outputs)
            columns.append([layout.printable(text) for text in (column.name, *cells)])
        else:
            cells = ["" if cell is None else str(cell) for cell in column]
            columns.append([layout.clip(text, _MAX_INPUT_WIDTH) for text in (column.name, *cells)])
    return list(zip(*columns, strict=True))


def _output_cells(chunk: pl.DataFrame, column: pl.Series, is_regression: bool) -> list[str]:
    if is_regression and column.name in ("prediction", "lower", "upper"):
        sizes = chunk.select(pl.max_horizontal(pl.col("lower", "upper").abs())).to_series()
        pairs = zip(column, sizes, strict=True)
        return ["" if cell is None else layout.amount(cell, like=size) for cell, size in pairs]
    spec = ".1f" if column.name == "score" else ".3f" if column.dtype.is_float() else ""
    return ["" if cell is None else format(cell, spec) for cell in column]
