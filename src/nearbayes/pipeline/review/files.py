"""From a table on disk to its review."""

from dataclasses import replace

import polars as pl

from nearbayes.cells.column import as_text
from nearbayes.core.errors import InputError, notices_collected
from nearbayes.core.messages import say
from nearbayes.io.table import TypedTable
from nearbayes.models.auto.settings import AutoSettings
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.resources import memory_limit
from nearbayes.pipeline.review.checks import Review
from nearbayes.pipeline.review.table import ReviewedTable
from nearbayes.pipeline.training_file import TableFile


def review_file(file: TableFile, min_score: float, threads: int) -> Review:
    """It counts rows from 1."""
    if file.files.size_in_cells * AutoSettings.bytes_per_cell > memory_limit():
        raise InputError(
            say(
                "{file} is too large to review in this computer's memory. Review it in parts.",
                file=file.files.name,
            )
        )
    scan = file.scan()
    table = scan.read_all()

    def written(name: str) -> pl.Series:
        return as_text(table.cells[scan.roles.sources[name]]).alias("")

    y = None
    features = table
    if table.target is not None:
        # This refuses what `fit` would, such as a label that also groups the rows.
        with notices_collected():
            Dataset.of_table(table, file.design, threads).encoded()
        y = table.frame[table.target]
        others = [column for column in table.values if column.name != table.target]
        features = replace(table, values=pl.DataFrame(others), target=None)
    dataset = Dataset.of_table(features, file.design, threads)
    blanks = dataset.schema.blank_texts
    unreadable = {name: _unreadable(table, name, written(name), blanks) for name in table.unparsed}
    given = ReviewedTable.of(dataset, y, file.overrides, written, unreadable, 1, threads)
    return Review.of(given, min_score)


def _unreadable(
    table: TypedTable, name: str, cells: pl.Series, blanks: frozenset[str]
) -> pl.Series:
    """The cells that were read as blank although they are not, and null elsewhere."""
    words = cells.str.strip_chars()
    sentinels = pl.Series(list(blanks)).cast(pl.Float64, strict=False).drop_nulls().to_list()
    is_sentinel = words.cast(pl.Float64, strict=False).is_in(sentinels).fill_null(False)
    is_blank = words.is_in(list(blanks)).fill_null(True) | is_sentinel
    return words.set(table.frame[name].alias("").is_not_null() | is_blank, None)
