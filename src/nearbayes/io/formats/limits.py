"""Bounds on what is read, far above real use, so that a wrong file is refused and not endured."""

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

MAX_COLUMNS = 50_000
MAX_CELL_CHARACTERS = 131_072  # The csv module's own limit, and four times Excel's.
MAX_LINE_CHARACTERS = 16_000_000
MAX_SHEET_CELLS = 50_000_000
# A compressed file may always unpack to this many bytes, and beyond that to so many times its size.
FREE_UNPACKED_BYTES = 256_000_000
MAX_EXPANSION = 100


def check_columns(count: int, source: str) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            say(
                "{file} has {count:,} columns, and the limit is {limit:,}. "
                "A table needs one row for each case and one column for each measurement.",
                file=source,
                count=count,
                limit=MAX_COLUMNS,
            )
        )


def check_filled_in(rows: int, columns: int, written: int, source: str) -> None:
    """A sparse file is read with all its zeros or blanks, and a small one can have too many."""
    if rows * columns > max(MAX_SHEET_CELLS, 10 * written):
        raise InputError(
            say(
                "{file} is sparse, and its {columns:,} columns fill more than the limit of "
                "{limit:,} cells. Keep fewer columns or rows.",
                file=source,
                columns=columns,
                limit=MAX_SHEET_CELLS,
            )
        )


def check_unpacked(size: int, packed_size: int, source: str) -> None:
    limit = max(FREE_UNPACKED_BYTES, MAX_EXPANSION * packed_size)
    if size > limit:
        raise InputError(
            say(
                "{file} unpacks to more than {limit:,.0f} MB, the limit for a file of its size. "
                "If it really is that large, save it as a plain CSV file and read that.",
                file=source,
                limit=limit / 1e6,
            )
        )


def long_cell(place: str) -> InputError:
    return InputError(
        say(
            "{place}: a cell is longer than the limit of {limit:,} characters. Shorten it. If a "
            "quote there is only text, use --quote none (quote= in Python).",
            place=place,
            limit=MAX_CELL_CHARACTERS,
        )
    )
