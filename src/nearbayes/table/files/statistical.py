"""The files of Stata, SPSS and SAS, read by pyreadstat."""

from pathlib import Path
from typing import Any

import polars as pl

from nearbayes.errors import InputError
from nearbayes.messages import say
from nearbayes.table.files.columnar import Columnar
from nearbayes.table.matching import find_columns, level_text


class _Statistical(Columnar):
    READER: str  # pyreadstat's function

    @staticmethod
    def cells_a_byte(path: Path, start: bytes) -> float:
        return 0.2

    def scan(self) -> pl.LazyFrame:
        try:
            import pyreadstat
        except ImportError:
            raise InputError(
                say(
                    "{file} is a {form} file. To read it, run: pip install 'nearbayes[stats]'",
                    file=self.name,
                    form=self.TITLE,
                )
            ) from None
        read = getattr(pyreadstat, self.READER)
        try:
            frame, about = read(self.path, output_format="polars", encoding=self.options.encoding)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            raise self.unreadable(error) from error
        labels = about.variable_value_labels
        return pl.LazyFrame([self._decoded(c, labels.get(c.name, {})) for c in frame])

    def _decoded(self, codes: pl.Series, labels: dict[Any, str]) -> pl.Series:
        """A column is categories if its every value has a label, or if the model says so."""
        if not labels:
            return codes
        if find_columns(self.expected.numbers, [codes.name]):
            return codes
        values = codes.drop_nulls().unique().to_list()
        known = any(map(self.expected.is_level, labels.values()))
        if not known and not all(value in labels for value in values):
            return codes
        words = {value: labels.get(value, level_text(value)) for value in values}
        return pl.Series(codes.name, list(map(words.get, codes)), pl.Categorical)


class Stata(_Statistical):
    TITLE, READER, SUFFIXES = "Stata", "read_dta", "dta"
    SIGNATURE = rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"


class Spss(_Statistical):
    TITLE, READER, SUFFIXES = "SPSS", "read_sav", "sav zsav"
    SIGNATURE = rb"\$FL[23]@\(#\)"


class Sas(_Statistical):
    TITLE, READER, SUFFIXES = "SAS", "read_sas7bdat", "sas7bdat"
    SIGNATURE = rb"\0{12}\xc2\xea\x81\x60"


class SasTransport(_Statistical):
    TITLE, READER, SUFFIXES = "SAS", "read_xport", "xpt"
    SIGNATURE = rb"HEADER RECORD\*{7}LIB"
