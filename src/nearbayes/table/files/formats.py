"""The table of file formats. To add one, write a subclass of `Part` and list it here."""

import re

from nearbayes.table.files.columnar import JsonLines, Parquet
from nearbayes.table.files.delimited import DelimitedText
from nearbayes.table.files.part import Part
from nearbayes.table.files.workbook import Sheet

# The first whose signature fits is taken, and any file fits the last.
FORMATS: tuple[type[Part], ...] = (Parquet, JsonLines, Sheet, DelimitedText)
START_BYTES = 1 << 20


def format_of(start: bytes) -> type[Part]:
    """Told from a file's first `START_BYTES`."""
    start = start.removeprefix(b"\xef\xbb\xbf")
    return next(form for form in FORMATS if re.match(form.SIGNATURE, start))
