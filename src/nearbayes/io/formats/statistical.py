"""The files of Stata, SPSS and SAS, read by pyreadstat."""

import re
from pathlib import Path
from typing import Any

import polars as pl

from nearbayes.cells.matching import find_columns, level_text
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.io.formats import calendars
from nearbayes.io.formats.columnar import Columnar

# How surveys label the answers that are no answers, and the codes that they keep for them.
_NO_ANSWER = re.compile(
    r"(?i)refus|declin|missing|unknown|skipped|inapplicable|n[o'’]t know|\bno (?:answer|response)"
    r"|\bnot (?:applic|answer|ask|ascertain|avail|stated|report|in universe)|^(?:dk|n/?a|iap|niu)\b"
    r"|拒绝|拒答|不知道|不清楚|不适用|缺失|未回答|无法回答|不详"
)
_RESERVED_CODE = re.compile(r"9+[5-9]|([678])\1+")


class _Statistical(Columnar):
    READER: str  # pyreadstat's function
    CALENDARS: calendars.Calendars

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
            frame, about = read(
                self.path,
                output_format="polars",
                encoding=self.options.encoding,
                disable_datetime_conversion=True,  # It knows few formats, and wraps durations.
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            raise self.unreadable(error) from error
        labels = about.variable_value_labels
        formats = about.original_variable_types
        columns = (self._decoded(column, labels.get(column.name, {})) for column in frame)
        return pl.LazyFrame([self._dated(c, formats.get(c.name) or "") for c in columns])

    def _decoded(self, codes: pl.Series, labels: dict[Any, str]) -> pl.Series:
        """A column is categories if its every value has a label, or if the model says so."""
        if not labels:
            return codes
        if find_columns(self.expected.numbers, [codes.name]):
            return self._without_missing_codes(codes, labels)
        values = codes.drop_nulls().unique().to_list()
        known = any(map(self.expected.is_level, labels.values()))
        if not known and not all(value in labels for value in values):
            return self._without_missing_codes(codes, labels)
        words = {value: labels.get(value, level_text(value)) for value in values}
        return pl.Series(codes.name, list(map(words.get, codes)), pl.Categorical)

    def _without_missing_codes(self, numbers: pl.Series, labels: dict[Any, str]) -> pl.Series:
        if not numbers.dtype.is_numeric():
            return numbers
        missing = numbers.cast(pl.Float64).is_in(_missing_codes(labels)).fill_null(False)
        if missing.any():
            found = numbers.filter(missing).unique().sort()
            self.notices.append(
                say(
                    "Column {column}: codes that are labelled as no answer were read as blank "
                    "({codes}; {count} in all).",
                    column=numbers.name,
                    codes=", ".join(f"{level_text(code)} {labels[code]!r}" for code in found),
                    count=missing.sum(),
                )
            )
        return numbers.set(missing, None)

    def _dated(self, numbers: pl.Series, display_format: str) -> pl.Series:
        calendar = calendars.calendar_of(display_format, self.CALENDARS)
        if calendar is None or not numbers.dtype.is_numeric():
            return numbers
        times = calendars.read_times(numbers, calendar)
        if len(impossible := numbers.filter(times.is_null()).drop_nulls()):
            self.notices.append(
                say(
                    "Column {column}: numbers that are no possible date were read as blank "
                    "({numbers}; {count} in all).",
                    column=numbers.name,
                    numbers=quoted_list(
                        [level_text(number) for number in impossible.unique().sort()]
                    ),
                    count=len(impossible),
                )
            )
        return times


def _missing_codes(labels: dict[Any, str]) -> list[float]:
    """Told from the labels alone, so that no row sways another. The ends of a scale are kept."""
    labelled = {code: label for code, label in labels.items() if not isinstance(code, str)}
    reserved = {code for code in labelled if _RESERVED_CODE.fullmatch(level_text(code))}
    highest = max(labelled.keys() - reserved, default=0)

    def is_missing(code: float, label: str) -> bool:
        if _NO_ANSWER.search(label):
            return True
        if level_text(abs(code)) in label:  # as in "99 or older"
            return False
        return (code in reserved and code > highest) or (code < 0 and -code not in labelled)

    return [float(code) for code, label in labelled.items() if is_missing(code, label)]


class Stata(_Statistical):
    TITLE, READER, SUFFIXES = "Stata", "read_dta", "dta"
    CALENDARS = calendars.STATA
    SIGNATURE = rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"


class Spss(_Statistical):
    TITLE, READER, SUFFIXES = "SPSS", "read_sav", "sav zsav"
    CALENDARS = calendars.SPSS
    SIGNATURE = rb"\$FL[23]@\(#\)"


class Sas(_Statistical):
    TITLE, READER, SUFFIXES = "SAS", "read_sas7bdat", "sas7bdat"
    CALENDARS = calendars.SAS
    SIGNATURE = rb"\0{12}\xc2\xea\x81\x60"


class SasTransport(_Statistical):
    TITLE, READER, SUFFIXES = "SAS", "read_xport", "xpt"
    CALENDARS = calendars.SAS
    SIGNATURE = rb"HEADER RECORD\*{7}LIB"
