"""Writing safely: a file appears whole or not at all, and never replaces one of the user's own.

A result may replace only an empty file or an earlier output of its kind. Outputs are recognised by
their content, so a copy of one, or one from an older release, is recognised too.
"""

import csv
import filecmp
import os
import re
import secrets
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from nearbayes.core.errors import InputError, is_closed_pipe
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import os_reason

FILLED_COLUMNS = "filled_columns"

_START_BYTES = 1 << 16
_HTML_SIGNATURE = rb"<!DOCTYPE html>\s.*?<title>[^<]*nearbayes</title>"
_SIGNATURES = {
    ".sql": rb"-- [^\n]*written by nearbayes \d",
    ".onnx": rb"\x08.\x12\x09nearbayes",  # the IR version, then the producer's name
    ".html": _HTML_SIGNATURE,
    ".htm": _HTML_SIGNATURE,
}
# A zip file starts with its first member's name, so even a truncated model is recognised.
_MODEL_SIGNATURE = rb"PK\x03\x04.{26}nearbayes\.npy"
_SHARED_STRINGS = "xl/sharedStrings.xml"
_PROPERTIES = "docProps/core.xml"
_XLSXWRITER_YEAR = 1980  # It gives this date to every member of a workbook.
_PREDICTION_COLUMNS = (
    ["prediction", "probability", "flags"],
    ["prediction", "probability", "score", "flags"],
    ["prediction", "lower", "upper", "flags"],
)
_OPTIONAL_COLUMN = re.compile(r"prediction_set|novelty|reason_\d+")
_POINTS_COLUMN = re.compile(
    r"bin_[23]|rows|events|event_rate|woe|mean|rate_.*|shrinkage|redundancy|blank_weight"
    r"|(marginal_)?(points|contribution|log_odds|log_odds_.*)",
    re.DOTALL,
)


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` only if the block succeeds."""
    final = Path(os.path.realpath(path))
    if final.is_dir():
        raise InputError(say("Cannot write {path}: it is a folder. Give a file name.", path=path))
    with write_errors(path):
        if Path(path).exists() and not Path(path).is_file():
            yield Path(path)  # A device or a pipe, such as /dev/null, must not be replaced.
            return
        # Not in a temporary folder, whose private permissions the file would keep on Windows.
        temporary = final.with_name(f".nearbayes-{secrets.token_hex(8)}{final.suffix}")
        try:
            temporary.touch(0o600 if final.exists() else 0o666, exist_ok=False)
            yield temporary
            with temporary.open("rb+") as stream:
                os.fsync(stream.fileno())
            if final.exists():
                temporary.chmod(final.stat().st_mode)
            temporary.replace(final)
        finally:
            with suppress(OSError):
                temporary.unlink()


@contextmanager
def atomic_folder(path: str) -> Iterator[Path]:
    """Yield a temporary folder that becomes `path`, a new or empty one, if the block succeeds."""
    final = Path(os.path.realpath(path))
    temporary = final.with_name(f".nearbayes-{secrets.token_hex(8)}")
    with write_errors(path):
        try:
            temporary.mkdir()
            yield temporary
            for unfinished in temporary.glob(".nearbayes-*"):  # left by a worker that died
                unfinished.unlink()
            if final.exists():
                final.rmdir()
            temporary.rename(final)
        finally:
            shutil.rmtree(temporary, ignore_errors=True)


@contextmanager
def write_errors(path: object) -> Iterator[None]:
    """Turn an `OSError` into an `InputError` that names `path`."""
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
                error=os_reason(error),
            )
        ) from error


def check_replaceable(
    path: str | os.PathLike[str], *, force: bool = False, model: bool = False
) -> None:
    """Raise if writing to `path` would lose a user's file. A `model` may have any extension."""
    if force or is_replaceable(path, model=model):
        return
    if model:
        raise InputError(
            say(
                "{path} is not a model file, so it is not replaced. Choose another name, or use "
                "--force (force=True in Python).",
                path=path,
            )
        )
    raise InputError(
        say(
            "{path} is not an earlier output of nearbayes, or was added to since, so it is not "
            "replaced. Choose another name, or use --force (force=True in Python).",
            path=path,
        )
    )


def is_replaceable(path: str | os.PathLike[str], *, model: bool = False) -> bool:
    file = Path(path)
    if not file.is_file() or not file.stat().st_size:
        return True
    return starts_as_model(_read_start(file)) if model else _is_earlier_output(file)


def are_same_table(first: Path, second: Path) -> bool:
    """Byte for byte, but for the time at which a workbook was made."""
    if not (zipfile.is_zipfile(first) and zipfile.is_zipfile(second)):
        return filecmp.cmp(first, second, shallow=False)
    return _checksums(first) == _checksums(second)


def _checksums(workbook: Path) -> dict[str, tuple[int, int]]:
    with zipfile.ZipFile(workbook) as archive:
        members = [member for member in archive.infolist() if member.filename != _PROPERTIES]
    return {member.filename: (member.CRC, member.file_size) for member in members}


def starts_as_model(start: bytes) -> bool:
    return re.match(_MODEL_SIGNATURE, start, re.DOTALL) is not None


def _read_start(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_START_BYTES)


def _is_earlier_output(file: Path) -> bool:
    suffix = file.suffix.lower()
    if suffix in _SIGNATURES:
        return re.match(_SIGNATURES[suffix], _read_start(file), re.DOTALL) is not None
    try:
        names = _column_names(file, suffix)
    except Exception:  # Each library has errors of its own for a damaged or foreign file.
        return False
    kinds = (_ends_with_predictions, _is_points_table, _lists_matches, _lists_problems, _is_marked)
    return any(is_of_kind(names) for is_of_kind in kinds)


def _lists_problems(names: list[str]) -> bool:
    """Whether the columns are those that `review` writes. One more may hold the user's notes."""
    return names == ["row", "problem", "column", "score", "suggestion", "reason"]


def _is_marked(names: list[str]) -> bool:
    """Whether the last column is the one that `fill --mark` adds."""
    return names[-1:] == [FILLED_COLUMNS]


def _lists_matches(names: list[str]) -> bool:
    """Whether the first and last columns are those that `similar` writes."""
    return names[:4] == ["row", "rank", "match", "distance"] and names[-1] == "differs_in"


def _column_names(file: Path, suffix: str) -> list[str]:
    if suffix == ".parquet":
        with file.open("rb") as stream:
            return list(pl.read_parquet_schema(stream))
    if suffix == ".xlsx":
        return _sheet_header(file)
    with file.open(encoding="utf-8-sig", newline="") as text:
        return next(csv.reader(text, delimiter="\t" if suffix == ".tsv" else ","))


def _sheet_header(file: Path) -> list[str]:
    """Empty for a workbook that another program saved, as it may hold notes, charts or edits."""
    import fastexcel

    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
    # Spreadsheet programs keep a table of shared strings, and other libraries date the members.
    for member in members:
        if member.filename == _SHARED_STRINGS or member.date_time[0] > _XLSXWRITER_YEAR:
            return []
    workbook = fastexcel.read_excel(file)
    if len(workbook.sheet_names) > 1:
        return []
    return workbook.load_sheet(0, n_rows=1, dtypes="string").to_polars().columns


def _ends_with_predictions(names: list[str]) -> bool:
    """Whether the last columns are those that `predict` adds, and no others."""
    if "prediction" not in names:
        return False
    added = names[names.index("prediction") :]
    added = [name for name in added if not _OPTIONAL_COLUMN.fullmatch(name)]
    for columns in _PREDICTION_COLUMNS:
        if added[: len(columns)] == columns:
            class_columns = added[len(columns) :]
            # A single one, such as p_value, is the user's.
            return len(class_columns) != 1 and all(name.startswith("p_") for name in class_columns)
    return False


def _is_points_table(names: list[str]) -> bool:
    figures = names[2:]
    return names[:2] == ["term", "bin"] and all(map(_POINTS_COLUMN.fullmatch, figures or [""]))
