"""Recognising people's names and street addresses among a column's distinct values."""

import re
from collections.abc import Sequence

# Matched against the result of `name_words`.
_NAME_PART = re.compile(
    r"(.* )?((first|last|given|family|middle|maiden|full|real|nick) ?name|surname|forename)|.*姓名"
)
_PERSON = re.compile(
    r"(name|(.* )?(patient|customer|client|user|member|employee|student|person|contact|passenger|"
    r"applicant|owner|holder|guest|recipient)( name)?)|.*(名字|联系人|收件人|收货人|申请人)"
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


def has_names(column_words: str, sample: Sequence[str], distinct_share: float) -> bool:
    """Places and brands are capitalised too, so names need the header or their own commonness."""
    if _NAME_PART.fullmatch(column_words):
        return True
    chinese = [value for value in sample if _CHINESE_NAME.fullmatch(value)]
    full = [value for value in sample if _FULL_NAME.fullmatch(value)]
    if len(chinese) + len(full) < 0.8 * len(sample):
        return False
    known = len(chinese) + sum(bool(_COMMON_NAMES.search(value.lower())) for value in full)
    if len(chinese) >= 0.8 * len(sample) or (len(full) > len(chinese) and known >= 0.2 * len(full)):
        return True
    capitalised = sum(value[0].isupper() and value.split()[-1][0].isupper() for value in full)
    if capitalised < 0.8 * len(sample):
        return False
    return distinct_share >= 0.8 or bool(_PERSON.fullmatch(column_words))


def is_full_name(value: str) -> bool:
    return bool(_CHINESE_NAME.fullmatch(value) or (_FULL_NAME.fullmatch(value) and value.istitle()))


def has_addresses(sample: Sequence[str]) -> bool:
    return 2 * sum(bool(_ADDRESS.fullmatch(value)) for value in sample) > len(sample)
