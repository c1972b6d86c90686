"""The command `fill`, and its report of how far each column's fills can be trusted."""

import tempfile
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser
from nearbayes.core import progress
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import layout, say
from nearbayes.io.overwriting import FILLED_COLUMNS, are_same_table, is_replaceable
from nearbayes.io.writing import table_suffix, write_table
from nearbayes.pipeline.fill.files import FilledFile, fill_file, fit_to_file
from nearbayes.pipeline.fill.filler import Filler
from nearbayes.pipeline.storage import rows_disclosure
from nearbayes.pipeline.storage.imputer import load_imputer, save_imputer

_NAME_WIDTH = 32
_MIN_HIDDEN_CELLS = 20  # Fewer say little about an error.
# The error, as a share of the baseline's, that each verdict must be below.
_GOOD_SHARE = 0.5
_FAIR_SHARE = 0.9


def add_fill_options(parser: Parser) -> None:
    parser.usage = "%(prog)s FILE -o OUT [OPTIONS]"
    add = parser.add_argument
    add("file", metavar="FILE", help="A table, a folder of parts, or - for standard input.")
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="Write a .csv, .tsv, .xlsx or .parquet, or - for standard output. Without it, only "
        "the report is printed.",
    )
    add("--mark", action="store_true", help="Add a column that names each row's filled cells.")
    add("--save", metavar="IMPUTER", help="Save what was learned, to fill other files alike.")
    add("--saved", metavar="IMPUTER", help="Fill with a saved imputer, and learn nothing new.")
    options.add_raw(parser)
    options.add_force(parser)
    group = parser.add_argument_group("columns (all but --target can be repeated)")
    group.add_argument("--target", metavar="NAME", help="A column that is neither filled nor used.")
    options.add_column_choices(group)
    options.add_reading(parser)


def run_fill(args: Namespace) -> None:
    _check_options(args)
    threads = options.processors(args).here.threads
    file = replace(options.table_file(args), target=None)
    if args.saved:
        filler = load_imputer(args.saved)
        training_lines = None
    else:
        filler, training_lines = fit_to_file(file, args.target, threads)
    filled = fill_file(filler, file, threads, mark=args.mark, training_lines=training_lines)
    if args.output == "-" or (args.output and (args.force or is_replaceable(args.output))):
        _write(filled, filler, args.output, args.raw)
    elif args.output:
        _require_same_table(filled, filler, args.output, args.raw)
    report = _report(filler, filled, threads)
    if args.save:
        save_imputer(filler, args.save, threads)
        notify(rows_disclosure(args.save))

    if args.json:
        terminal.show_json(report | {"output": args.output})
    elif args.output == "-":  # Standard output holds the table.
        for line in _report_lines(report):
            progress.remark(line)
    else:
        terminal.show(_report_lines(report))
    if args.output is None:
        progress.remark(say("No table was written. To write it, give -o OUT."))
    elif args.output != "-":
        count = report["filled"]
        progress.remark(
            say("Wrote {path} (filled cells: {count:,}).", path=args.output, count=count)
        )


def _check_options(args: Namespace) -> None:
    if args.output == "-" and args.json:
        raise InputError(say("--json and -o - both print to standard output. Give -o a file."))
    if args.mark and args.output is None:
        raise InputError(say("--mark is for the filled table, so give -o OUT."))
    options.check_raw(args.raw, args.output)
    options.check_force(args.force, args.output, args.save)
    learning_options = {
        "--save": args.save,
        "--target": args.target,
        "--ignore": args.ignored,
        "--use": args.use,
        "--categorical": args.categorical,
        "--text": args.text,
        "--numeric": args.numeric,
    }
    for flag, value in learning_options.items():
        if args.saved and value is not None:
            raise InputError(
                say("{flag} is for learning, and a saved imputer has learned already.", flag=flag)
            )
    if args.output not in (None, "-"):
        # Whether a file that is there is an earlier output shows only once the result is known.
        options.check_output(args.output, args.file, args.saved, force=True)
        table_suffix(args.output)
    if args.save:
        options.check_output(args.save, args.file, force=args.force, model=True)
        if args.output and Path(args.save).resolve() == Path(args.output).resolve():
            raise InputError(say("-o and --save name the same file. Give each its own."))


def _write(filled: FilledFile, filler: Filler, output: str, raw: bool) -> None:
    schema = filler.schema
    categories = [filled.names[column.name] for column in schema.category_columns]
    numbers = [filled.names[column.name] for column in schema.number_columns]
    write_table([filled.cells], output, raw=raw, text=[FILLED_COLUMNS, *categories], parsed=numbers)


def _require_same_table(filled: FilledFile, filler: Filler, output: str, raw: bool) -> None:
    """An unmarked output looks like any table, so it is known only by being this very result."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, Path(output).name)
        _write(filled, filler, str(result), raw)
        is_same = are_same_table(result, Path(output))
    if not is_same:
        raise InputError(
            say(
                "{path} exists, and differs from the new result. A filled table cannot be told "
                "from one of your own, so it is not replaced. Choose another name, or use --force.",
                path=output,
            )
        )


def _report(filler: Filler, filled: FilledFile, threads: int) -> dict[str, Any]:
    reasons = filler.left_alone
    return {
        "rows": filled.cells.height,
        "filled": sum(filled.n_filled.values()),
        "blank_rows": filled.n_blank_rows,
        "other_rows": filled.n_other_rows,
        "unreadable": filled.n_unreadable,
        "columns": [
            {"name": name, "filled": filled.n_filled.get(name, 0), **errors}
            for name, errors in filler.errors(threads).items()
        ],
        "left_blank": [
            {"name": name, "blanks": count, "reason": reasons[name]}
            for name, count in filled.n_left.items()
        ],
    }


def _report_lines(report: dict[str, Any]) -> list[str]:
    columns = [column for column in report["columns"] if column["filled"]]
    lines = []
    sentences = []
    if columns:
        header = [say("column"), say("filled"), say("error"), say("baseline"), say("trust")]
        lines = [*layout.table(header, list(map(_column_cells, columns)), "<>>><"), ""]
        sentences.append(
            say(
                "The error is measured on known cells that were hidden: the RMSE of a number, or "
                "the share of wrong categories. The baseline fills with the mean or the commonest "
                "level."
            )
        )
    else:
        sentences.append(say("No blank number or category was filled."))
    for column in report["left_blank"]:
        sentences.append(
            say(
                "Left blank in {name!r} (cells: {count:,}): {reason}.",
                name=column["name"],
                count=column["blanks"],
                reason=column["reason"],
            )
        )
    if report["blank_rows"]:
        sentences.append(
            say(
                "Rows with no number or category to go by were given the means and the commonest "
                "levels: {count:,}.",
                count=report["blank_rows"],
            )
        )
    if report["other_rows"]:
        sentences.append(
            say(
                "Rows of totals, units or notes were kept as written: {count:,}.",
                count=report["other_rows"],
            )
        )
    if report["unreadable"]:
        sentences.append(
            say(
                "Cells that are not numbers were kept as written: {count:,}. To fill them, name "
                "each word in --missing.",
                count=report["unreadable"],
            )
        )
    return [*lines, *layout.wrap_each(sentences, terminal.width())]


def _column_cells(column: dict[str, Any]) -> list[str]:
    errors = [column["error"], column["baseline_error"]]
    if not column["hidden_cells"]:
        texts = [layout.NOTHING] * 2
    elif column["kind"] == "number":
        texts = [layout.amount(error) for error in errors]
    else:
        texts = [layout.percent(error) for error in errors]
    name = layout.clip(column["name"], _NAME_WIDTH)
    return [name, f"{column['filled']:,}", *texts, _verdict(column)]


def _verdict(column: dict[str, Any]) -> str:
    if column["hidden_cells"] < _MIN_HIDDEN_CELLS:
        return say("too few cells to tell")
    if column["error"] < _GOOD_SHARE * column["baseline_error"]:
        return say("far better than the baseline")
    if column["error"] < _FAIR_SHARE * column["baseline_error"]:
        return say("better than the baseline")
    return say("little or no better")
