"""What a column's name suggests about its cells."""

import re
import unicodedata

# Matched against the result of `name_words`.
_TIME = re.compile(
    r"(.* )?(year|yr|quarter|qtr|month|week|day|period|date|time|datetime|timestamp|epoch|ts|dt|"
    r"when|created|updated|modified|recorded|logged|ym|ymd|yyyymm|yyyymmdd|yearmonth|yearweek|"
    r"\w+ed (at|on)|as of)( (utc|local|s|ms|sec|seconds|unix|key|id|num|start|end))?|"
    r"(date|time|timestamp|epoch|unix) .*|\w+(date|timestamp)|(unix|start|end|event|create)time|"
    r".*(日期|时间|时刻|年份|年度|年月|月份|月度|季度|周次|账期|期间|时间戳)|[年月周日期]"
)


def name_words(name: str) -> str:
    """The name in lower case, with one space between its words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def suggests_time(name: str) -> bool:
    return bool(_TIME.fullmatch(name_words(name)))
