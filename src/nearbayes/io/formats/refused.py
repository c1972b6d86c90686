"""Formats that people bring and that are not read. Each is refused by its name."""

import re
from collections.abc import Iterator

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.formats.part import Block, Heading, Part

_SIGNATURES = {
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


class Refused(Part):
    SIGNATURE, SUFFIXES = b"|".join(_SIGNATURES.values()), ""

    def open(self) -> Heading:
        raise self._refusal()

    def blocks(self, floats: set[int]) -> Iterator[Block]:
        raise self._refusal()

    def _refusal(self) -> InputError:
        with self.path.open("rb") as stream:
            start = stream.read(512).removeprefix(b"\xef\xbb\xbf")
        return InputError(
            say(
                "{file} is in the {form} format, which is not read. Unpack it, or save the table "
                "as CSV or Parquet from the program that made it.",
                file=self.name,
                form=next(name for name, mark in _SIGNATURES.items() if re.match(mark, start)),
            )
        )
