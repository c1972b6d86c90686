"""Whether a column's values identify people, however often each one repeats.

The tests run on an evenly spaced sample of the sorted distinct values, with numbers as digits.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

from nearbayes.cells.names import name_words
from nearbayes.data.audit.people import has_addresses, has_names, is_full_name

SAMPLE = 300
LEAST_NUMBER = 1e6  # No phone or card number is shorter.
_LONGEST = 200  # characters of a value that are read
_FEW_VALUES = 10
_MANY_ROWS = 20
_MOST_REPEATS = 10  # on average, of long numbers in no known format
_FLOAT_SPACING = 2**11  # at most, among numbers of 19 digits

# Matched against the result of `name_words`.
_CONTACT_NAME = re.compile(
    r"(.* )?((tele|cell|mobile)?phone|mobile|cell|tel|fax|msisdn|whatsapp|contact|ssn|"
    r"social security|passport|(driver s |drivers |driving )?licen[cs]e|iban|card|account|acct|"
    r"imei|qq)( ?(number|num|no|nr|id))?( ?\d)?|"
    r".*(手机|电话|座机|传真|联系方式|身份证|证件|护照|银行卡|卡号|账号|帐号|qq)(号|号码)?\d?"
)
_PERSON_KEY_NAME = re.compile(
    r"(.* )?((patient|customer|client|user|member|employee|staff|student|person|national) ?"
    r"(id|no|nr|number|num)|(user|screen|login) ?name|e ?mail( address)?|badge|passport|mrn)|"
    r".*((患者|病人|客户|用户|会员|员工|学生) ?(id|编号|号)|工号|学号|病历号|住院号|用户名|微信号|"
    r"邮箱|车牌号?)"
)
_THING_NAME = re.compile(
    r"\b(product|item|sku|part|article|material|model|barcode|ean|upc|gtin|isbn|ndc|version|build|"
    r"zip|post|postal|postcode|fips|geoid|tract|tariff|hs|category)\b|"
    r"商品|产品|物料|货号|条码|条形码|型号|版本|邮编|区划"
)
_AMOUNT_NAME = re.compile(
    r"\b(amount|price|cost|revenue|sale|income|profit|asset|debt|balance|total|market|cap|volume|"
    r"budget|gdp|population|count|byte|size|distance|duration|time|date|timestamp)s?\b|"
    r"[额价量]|收入|利润|资产|市值|总值|人口|时间|日期"
)

_EMAIL = re.compile(r"[\w+'-]@[\w-]+(\.[\w-]+)*\.[^\W\d_]{2,}")
_OCTET = r"(25[0-5]|2[0-4]\d|1?\d?\d)"
_KNOWN_FORMAT = re.compile(
    r"(?<![\da-z.])("
    r"(\+?86[ -]?)?1[3-9]\d[ -]?[\d*]{4}[ -]?\d{4}(?<!0000)"  # a Chinese mobile
    r"|[1-9]\d{5}((19|20)\d\d[01]\d[0-3]\d|\*{8})\d{3}[\dx]"  # a Chinese identity card
    r"|\d{3}-\d\d-\d{4}"  # a social security number
    r"|(\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4}(x\d+)?"  # a North American phone
    r"|[\d*x]{4}([ -][\d*x]{4}){2}[ -]\d{4}"  # a bank card
    r"|[a-z]{2}\d\d ?[a-z\d]{4}( ?\d{4}){2}[a-z\d ]{0,18}"  # an IBAN
    r"|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|(?=\d*[a-f])[\da-f]{24,}"  # a UUID or a digest
    rf"|(?=\d\d){_OCTET}(\.{_OCTET}){{3}}"  # IPv4
    r"|([\da-f]{1,4}:){7}[\da-f]{1,4}|[\da-f]{4}(:[\da-f]{1,4})*::[\da-f:]+"  # IPv6
    r"|[\da-f]{2}([:-][\da-f]{2}){5}"  # a MAC address
    r")(?![\da-z]|\.\d)"
)
# A bank card or a Chinese identity card, of which a float keeps only the first 15 digits.
_CARD = re.compile(r"3[47]\d{13}|[3-6]\d{15}|62\d{15,17}|\d{6}(19|20)\d\d[01]\d[0-3]\d{5}")
_DIALLED = re.compile(r"(\(?\+?\d[\d ()./-]{6,22}\d)( ?(x|ext\.?|转) ?\d+)?")
_NOT_DIALLED = re.compile(
    r"[1-9]\d*(-\d+)?|\d+\.\d+|[1-9]\d{0,2}([ .]\d{3})+(\.\d+)?|[\d.]+ - [\d.]+"  # amounts, ranges
    r"|(19|20)\d\d[-./]\d\d?[-./].*|\d\d?[-./]\d\d?[-./](19|20)\d\d\b.*"  # dates
)
# Seconds to nanoseconds since 1970, and dates written as 2024013109 to 20240131093000000.
_TIME_STAMP = re.compile(
    r"(1\d|20)\d{8}(\d{3}){0,3}|9\d{8}(\d{3}){1,3}|(19|20)\d\d[01]\d[0-3]\d[0-2]\d{1,8}"
)


def sample_of(values: Sequence[str]) -> Sequence[str]:
    return values[:: max(1, len(values) // SAMPLE)]


def identify_people(name: str, values: Sequence[str], distinct: int, filled: int) -> bool:
    """`values` are the column's sorted distinct values, or a sample of them."""
    # Such as three shared mailboxes, or the hotlines that were called.
    if not values or (distinct < _FEW_VALUES and filled >= _MANY_ROWS * distinct):
        return False
    sample = [unicodedata.normalize("NFKC", value[:_LONGEST]) for value in sample_of(values)]
    words = name_words(name)
    if _share(_EMAIL.search, sample) >= 0.2:
        return True
    if _THING_NAME.search(words):
        return False
    if _CONTACT_NAME.fullmatch(words) and _share(_has_long_number, sample) >= 0.5:
        return True
    if _are_personal_numbers(words, sample, filled / distinct):
        return True
    if distinct < _FEW_VALUES:
        return False
    if _PERSON_KEY_NAME.fullmatch(words) and not all(map(str.isdigit, sample)):
        return True
    return has_names(words, sample, distinct / filled) or has_addresses(sample)


def are_contact_details(values: Sequence[str]) -> bool:
    """Whether values of several words are addresses, or names with a number, and so no text."""
    sample = [unicodedata.normalize("NFKC", value[:_LONGEST]) for value in sample_of(values)]
    return has_addresses(sample) or _share(_is_mostly_contact, sample) >= 0.8


def _share(test: Callable[[str], object], sample: Sequence[str]) -> float:
    return sum(bool(test(value)) for value in sample) / len(sample)


def _has_long_number(value: str) -> bool:
    return sum(map(str.isdigit, value)) >= 7


def _is_mostly_contact(value: str) -> bool:
    """As in "Ann Lee <ann@example.org>" or "张伟 13812345678"."""
    if not (_EMAIL.search(value) or _KNOWN_FORMAT.search(value.lower())):
        return False
    rest = re.findall(r"[^\W\d_]+", re.sub(r"[!-~]+@\S+", "", value))
    return not rest or is_full_name(" ".join(rest))


def _are_personal_numbers(column_words: str, sample: list[str], repeats: float) -> bool:
    digits = [value for value in sample if value.isascii() and value.isdigit()]
    if len(digits) >= 0.9 * len(sample):
        return not _AMOUNT_NAME.search(column_words) and _are_issued_numbers(digits, repeats)
    # Bar codes are written in groups too, and only their check digits tell them from phones.
    return _share(_is_formatted, sample) >= 0.5 and _share(_is_bar_code, sample) < 0.9


def _is_formatted(value: str) -> bool:
    if _KNOWN_FORMAT.search(value.lower()):
        return True
    dialled = _DIALLED.fullmatch(value.strip())
    if not dialled or _NOT_DIALLED.fullmatch(dialled[1]):
        return False
    return sum(map(str.isdigit, dialled[1])) >= (8 if value.startswith("+") else 10)


def _are_issued_numbers(numbers: list[str], repeats: float) -> bool:
    """Amounts vary in length or are round, and time stamps and bar codes have a form of their own.

    A few numbers prove nothing, unless their format is known.
    """
    if _share(_KNOWN_FORMAT.fullmatch, numbers) >= 0.9:
        return True
    if len(numbers) < _FEW_VALUES or _share(_TIME_STAMP.fullmatch, numbers) >= 0.9:
        return False
    if math.gcd(*map(int, numbers)) > _FLOAT_SPACING:  # They are counts of some large unit.
        return False
    if _share(_CARD.fullmatch, numbers) >= 0.9:
        return True
    length, count = Counter(map(len, numbers)).most_common(1)[0]
    if length < 10 or count < 0.95 * len(numbers):
        return False
    if _share(_is_bar_code, numbers) >= 0.9 or _share(lambda n: n.endswith("00"), numbers) >= 0.3:
        return False
    if _share(lambda number: number.startswith(("0", "861")), numbers) >= 0.9:
        return True
    # No phone number of ten digits starts with 1, as many amounts of that size do.
    from_one = _share(lambda number: number.startswith("1"), numbers)
    return repeats <= _MOST_REPEATS and (from_one < 0.02 or (from_one > 0.98 and length == 11))


def _is_bar_code(value: str) -> bool:
    """By the check digit of a GTIN, which an ISBN is too."""
    digits = [int(digit) for digit in reversed(value) if digit.isdecimal()]
    return 11 <= len(digits) <= 14 and (sum(digits[::2]) + 3 * sum(digits[1::2])) % 10 == 0
