"""Whether a column's values identify people, however often each one repeats.

It recognizes contact details, issued numbers, names and street addresses, by the values and by the
header. The tests read an evenly spaced sample of the sorted distinct values, numbers as digits.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

from nearbayes.cells.names import name_words
from nearbayes.data.audit.text_detection import evenly_spaced
from nearbayes.data.summary.column import ColumnSummary

_MAX_CHARACTERS = 200  # that are read of one value
_FEW_VALUES = 10
_SHARED_REPEATS = 20  # on average, from which a few values are shared and not personal
_MAX_REPEATS = 10  # on average, of personal numbers in no known format
_MAX_FLOAT_SPACING = 2**11  # among numbers of 19 digits

# Headers are matched against the result of `name_words`.
_CONTACT_HEADER = re.compile(
    r"(.* )?((tele|cell|mobile)?phone|mobile|cell|tel|fax|msisdn|whatsapp|contact|ssn|"
    r"social security|passport|(driver s |drivers |driving )?licen[cs]e|iban|card|account|acct|"
    r"imei|qq)( ?(number|num|no|nr|id))?( ?\d)?|"
    r".*(手机|电话|座机|传真|联系方式|身份证|证件|护照|银行卡|卡号|账号|帐号|qq)(号|号码)?\d?"
)
_PERSON_KEY_HEADER = re.compile(
    r"(.* )?((patient|customer|client|user|member|employee|staff|student|person|national) ?"
    r"(id|no|nr|number|num)|(user|screen|login) ?name|e ?mail( address)?|badge|passport|mrn)|"
    r".*((患者|病人|客户|用户|会员|员工|学生) ?(id|编号|号)|工号|学号|病历号|住院号|用户名|微信号|"
    r"邮箱|车牌号?)"
)
_THING_HEADER = re.compile(
    r"\b(product|item|sku|part|article|material|model|barcode|ean|upc|gtin|isbn|ndc|version|build|"
    r"zip|post|postal|postcode|fips|geoid|tract|tariff|hs|category)\b|"
    r"商品|产品|物料|货号|条码|条形码|型号|版本|邮编|区划"
)
_AMOUNT_HEADER = re.compile(
    r"\b(amount|price|cost|revenue|sale|income|profit|asset|debt|balance|total|market|cap|volume|"
    r"budget|gdp|population|count|byte|size|distance|duration|time|date|timestamp)s?\b|"
    r"[额价量]|收入|利润|资产|市值|总值|人口|时间|日期"
)
_NAME_PART_HEADER = re.compile(
    r"(.* )?((first|last|given|family|middle|maiden|full|real|nick) ?name|surname|forename)|.*姓名"
)
_PERSON_HEADER = re.compile(
    r"(name|(.* )?(patient|customer|client|user|member|employee|student|person|contact|passenger|"
    r"applicant|owner|holder|guest|recipient)( name)?)|.*(名字|联系人|收件人|收货人|申请人)"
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

_WORD = r"[^\W\d_]+(?:['’.-][^\W\d_]*)*"
_FULL_NAME = re.compile(rf"{_WORD}(,? {_WORD}){{1,3}}")
_CHINESE_NAME = re.compile(
    "[王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕"
    "丁任沈姚卢姜崔钟谭陆汪范金石廖贾夏韦付傅方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严"
    "覃武戴莫孔向汤常温康施文牛樊葛邢安齐易乔伍庞颜倪庄聂章鲁岳翟殷詹申欧耿关兰焦俞左柳甘祝包宁尚符"
    "褚卫尤华戚喻窦張劉陳楊黃趙吳孫馬羅鄭謝許韓馮鄧蕭蔣葉蘇呂盧鍾賴洪]"
    "[\u4e00-\u9fff*]{1,2}(?<![省市县区镇村州店路部厂])"
)
# The commonest in English, and Chinese surnames in pinyin. A fifth of a list of people has one.
_COMMON_NAMES = re.compile(
    r"\b(james|john|robert|michael|william|david|richard|joseph|thomas|charles|daniel|matthew|"
    r"christopher|anthony|mark|steven|paul|andrew|joshua|kevin|brian|peter|jose|juan|carlos|"
    r"mohammed|mary|patricia|jennifer|linda|elizabeth|barbara|susan|jessica|sarah|karen|lisa|nancy|"
    r"emily|emma|olivia|anna|maria|laura|alice|bob|smith|johnson|williams|brown|jones|garcia|"
    r"miller|davis|rodriguez|martinez|wilson|anderson|taylor|moore|lee|kim|nguyen|patel|singh|"
    r"müller|wang|li|zhang|liu|chen|yang|huang|zhao|wu|zhou|mr|mrs|ms|miss|dr)\b"
)
_ADDRESS = re.compile(
    r"((flat|apt|unit)\.? \w+, )?\d+[a-z]?,? ([\w.'-]+ ){1,3}(street|st|road|rd|avenue|ave|lane|ln|"
    r"drive|dr|boulevard|blvd|court|ct|way|place|pl|terrace|close)\b.{0,60}"
    r"|[^，。！？,!?]{1,30}(路|街|道|巷|弄|胡同|村|小区)[\da-z]+(号|弄|栋|幢|座)[^，。！？,!?]{0,25}",
    re.IGNORECASE,
)


def identify_people(name: str, values: Sequence[str], summary: ColumnSummary) -> bool:
    """Whether a column identifies people, by its sorted distinct `values` or a sample of them."""
    n_distinct = summary.n_distinct
    # Such as three shared mailboxes, or the hotlines that were called.
    are_shared = n_distinct < _FEW_VALUES and summary.n_filled >= _SHARED_REPEATS * n_distinct
    if not values or are_shared:
        return False
    sample = _normalized_sample(values)
    header = name_words(name)
    if _share(_EMAIL.search, sample) >= 0.2:
        return True
    if _THING_HEADER.search(header):
        return False
    if _CONTACT_HEADER.fullmatch(header) and _share(_has_long_number, sample) >= 0.5:
        return True
    if _are_personal_numbers(header, sample, summary.n_filled / n_distinct):
        return True
    if n_distinct < _FEW_VALUES:
        return False
    if _PERSON_KEY_HEADER.fullmatch(header) and not all(map(str.isdigit, sample)):
        return True
    return _are_names(header, sample, n_distinct / summary.n_filled) or _are_addresses(sample)


def are_contact_details(values: Sequence[str]) -> bool:
    """Whether values of several words are addresses, or names with a number, and so no text."""
    sample = _normalized_sample(values)
    return _are_addresses(sample) or _share(_is_name_with_contact, sample) >= 0.8


def _normalized_sample(values: Sequence[str]) -> list[str]:
    sample = evenly_spaced(values)
    return [unicodedata.normalize("NFKC", value[:_MAX_CHARACTERS]) for value in sample]


def _share(test: Callable[[str], object], sample: Sequence[str]) -> float:
    """Of the values that pass the test."""
    return sum(bool(test(value)) for value in sample) / len(sample)


def _has_long_number(value: str) -> bool:
    return sum(map(str.isdigit, value)) >= 7


def _is_name_with_contact(value: str) -> bool:
    """As in "Ann Lee <ann@example.org>" or "张伟 13812345678". The name may be missing."""
    if not (_EMAIL.search(value) or _KNOWN_FORMAT.search(value.lower())):
        return False
    without_email = re.sub(r"[!-~]+@\S+", "", value)
    name = " ".join(re.findall(r"[^\W\d_]+", without_email))
    if not name or _CHINESE_NAME.fullmatch(name):
        return True
    return bool(_FULL_NAME.fullmatch(name)) and name.istitle()


def _are_personal_numbers(header: str, sample: list[str], mean_repeats: float) -> bool:
    numbers = [value for value in sample if value.isascii() and value.isdigit()]
    if len(numbers) >= 0.9 * len(sample):
        return not _AMOUNT_HEADER.search(header) and _are_issued_numbers(numbers, mean_repeats)
    # Bar codes are written in groups too, and only their check digits tell them from phones.
    return _share(_is_formatted, sample) >= 0.5 and _share(_is_bar_code, sample) < 0.9


def _is_formatted(value: str) -> bool:
    """Whether it has a known format, or is punctuated as a phone number is."""
    if _KNOWN_FORMAT.search(value.lower()):
        return True
    dialled = _DIALLED.fullmatch(value.strip())
    if not dialled or _NOT_DIALLED.fullmatch(dialled[1]):
        return False
    min_digits = 8 if value.startswith("+") else 10
    return sum(map(str.isdigit, dialled[1])) >= min_digits


def _are_issued_numbers(numbers: list[str], mean_repeats: float) -> bool:
    """Whether bare digits are phone, card or identity numbers.

    Amounts vary in length or are round, and time stamps and bar codes have recognizable forms.
    A few numbers prove nothing, unless their format is known.
    """
    if _share(_KNOWN_FORMAT.fullmatch, numbers) >= 0.9:
        return True
    if len(numbers) < _FEW_VALUES or _share(_TIME_STAMP.fullmatch, numbers) >= 0.9:
        return False
    if math.gcd(*map(int, numbers)) > _MAX_FLOAT_SPACING:  # They are counts of some large unit.
        return False
    if _share(_CARD.fullmatch, numbers) >= 0.9:
        return True
    length, n_of_length = Counter(map(len, numbers)).most_common(1)[0]
    if length < 10 or n_of_length < 0.95 * len(numbers):
        return False
    round_share = _share(lambda number: number.endswith("00"), numbers)
    if round_share >= 0.3 or _share(_is_bar_code, numbers) >= 0.9:
        return False
    if _share(lambda number: number.startswith(("0", "861")), numbers) >= 0.9:
        return True
    # Many amounts of ten digits start with 1, and no phone number of ten digits does. Chinese
    # mobile numbers, and North American ones with their country code, have 11 and all do.
    leading_one_share = _share(lambda number: number.startswith("1"), numbers)
    start_as_phones = leading_one_share < 0.02 or (leading_one_share > 0.98 and length == 11)
    return start_as_phones and mean_repeats <= _MAX_REPEATS


def _is_bar_code(value: str) -> bool:
    """By the check digit of a GTIN, which an ISBN is too."""
    digits = [int(digit) for digit in reversed(value) if digit.isdecimal()]
    return 11 <= len(digits) <= 14 and (sum(digits[::2]) + 3 * sum(digits[1::2])) % 10 == 0


def _are_names(header: str, sample: Sequence[str], distinct_share: float) -> bool:
    """Places and brands are capitalized too, so it takes the header or some common names."""
    if _NAME_PART_HEADER.fullmatch(header):
        return True
    enough = 0.8 * len(sample)
    n_chinese = sum(bool(_CHINESE_NAME.fullmatch(value)) for value in sample)
    full_names = [value for value in sample if _FULL_NAME.fullmatch(value)]
    if n_chinese + len(full_names) < enough:
        return False
    if n_chinese >= enough:
        return True
    n_common = n_chinese + sum(bool(_COMMON_NAMES.search(name.lower())) for name in full_names)
    if len(full_names) > n_chinese and n_common >= 0.2 * len(full_names):
        return True
    n_capitalized = sum(name[0].isupper() and name.split()[-1][0].isupper() for name in full_names)
    if n_capitalized < enough:
        return False
    return distinct_share >= 0.8 or bool(_PERSON_HEADER.fullmatch(header))


def _are_addresses(sample: Sequence[str]) -> bool:
    return _share(_ADDRESS.fullmatch, sample) > 0.5
