"""The list of file formats. To add one, write a subclass of `FileReader` and list it here."""

import codecs
import re
from collections.abc import Iterator

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.formats.arff import ArffReader
from nearbayes.io.formats.base import FileMetadata, FileReader, RawBatch
from nearbayes.io.formats.columnar import ArrowReader, ParquetReader, SqliteReader
from nearbayes.io.formats.delimited import DelimitedReader
from nearbayes.io.formats.json_tables import JsonArraysReader, JsonDocumentReader, JsonLinesReader
from nearbayes.io.formats.labelled_texts import FastTextReader
from nearbayes.io.formats.libsvm import LibsvmReader
from nearbayes.io.formats.statistical import SasReader, SasTransportReader, SpssReader, StataReader
from nearbayes.io.formats.workbook import WorkbookReader

START_BYTES = 1 << 20  # A format is recognised from this many.
_UNSUPPORTED = {
    "R data": rb"RD[XA][23]\n|X\n\0\0\0",
    "MATLAB": rb"MATLAB \d\.\d MAT-file",
    "HDF5": rb"\x89HDF",
    "NumPy": rb"\x93NUMPY",
    "pickle": rb"\x80[\x02-\x05]",
    "PDF": rb"%PDF-\d",
    "Feather 1": rb"FEA1\0",
    "DuckDB": rb"(?s:.{8})DUCK.\0",
    "bzip2": rb"BZh\d1AY&SY",
    "xz": rb"\xfd7zXZ",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "7z": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
    "tar": rb"(?s:.{257})ustar(?:\0|  \0)",
}


class UnsupportedFormat(FileReader):
    """Refuses a format by its name, where it would otherwise fail as delimited text."""

    SIGNATURE = b"|".join(_UNSUPPORTED.values())
    SUFFIXES = ""

    def read_metadata(self) -> FileMetadata:
        raise self._error()

    def batches(self, maybe_numeric: set[int]) -> Iterator[RawBatch]:
        raise self._error()

    def _error(self) -> InputError:
        with self.path.open("rb") as stream:
            start = stream.read(512).removeprefix(codecs.BOM_UTF8)
        title = next(title for title, pattern in _UNSUPPORTED.items() if re.match(pattern, start))
        return InputError(
            say(
                "{file} is in the {form} format, which is not read. Unpack it, or save the table "
                "as CSV or Parquet from the program that made it.",
                file=self.name,
                form=title,
            )
        )


# The first that recognises a file reads it.
READERS: tuple[type[FileReader], ...] = (
    ParquetReader,
    ArrowReader,
    WorkbookReader,
    SqliteReader,
    StataReader,
    SpssReader,
    SasReader,
    SasTransportReader,
    UnsupportedFormat,
    JsonDocumentReader,
    JsonLinesReader,
    JsonArraysReader,
    ArffReader,
    LibsvmReader,
    FastTextReader,
    DelimitedReader,  # any other file
)


def reader_for(start: bytes) -> type[FileReader]:
    start = start.removeprefix(codecs.BOM_UTF8)
    return next(reader for reader in READERS if reader.recognises(start))


def has_table_suffix(name: str) -> bool:
    _, dot, suffix = name.lower().removesuffix(".gz").rpartition(".")
    return bool(dot) and any(suffix in reader.SUFFIXES.split() for reader in READERS)
