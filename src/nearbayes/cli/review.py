"""The command `review`, and how it prints its list."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser
from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import layout, say
from nearbayes.io.overwriting import atomic_path
from nearbayes.io.writing import write_table
from nearbayes.pipeline.review.checks import Review, problem_titles, refuse_target_options
from nearbayes.pipeline.review.entries import MIN_SCORE, checked_min_score, listed_rows
from nearbayes.pipeline.review.files import review_file

_PAGE_SUFFIXES = (".html", ".htm")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
_MAX_PRINTED = 30
_MAX_WIDTH = 100
_NAME_WIDTH = 40
_INDENT = " " * len("0.00  ")


def add_review_options(parser: Parser) -> None:
    parser.usage = "%(prog)s FILE [--target NAME] [-o OUT] [OPTIONS]"
    add = parser.add_argument
    add("file", metavar="FILE", help="A table, a folder of parts, or - for standard input.")
    add("-o", "--output", metavar="OUT", help="Write a .csv, .tsv, .xlsx, .parquet or .html.")
    add(
        "--min-score",
        type=float,
        default=MIN_SCORE,
        metavar="SCORE",
        help=f"List what scores at least this, from 0 to 1. Default: {MIN_SCORE}.",
    )
    options.add_raw(parser)
    add("--encoder", metavar="NAME_OR_FOLDER", help="Also read texts with this sentence encoder.")
    options.add_force(parser)
    options.add_design(parser)
    group = parser.add_argument_group("columns (all but --target and --task can be repeated)")
    add = group.add_argument
    add("--target", metavar="NAME", help="The column of labels to check. Default: none.")
    add(
        "--task",
        metavar="classify|regress",
        help="Whether the target holds classes or numbers. Default: by its values.",
    )
    options.add_column_choices(group)
    options.add_reading(parser)


def run_review(args: Namespace) -> None:
    _check_options(args)
    threads = options.processors(args).here.threads
    review = review_file(options.table_file(args), checked_min_score(args.min_score), threads)
    if args.output:
        _write(review, args)
    if args.json:
        terminal.show_json(_as_dict(review))
    elif args.output != "-":
        width = min(terminal.width(), _MAX_WIDTH)
        terminal.show(_summary_lines(review, width))
        if not args.output:
            terminal.show(_entry_lines(review, width))


def _check_options(args: Namespace) -> None:
    if args.target is None:
        refuse_target_options(args.task, args.encoder)
    options.check_raw(args.raw, args.output)
    options.check_force(args.force, args.output)
    if args.output == "-" and args.json:
        raise InputError(say("--json prints to standard output. Drop -o, and redirect it with >."))
    if args.output in (None, "-"):
        return
    if Path(args.output).suffix.lower() not in _PAGE_SUFFIXES + _TABLE_SUFFIXES:
        raise InputError(
            say(
                "Cannot tell which format {path} should have. End its name with .csv, .tsv, .xlsx, "
                ".parquet or .html.",
                path=args.output,
            )
        )
    options.check_output(args.output, args.file, force=args.force)


def _write(review: Review, args: Namespace) -> None:
    if Path(args.output).suffix.lower() in _PAGE_SUFFIXES:
        from nearbayes.evaluation.evaluate import title_of
        from nearbayes.evaluation.report.review_page import render_review_page

        with atomic_path(args.output) as scratch:
            scratch.write_text(render_review_page(review, title_of(args.file)), "utf-8")
    else:
        text = ("problem", "column", "suggestion", "reason")
        write_table([review.entries], args.output, raw=args.raw, text=text)
    if args.output != "-":
        progress.remark(say("Saved to {path}.", path=args.output))


def _as_dict(review: Review) -> dict[str, object]:
    return {
        "rows": len(review.table.examples),
        "target": review.table.schema.target,
        "likely_faults": review.n_likely,
        "notes": review.shown_notes,
        "entries": review.entries.to_dicts(),
    }


def _summary_lines(review: Review, width: int) -> Iterator[str]:
    yield from map(layout.Bold, layout.wrap(review.headline, width))
    counts = [f"{title} {count:,}" for title, count in review.counts.items() if count]
    if counts:
        yield from layout.wrap(say("Entries: {counts}.", counts=say(", ").join(counts)), width)
    yield from layout.wrap_each(review.shown_notes, width)


def _entry_lines(review: Review, width: int) -> Iterator[str]:
    folded_entries = review.folded_entries()
    titles = problem_titles()
    for entry, rows in folded_entries[:_MAX_PRINTED]:
        place = [
            listed_rows(rows),
            titles[entry.problem],
            layout.clip(entry.column or "", _NAME_WIDTH),
        ]
        heading = (
            f"{' · '.join(filter(None, place))} → {layout.clip(entry.suggestion, _NAME_WIDTH)}"
        )
        first, *others = layout.wrap(heading, width - len(_INDENT))
        yield ""
        yield layout.Bold(f"{entry.score:.2f}  {first}")
        yield from (layout.Bold(_INDENT + line) for line in others)
        yield from (_INDENT + line for line in layout.wrap(entry.reason, width - len(_INDENT)))
    if n_hidden := sum(len(folded.rows) for folded in folded_entries[_MAX_PRINTED:]):
        yield ""
        yield say("{count:,} more: -o OUT.csv or --json has all.", count=n_hidden)
