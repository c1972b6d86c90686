"""Dates and durations that Stata, SAS and SPSS store as numbers, read by their display formats."""

import re
from datetime import datetime
from typing import NamedTuple

import polars as pl

_DAY = 86_400
_SAS_EPOCH = datetime(1960, 1, 1)  # Stata's too
_SPSS_EPOCH = datetime(1582, 10, 14)


class Calendar(NamedTuple):
    epoch: datetime | None  # none for a duration
    seconds: float = 1  # in one unit
    periods: int = 0  # in a year, if the unit is a week, a month, a quarter or a half


# By a pattern for the display format. The first that matches holds.
Calendars = dict[str, Calendar]
STATA: Calendars = {
    r"%-?t[cC](?:HH|Hh|hH|hh|MM|mm|SS|ss|[aApP]\.?[mM]|[:._s])+$": Calendar(None, 0.001),
    r"%-?t[cC]": Calendar(_SAS_EPOCH, 0.001),
    r"%-?t?d": Calendar(_SAS_EPOCH, _DAY),
    r"%-?tw": Calendar(_SAS_EPOCH, periods=52),
    r"%-?tm": Calendar(_SAS_EPOCH, periods=12),
    r"%-?tq": Calendar(_SAS_EPOCH, periods=4),
    r"%-?th": Calendar(_SAS_EPOCH, periods=2),
}
_WIDTH = r"[\d.]*$"
SAS: Calendars = {
    rf"(?i)(?:TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(?:[BE]|IS)8601(?:T[MZX]|LZ)|NLTIM[A-Z]*){_WIDTH}": (
        Calendar(None)
    ),
    r"(?i)(?:DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|EURDFDT"
    rf"|(?:[BE]|IS)8601(?:D[NTXZ]|LX)){_WIDTH}": Calendar(_SAS_EPOCH),
    r"(?i)(?:DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|YEAR|QTRR?|MONTH"
    r"|MONNAME|DAY|DOWNAME|JUL(?:IAN|DAY)|(?:WEEK|WORD)DAT[EX]|WEEKDAY|(?:YY)?WEEK[UVW]|MINGUO"
    rf"|NENGO|NLDATE[A-Z]*|EURDF[A-Z]+|(?:[BE]|IS)8601DA){_WIDTH}": Calendar(_SAS_EPOCH, _DAY),
}
SPSS: Calendars = {
    rf"[DM]?TIME{_WIDTH}": Calendar(None),
    rf"(?:[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR){_WIDTH}": Calendar(_SPSS_EPOCH),
}


def calendar_of(display_format: str, calendars: Calendars) -> Calendar | None:
    return next((c for form, c in calendars.items() if re.match(form, display_format)), None)


def read_times(numbers: pl.Series, calendar: Calendar) -> pl.Series:
    """Dates, or durations as 26:00:00. A date outside the years 1 to 9999 is null."""
    numbers = numbers.cast(pl.Float64)
    numbers = numbers.set(~numbers.is_finite().fill_null(False), None)
    if calendar.epoch is None:
        seconds = numbers * calendar.seconds
        return pl.Series(numbers.name, [s if s is None else clock(s) for s in seconds], pl.String)
    count = pl.first()
    if calendar.periods:
        dates = _starts_of_periods(count, calendar.epoch.year, calendar.periods)
    else:
        dates = _after(calendar.epoch, count * calendar.seconds)
    times = numbers.to_frame().select(dates.cast(pl.Datetime("us")).alias(numbers.name)).to_series()
    return times if (times != times.dt.truncate("1d")).any() else times.cast(pl.Date)


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds), 3), 60)
    sign = "-" if seconds < 0 else ""
    return f"{sign}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:06.3f}".removesuffix(".000")


def _after(epoch: datetime, seconds: pl.Expr) -> pl.Expr:
    first = (datetime.min - epoch).total_seconds()
    last = (datetime.max - epoch).total_seconds()
    seconds = pl.when(seconds.is_between(first, last, closed="left")).then(seconds)
    return epoch + pl.duration(milliseconds=(seconds * 1000).round().cast(pl.Int64))


def _starts_of_periods(count: pl.Expr, first_year: int, periods: int) -> pl.Expr:
    year = first_year + count // periods
    year = pl.when(year.is_between(1, 9999)).then(year).cast(pl.Int32)
    period = (count % periods).cast(pl.Int32)
    if periods == 52:  # Stata's weeks start on the first of January.
        return pl.date(year, 1, 1) + pl.duration(weeks=period)
    return pl.date(year, 1 + period * (12 // periods), 1)
