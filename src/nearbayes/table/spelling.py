"""Numbers and dates as people spell them. Each function maps trimmed text to values or nulls."""

import polars as pl

_WIDE = "０１２３４５６７８９．，％＋－（）／：＄￥￡−–’\u00a0\u202f\u2009\u3000"
_NARROW = "0123456789.,%+-()/:$¥£--'    "

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CNY|RMB|JPY|CHF|元)"
_POWERS = {"%": "e-2", "‰": "e-3", "万": "e4", "亿": "e8"}
# One to three digits, a mark, three digits: 1.234 and 1,234 are valid under both conventions.
EITHER_MARK = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,eE]*$|^[^\d.,]*[1-9]\d{0,2}[.,]\d{3} ?EUR$"

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: f"m{number}"
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:4], name[:3])
}
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | ?\(?(?:星期|周)[一二三四五六日天]\)?"
_TIME = (
    r"(?:[t ,]+|(?P<day_sign>日) ?)(?P<before>上午|下午)? ?(?P<hour>\d\d?)[:时点](?P<minute>\d\d?)分?"
    r"(?::?(?P<second>\d\d?(?:[.,]\d+)?)秒?)? ?(?P<after>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<zone>[+-]\d\d):?(?P<zone_minute>\d\d)?)?$"
)
# Each spelling is rewritten as year-month-day. By then a month's name has become m1 to m12.
_YEAR = r"(\d{4}|\d\d)"
_UNAMBIGUOUS = {
    r"^(\d{4}) ?[-/.年] ?m?(\d\d?) ?[-/.月] ?(\d\d?) ?[日号.]?$": "$1-$2-$3",
    r"^(\d{4})(?:[-/]|年 ?)(\d\d|\d月)月?$": "$1-$2-1",
    r"^(\d\d)年(\d\d?)月(\d\d?)[日号]?$": "$1-$2-$3",
    rf"^(\d\d?)(?:st|nd|rd|th)?\.?[-/ ]?m(\d\d?)[-/ .,]+{_YEAR}$": "$3-$2-$1",
    rf"^m(\d\d?)[-/ .]+(\d\d?)(?:st|nd|rd|th)?[-/ ,]+{_YEAR}$": "$3-$1-$2",
    r"^m(\d\d?)[-/ .,]+(\d{4})$": "$2-$1-1",
}
# With points and a short year, day and month need both digits: 1.2.10 is a version.
_YEAR_LAST = [
    rf"^(\d\d?)[-/](\d\d?)[-/]{_YEAR}$",
    r"^(\d\d?)\. ?(\d\d?)\. ?(\d{4})$",
    r"^(\d\d)\.(\d\d)\.(\d\d)$",
]
_EXCEL_DAY_OF_1970 = 25_569
_MICROSECONDS_A_DAY = 86_400_000_000


def narrow(text: pl.Series) -> pl.Series:
    """Full-width digits and signs in ASCII. Not NFKC, which would turn 10² into 102."""
    return text.str.replace_many(list(_WIDE), list(_NARROW))


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Read numbers whose decimal mark is `decimal`. The other mark may group thousands."""
    point, group = (r"\.", "[, ']") if decimal == "." else (",", "[. ']")
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
    digits = rf"[+-]?(?:{whole}(?:{point}\d*)?|{point}\d+)"
    valid = rf"^(?:{digits}(?:[eE][+-]?\d+| ?[%‰万亿])?|[+-]?(?i:inf|infinity))$"
    bare = (
        pl.first()
        .str.replace("∞", "inf", literal=True)
        .str.replace(rf"^([-+(]?) ?{_CURRENCY} ?| ?{_CURRENCY}(\)?)$", "$1$2")
        .str.replace(r"^\( ?([^-+]+?) ?\)$|^([^-+]+)-$", "-$1$2")  # As accountants write losses.
    )
    number = (
        pl.when(pl.first().str.contains(valid))
        .then(pl.first().str.replace_all(group, "").str.replace(",", ".", literal=True))
        # Moving the exponent keeps 7.1% equal to 0.071, which dividing by 100 would not.
        .str.replace_many(_POWERS)
        .cast(pl.Float64, strict=False)
    )
    return text.to_frame().select(bare).select(number).to_series()


def parse_dates(text: pl.Series, order: str) -> pl.Series:
    """Read dates, with any time of day, as UTC. `order` settles only spellings like 01/02/2024."""
    spellings = _UNAMBIGUOUS | dict.fromkeys(
        _YEAR_LAST, "$3-$2-$1" if order == "dmy" else "$3-$1-$2"
    )
    written, day = pl.col("written"), pl.col("day")
    months = written.str.replace(_TIME, "$day_sign").str.replace_many(
        sorted(_MONTH_NUMBERS, key=len, reverse=True),
        [f"{_MONTH_NUMBERS[name]} " for name in sorted(_MONTH_NUMBERS, key=len, reverse=True)],
        leftmost=True,
    )
    rewritten = pl.coalesce(
        pl.when(day.str.contains(pattern)).then(day.str.replace(pattern, parts))
        for pattern, parts in spellings.items()
    )
    date = (
        pl.when(day.str.contains(r"^\d\d-"))
        .then(day.str.to_date("%y-%m-%d", strict=False))
        .otherwise(day.str.to_date("%Y-%m-%d", strict=False))
    )
    return (
        text.str.to_lowercase()
        .str.replace(_WEEKDAY, "")
        .to_frame("written")
        .select(day=months.str.replace(r"(m\d+) ([-/.])", "$1$2"), time=_time_of_day(written))
        .with_columns(day=rewritten.str.replace("月", "", literal=True))
        .select(date.cast(pl.Datetime("us")) + pl.col("time"))
        .to_series()
    )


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


def _time_of_day(written: pl.Expr) -> pl.Expr:
    parts = written.str.extract_groups(_TIME).struct

    def number(name: str) -> pl.Expr:
        return parts[name].str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    half = pl.coalesce(parts["before"], parts["after"])
    hour = (
        pl.when(half.is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * half.is_in(["pm", "下午"]))
    )
    west = parts["zone"].str.starts_with("-").fill_null(False)
    zone = number("zone") * 60 + number("zone_minute") * (1 - 2 * west)
    seconds = (hour * 60 + number("minute") - zone) * 60 + number("second")
    return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
