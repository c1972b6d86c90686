"""Numbers and dates as people spell them. Each function maps trimmed text to values or nulls."""

import re
import unicodedata
from collections.abc import Callable
from datetime import date

import polars as pl

_WIDE = "０１２３４５６７８９．，％＋－（）／：＄￥￡＜＞＝−–’\u00a0\u202f\u2009\u3000"
_NARROW = "0123456789.,%+-()/:$¥£<>=--'    "

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CNY|RMB|JPY|CHF|元)"
_POWERS = {"%": "e-2", "‰": "e-3", "万": "e4", "亿": "e8"}
_UNITS = (
    "mg g kg t oz lb lbs mm cm m km in ft mi ml mL l L ms s sec min h hr hrs kcal kW kWh mmHg bpm "
    "km/h m/s mph m² ㎡ °C °F ℃ ° day days month months year years yr yrs "
    "克 千克 公斤 斤 吨 毫米 厘米 米 千米 公里 平方米 毫升 升 "
    "秒 分钟 小时 天 个月 岁 个 件 次 人 分 度"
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
_MONTH_NUMBERS = {  # Longer spellings first, since the first that fits is taken.
    name[:length]: f"m{number} "
    for length in (9, 4, 3)
    for number, name in enumerate(_MONTHS.split(), 1)
}
# Quick tests that spare identifiers and prose the real parsing.
_SHORT_MONTHS = "|".join(name[:3] for name in _MONTHS.split())
MAYBE_VALUE = (
    rf"^\W{{0,3}}(?:{_CURRENCY}\W?|PT?|[上下]午 ?|[Qq]|{_BEFORE_BOUND})?\d"
    r"|^\W?(?:∞|(?i:inf|infinity))$"
    rf"|^(?i:{_SHORT_MONTHS}|mon|tue|wed|thu|fri|sat|sun).{{0,20}}\d"
)
# Quarters, weeks and months in lower case, which stand for their first days.
_PERIODS = (
    r"^(?P<year>[12]\d{3})[-/ .年]? ?(?:q(?P<quarter>[1-4])|第?(?P<named>[1-4一二三四])季度"
    r"|m(?P<month>\d\d?)|[w第](?P<week>\d\d?)(?:周|-(?P<weekday>[1-7]))?)$",
    r"^(?:q(?P<quarter>[1-4])[-/ ']+|(?P<named>[1-4])q[-/ ']?)(?P<year>[12]\d{3}|\d\d)$",
    rf"^(?P<month>{'|'.join(_MONTH_NUMBERS)})[-/' ]+(?P<year>\d\d)$",
)
PERIOD = "(?i)" + re.sub(r"\?P<\w+>", "?:", "|".join(_PERIODS))
YEAR_POINT_MONTH = r"^((?:19|20)\d\d)\.(0?[1-9]|1[0-2])$"
MAYBE_DATE = rf"^\D{{0,12}}\d{{1,4}} ?[-/.年] ?\d|(?i:{_SHORT_MONTHS})|{PERIOD}"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | ?\(?(?:星期|周)[一二三四五六日天]\)?"
_TIME = (
    r"(?:[t ,]+|日 ?)(?P<before>上午|下午)? ?"
    r"(?P<hour>\d\d?)[:时点](?P<minute>\d\d?)分?"
    r"(?::?(?P<second>\d\d?(?:[.,]\d+)?)秒?)? ?(?P<after>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<zone>[+-]\d\d):?(?P<zone_minute>\d\d)?)?$"
)
# Each spelling is rewritten as year-month-day. By then a month's name has become m1 to m12.
_YEAR = r"(\d{4}|\d\d)"
_UNAMBIGUOUS = {
    r"^(\d{4}) ?[-/.年] ?m?(\d\d?) ?[-/.月] ?(\d\d?) ?[日号.]?$": "$1-$2-$3",
    r"^(\d{4})(?:[-/]|年 ?)(\d\d|\d月)月?$": "$1-$2-1",
    YEAR_POINT_MONTH: "$1-$2-1",
    r"^(\d\d)年(\d\d?)月(\d\d?)[日号]?$": "$1-$2-$3",
    rf"^(\d\d?)(?:st|nd|rd|th)?\.?[-/ ]?m(\d\d?)[-/ .,]+{_YEAR}$": "$3-$2-$1",
    rf"^m(\d\d?)[-/ .]+(\d\d?)(?:st|nd|rd|th)?[-/ ,]+{_YEAR}$": "$3-$1-$2",
    r"^m(\d\d?)[-/ .,]+(\d{4})$": "$2-$1-1",
}
# With points and a short year, day and month need both digits: 1.2.10 is a version.
_BY_ORDER = [
    rf"^(\d\d?)[-/](\d\d?)[-/]{_YEAR}$",
    r"^(\d\d?)\. ?(\d\d?)\. ?(\d{4})$",
    r"^(\d\d)\.(\d\d)\.(\d\d)$",
]
_ORDERS = {"dmy": "$3-$2-$1", "mdy": "$3-$1-$2", "ymd": "$1-$2-$3"}
# A time of day or a duration, as clocks, Python and pandas write it, and as ISO 8601 does.
_CLOCK = (
    r"^(?:(?P<days>-?\d{1,6}) days?,? \+?)?(?P<minus>-)?(?P<before>上午|下午)? ?(?P<hour>\d{1,6})"
    r":(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<after>[ap]m)?$"
)
_ISO_DURATION = r"^(-?)p(?:(\d+)d)?t(?:(\d+)h)?(?:(\d+)m)?(?:([\d.]+)s)?$"
SEASON = r"^\d\d(\d\d)[-/](\d\d)$"
_EXCEL_DAY_OF_1970 = 25_569
_MICROSECONDS_A_DAY = 86_400_000_000


def to_half_width(text: pl.Series) -> pl.Series:
    """Full-width digits and signs in ASCII. Not NFKC, which would turn 10² into 102."""
    return text.str.replace_many(list(_WIDE), list(_NARROW))


def each_distinct(text: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`parse(text)`, without the cost of parsing the same spelling many times."""
    if len(text) < 1000 or 2 * len(distinct := text.unique()) > len(text):
        return parse(text)
    parsed = parse(distinct)
    return text.replace_strict(distinct, parsed, default=None, return_dtype=parsed.dtype)


def proves_point(plain: str) -> bool:
    """Whether a plain number has a point that cannot be a thousands separator."""
    return "." in plain and not re.match(POINT_OR_THOUSANDS, plain)


def without_bound(text: pl.Series) -> pl.Series:
    """>5 and 5+ as 5."""
    return text.str.replace(BOUND, "")


def units_of(text: pl.Series) -> pl.Series:
    """Each cell's unit or currency sign."""
    return text.str.extract(UNIT, 2).fill_null(text.str.extract(CURRENCY_SIGN, 0))


def without_unit(text: pl.Series, allowed: tuple[str, ...]) -> pl.Series:
    """Null where a cell has another unit than those `allowed`."""
    if not allowed:
        return text
    foreign = ~units_of(text).is_in(allowed).fill_null(True)
    return text.set(foreign, None).str.replace(UNIT, "$1")


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Read numbers whose decimal mark is `decimal`. The other mark may group thousands."""
    if text.str.contains(r"[^-+0-9.,eE ]|-$").any():
        text = (
            text.str.replace("∞", "inf", literal=True)
            .str.strip_prefix("'")  # How a spreadsheet marks a number as text.
            .str.replace(rf"^([-+(]?) ?{_CURRENCY} ?| ?{_CURRENCY}(\)?)$", "$1$2")
            .str.replace(
                r"^\( ?([^-+]+?) ?\)$|^([^-+]+)-$", "-$1$2"
            )  # As accountants write losses.
        )
    point, groups = (r"\.", ", '") if decimal == "." else (",", ". '")
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
    digits = rf"[+-]?(?:{whole}(?:{point}\d*)?|{point}\d+)"
    valid = text.str.contains(rf"^(?:{digits}(?:[eE][+-]?\d+| ?[%‰万亿])?|[+-]?(?i:inf|infinity))$")
    # Moving the exponent keeps 7.1% equal to 0.071, which dividing by 100 would not.
    changes = dict.fromkeys(groups, "") | {decimal: "."} | _POWERS
    plain = text.set(~valid.fill_null(False), None).str.replace_many(changes)
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.has_nulls() and text.str.contains(r"^(?:.*days?,? )?\D{0,3}\d+:\d\d|^-?P.*T").any():
        return numbers.fill_null(_parse_spans(text))
    return numbers


def parse_dates(text: pl.Series, order: str) -> pl.Series:
    """Read dates, with any time of day, as UTC. `order` settles only spellings like 01/02/2024."""
    if text.str.contains(r"^\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d)?$").all():
        whole = (text.str.replace("T", " ", literal=True) + " 00:00:00").str.head(19)
        exact = whole.str.to_datetime(
            "%Y-%m-%d %H:%M:%S", time_unit="us", strict=False, cache=False
        )
        if exact.null_count() == text.null_count():  # 24:00:00 needs the longer way.
            return exact
    text = text.str.to_lowercase().str.replace(_WEEKDAY, "")
    times = text.str.extract(_TIME, 0).fill_null("")
    days = each_distinct(text.str.strip_suffix(times), lambda days: _parse_days(days, order))
    if days.has_nulls() and text.str.contains(PERIOD).any():
        days = days.fill_null(_parse_periods(text))
    return days + each_distinct(times, _parse_times)


def dates_from_numbers(numbers: pl.Series) -> pl.Series:
    """Dates that lost their format: 20240131, or Excel's count of days for 1927 to 2173."""
    number = pl.first()
    compact = (
        number.cast(pl.Int64, strict=False).cast(pl.String).str.to_date("%Y%m%d", strict=False)
    )
    serial = ((number - _EXCEL_DAY_OF_1970) * _MICROSECONDS_A_DAY).round_sig_figs(13)
    dates = (
        pl.when(number.is_between(10_000, 99_999))
        .then(serial.cast(pl.Int64, strict=False).cast(pl.Datetime("us")))
        .when(number.is_between(1e7, 3e7))
        .then(compact.cast(pl.Datetime("us")))
    )
    return numbers.to_frame().select(dates).to_series()


def _parse_spans(text: pl.Series) -> pl.Series:
    """Times of day and durations in days, as a frame and a workbook count them."""
    text = text.alias("").str.to_lowercase()
    clock, iso = (text.str.extract_groups(way).struct.unnest() for way in (_CLOCK, _ISO_DURATION))
    iso.columns = ["minus", "days", "hour", "minute", "second"]
    minus = 1 - 2 * pl.col("minus").eq_missing("-")
    days, rest = _part("days") * 86_400, _part("minute") * 60 + _part("second")
    by_clock = pl.when(pl.col("hour").is_not_null()).then(days + minus * (_hour() * 3600 + rest))
    by_iso = pl.when(pl.col("minus").is_not_null()).then(
        minus * (days + _part("hour") * 3600 + rest)
    )
    seconds = clock.select(by_clock).to_series().fill_null(iso.select(by_iso).to_series())
    # NumPy divides, as it does for a frame, so that the two agree to the last bit.
    return pl.Series((seconds * 1e6).round().to_numpy() / _MICROSECONDS_A_DAY, nan_to_null=True)


def _part(name: str) -> pl.Expr:
    return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)


def _hour() -> pl.Expr:
    half = pl.coalesce("before", "after")
    twelve = _part("hour") % 12 + 12 * half.is_in(["pm", "下午"])
    return pl.when(half.is_null()).then(_part("hour")).otherwise(twelve)


def _parse_days(text: pl.Series, order: str) -> pl.Series:
    text = text.str.replace_many(_MONTH_NUMBERS, leftmost=True).str.replace(
        r"(m\d+) ([-/.])", "$1$2"
    )
    day = pl.first()
    spellings = _UNAMBIGUOUS | dict.fromkeys(_BY_ORDER, _ORDERS[order])
    rewritten = pl.coalesce(
        pl.when(day.str.contains(pattern)).then(day.str.replace(pattern, parts))
        for pattern, parts in spellings.items()
    )
    # As in Excel, a year of two digits is from 1950 to 2049.
    full_year = day.str.replace(r"^([0-4]\d-)", "20$1").str.replace(r"^(\d\d-)", "19$1")
    parsed = full_year.str.to_date("%Y-%m-%d", strict=False)
    days = text.to_frame().select(rewritten.str.replace("月", "", literal=True)).select(parsed)
    return days.to_series().cast(pl.Datetime("us"))


def _parse_periods(text: pl.Series) -> pl.Series:
    starts = {cell: _period_start(cell) for cell in text.filter(text.str.contains(PERIOD)).unique()}
    return text.replace_strict(starts, default=None, return_dtype=pl.Date).cast(pl.Datetime("us"))


def _period_start(cell: str) -> date | None:
    found = next(filter(None, (re.match(pattern, cell) for pattern in _PERIODS)), None)
    if not found:
        return None
    parts = found.groupdict()
    year = int(parts["year"])
    if year < 100:
        year += 2000 if year < 50 else 1900
    try:
        if week := parts.get("week"):
            return date.fromisocalendar(year, int(week), int(parts["weekday"] or 1))
        if month := parts.get("month"):
            return date(year, int(_MONTH_NUMBERS.get(month, month).strip("m ")), 1)
    except ValueError:  # There is no such week or month.
        return None
    return date(year, 3 * int(unicodedata.numeric(parts["quarter"] or parts["named"])) - 2, 1)


def _parse_times(text: pl.Series) -> pl.Series:
    west = pl.col("zone").str.starts_with("-").fill_null(False)
    zone = _part("zone") * 60 + _part("zone_minute") * (1 - 2 * west)
    seconds = (_hour() * 60 + _part("minute") - zone) * 60 + _part("second")
    duration = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
    return text.str.extract_groups(_TIME).struct.unnest().select(duration).to_series()
