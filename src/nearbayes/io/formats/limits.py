"""Limits on what is read. Far above real use, they stop a wrong file from filling memory."""

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

MAX_COLUMNS = 50_000
MAX_CELL_CHARACTERS = 131_072  # The csv module's own limit, and four times Excel's.
MAX_LINE_CHARACTERS = 16_000_000
MAX_SHEET_CELLS = 50_000_000
# A compressed file may always unpack to this many bytes, and beyond that to so many times its size.
FREE_UNPACKED_BYTES = 256_000_000
MAX_EXPANSION = 100


def check_columns(count: int, file: str) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            say(
                "{file} has {count:,} columns, and the limit is {limit:,}. "
                "A table needs one row for each case and one column for each measurement.",
                file=file,
                count=count,
                limit=MAX_COLUMNS,
            )
        )


def check_dense_size(n_rows: int, n_columns: int, n_values: int, file: str) -> None:
    """A sparse file is read as a dense table, which can be huge even if the file is small."""
    if n_rows * n_columns > max(MAX_SHEET_CELLS, 10 * n_values):
        raise InputError(
            say(
                "{file} is sparse, and its {columns:,} columns fill more than the limit of "
                "{limit:,} cells. Keep fewer columns or rows.",
                file=file,
                columns=n_columns,
                limit=MAX_SHEET_CELLS,
            )
        )


def check_unpacked(size: int, packed_size: int, file: str) -> None:
    limit = max(FREE_UNPACKED_BYTES, MAX_EXPANSION * packed_size)
    if size > limit:
        raise InputError(
            say(
                "{file} unpacks to more than {limit:,.0f} MB, the limit for a file of its size. "
                "If it really is that large, save it as a plain CSV file and read that.",
                file=file,
                limit=limit / 1e6,
            )
        )


def long_cell_error(location: str) -> InputError:
    return InputError(
        say(
            "{place}: a cell is longer than the limit of {limit:,} characters. Shorten it. If a "
            "quote there is only text, use --quote none (quote= in Python).",
            place=location,
            limit=MAX_CELL_CHARACTERS,
        )
    )
