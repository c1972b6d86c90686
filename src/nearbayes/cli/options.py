"""The options that several commands share.

Each `add_*` function declares a group of them, and the function after it turns their values into
the object that the library takes.
"""

import os
from argparse import BooleanOptionalAction, Namespace, _ArgumentGroup
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

from nearbayes.cli.parsing import Parser, integer_from
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.design import Design
from nearbayes.io.layout_options import layout_flags
from nearbayes.io.options import ReadOptions
from nearbayes.io.overwriting import check_replaceable
from nearbayes.models.kinds import KINDS, kind_named
from nearbayes.models.protocol import Settings
from nearbayes.pipeline.resources import Processors
from nearbayes.pipeline.rules import DecisionOptions
from nearbayes.pipeline.training_file import TableFile


def add_reading(parser: Parser) -> None:
    add = parser.add_argument_group("file format (detected unless given)").add_argument
    add("--separator", metavar="CHAR", help="Between cells: one character, tab or space.")
    add("--encoding", metavar="NAME", help="The text encoding, such as utf-8 or gbk.")
    add("--header", action=BooleanOptionalAction, help="Whether the first row names the columns.")
    add("--names", metavar="A,B,C", help="Column names, in place of the header's.")
    add("--skip", type=integer_from(0), metavar="N", help="Skip N lines before the table.")
    add("--header-rows", type=integer_from(0), metavar="N", help="The header has N rows.")
    add("--quote", metavar="CHAR|none", help="The quote character.")
    add("--decimal", metavar="MARK", help="The decimal mark: a point or a comma.")
    add("--date-order", metavar="ORDER", help="dmy, mdy or ymd, for dates like 01/02/24.")
    add(
        "--missing",
        action="append",
        metavar="WORD",
        help="A word for a blank, in place of NA, ? and the rest. Repeatable.",
    )
    add("--keep-case", action="store_true", help="Treat no and No as different categories.")
    add("--sheet", metavar="NAME", help="A sheet or SQLite table, by name or number from 1.")


def read_options(args: Namespace) -> ReadOptions:
    names = {field.name for field in fields(ReadOptions)}
    return ReadOptions(**{name: value for name, value in vars(args).items() if name in names})


def add_table(parser: Parser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="A table, a folder of parts, or - for standard input."
    )
    group = parser.add_argument_group("columns (all but --target and --task can be repeated)")
    add = group.add_argument
    add(
        "--target",
        metavar="NAME",
        default=-1,
        help="The column to predict. Default: the one that the file declares, or the last.",
    )
    add(
        "--task",
        metavar="classify|regress",
        help="Whether to predict a class or a number. Default: by the target's values.",
    )
    add_column_choices(group)
    add_reading(parser)


def add_column_choices(group: _ArgumentGroup) -> None:
    add = group.add_argument
    add("--ignore", action="append", dest="ignored", metavar="NAME", help="Leave a column out.")
    add("--use", action="append", metavar="NAME", help="Keep a column that would be left out.")
    add("--categorical", action="append", metavar="NAME", help="Read a column as categories.")
    add("--text", action="append", metavar="NAME", help="Read a column as text, word by word.")
    add("--numeric", action="append", metavar="NAME", help="Read a column as numbers.")


def table_file(args: Namespace) -> TableFile:
    encoder = vars(args).get("encoder")
    task = vars(args).get("task")
    overrides = ColumnOverrides(args.use, args.ignored, args.text, args.categorical, encoder, task)
    if both := set(args.text or ()) & set(args.numeric or ()):
        raise InputError(
            say("Column {name!r} is given as both text and numeric. Choose one.", name=min(both))
        )
    unparsed_columns = [*(args.categorical or ()), *(args.text or ())]
    options = replace(read_options(args), categorical=unparsed_columns)
    return TableFile(args.file, options, args.target, overrides, _design(args))


def add_design(parser: Parser) -> None:
    add = parser.add_argument_group("groups, times and weights").add_argument
    add("--group", metavar="NAME", help="Keep rows of one value, such as an ID, in one fold.")
    add("--time", metavar="NAME", help="Train on earlier rows, and validate on later ones.")
    add("--no-group", action="store_true", help="Do not group by a detected ID or by duplicates.")
    add("--no-time", action="store_true", help="Do not split by a detected time stamp.")
    add("--row-weight", metavar="NAME", help="The column of weights, for fitting and for scores.")


def _design(args: Namespace) -> Design:
    if "group" not in args:  # The command did not call `add_design`.
        return Design()
    for name in ("group", "time"):
        if getattr(args, name) is not None and getattr(args, f"no_{name}"):
            raise InputError(say("--{name} and --no-{name} are opposites. Give one.", name=name))
    design = Design(args.group, args.time, args.row_weight, not args.no_group, not args.no_time)
    return design._replace(id=vars(args).get("id"))


def add_decisions(parser: Parser) -> None:
    title = "decisions (the options from --threshold to --accuracy are rules: give at most one)"
    add = parser.add_argument_group(title).add_argument
    add("--positive", metavar="LABEL", help="The class to detect. Default: the rarer of two.")
    add("--threshold", type=float, metavar="P", help="Predict it from this probability up.")
    add(
        "--costs",
        metavar="MISS:ALARM|FILE",
        help="Minimise the expected cost of misses and false alarms.",
    )
    add("--recall", type=float, metavar="SHARE", help="Find this share of the positive rows.")
    add("--precision", type=float, metavar="SHARE", help="Make this share of the alerts right.")
    add("--top", type=float, metavar="SHARE", help="Predict positive for this share of all rows.")
    add(
        "--accuracy",
        type=float,
        metavar="SHARE",
        help="Predict only the rows that can be predicted this accurately.",
    )
    add(
        "--coverage",
        type=float,
        metavar="SHARE",
        help="Add prediction sets that hold the true class this often. For a number, the "
        "intervals' coverage, by default 0.9.",
    )
    add(
        "--points",
        metavar="SCORE:ODDS:DOUBLING",
        help="Add a score. 600:50:20 is 600 at odds of 50 to 1, and 20 more for each doubling.",
    )


def decision_options(args: Namespace) -> DecisionOptions:
    names = [field.name for field in fields(DecisionOptions)]
    return DecisionOptions(**{name: getattr(args, name) for name in names})


def add_model_file(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="A model saved by `nearbayes fit`.")


def add_encoder_location(parser: Parser) -> None:
    text = "The folder of the model's encoder, or its name, to download it."
    parser.add_argument("--encoder", metavar="NAME_OR_FOLDER", help=text)


def add_new_rows(parser: Parser) -> None:
    add_model_file(parser)
    add_encoder_location(parser)
    add = parser.add_argument
    add("file", metavar="FILE", nargs="?", help="The new rows, or - for standard input.")
    add(
        "--set",
        action="append",
        metavar="NAME=VALUE",
        help="A cell of one new row, in place of FILE. Repeatable.",
    )
    add_reading(parser)


def new_rows(args: Namespace) -> str | dict[str, str]:
    """The file's name, or the cells given with --set."""
    if (args.file is None) == (not args.set):
        raise InputError(
            say("Give the new rows either as a FILE (- for standard input) or as --set NAME=VALUE.")
        )
    if not args.set:
        return args.file
    refuse_file_layout(args)
    return cells_given(args.set)


def refuse_file_layout(args: Namespace) -> None:
    """For a command that reads no file. It may still be told how the cells of --set are written."""
    if flags := layout_flags(read_options(args)):
        raise InputError(
            say(
                "{option} is for reading a file, and --set gives the row. Drop it.", option=flags[0]
            )
        )


def cells_given(pairs: list[str]) -> dict[str, str]:
    """From the values of --set."""
    cells: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=" if "=" in pair else "＝")
        if not equals:
            raise InputError(
                say("--set {pair} has no value. Write --set NAME=VALUE, with no spaces.", pair=pair)
            )
        if name in cells:
            raise InputError(
                say("--set gives {name!r} twice. For several rows, use a file.", name=name)
            )
        cells[name] = value
    return cells


def add_models(parser: Parser, default: str) -> None:
    add = parser.add_argument
    add("--model", action="append", metavar="NAME", help=f"{', '.join(KINDS)}. Default: {default}.")
    add(
        "--seed",
        type=integer_from(0),
        default=0,
        metavar="N",
        help="The random seed for splits and tuning. Default: 0.",
    )
    add(
        "--encoder",
        metavar="NAME_OR_FOLDER",
        help="Also read texts with this pretrained sentence encoder.",
    )
    for name, kind in KINDS.items():
        group = parser.add_argument_group(f"{name} (without --model, any of these selects it)")
        for option in kind.options:
            group.add_argument(
                option.flag,
                action="append" if option.repeats else "store",
                dest=option.flag,
                metavar=option.metavar,
                help=option.help,
            )


def model_settings(args: Namespace, *defaults: str) -> list[Settings]:
    """Of the models named by --model, or else those that were given options, or else `defaults`."""
    named = []
    for entry in args.model or []:
        named += [kind_named(name.strip()).name for name in entry.split(",")]
    values = {}
    implied = []
    for name, kind in KINDS.items():
        for option in kind.options:
            value = getattr(args, option.flag)
            if value is None:
                continue
            if named and name not in named:
                raise InputError(
                    say(
                        "{flag} is an option of {name}. Use --model {name}, or drop it.",
                        flag=option.flag,
                        name=name,
                    )
                )
            values[option.flag] = "\n".join(value) if option.repeats else value
            implied.append(name)
    chosen = named or implied or defaults
    return [kind.from_options(values, args.seed) for name, kind in KINDS.items() if name in chosen]


def add_cluster(parser: Parser) -> None:
    add = parser.add_argument_group("cluster (needs the dask extra)").add_argument
    add("--workers", type=integer_from(1), metavar="N", help="Start N workers on this machine.")
    add("--scheduler", metavar="ADDRESS", help="Use a Dask cluster that is already running.")


def processors(args: Namespace) -> Processors:
    return Processors(args.threads, vars(args).get("workers"), vars(args).get("scheduler"))


def add_raw(parser: Parser) -> None:
    text = "Do not escape cells that Excel would run as formulas."
    parser.add_argument("--raw", action="store_true", help=text)


def check_raw(raw: bool, output: str | None) -> None:
    """Only a CSV or TSV file has its formulas escaped. A pipe gets every cell as it is."""
    if raw and Path(output or "").suffix.lower() not in (".csv", ".tsv"):
        raise InputError(say("--raw is for a .csv or .tsv file. Give -o one, or drop it."))


def add_force(parser: Parser) -> None:
    text = "Overwrite a file even if nearbayes did not write it."
    parser.add_argument("--force", action="store_true", help=text)


def check_force(force: bool, *outputs: str | None) -> None:
    if force and all(output in (None, "-") for output in outputs):
        raise InputError(say("--force lets a file be replaced, and none is written. Drop it."))


def check_output(
    output: str, *inputs: str | None, force: bool = False, model: bool = False
) -> None:
    """Refuse a bad output path before the work starts. Not even `force` overwrites an input."""
    path = Path(output)
    if path.is_dir():
        raise InputError(
            say("Cannot write {output}: it is a folder. Give a file name.", output=output)
        )
    if not path.parent.is_dir():
        raise InputError(
            say(
                "Cannot write {output}: there is no folder {parent}. Make it first.",
                output=output,
                parent=path.parent,
            )
        )
    if path.is_file() and any(_is_part_of(path, source) for source in inputs if source):
        raise InputError(
            say("Writing {output} would overwrite an input. Give -o another name.", output=output)
        )
    check_replaceable(output, force=force, model=model)


def _is_part_of(path: Path, source: str) -> bool:
    """Whether `source` is this file under any name, or a folder that holds it."""
    with suppress(OSError):  # The reader reports an absent input better.
        source_stat = os.fstat(0) if source == "-" else Path(source).stat()
        candidates = [path, *path.resolve().parents]
        return any(os.path.samestat(candidate.stat(), source_stat) for candidate in candidates)
    return False
