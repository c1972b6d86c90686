"""The command `similar`, and how it prints each query above its matches."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from nearbayes.cells.names import find_columns
from nearbayes.cli import options, terminal
from nearbayes.cli.parsing import Parser, integer_from
from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import layout, say
from nearbayes.io.options import ReadOptions
from nearbayes.io.writing import write_table
from nearbayes.pipeline import storage
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.similar.files import FileSearch, MatchBatch, is_model_file
from nearbayes.pipeline.similar.finder import DIFFERENCES, MATCH_COLUMNS

_CELL_WIDTH = 24
_TEXT_WIDTH = 60  # if there is room
_DIFFERENCES_WIDTH = 40


def add_similar_options(parser: Parser) -> None:
    parser.usage = "%(prog)s TABLE_OR_MODEL [QUERIES | --row N | --set NAME=VALUE ...] [OPTIONS]"
    add = parser.add_argument
    add("file", metavar="TABLE_OR_MODEL", help="The rows to search, or a saved kNN or auto model.")
    add("queries", metavar="QUERIES", nargs="?", help="The rows to search for. Default: each row.")
    add("--row", type=integer_from(1), metavar="N", help="Search for row N only, counting from 1.")
    add(
        "--set",
        action="append",
        metavar="NAME=VALUE",
        help="A cell of one row to search for. Repeatable. Columns not given are skipped.",
    )
    add(
        "-k", type=integer_from(1), default=5, metavar="N", help="List N rows for each. Default: 5."
    )
    add("-o", "--output", metavar="OUT", help="Write a .csv, .tsv, .xlsx or .parquet.")
    options.add_raw(parser)
    add(
        "--encoder",
        metavar="NAME_OR_FOLDER",
        help="Compare texts by this sentence encoder. For a model: where its encoder is.",
    )
    options.add_force(parser)
    group = parser.add_argument_group("columns of a table (all but --target can be repeated)")
    group.add_argument("--target", metavar="NAME", help="Show a column, but do not compare it.")
    options.add_column_choices(group)
    options.add_reading(parser)


def run_similar(args: Namespace) -> None:
    output = None if args.output == "-" else args.output
    if output and args.json:
        raise InputError(say("--json prints to standard output. Drop -o, and redirect it with >."))
    if args.set and (args.queries is not None or args.row is not None):
        raise InputError(say("--set gives the row to search for. Drop QUERIES and --row."))
    if args.file == args.queries == "-":
        raise InputError(say("Standard input cannot hold both the table and the queries."))
    if args.set and is_model_file(args.file):
        options.refuse_file_layout(args)
    options.check_raw(args.raw, output)
    options.check_force(args.force, output)
    if output:
        options.check_output(output, args.file, args.queries, force=args.force)

    queries = options.cells_given(args.set) if args.set else args.queries
    threads = options.processors(args).here.threads
    if is_model_file(args.file):
        search = FileSearch.of_model(_model_as_asked(args, queries), threads)
    else:
        search = FileSearch.of_table(options.table_file(args), threads)
    if queries is None:
        batches = search.among_others(args.row, args.k)
    else:
        batches = search.of_queries(queries, options.read_options(args), args.row, args.k)

    if args.json:
        terminal.show_json_rows(batch.table for batch in batches)
    elif output is None and sys.stdout.isatty():
        _show_matches(batches)
    else:
        _write(batches, search, args.output or "-", args.raw)


def _model_as_asked(args: Namespace, queries: object) -> FittedModel:
    """The saved model, if the options suit one."""
    table_options = {
        "--target": args.target,
        "--ignore": args.ignored,
        "--use": args.use,
        "--categorical": args.categorical,
        "--text": args.text,
        "--numeric": args.numeric,
    }
    for flag, value in table_options.items():
        if value is not None:
            raise InputError(
                say("{flag} is for a table. A model compares the columns it learned.", flag=flag)
            )
    reading = replace(options.read_options(args), categorical=(), numeric=(), ignored=())
    if queries is None and reading != ReadOptions():
        raise InputError(say("No table is read here, so drop the options of the file format."))
    return storage.load(args.file).with_encoder_at(args.encoder)


def _write(batches: Iterable[MatchBatch], search: FileSearch, output: str, raw: bool) -> None:
    n_lines = 0

    def tables() -> Iterator[pl.DataFrame]:
        nonlocal n_lines
        for batch in batches:
            n_lines += batch.table.height
            yield batch.table

    schema = search.finder.schema
    write_table(
        tables(),
        output,
        raw=raw,
        text=[DIFFERENCES, *(column.name for column in schema.category_columns)],
        parsed=[column.name for column in schema.number_columns],
        vectors=[column.name for column in schema.columns if column.kind == "vector"],
    )
    if output != "-":
        progress.remark(say("Wrote {path} (matches: {count:,}).", path=output, count=n_lines))


def _show_matches(batches: Iterable[MatchBatch]) -> None:
    n_hidden = 0
    separator: list[str] = []
    for batch in batches:
        queries = batch.queries()
        names = batch.table.columns[len(MATCH_COLUMNS) : -1]
        in_queries = find_columns(names, queries.columns)
        by_query = batch.table.iter_slices(batch.table.height // queries.height)
        for query, matches in zip(queries.iter_rows(named=True), by_query, strict=True):
            query_cells = [
                query[in_queries[name]] if name in in_queries else None for name in names
            ]
            lines, n_shown = _match_lines(names, query_cells, matches)
            n_hidden = max(n_hidden, len(names) - n_shown)
            terminal.show([*separator, *lines])
            separator = [""]
    if n_hidden:
        terminal.show(
            [say("(Input columns not shown: {count}. A pipe or -o gets all.)", count=n_hidden)]
        )


def _match_lines(
    names: list[str], query: list[object], matches: pl.DataFrame
) -> tuple[list[str], int]:
    """A table with as many of the cells as there is room for, and how many those are."""
    fixed = [
        [say("row"), say("distance"), say("differs most in")],
        [say("query {row}", row=matches["row"][0]), "", ""],
    ]
    cells: list[Sequence[object]] = [names, query]
    for _, _, match, distance, *match_cells, differences in matches.iter_rows():
        listed = layout.clip(differences.replace(";", say(", ")), _DIFFERENCES_WIDTH)
        fixed.append([str(match), layout.number(distance, 3), listed])
        cells.append(match_cells)

    def joined(cell_width: int) -> list[list[str]]:
        return [
            [*start, *(layout.clip("" if cell is None else str(cell), cell_width) for cell in row)]
            for start, row in zip(fixed, cells, strict=True)
        ]

    def fits(rows: list[list[str]]) -> bool:
        return layout.room_after(rows, terminal.width()) >= -len(layout.GAP)

    rows = joined(_TEXT_WIDTH)
    if not fits(rows):
        rows = joined(_CELL_WIDTH)
    sizes = layout.widths(rows)
    n_columns = len(sizes)
    while n_columns > len(fixed[0]) + 1 and not fits([[" " * size for size in sizes[:n_columns]]]):
        n_columns -= 1
    header, *body = (row[:n_columns] for row in rows)
    return layout.table(header, body, "<><"), n_columns - len(fixed[0])
