"""Dates whose format a file declares, so that nothing about them is guessed.

ARFF and JSON give a pattern for text. Stata, SAS and SPSS store numbers with a display format.
"""

import re
from datetime import UTC, datetime
from typing import NamedTuple

import polars as pl

_SECONDS_PER_DAY = 86_400
_SAS_EPOCH = datetime(1960, 1, 1)  # Stata's too
_SPSS_EPOCH = datetime(1582, 10, 14)
_MAX_TWO_DIGIT_YEAR = 2049  # as in `cells.parsing`


class TimeScale(NamedTuple):
    """What a stored number counts, and from when."""

    epoch: datetime | None  # None for a duration
    seconds_per_unit: float = 1
    periods_per_year: int = 0  # if the unit is a week, a month, a quarter or a half-year


# By a pattern for the display format. The first that matches applies.
TimeScales = dict[str, TimeScale]
STATA_SCALES: TimeScales = {
    r"%-?t[cC](?:HH|Hh|hH|hh|MM|mm|SS|ss|[aApP]\.?[mM]|[:._s])+$": TimeScale(None, 0.001),
    r"%-?t[cC]": TimeScale(_SAS_EPOCH, 0.001),
    r"%-?t?d": TimeScale(_SAS_EPOCH, _SECONDS_PER_DAY),
    r"%-?tw": TimeScale(_SAS_EPOCH, periods_per_year=52),
    r"%-?tm": TimeScale(_SAS_EPOCH, periods_per_year=12),
    r"%-?tq": TimeScale(_SAS_EPOCH, periods_per_year=4),
    r"%-?th": TimeScale(_SAS_EPOCH, periods_per_year=2),
}
_WIDTH = r"[\d.]*$"
SAS_SCALES: TimeScales = {
    rf"(?i)(?:TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(?:[BE]|IS)8601(?:T[MZX]|LZ)|NLTIM[A-Z]*){_WIDTH}": (
        TimeScale(None)
    ),
    r"(?i)(?:DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|EURDFDT"
    rf"|(?:[BE]|IS)8601(?:D[NTXZ]|LX)){_WIDTH}": TimeScale(_SAS_EPOCH),
    r"(?i)(?:DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|YEAR|QTRR?|MONTH"
    r"|MONNAME|DAY|DOWNAME|JUL(?:IAN|DAY)|(?:WEEK|WORD)DAT[EX]|WEEKDAY|(?:YY)?WEEK[UVW]|MINGUO"
    rf"|NENGO|NLDATE[A-Z]*|EURDF[A-Z]+|(?:[BE]|IS)8601DA){_WIDTH}": TimeScale(
        _SAS_EPOCH, _SECONDS_PER_DAY
    ),
}
SPSS_SCALES: TimeScales = {
    rf"[DM]?TIME{_WIDTH}": TimeScale(None),
    rf"(?:[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR){_WIDTH}": TimeScale(_SPSS_EPOCH),
}


def find_scale(display_format: str, scales: TimeScales) -> TimeScale | None:
    for pattern, scale in scales.items():
        if re.match(pattern, display_format):
            return scale
    return None


def numbers_to_times(numbers: pl.Series, scale: TimeScale) -> pl.Series:
    """Dates, or durations as text such as 26:00:00. A date outside the years 1 to 9999 is null."""
    numbers = numbers.cast(pl.Float64)
    numbers = numbers.set(~numbers.is_finite().fill_null(False), None)
    if scale.epoch is None:
        durations = [
            None if seconds is None else format_duration(seconds)
            for seconds in numbers * scale.seconds_per_unit
        ]
        return pl.Series(numbers.name, durations, pl.String)
    units = pl.first()
    if scale.periods_per_year:
        dates = _period_starts(units, scale.epoch.year, scale.periods_per_year)
    else:
        dates = _add_seconds(scale.epoch, units * scale.seconds_per_unit)
    times = numbers.to_frame().select(dates.cast(pl.Datetime("us")).alias(numbers.name)).to_series()
    has_times = (times != times.dt.truncate("1d")).any()
    return times if has_times else times.cast(pl.Date)


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds), 3), 60)
    sign = "-" if seconds < 0 else ""
    return f"{sign}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:06.3f}".removesuffix(".000")


def to_iso_dates(cells: pl.Series, pattern: str) -> pl.Series:
    """Rewrite the cells that follow a `strptime` pattern in ISO 8601, and leave the others."""
    rewritten = {cell: _to_iso(cell, pattern) for cell in cells.drop_nulls().unique()}
    return pl.Series(cells.name, [rewritten.get(cell) for cell in cells], pl.String)


def _to_iso(cell: str, pattern: str) -> str:
    try:
        moment = datetime.strptime(cell, pattern)
        if "%y" in pattern and moment.year > _MAX_TWO_DIGIT_YEAR:
            moment = moment.replace(year=moment.year - 100)
        if moment.tzinfo:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError, re.error):
        return cell
    is_time_of_day = not re.search("%[YymbBdj]", pattern)
    return str(moment.time() if is_time_of_day else moment)


def _add_seconds(epoch: datetime, seconds: pl.Expr) -> pl.Expr:
    earliest = (datetime.min - epoch).total_seconds()
    latest = (datetime.max - epoch).total_seconds()
    seconds = pl.when(seconds.is_between(earliest, latest, closed="left")).then(seconds)
    return epoch + pl.duration(milliseconds=(seconds * 1000).round().cast(pl.Int64))


def _period_starts(n_periods: pl.Expr, first_year: int, periods_per_year: int) -> pl.Expr:
    year = first_year + n_periods // periods_per_year
    year = pl.when(year.is_between(1, 9999)).then(year).cast(pl.Int32)
    period = (n_periods % periods_per_year).cast(pl.Int32)
    if periods_per_year == 52:  # Stata's weeks start on the first of January.
        return pl.date(year, 1, 1) + pl.duration(weeks=period)
    return pl.date(year, 1 + period * (12 // periods_per_year), 1)
