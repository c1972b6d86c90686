"""Bounds on what is read, far above real use, so that a wrong file is refused and not endured."""

from nearbayes.errors import InputError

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
            f"{source} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "A table needs one row for each case and one column for each measurement."
        )


def check_unpacked(size: int, packed_size: int, source: str) -> None:
    limit = max(FREE_UNPACKED_BYTES, MAX_EXPANSION * packed_size)
    if size > limit:
        raise InputError(
            f"{source} unpacks to more than {limit / 1e6:,.0f} MB, the limit for a file of its "
            "size. If it really is that large, save it as a plain CSV file and read that."
        )


def long_cell(place: str) -> InputError:
    return InputError(
        f"{place}: a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} characters. "
        "Shorten it, or look there for a quote that is never closed."
    )
