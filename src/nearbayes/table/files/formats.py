"""The table of file formats. To add one, write a subclass of `Part` and list it here."""

from nearbayes.table.files.arff import Arff
from nearbayes.table.files.columnar import Arrow, Parquet
from nearbayes.table.files.delimited import DelimitedText
from nearbayes.table.files.json_tables import JsonArrays, JsonDocument, JsonLines
from nearbayes.table.files.labelled_texts import FastText
from nearbayes.table.files.libsvm import Libsvm
from nearbayes.table.files.part import Part
from nearbayes.table.files.refused import Refused
from nearbayes.table.files.sqlite import Sqlite
from nearbayes.table.files.statistical import Sas, SasTransport, Spss, Stata
from nearbayes.table.files.workbook import Sheet

# The first that recognises a file reads it.
FORMATS: tuple[type[Part], ...] = (
    Parquet,
    Arrow,
    Sheet,
    Sqlite,
    Stata,
    Spss,
    Sas,
    SasTransport,
    Refused,
    JsonDocument,
    JsonLines,
    JsonArrays,
    Arff,
    Libsvm,
    FastText,
    DelimitedText,  # any other file
)
START_BYTES = 1 << 20


def format_of(start: bytes) -> type[Part]:
    """Told from a file's first `START_BYTES`."""
    start = start.removeprefix(b"\xef\xbb\xbf")
    return next(form for form in FORMATS if form.recognises(start))


def has_table_suffix(name: str) -> bool:
    _, dot, suffix = name.lower().removesuffix(".gz").rpartition(".")
    return bool(dot) and any(suffix in form.SUFFIXES.split() for form in FORMATS)
