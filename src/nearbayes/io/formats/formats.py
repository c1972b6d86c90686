"""The table of file formats. To add one, write a subclass of `Part` and list it here."""

from nearbayes.io.formats.arff import Arff
from nearbayes.io.formats.columnar import Arrow, Parquet
from nearbayes.io.formats.delimited import DelimitedText
from nearbayes.io.formats.json_tables import JsonArrays, JsonDocument, JsonLines
from nearbayes.io.formats.labelled_texts import FastText
from nearbayes.io.formats.libsvm import Libsvm
from nearbayes.io.formats.part import Part
from nearbayes.io.formats.refused import Refused
from nearbayes.io.formats.sqlite import Sqlite
from nearbayes.io.formats.statistical import Sas, SasTransport, Spss, Stata
from nearbayes.io.formats.workbook import Sheet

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
