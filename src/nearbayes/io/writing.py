"""Write tables so that a file appears whole or not at all, and text stays text."""

import codecs
import io
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from nearbayes.core import spool
from nearbayes.core.errors import InputError, is_closed_pipe, notify
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say
from nearbayes.io.csv_output import CsvChunk, CsvFormat
from nearbayes.io.excel_cells import excel_rows
from nearbayes.io.retyping import Retyper

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
_MOVED_BYTES = 1 << 22


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    final = Path(os.path.realpath(path))
    if final.is_dir():
        raise InputError(say("Cannot write {path}: it is a folder. Give a file name.", path=path))
    with _explained(path):
        if Path(path).exists() and not Path(path).is_file():
            yield Path(path)  # A device or a pipe, such as /dev/null, must not be replaced.
            return
        # Not in a temporary folder, whose private permissions the file would keep on Windows.
        scratch = final.with_name(f".nearbayes-{secrets.token_hex(8)}{final.suffix}")
        try:
            scratch.touch(0o600 if final.exists() else 0o666, exist_ok=False)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if final.exists():
                scratch.chmod(final.stat().st_mode)
            scratch.replace(final)
        finally:
            with suppress(OSError):
                scratch.unlink()


@contextmanager
def atomic_folder(path: str) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path`, a new or empty one, if the block succeeds."""
    final = Path(os.path.realpath(path))
    scratch = final.with_name(f".nearbayes-{secrets.token_hex(8)}")
    with _explained(path):
        try:
            scratch.mkdir()
            yield scratch
            for unfinished in scratch.glob(".nearbayes-*"):  # of a worker that died
                unfinished.unlink()
            if final.exists():
                final.rmdir()
            scratch.rename(final)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _explained(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_closed_pipe(error):
            raise
        raise InputError(
            say(
                "Cannot write {file}: {error}. Check that its folder exists, has room and can be "
                "written to, and that no other program has the file open.",
                file=path,
                error=error.strerror or error,
            )
        ) from error


def table_suffix(path: str | os.PathLike[str]) -> str:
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


def write_table(
    batches: Iterable[pl.DataFrame],
    path: str | os.PathLike[str],
    *,
    raw: bool = False,
    text: Collection[str] = ("prediction", "prediction_set"),
    parsed: Collection[str] = (),
) -> None:
    """Write one or more batches as CSV, TSV, xlsx or Parquet, by extension. "-" is a CSV pipe.

    In xlsx and Parquet, a column of text that is not in `text` is typed if nothing is lost by
    that. Those in `parsed`, which a model reads as numbers or dates, may lose their spelling.
    """
    require_polars()
    if form := csv_format(path, raw):
        warn_escaped_formulas(write_csv(map(form.chunk, batches), form, path))
        return
    excel = table_suffix(path) == ".xlsx"
    write = _write_workbook if excel else _write_parquet
    retyper = Retyper(text, parsed, excel)
    with atomic_path(path) as scratch:
        beside = scratch.parent if scratch.is_file() else None
        with tempfile.TemporaryDirectory(prefix=".nearbayes-", dir=beside) as folder:
            write(_retyped(batches, retyper, Path(folder)), scratch, Path(folder))


def csv_format(path: str | os.PathLike[str], raw: bool) -> CsvFormat | None:
    """None for a format that is not text."""
    if str(path) == "-":
        return CsvFormat(",", escape_formulas=False)
    separator = _SEPARATORS.get(table_suffix(path))
    return CsvFormat(separator, escape_formulas=not raw) if separator else None


def write_csv(chunks: Iterable[CsvChunk], form: CsvFormat, path: str | os.PathLike[str]) -> int:
    """Returns how many cells were defused."""
    defused = 0

    def under_a_header() -> Iterator[bytes]:
        nonlocal defused
        for number, chunk in enumerate(chunks):
            for part in (chunk,) if number else (form.header(chunk.names), chunk):
                defused += part.defused
                yield part.rows

    if str(path) == "-":
        _write_pipe(under_a_header())
    else:
        with atomic_path(path) as scratch:
            _write_file(under_a_header(), scratch)
    return defused


def warn_escaped_formulas(defused: int) -> None:
    if defused:
        notify(
            say(
                "Cells that a spreadsheet would run as formulas were given a leading apostrophe: "
                "{count}. Use --raw to write them unchanged.",
                count=defused,
            )
        )


def _write_pipe(chunks: Iterable[bytes]) -> None:
    for chunk in chunks:
        with _explained(say("standard output")):
            sys.stdout.flush()
            rest = memoryview(chunk)
            while rest:  # An unbuffered stream may take only a part, and fail at the next.
                rest = rest[sys.stdout.buffer.write(rest) or 0 :]
            sys.stdout.buffer.flush()


def _write_file(chunks: Iterable[bytes], path: Path) -> None:
    """Excel needs a byte-order mark to show Chinese. ASCII goes without, as scripts trip on it."""
    wants_mark = path.is_file()
    with path.open("r+b" if wants_mark else "wb") as stream:
        for chunk in chunks:
            if wants_mark and not chunk.isascii():
                _put_first(codecs.BOM_UTF8, stream)
                wants_mark = False
            stream.write(chunk)


def _put_first(mark: bytes, stream: IO[bytes]) -> None:
    """Move what was written along, within the open file."""
    for end in range(stream.tell(), 0, -_MOVED_BYTES):
        start = stream.seek(max(0, end - _MOVED_BYTES))
        piece = stream.read(end - start)
        stream.seek(start + len(mark))
        stream.write(piece)
    stream.seek(0)
    stream.write(mark)
    stream.seek(0, os.SEEK_END)


def _retyped(
    batches: Iterable[pl.DataFrame], retyper: Retyper, folder: Path
) -> Iterator[pl.DataFrame]:
    """The batches wait on disk, as the last cell of a column may be the one that keeps it text."""
    count = 0
    with tempfile.TemporaryFile(dir=folder) as file:
        for batch in batches:
            retyper.see(batch)
            spool.write_item(batch, file)
            count += 1
        yield from map(retyper.typed, spool.read_items(file, count))


def _write_parquet(batches: Iterable[pl.DataFrame], path: Path, folder: Path) -> None:
    # polars cannot append to a file, but it can stream many into one.
    parts = []
    for number, batch in enumerate(batches):
        with _as_os_error(pl.exceptions.PolarsError):
            batch.write_parquet(part := folder / f"{number}.parquet", compression="lz4")
        parts.append(pl.scan_parquet(part, glob=False))
    with _as_os_error(pl.exceptions.PolarsError):
        pl.concat(parts, how="vertical_relaxed").sink_parquet(path)


@contextmanager
def _as_os_error(wrapper: type[Exception]) -> Iterator[None]:
    """The libraries wrap a full disk in errors of their own."""
    try:
        yield
    except wrapper as error:
        raise OSError(str(error).partition("\n")[0]) from error


def _write_workbook(batches: Iterable[pl.DataFrame], path: Path, folder: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import XlsxWriterException

    settings = {
        "constant_memory": True,
        "tmpdir": str(folder),
        "use_zip64": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    # Zipped in memory: an archive that a full disk cuts short complains again when it is collected.
    packed = io.BytesIO()
    with _as_os_error(XlsxWriterException), Workbook(packed, settings) as workbook:
        sheet, day = workbook.add_worksheet(), workbook.add_format({"num_format": "yyyy-mm-dd"})
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate(_sheet_rows(batches)):
            for column, cell in enumerate(cells):
                if not isinstance(cell, str):
                    sheet.write(row, column, cell, day if type(cell) is date else None)
                elif cell.startswith("<r>"):  # In one piece, older versions take it for markup.
                    sheet.write_rich_string(row, column, "<", "r", cell[2:])
                elif cell:
                    sheet.write_string(row, column, cell)
    path.write_bytes(packed.getbuffer())


def _sheet_rows(batches: Iterable[pl.DataFrame]) -> Iterator[Sequence[Any]]:
    """The header and the rows, unless Excel would cut them short."""
    done = 0
    for batch in batches:
        if 1 + done + batch.height > _EXCEL_ROWS or batch.width > _EXCEL_COLUMNS:
            raise InputError(
                say(
                    "An Excel sheet holds {rows:,} rows of {columns:,} columns, and this table is "
                    "larger. Write it as .csv or .parquet.",
                    rows=_EXCEL_ROWS,
                    columns=_EXCEL_COLUMNS,
                )
            )
        names = batch.columns
        for row, cells in enumerate(chain([names], excel_rows(batch))):
            for name, cell in zip(names, cells, strict=True):
                if isinstance(cell, str) and len(cell) > _EXCEL_CHARACTERS:
                    raise InputError(
                        say(
                            "Row {row}, column {name!r} is longer than the {limit:,} characters of "
                            "an Excel cell. Write the table as .csv or .parquet.",
                            row=done + row,
                            name=name,
                            limit=_EXCEL_CHARACTERS,
                        )
                    )
            if row or not done:
                yield cells
        done += batch.height
