"""Which existing files a result may replace: an empty one, or an earlier output of its kind.

Outputs are recognised by their content, so a copy of one, or one from an older release, is too.
"""

import csv
import os
import re
import zipfile
from pathlib import Path

import polars as pl

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

_START_BYTES = 1 << 16
_PAGE = rb"<!DOCTYPE html>\s.*?<title>[^<]*nearbayes</title>"
_SIGNATURES = {
    ".sql": rb"-- [^\n]*written by nearbayes \d",
    ".onnx": rb"\x08.\x12\x09nearbayes",  # the IR version, then the producer's name
    ".html": _PAGE,
    ".htm": _PAGE,
}
# A zip file starts with its first member's name, so even a truncated model is known as one.
_MODEL = rb"PK\x03\x04.{26}nearbayes\.npy"
_SHARED_STRINGS = "xl/sharedStrings.xml"
_UNDATED = 1980  # the year that XlsxWriter gives each part of a workbook
_ANSWERS = ["prediction", "probability", "flags"]
_OPTIONAL_ANSWERS = ("prediction_set", "novelty")


def check_replaceable(
    path: str | os.PathLike[str], *, force: bool = False, model: bool = False
) -> None:
    """Raise if writing to `path` would lose a user's file. A `model` may have any name."""
    file = Path(path)
    if force or not file.is_file() or not file.stat().st_size:
        return
    if model and not starts_as_model(_start(file)):
        raise InputError(
            say(
                "{path} is not a model file, so it is not replaced. Choose another name, or use "
                "--force (force=True in Python).",
                path=path,
            )
        )
    if not model and not _is_earlier_output(file):
        raise InputError(
            say(
                "{path} is not an earlier output of nearbayes, or was added to since, so it is not "
                "replaced. Choose another name, or use --force (force=True in Python).",
                path=path,
            )
        )


def starts_as_model(start: bytes) -> bool:
    return re.match(_MODEL, start, re.DOTALL) is not None


def _start(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_START_BYTES)


def _is_earlier_output(file: Path) -> bool:
    suffix = file.suffix.lower()
    if suffix in _SIGNATURES:
        return re.match(_SIGNATURES[suffix], _start(file), re.DOTALL) is not None
    try:
        return _ends_with_answers(_column_names(file, suffix))
    except Exception:  # Each library has errors of its own for a damaged or foreign file.
        return False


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
        parts = archive.infolist()
    # Spreadsheet programs keep a table of shared strings, and other libraries date the parts.
    if any(part.filename == _SHARED_STRINGS or part.date_time[0] > _UNDATED for part in parts):
        return []
    workbook = fastexcel.read_excel(file)
    if len(workbook.sheet_names) > 1:
        return []
    return workbook.load_sheet(0, n_rows=1, dtypes="string").to_polars().columns


def _ends_with_answers(names: list[str]) -> bool:
    if _ANSWERS[0] not in names:
        return False
    added = names[names.index(_ANSWERS[0]) :]
    by_class = [name for name in added[len(_ANSWERS) :] if name not in _OPTIONAL_ANSWERS]
    return (
        added[: len(_ANSWERS)] == _ANSWERS
        and len(by_class) != 1  # A lone p_value is the user's.
        and all(name.startswith("p_") for name in by_class)
    )
