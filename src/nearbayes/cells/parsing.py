"""Parsers of numbers and dates as people write them. Each maps trimmed text to values or nulls.

The exported page repeats these steps in `pipeline/export/page/cells.js`, with the same patterns.
"""

import re
import unicodedata
from collections.abc import Callable
from datetime import date

import polars as pl

FULL_WIDTH = "０１２３４５６７８９．。，％＋－（）／：＄￥￡＜＞＝−–’\u00a0\u202f\u2009\u3000"
HALF_WIDTH = "0123456789..,%+-()/:$¥£<>=--'    "

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CNY|RMB|JPY|CHF|元)"
WITH_CURRENCY = rf"^([-+(]?) ?{_CURRENCY} ?| ?{_CURRENCY}(\)?)$"
ACCOUNTING_NEGATIVE = r"^\( ?([^-+]+?) ?\)$|^([^-+]+)-$"  # Accountants write -5 as (5) or 5-.
_SEPARATORS = {".": ", '", ",": ". '"}  # of thousands, by decimal mark
_EXPONENTS = {"%": "e-2", "‰": "e-3", "万": "e4", "亿": "e8"}
_UNITS = (
    "mg g kg t oz lb lbs mm cm m km in ft mi ml mL l L ms s sec min h hr hrs kcal kW kWh mmHg bpm "
    "km/h m/s mph m² ㎡ °C °F ℃ ° day days month months year years yr yrs "
    "克 千克 公斤 斤 吨 毫米 厘米 米 千米 公里 平方米 毫升 升 "
    "秒 分钟 小时 天 个月 岁 个 件 次 人 分 度 平米 元/平米 元/平方米 元/㎡ 元/m² 元/月 元/天"
)
UNIT = rf"(\d) ?({'|'.join(_UNITS.split())})$"
CURRENCY_SIGN = r"\p{Sc}"
_BEFORE_BOUND = (
    "[大小高低多少]于(?:等于)?|超过|不足|(?i:over|under|above|below|(?:more|less) than) "
)
BOUND = (
    rf"^(?:[<>]=?|[≤≥≦≧⩽⩾]|{_BEFORE_BOUND}) ?"
    r"| ?(?:\+|[及或]?以[上下内]|(?i:(?:or|and) (?:more|less|over|under|above|below)))$"
)
POINT_OR_THOUSANDS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"

_MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {  # Longer spellings first, since the first match is taken.
    name[:length]: f"m{number} "
    for length in (9, 4, 3)
    for number, name in enumerate(_MONTHS.split(), 1)
}
_SHORT_MONTHS = "|".join(name[:3] for name in _MONTHS.split())
# Like MAYBE_DATE, a quick filter that keeps identifiers and free text away from the parsers.
MAYBE_VALUE = (
    rf"^\W{{0,3}}(?:{_CURRENCY}\W?|PT?|[上下]午 ?|[Qq]|{_BEFORE_BOUND})?\d"
    r"|^\W?(?:∞|(?i:inf|infinity))$"
    rf"|^(?i:{_SHORT_MONTHS}|mon|tue|wed|thu|fri|sat|sun).{{0,20}}\d"
)
# Quarters, weeks and months in lower case, which stand for their first days.
PERIODS = (
    r"^(?P<year>[12]\d{3})[-/ .年]? ?(?:q(?P<quarter>[1-4])|第?(?P<named>[1-4一二三四])季度"
    r"|m(?P<month>\d\d?)|[w第](?P<week>\d\d?)(?:周|-(?P<weekday>[1-7]))?)$",
    r"^(?:q(?P<quarter>[1-4])[-/ ']+|(?P<named>[1-4])q[-/ ']?)(?P<year>[12]\d{3}|\d\d)$",
    rf"^(?P<month>{'|'.join(MONTH_NUMBERS)})[-/' ]+(?P<year>\d\d)$",
)
PERIOD = "(?i)" + re.sub(r"\?P<\w+>", "?:", "|".join(PERIODS))  # any of them, with no groups
YEAR_POINT_MONTH = r"^((?:19|20)\d\d)\.(0?[1-9]|1[0-2])$"
MAYBE_DATE = rf"^\D{{0,12}}\d{{1,4}} ?[-/.年] ?\d|(?i:{_SHORT_MONTHS})|{PERIOD}"
WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | ?\(?(?:星期|周)[一二三四五六日天]\)?"
TIME = (
    r"(?:[t ,]+|日 ?)(?P<before>上午|下午)? ?"
    r"(?P<hour>\d\d?)[:时点](?P<minute>\d\d?)分?"
    r"(?::?(?P<second>\d\d?(?:[.,]\d+)?)秒?)? ?(?P<after>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<zone>[+-]\d\d):?(?P<zone_minute>\d\d)?)?$"
)
_YEAR = r"(\d{4}|\d\d)"
# Each pattern, and how to rewrite it as year-month-day. Month names have become m1 to m12 by then.
UNAMBIGUOUS_DATES = {
    r"^(\d{4}) ?[-/.年] ?m?(\d\d?) ?[-/.月] ?(\d\d?) ?[日号.]?$": "$1-$2-$3",
    r"^(\d{4})(?:[-/]|年 ?)(\d\d|\d月)月?$": "$1-$2-1",
    YEAR_POINT_MONTH: "$1-$2-1",
    r"^(\d\d)年(\d\d?)月(\d\d?)[日号]?$": "$1-$2-$3",
    rf"^(\d\d?)(?:st|nd|rd|th)?\.?[-/ ]?m(\d\d?)[-/ .,]+{_YEAR}$": "$3-$2-$1",
    rf"^m(\d\d?)[-/ .]+(\d\d?)(?:st|nd|rd|th)?[-/ ,]+{_YEAR}$": "$3-$1-$2",
    r"^m(\d\d?)[-/ .,]+(\d{4})$": "$2-$1-1",
}
# With points and a short year, day and month need both digits: 1.2.10 is a version.
AMBIGUOUS_DATES = [
    rf"^(\d\d?)[-/](\d\d?)[-/]{_YEAR}$",
    r"^(\d\d?)\. ?(\d\d?)\. ?(\d{4})$",
    r"^(\d\d)\.(\d\d)\.(\d\d)$",
]
REWRITE_BY_ORDER = {"dmy": "$3-$2-$1", "mdy": "$3-$1-$2", "ymd": "$1-$2-$3"}
# A time of day or a duration, as clocks, Python and pandas write it, and as ISO 8601 does.
CLOCK = (
    r"^(?:(?P<days>-?\d{1,6}) days?,? \+?)?(?P<minus>-)?(?P<before>上午|下午)? ?(?P<hour>\d{1,6})"
    r":(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<after>[ap]m)?$"
)
ISO_DURATION = r"^(-?)p(?:(\d+)d)?t(?:(\d+)h)?(?:(\d+)m)?(?:([\d.]+)s)?$"
_EXCEL_DAY_OF_1970 = 25_569
MICROSECONDS_PER_DAY = 86_400_000_000


def to_half_width(text: pl.Series) -> pl.Series:
    """Full-width digits and signs as ASCII. Not NFKC, which would turn 10² into 102."""
    return text.str.replace_many(list(FULL_WIDTH), list(HALF_WIDTH))


def parse_distinct(text: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`parse(text)`. If the cells repeat much, each distinct one is parsed only once."""
    if len(text) < 1000:
        return parse(text)
    distinct = text.unique()
    if 2 * len(distinct) > len(text):
        return parse(text)
    parsed = parse(distinct)
    return text.replace_strict(distinct, parsed, default=None, return_dtype=parsed.dtype)


def votes_for_point(number: str) -> bool:
    """Whether a plain number has a point that cannot be a thousands separator."""
    return "." in number and not re.match(POINT_OR_THOUSANDS, number)


def strip_bound(text: pl.Series) -> pl.Series:
    """Both >5 and 5+ become 5."""
    return text.str.replace(BOUND, "")


def extract_unit(text: pl.Series) -> pl.Series:
    """Each cell's unit or currency sign."""
    return text.str.extract(UNIT, 2).fill_null(text.str.extract(CURRENCY_SIGN, 0))


def strip_unit(text: pl.Series, allowed: tuple[str, ...]) -> pl.Series:
    """The cells without the `allowed` units, and null for a cell in another unit."""
    if not allowed:
        return text
    has_other_unit = ~extract_unit(text).is_in(allowed).fill_null(True)
    return text.set(has_other_unit, None).str.replace(UNIT, "$1")


def number_pattern(decimal: str) -> str:
    """What a number with this decimal mark looks like, once it has no unit or currency."""
    mark = r"\." if decimal == "." else ","
    separators = _SEPARATORS[decimal]
    # Not grouped, grouped in thousands, or grouped as in India: 12,34,567.
    integer = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{separators}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
    digits = rf"[+-]?(?:{integer}(?:{mark}\d*)?|{mark}\d+)"
    return rf"^(?:{digits}(?:[eE][+-]?\d+| ?[%‰万亿])?|[+-]?(?i:inf|infinity))$"


def plain_signs(decimal: str) -> dict[str, str]:
    """What to replace the signs of such a number with, to make it plain."""
    # An exponent keeps 7.1% exactly equal to 0.071, which dividing by 100 would not.
    return dict.fromkeys(_SEPARATORS[decimal], "") | {decimal: "."} | _EXPONENTS


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Parse numbers whose decimal mark is `decimal`. The other mark may separate thousands."""
    if text.str.contains(r"[^-+0-9.,eE ]|-$").any():
        text = text.str.replace("∞", "inf", literal=True)
        text = text.str.strip_prefix("'")  # A spreadsheet marks a number as text with this.
        text = text.str.replace(WITH_CURRENCY, "$1$2")
        text = text.str.replace(ACCOUNTING_NEGATIVE, "-$1$2")
    is_valid = text.str.contains(number_pattern(decimal)).fill_null(False)
    plain = text.set(~is_valid, None).str.replace_many(plain_signs(decimal))
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.has_nulls() and text.str.contains(r"^(?:.*days?,? )?\D{0,3}\d+:\d\d|^-?P.*T").any():
        return numbers.fill_null(_parse_durations(text))
    return numbers


def parse_dates(text: pl.Series, order: str) -> pl.Series:
    """Parse dates, with any time of day, as UTC. `order` only matters to cells like 01/02/2024."""
    if text.str.contains(r"^\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d)?$").all():  # A fast path for ISO.
        padded = (text.str.replace("T", " ", literal=True) + " 00:00:00").str.head(19)
        dates = padded.str.to_datetime(
            "%Y-%m-%d %H:%M:%S", time_unit="us", strict=False, cache=False
        )
        if dates.null_count() == text.null_count():  # 24:00:00 needs the general path.
            return dates
    text = text.str.to_lowercase().str.replace(WEEKDAY, "")
    times = text.str.extract(TIME, 0).fill_null("")
    days = parse_distinct(text.str.strip_suffix(times), lambda days: _parse_days(days, order))
    if days.has_nulls() and text.str.contains(PERIOD).any():
        days = days.fill_null(_parse_periods(text))
    return days + parse_distinct(times, _parse_times)


def dates_from_numbers(numbers: pl.Series) -> pl.Series:
    """Dates that lost their format: 20240131, or Excel's serial dates from 1927 to 2173."""
    number = pl.first()
    digits = number.cast(pl.Int64, strict=False).cast(pl.String)
    microseconds = ((number - _EXCEL_DAY_OF_1970) * MICROSECONDS_PER_DAY).round_sig_figs(13)
    dates = (
        pl.when(number.is_between(10_000, 99_999))
        .then(microseconds.cast(pl.Int64, strict=False).cast(pl.Datetime("us")))
        .when(number.is_between(1e7, 3e7))
        .then(digits.str.to_date("%Y%m%d", strict=False).cast(pl.Datetime("us")))
    )
    return numbers.to_frame().select(dates).to_series()


def _parse_durations(text: pl.Series) -> pl.Series:
    """Times of day and durations as a number of days, the unit used for frames and workbooks."""
    text = text.alias("").str.to_lowercase()
    clock_groups = text.str.extract_groups(CLOCK).struct.unnest()
    iso_groups = text.str.extract_groups(ISO_DURATION).struct.unnest()
    iso_groups.columns = ["minus", "days", "hour", "minute", "second"]

    sign = 1 - 2 * pl.col("minus").eq_missing("-")
    days = _group("days") * 86_400
    within_hour = _group("minute") * 60 + _group("second")
    clock_seconds = days + sign * (_hour_of_24() * 3600 + within_hour)
    iso_seconds = sign * (days + _group("hour") * 3600 + within_hour)
    from_clock = clock_groups.select(pl.when(pl.col("hour").is_not_null()).then(clock_seconds))
    from_iso = iso_groups.select(pl.when(pl.col("minus").is_not_null()).then(iso_seconds))
    seconds = from_clock.to_series().fill_null(from_iso.to_series())
    # NumPy divides, as it does for a frame's durations, so that the two agree to the last bit.
    return pl.Series((seconds * 1e6).round().to_numpy() / MICROSECONDS_PER_DAY, nan_to_null=True)


def _group(name: str) -> pl.Expr:
    """A pattern's named group as a number, or 0 if it is absent."""
    return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)


def _hour_of_24() -> pl.Expr:
    am_or_pm = pl.coalesce("before", "after")
    converted = _group("hour") % 12 + 12 * am_or_pm.is_in(["pm", "下午"])
    return pl.when(am_or_pm.is_null()).then(_group("hour")).otherwise(converted)


def _parse_days(text: pl.Series, order: str) -> pl.Series:
    text = text.str.replace_many(MONTH_NUMBERS, leftmost=True)
    text = text.str.replace(r"(m\d+) ([-/.])", "$1$2")
    cell = pl.first()
    rewrites = UNAMBIGUOUS_DATES | dict.fromkeys(AMBIGUOUS_DATES, REWRITE_BY_ORDER[order])
    rewritten = pl.coalesce(
        pl.when(cell.str.contains(pattern)).then(cell.str.replace(pattern, rewrite))
        for pattern, rewrite in rewrites.items()
    )
    year_first = text.to_frame().select(rewritten.str.replace("月", "", literal=True))
    # As in Excel, a year of two digits is from 1950 to 2049.
    with_century = cell.str.replace(r"^([0-4]\d-)", "20$1").str.replace(r"^(\d\d-)", "19$1")
    days = year_first.select(with_century.str.to_date("%Y-%m-%d", strict=False))
    return days.to_series().cast(pl.Datetime("us"))


def _parse_periods(text: pl.Series) -> pl.Series:
    periods = text.filter(text.str.contains(PERIOD)).unique()
    starts = {period: _period_start(period) for period in periods}
    return text.replace_strict(starts, default=None, return_dtype=pl.Date).cast(pl.Datetime("us"))


def _period_start(cell: str) -> date | None:
    for pattern in PERIODS:
        if match := re.match(pattern, cell):
            break
    else:
        return None
    groups = match.groupdict()
    year = int(groups["year"])
    if year < 100:
        year += 2000 if year < 50 else 1900
    try:
        if week := groups.get("week"):
            return date.fromisocalendar(year, int(week), int(groups["weekday"] or 1))
        if month := groups.get("month"):
            return date(year, int(MONTH_NUMBERS.get(month, month).strip("m ")), 1)
    except ValueError:  # There is no such week or month.
        return None
    quarter = int(unicodedata.numeric(groups["quarter"] or groups["named"]))
    return date(year, 3 * quarter - 2, 1)


def _parse_times(text: pl.Series) -> pl.Series:
    """Times of day as the duration since midnight in UTC."""
    is_west = pl.col("zone").str.starts_with("-").fill_null(False)
    offset_minutes = _group("zone") * 60 + _group("zone_minute") * (1 - 2 * is_west)
    seconds = (_hour_of_24() * 60 + _group("minute") - offset_minutes) * 60 + _group("second")
    duration = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
    return text.str.extract_groups(TIME).struct.unnest().select(duration).to_series()
