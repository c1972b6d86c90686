"""The files of Stata, SPSS and SAS, read by pyreadstat."""

import re
from pathlib import Path
from typing import Any

import polars as pl

from nearbayes.cells.levels import level_text
from nearbayes.cells.names import find_columns
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.io.formats import dates
from nearbayes.io.formats.columnar import ColumnarReader

# The value labels that surveys give to non-response, and the codes that they reserve for it.
_NON_RESPONSE = re.compile(
    r"(?i)refus|declin|missing|unknown|skipped|inapplicable|n[o'’]t know|\bno (?:answer|response)"
    r"|\bnot (?:applic|answer|ask|ascertain|avail|stated|report|in universe)|^(?:dk|n/?a|iap|niu)\b"
    r"|拒绝|拒答|不知道|不清楚|不适用|缺失|未回答|无法回答|不详"
)
_RESERVED_CODE = re.compile(r"9+[5-9]|([678])\1+")


class _ReadstatReader(ColumnarReader):
    READ_FUNCTION: str  # its name in pyreadstat
    TIME_SCALES: dates.TimeScales

    @staticmethod
    def cells_per_byte(path: Path, start: bytes) -> float:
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
        read = getattr(pyreadstat, self.READ_FUNCTION)
        try:
            frame, metadata = read(
                self.path,
                output_format="polars",
                encoding=self.options.encoding,
                disable_datetime_conversion=True,  # It knows few formats, and wraps durations.
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            raise self.unreadable_error(error) from error
        columns = []
        for column in frame:
            value_labels = metadata.variable_value_labels.get(column.name, {})
            display_format = metadata.original_variable_types.get(column.name) or ""
            column = self._apply_value_labels(column, value_labels)
            columns.append(self._apply_time_format(column, display_format))
        return pl.LazyFrame(columns)

    def _apply_value_labels(self, codes: pl.Series, labels: dict[Any, str]) -> pl.Series:
        """The labels replace the codes if every code has one, or if the model knows them."""
        if not labels:
            return codes
        if find_columns(self.hints.number_names, [codes.name]):
            return self._mask_missing_codes(codes, labels)
        values = codes.drop_nulls().unique().to_list()
        model_knows_labels = any(map(self.hints.is_level, labels.values()))
        if not model_knows_labels and not all(value in labels for value in values):
            return self._mask_missing_codes(codes, labels)
        levels = {value: labels.get(value, level_text(value)) for value in values}
        return pl.Series(codes.name, list(map(levels.get, codes)), pl.Categorical)

    def _mask_missing_codes(self, numbers: pl.Series, labels: dict[Any, str]) -> pl.Series:
        if not numbers.dtype.is_numeric():
            return numbers
        is_missing = numbers.cast(pl.Float64).is_in(_missing_codes(labels)).fill_null(False)
        if is_missing.any():
            codes = numbers.filter(is_missing).unique().sort()
            self.notices.append(
                say(
                    "Column {column}: codes that are labelled as no answer were read as blank "
                    "({codes}; {count} in all).",
                    column=numbers.name,
                    codes=", ".join(f"{level_text(code)} {labels[code]!r}" for code in codes),
                    count=is_missing.sum(),
                )
            )
        return numbers.set(is_missing, None)

    def _apply_time_format(self, numbers: pl.Series, display_format: str) -> pl.Series:
        scale = dates.find_scale(display_format, self.TIME_SCALES)
        if scale is None or not numbers.dtype.is_numeric():
            return numbers
        times = dates.numbers_to_times(numbers, scale)
        invalid = numbers.filter(times.is_null()).drop_nulls()
        if len(invalid):
            self.notices.append(
                say(
                    "Column {column}: numbers that are not valid dates were read as blank "
                    "({numbers}; {count} in all).",
                    column=numbers.name,
                    numbers=quoted_list(list(map(level_text, invalid.unique().sort()))),
                    count=len(invalid),
                )
            )
        return times


def _missing_codes(labels: dict[Any, str]) -> list[float]:
    """Judged from the labels alone, so that no row affects another. The ends of a scale stay."""
    labels = {code: label for code, label in labels.items() if not isinstance(code, str)}
    reserved = {code for code in labels if _RESERVED_CODE.fullmatch(level_text(code))}
    highest_valid = max(labels.keys() - reserved, default=0)

    def is_missing(code: float, label: str) -> bool:
        if _NON_RESPONSE.search(label):
            return True
        if level_text(abs(code)) in label:  # as in "99 or older"
            return False
        return (code in reserved and code > highest_valid) or (code < 0 and -code not in labels)

    return [float(code) for code, label in labels.items() if is_missing(code, label)]


class StataReader(_ReadstatReader):
    TITLE = "Stata"
    SIGNATURE = rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"
    SUFFIXES = "dta"
    READ_FUNCTION = "read_dta"
    TIME_SCALES = dates.STATA_SCALES


class SpssReader(_ReadstatReader):
    TITLE = "SPSS"
    SIGNATURE = rb"\$FL[23]@\(#\)"
    SUFFIXES = "sav zsav"
    READ_FUNCTION = "read_sav"
    TIME_SCALES = dates.SPSS_SCALES


class SasReader(_ReadstatReader):
    TITLE = "SAS"
    SIGNATURE = rb"\0{12}\xc2\xea\x81\x60"
    SUFFIXES = "sas7bdat"
    READ_FUNCTION = "read_sas7bdat"
    TIME_SCALES = dates.SAS_SCALES


class SasTransportReader(_ReadstatReader):
    TITLE = "SAS"
    SIGNATURE = rb"HEADER RECORD\*{7}LIB"
    SUFFIXES = "xpt"
    READ_FUNCTION = "read_xport"
    TIME_SCALES = dates.SAS_SCALES
