"""How likely it is that a rarer level is another way to write a commoner one.

Levels are compared by their `key`. Only those that share a signature need be compared at all.
"""

import re
from collections.abc import Iterator
from itertools import chain, takewhile
from typing import Literal, NamedTuple

from nearbayes.cells.levels import BOOLEAN_PAIRS
from nearbayes.cells.names import normalize
from nearbayes.pipeline.review.traditional import TO_SIMPLIFIED

Difference = Literal["form", "wording", "typo"]

_HAN = re.compile("[\u4e00-\u9fff]+")
# Between two letters, or at the end. In A-, C++ and 1.5 a sign has a meaning.
_SEPARATORS = re.compile(r"(?<=[^\W\d])[-_./·' ]+(?=[^\W\d])|[.。]$")
_SUFFIX = re.compile(
    "(?<=..)((股份)?有限(责任)?公司|公司|(壮族|回族|维吾尔)?自治区|[省市县区部族])$"
)
# One of these makes another level, as in 东城区 and 西城区.
_CONTRASTS = frozenset(
    "零一二三四五六七八九十两甲乙丙丁东南西北中上下左右前后内外大小高低男女新旧老初早晚长短"
    "不非无未没已有正副省市县区镇乡村进出入买卖收付"
)
_NEGATIONS = ("a", "e", "i")  # as in atypical
_BOOLEANS = {word: truth for pair in BOOLEAN_PAIRS for truth, word in enumerate(pair)}
_MAX_ABBREVIATION = 4
_MAX_TYPO_LENGTH = 60
_HOMOPHONE_DISTANCE = 25


class LevelMatch(NamedTuple):
    difference: Difference
    highest_score: float
    even_ratio: float  # of the rarer level's rows to the commoner's, at which the score is halved

    def score(self, n_rare: int, n_common: int) -> float:
        return self.highest_score / (1 + (n_rare / n_common / self.even_ratio) ** 2)


def key(level: str) -> str:
    """Without case, width or traditional characters, and with a space for any separator."""
    return _SEPARATORS.sub(" ", normalize(level).translate(TO_SIMPLIFIED)).strip()


def signatures(text: str) -> set[str]:
    """Two keys that `match_levels` matches share one of these."""
    forms = {text, text.replace(" ", ""), _SUFFIX.sub("", text), *_abbreviations(text)}
    if len(text) <= _MAX_TYPO_LENGTH and not any(map(str.isdigit, text[-1:])):
        forms.update(text[:index] + text[index + 1 :] for index in range(len(text)))
    if text in _BOOLEANS:
        forms.add(f"\0{_BOOLEANS[text]}")
    return forms - {""}


def match_levels(rare: str, common: str) -> LevelMatch | None:
    """Of two different keys."""
    if re.findall(r"\d+", rare) != re.findall(r"\d+", common):
        return None  # Codes such as A1 and A2.
    if rare.replace(" ", "") == common.replace(" ", ""):
        return LevelMatch("form", 0.95, 10)
    if _SUFFIX.sub("", rare) == common or _SUFFIX.sub("", common) == rare:
        return LevelMatch("wording", 0.9, 2)
    if _BOOLEANS.get(rare, 2) == _BOOLEANS.get(common) and max(len(rare), len(common)) > 1:
        return LevelMatch("wording", 0.8, 0.5)
    if typo := _typo(rare, common):
        return typo
    if rare in _abbreviations(common):
        return LevelMatch("wording", 0.6, 0.2)
    return None


def _abbreviations(text: str) -> Iterator[str]:
    """Such as m for male, ny for new york, and 北大 for 北京大学."""
    words = text.split()
    if _HAN.fullmatch(text):
        if len(text) == 4 and not _CONTRASTS.intersection(text[1]):
            yield text[::2]
        if len(text) == 2 and text[1] in "性色":
            yield text[0]
    elif len(words) > 1:
        yield "".join(word[0] for word in words)
    elif text.isalpha():
        yield from (text[:size] for size in range(1, min(_MAX_ABBREVIATION, len(text) - 2) + 1))


def _typo(rare: str, common: str) -> LevelMatch | None:
    """If one character was added, dropped or changed, or two were swapped."""
    start = _shared_start(rare, common)
    n_after = _shared_start(rare[start:][::-1], common[start:][::-1])
    typed = rare[start : len(rare) - n_after]
    meant = common[start : len(common) - n_after]
    is_swap = len(typed) == 2 and typed == meant[::-1]
    if not (is_swap or max(len(typed), len(meant)) == 1) or not (typed + meant).isalpha():
        return None
    if _HAN.search(typed + meant):
        return _chinese_typo(typed, meant, len(common))

    word_start = common.rfind(" ", 0, start) + 1
    word = common[word_start:].partition(" ")[0]
    is_doubled = not meant and typed == common[start - 1 : start]
    is_initial = start == word_start and not is_swap
    if not word.isalpha() or len(word) < (3 if is_swap or is_doubled else 4):
        return None  # In a short word a letter is a code, as in "type a" and "type b".
    if not set(word) - set("ivx") or (is_initial and typed + meant in _NEGATIONS):
        return None
    if is_initial or (typed and meant and len(word) <= 5 and not is_swap):
        return LevelMatch("typo", 0.7, 0.05)  # It may well be another word, as with Iran and Iraq.
    return LevelMatch("typo", 0.95, 0.2)


def _shared_start(first: str, second: str) -> int:
    """The length of their common prefix."""
    return sum(takewhile(bool, map(str.__eq__, first, second)))


def _chinese_typo(typed: str, meant: str, length: int) -> LevelMatch | None:
    if typed and meant and typed == meant[::-1]:
        return LevelMatch("typo", 0.8, 0.1)
    if _CONTRASTS.issuperset(chain(typed, meant)):
        return None
    if length >= 2 and typed and meant and _sound_alike(typed, meant):
        return LevelMatch("typo", 0.85, 0.1)
    return LevelMatch("typo", 0.6, 0.04) if length >= 3 else None


def _sound_alike(first: str, second: str) -> bool:
    """GB 2312 lists its 3,755 common characters by pinyin, so homophones stand close together."""
    places = []
    for character in (first, second):
        code = character.encode("gb2312", "ignore")
        if len(code) != 2 or not 0xB0 <= code[0] <= 0xD7:
            return False
        places.append(94 * code[0] + code[1])
    return abs(places[0] - places[1]) <= _HOMOPHONE_DISTANCE
