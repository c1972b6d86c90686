"""The options that several commands share, each declared once, and what they add up to."""

from argparse import BooleanOptionalAction, Namespace
from dataclasses import fields, replace

from nearbayes.cli.parsing import Parser, whole_number
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.design import Design
from nearbayes.io.options import ReadOptions
from nearbayes.models.kinds import KINDS, kind_named
from nearbayes.models.protocol import Settings
from nearbayes.pipeline.resources import Processors
from nearbayes.pipeline.rules import DecisionOptions
from nearbayes.pipeline.training_file import TableFile


def add_reading(parser: Parser) -> None:
    add = parser.add_argument_group("reading (detected unless given)").add_argument
    add("--separator", metavar="CHAR", help="One character, tab or space.")
    add("--encoding", metavar="NAME", help="Such as utf-8 or gbk.")
    add("--header", action=BooleanOptionalAction, help="Whether a row of names comes first.")
    add("--names", metavar="A,B,C", help="The columns' names, in place of any header's.")
    add("--skip", type=whole_number(0), metavar="N", help="Lines before the table.")
    add("--header-rows", type=whole_number(0), metavar="N", help="Rows that the header takes.")
    add("--quote", metavar="CHAR|none", help="The quote character.")
    add("--decimal", metavar="MARK", help="A point or a comma.")
    add("--date-order", metavar="ORDER", help="dmy, mdy or ymd, for dates like 01/02/24.")
    add(
        "--missing",
        action="append",
        metavar="WORD",
        help="A blank, in place of ?, NA... Repeatable.",
    )
    add("--keep-case", action="store_true", help="Keep apart values such as no and No.")
    add("--sheet", metavar="NAME", help="A sheet or SQLite table, by name or from 1.")


def reading(given: Namespace) -> ReadOptions:
    names = {field.name for field in fields(ReadOptions)}
    return ReadOptions(**{name: value for name, value in vars(given).items() if name in names})


def add_table(parser: Parser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="A table, a folder of parts, or - for standard input."
    )
    add = parser.add_argument_group("columns (all but --target can be repeated)").add_argument
    add(
        "--target",
        metavar="NAME",
        default=-1,
        help="The label column. Default: as declared, or the last.",
    )
    add("--ignore", action="append", dest="ignored", metavar="NAME", help="Leave a column out.")
    add("--use", action="append", metavar="NAME", help="Keep a column that would be left out.")
    add("--categorical", action="append", metavar="NAME", help="Read a column as categories.")
    add("--text", action="append", metavar="NAME", help="Read a column as text, word by word.")
    add("--numeric", action="append", metavar="NAME", help="Read a column as numbers.")
    add_reading(parser)


def table(given: Namespace) -> TableFile:
    overrides = ColumnOverrides(given.use, given.ignored, given.text, given.categorical)
    as_written = [*(given.categorical or ()), *(given.text or ())]
    options = replace(reading(given), categorical=as_written)
    return TableFile(given.file, options, given.target, overrides, _design(given))


def _design(given: Namespace) -> Design:
    if "group" not in given:
        return Design()
    for name in ("group", "time"):
        if getattr(given, name) is not None and getattr(given, f"no_{name}"):
            raise InputError(say("--{name} and --no-{name} are opposites. Give one.", name=name))
    return Design(given.group, given.time, given.row_weight, not given.no_group, not given.no_time)


def add_decisions(parser: Parser) -> None:
    add = parser.add_argument_group("answers (at most one rule)").add_argument
    add("--positive", metavar="LABEL", help="The class to find. Default: the rarer of two.")
    add("--threshold", type=float, metavar="P", help="Answer it from this probability up.")
    add("--costs", metavar="MISS:ALARM|FILE", help="Answer at the least expected cost.")
    add("--recall", type=float, metavar="SHARE", help="Find this share of its rows.")
    add("--precision", type=float, metavar="SHARE", help="Be right in this share of its answers.")
    add("--top", type=float, metavar="SHARE", help="Answer it for this share of the rows.")
    add("--coverage", type=float, metavar="SHARE", help="Add sets that hold the truth this often.")
    add = parser.add_argument_group("how the rows were gathered").add_argument
    add("--group", metavar="NAME", help="Rows of one subject stay on one side of every split.")
    add("--time", metavar="NAME", help="Every split trains on the past.")
    add("--no-group", action="store_true", help="Split at random despite an identifier or copies.")
    add("--no-time", action="store_true", help="Split at random despite a time stamp.")
    add("--row-weight", metavar="NAME", help="Weights, in fitting and in scores.")


def aim(given: Namespace) -> DecisionOptions:
    return DecisionOptions(
        **{field.name: getattr(given, field.name) for field in fields(DecisionOptions)}
    )


def add_model_file(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="A model saved by `nearbayes fit`.")


def add_new_rows(parser: Parser) -> None:
    add_model_file(parser)
    add = parser.add_argument
    add("file", metavar="FILE", nargs="?", help="The new rows, or - for standard input.")
    add(
        "--set",
        action="append",
        metavar="NAME=VALUE",
        help="One row, in place of FILE. Repeatable.",
    )
    add_reading(parser)


def new_rows(given: Namespace) -> str | dict[str, str]:
    """The file, or the cells given with --set."""
    if (given.file is None) == (not given.set):
        raise InputError(
            say("Give the new rows either as a FILE (- for standard input) or as --set NAME=VALUE.")
        )
    cells: dict[str, str] = {}
    for pair in given.set or []:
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
    return cells or given.file


def add_models(parser: Parser, default: str) -> None:
    add = parser.add_argument
    add("--model", action="append", metavar="NAME", help=f"{', '.join(KINDS)}. Default: {default}.")
    add(
        "--seed",
        type=whole_number(0),
        default=0,
        metavar="N",
        help="Seeds splits and tuning. Default: 0.",
    )
    for name, kind in KINDS.items():
        group = parser.add_argument_group(f"{name} (without --model, any of these selects it)")
        for flag, metavar, text in kind.options:
            group.add_argument(flag, dest=flag, metavar=metavar, help=text)


def models(given: Namespace, *default: str) -> list[Settings]:
    """Those named by --model, or else those that were given options, or else `default`."""
    named = [
        kind_named(name.strip()).name for entry in given.model or [] for name in entry.split(",")
    ]
    typed = {
        flag: text for flag, text in vars(given).items() if flag[0] == "-" and text is not None
    }
    implied = {
        o.flag: name for name, kind in KINDS.items() for o in kind.options if o.flag in typed
    }
    for flag, name in implied.items():
        if named and name not in named:
            raise InputError(
                say(
                    "{flag} is an option of {name}. Use --model {name}, or drop it.",
                    flag=flag,
                    name=name,
                )
            )
    chosen = named or implied.values() or default
    return [kind.from_options(typed, given.seed) for name, kind in KINDS.items() if name in chosen]


def add_cluster(parser: Parser) -> None:
    add = parser.add_argument_group("cluster (needs the dask extra)").add_argument
    add("--workers", type=whole_number(1), metavar="N", help="Start N on this machine.")
    add("--scheduler", metavar="ADDRESS", help="Join a running cluster.")


def processors(given: Namespace) -> Processors:
    return Processors(given.threads, vars(given).get("workers"), vars(given).get("scheduler"))
