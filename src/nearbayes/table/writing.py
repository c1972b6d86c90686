"""Write tables so that a file appears whole or not at all, and text stays text."""

import codecs
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from nearbayes.errors import InputError, notify
from nearbayes.messages import say

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
_FORMULA = r"^\s*[-+=@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^\s*(?:[-+]?\p{Sc}?[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)? ?[%\p{Sc}]?|[-+=@＝＋－＠])?\s*$"


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    final = Path(os.path.realpath(path))
    if final.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
    try:
        if Path(path).exists() and not Path(path).is_file():
            yield Path(path)  # A device or a pipe, such as /dev/null, must not be replaced.
            return
        with tempfile.TemporaryDirectory(prefix=".nearbayes-", dir=final.parent) as folder:
            scratch = Path(folder) / final.name
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if final.exists():
                scratch.chmod(final.stat().st_mode)
            scratch.replace(final)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Check that its folder exists, "
            "has room and can be written to, and that no other program has the file open."
        ) from error


def write_table(
    batches: Iterable[pl.DataFrame], path: str | os.PathLike[str], *, raw: bool = False
) -> None:
    """Write one or more batches as CSV, TSV, xlsx or Parquet, by extension. "-" is a CSV pipe."""
    if str(path) == "-":
        sys.stdout.flush()
        _write_delimited(batches, sys.stdout.buffer, ",")
        return
    suffix = Path(path).suffix.lower()
    if suffix not in (*_SEPARATORS, ".xlsx", ".parquet"):
        raise InputError(
            f"Cannot tell which format {path} should have. "
            "End its name with .csv, .tsv, .xlsx or .parquet."
        )
    with atomic_path(path) as scratch:
        if suffix == ".xlsx":
            _write_workbook(batches, scratch)
        elif suffix == ".parquet":
            _write_parquet(batches, scratch)
        else:
            with scratch.open("wb") as stream:
                _write_delimited(batches if raw else _defused(batches), stream, _SEPARATORS[suffix])
            _mark_as_utf8(scratch)


def _write_delimited(batches: Iterable[pl.DataFrame], stream: BinaryIO, separator: str) -> None:
    for number, batch in enumerate(batches):
        # Quoted empty strings would read as "" in tools that do not expect them.
        batch = batch.with_columns(pl.col(pl.String).replace("", None))
        stream.write(batch.write_csv(separator=separator, include_header=number == 0).encode())
    stream.flush()


def _mark_as_utf8(path: Path) -> None:
    """Excel needs a byte-order mark to show Chinese. ASCII goes without, as scripts trip on it."""
    with path.open("rb") as stream:
        if all(chunk.isascii() for chunk in iter(lambda: stream.read(1 << 20), b"")):
            return
        stream.seek(0)
        with atomic_path(path) as marked, marked.open("wb") as copy:
            copy.write(codecs.BOM_UTF8)
            shutil.copyfileobj(stream, copy)


def _defused(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Put an apostrophe before each cell or name that a spreadsheet would run as a formula."""
    count = 0

    def defuse(text: pl.Series) -> pl.Series:
        nonlocal count
        text = text.alias("")
        risky = (text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)).fill_null(False)
        count += int(risky.sum())
        return ("'" + text).zip_with(risky, text) if risky.any() else text

    names: list[str] = []
    for batch in batches:
        names = names or defuse(pl.Series(batch.columns)).to_list()
        columns = [defuse(column) if column.dtype == pl.String else column for column in batch]
        yield pl.DataFrame(dict(zip(names, columns, strict=True)))
    if count:
        notify(
            say(
                "Cells that a spreadsheet would run as formulas were given a leading apostrophe: "
                "{count}. Use --raw to write them unchanged.",
                count=count,
            )
        )


def _write_parquet(batches: Iterable[pl.DataFrame], path: Path) -> None:
    # polars cannot append to a file, but it can stream many into one.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        parts = []
        for number, batch in enumerate(batches):
            batch.write_parquet(part := Path(folder) / f"{number}.parquet", compression="lz4")
            parts.append(pl.scan_parquet(part, glob=False))
        pl.concat(parts, how="vertical_relaxed").sink_parquet(path)


def _write_workbook(batches: Iterable[pl.DataFrame], path: Path) -> None:
    from xlsxwriter import Workbook

    settings = {
        "constant_memory": True,
        "tmpdir": str(path.parent),
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    with path.open("wb") as stream, Workbook(stream, settings) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        row = 0
        for batch in batches:
            if max(row, 1) + batch.height > _EXCEL_ROWS or batch.width > _EXCEL_COLUMNS:
                raise InputError(
                    f"An Excel sheet holds {_EXCEL_ROWS:,} rows of {_EXCEL_COLUMNS:,} columns, and "
                    "this table is larger. Write it as .csv or .parquet."
                )
            for cells in chain([] if row else [batch.columns], batch.iter_rows()):
                for column, cell in enumerate(cells):
                    if not isinstance(cell, str):
                        # Excel keeps 15 digits, so a longer whole number goes in as text.
                        long = isinstance(cell, int) and abs(cell) >= 10**15
                        sheet.write(row, column, str(cell) if long else cell)
                    elif len(cell) > _EXCEL_CHARACTERS:
                        raise InputError(
                            f"Row {row}, column {batch.columns[column]!r} is longer than the "
                            f"{_EXCEL_CHARACTERS:,} characters of an Excel cell. "
                            "Write the table as .csv or .parquet."
                        )
                    elif cell:
                        sheet.write_string(row, column, cell)
                row += 1
