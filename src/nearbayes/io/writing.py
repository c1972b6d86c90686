"""Write a table as CSV, TSV, xlsx or Parquet, without changing the meaning of any cell."""

import io
import math
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from nearbayes.core import spool
from nearbayes.core.errors import InputError
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say
from nearbayes.io.csv_output import CsvFormat, warn_escaped_formulas, write_csv
from nearbayes.io.output_types import EXCEL_DIGITS, OutputTypes
from nearbayes.io.overwriting import atomic_path

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_EXCEL_ROWS = 1_048_576
_EXCEL_COLUMNS = 16_384
_EXCEL_CHARACTERS = 32_767
_EXCEL_FIRST_YEAR = 1900
_MEASURED_ROWS = 200  # to set the widths of the columns
_MIN_COLUMN_WIDTH = 10
_MAX_COLUMN_WIDTH = 60
_NANOSECONDS_PER_MILLISECOND = 1_000_000


def write_table(
    batches: Iterable[pl.DataFrame],
    path: str | os.PathLike[str],
    *,
    raw: bool = False,
    text: Collection[str] = ("prediction", "prediction_set"),
    parsed: Collection[str] = (),
    vectors: Collection[str] = (),
) -> None:
    """Write one or more batches in the format of the path's extension. "-" is CSV to a pipe.

    `raw` turns off formula escaping. `text`, `parsed` and `vectors` are as in `OutputTypes`.
    """
    require_polars()
    if text_format := csv_format(path, raw):
        n_escaped = write_csv(map(text_format.chunk, batches), text_format, path)
        warn_escaped_formulas(n_escaped)
        return
    is_excel = table_suffix(path) == ".xlsx"
    write = _write_workbook if is_excel else _write_parquet
    types = OutputTypes(text, parsed, is_excel, vectors)
    with atomic_path(path) as temporary:
        # Working files go on the same disk as the result, unless that is a device.
        parent = temporary.parent if temporary.is_file() else None
        with tempfile.TemporaryDirectory(prefix=".nearbayes-", dir=parent) as folder:
            write(_with_types(batches, types, Path(folder)), temporary, Path(folder))


def table_suffix(path: str | os.PathLike[str]) -> str:
    """The extension, which must be that of a supported format."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*_SEPARATORS, ".xlsx", ".parquet"):
        raise InputError(
            say(
                "Cannot tell which format {path} should have. End its name with .csv, .tsv, .xlsx "
                "or .parquet.",
                path=path,
            )
        )
    return suffix


def csv_format(path: str | os.PathLike[str], raw: bool) -> CsvFormat | None:
    """None for xlsx and Parquet."""
    if str(path) == "-":
        return CsvFormat(",", escape_formulas=False)
    separator = _SEPARATORS.get(table_suffix(path))
    return CsvFormat(separator, escape_formulas=not raw) if separator else None


def _with_types(
    batches: Iterable[pl.DataFrame], types: OutputTypes, folder: Path
) -> Iterator[pl.DataFrame]:
    """The batches wait on disk, as the last cell of a column may be the one that keeps it text."""
    n_batches = 0
    with tempfile.TemporaryFile(dir=folder) as file:
        for batch in batches:
            types.observe(batch)
            spool.write_item(batch, file)
            n_batches += 1
        yield from map(types.convert, spool.read_items(file, n_batches))


@contextmanager
def _as_os_error(library_error: type[Exception]) -> Iterator[None]:
    """The libraries wrap a full disk in errors of their own."""
    try:
        yield
    except library_error as error:
        raise OSError(str(error).partition("\n")[0]) from error


def _write_parquet(batches: Iterable[pl.DataFrame], path: Path, folder: Path) -> None:
    # polars cannot append to a file, but it can stream many files into one.
    parts = []
    for index, batch in enumerate(batches):
        part = folder / f"{index}.parquet"
        with _as_os_error(pl.exceptions.PolarsError):
            batch.write_parquet(part, compression="lz4")
        parts.append(pl.scan_parquet(part, glob=False))
    with _as_os_error(pl.exceptions.PolarsError):
        pl.concat(parts, how="vertical_relaxed").sink_parquet(path)


def _write_workbook(batches: Iterable[pl.DataFrame], path: Path, folder: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import XlsxWriterException

    settings = {
        "constant_memory": True,
        "tmpdir": str(folder),
        "use_zip64": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    # Zipped in memory, since an archive that a full disk cuts short raises again when collected.
    archive = io.BytesIO()
    workbook = Workbook(archive, settings)
    sheet = workbook.add_worksheet()
    # A full disk would leave the sheet's temporary file open, to fail again when collected.
    with _as_os_error(XlsxWriterException), sheet.row_data_fh, workbook:
        sheet.freeze_panes(1, 0)
        date_format = workbook.add_format({"num_format": "yyyy-mm-dd"})
        rows = _sheet_rows(batches)
        first_rows = list(islice(rows, _MEASURED_ROWS))
        for column, top_cells in enumerate(zip(*first_rows, strict=True)):
            sheet.set_column(column, column, _column_width(top_cells))
        for row, cells in enumerate(chain(first_rows, rows)):
            for column, cell in enumerate(cells):
                if not isinstance(cell, str):
                    sheet.write(row, column, cell, date_format if type(cell) is date else None)
                elif cell.startswith("<r>"):  # In one piece, older versions take it for markup.
                    sheet.write_rich_string(row, column, "<", "r", cell[2:])
                elif cell:
                    sheet.write_string(row, column, cell)
    path.write_bytes(archive.getbuffer())


def _column_width(cells: Sequence[Any]) -> int:
    """In characters. Excel cuts text short in a narrow column, and shows a date as ####."""
    from rich.cells import cell_len

    widths = [cell_len(str(cell)) for cell in cells if isinstance(cell, str | date)]
    return min(max(_MIN_COLUMN_WIDTH, max(widths) + 2), _MAX_COLUMN_WIDTH)


def _sheet_rows(batches: Iterable[pl.DataFrame]) -> Iterator[Sequence[Any]]:
    """The header and then the rows. Raises where Excel would truncate them."""
    n_rows = 0
    for index, batch in enumerate(batches):
        if 1 + n_rows + batch.height > _EXCEL_ROWS or batch.width > _EXCEL_COLUMNS:
            raise InputError(
                say(
                    "An Excel sheet holds {rows:,} rows of {columns:,} columns, and this table is "
                    "larger. Write it as .csv or .parquet.",
                    rows=_EXCEL_ROWS,
                    columns=_EXCEL_COLUMNS,
                )
            )
        names = batch.columns
        if index == 0:
            _check_cell_lengths(names, names, 0)
            yield names
        for cells in zip(*map(_excel_cells, batch), strict=True):
            n_rows += 1
            _check_cell_lengths(cells, names, n_rows)
            yield cells


def _check_cell_lengths(cells: Sequence[Any], names: list[str], row: int) -> None:
    for name, cell in zip(names, cells, strict=True):
        if isinstance(cell, str) and len(cell) > _EXCEL_CHARACTERS:
            raise InputError(
                say(
                    "Row {row}, column {name!r} is longer than the {limit:,} characters of "
                    "an Excel cell. Write the table as .csv or .parquet.",
                    row=row,
                    name=name,
                    limit=_EXCEL_CHARACTERS,
                )
            )


def _excel_cells(column: pl.Series) -> list[Any]:
    """A column's values. Those that Excel cannot hold exactly become text."""
    column = column.alias("")
    if column.dtype == pl.Float32:  # Cast directly, 0.1 would be 0.10000000149.
        column = column.cast(pl.String).cast(pl.Float64)
    if isinstance(column.dtype, pl.Datetime):
        is_too_fine = column.dt.nanosecond() % _NANOSECONDS_PER_MILLISECOND > 0
        if column.dtype.time_zone or is_too_fine.any():
            column = column.dt.to_string("iso:strict")
    return [cell if _fits_excel(cell) else str(cell) for cell in column.to_list()]


def _fits_excel(cell: Any) -> bool:
    if isinstance(cell, float):
        return math.isfinite(cell)
    if isinstance(cell, int):
        return abs(cell) < 10**EXCEL_DIGITS
    if isinstance(cell, Decimal):
        return Decimal(f"{float(cell):.{EXCEL_DIGITS}g}") == cell
    if isinstance(cell, date):
        return cell.year >= _EXCEL_FIRST_YEAR
    return not isinstance(cell, time | timedelta)  # The sheet's date format would add a day.
