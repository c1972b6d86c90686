"""Whether a column of strings is text, or is categories, names or codes."""

import re
from collections import Counter
from collections.abc import Sequence

_SAMPLE = 300
# Two ideographs make a word. So do letters, unless they are part of a code, an address or a path.
_WORD = re.compile(
    r"[\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7a3]{1,2}"
    r"|(?<![\w@/\\.:=-])[^\W\d_\u3040-\u9fff][^\s\d_@/\\\u3040-\u9fff]*(?![\w@/\\])"
)
_PIECE = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+")
_TITLE = re.compile(r"\b(title|subject|headline|summary|description|text|message|product|item)s?\b")
_NAME = re.compile(r"(.* )?(name|author|address)|.*(姓名|名字|作者|地址)")
_SENTENCE_WORDS, _PHRASE_WORDS, _NAME_WORDS, _ADDRESS_WORDS = 4, 2, 6, 14
_MANY_TEXTS, _ENOUGH_PHRASES = 100, 20


def is_text(name_words: str, levels: Sequence[str], filled: int, distinct: int, once: int) -> bool:
    """Words that seldom come in the same order. A survey's long answers do, and are a category.

    `levels` are sorted, and may be a sample. So many of them come only `once`.
    """
    varied = distinct >= (4 if distinct == filled else min(max(8, filled / 2), _MANY_TEXTS))
    if not varied and once < max(8, distinct / 2):  # Most rows may say "no comment".
        return False
    sample = [_WORD.findall(level[:1000]) for level in levels[:: max(1, len(levels) // _SAMPLE)]]
    length = sum(1 - 0.5 * _is_ideograph(word) for own in sample for word in own) / len(sample)
    longest_name = (
        _ADDRESS_WORDS if _NAME.fullmatch(name_words) else _NAME_WORDS * _capitalised(sample)
    )
    if length < _PHRASE_WORDS or (length < longest_name and not _TITLE.search(name_words)):
        return False
    if length >= _SENTENCE_WORDS:
        return True
    # Short phrases are text only if they are mostly new, and their words are not.
    words = Counter(word.casefold() for own in sample for word in own if len(word) > 1)
    recurring = sum(count for count in words.values() if count > 1)
    return distinct >= max(_ENOUGH_PHRASES, filled / 2) and 4 * recurring > sum(map(len, sample))


def has_phrases(levels: Sequence[str]) -> bool:
    """A quick test that most categories fail, and no text does."""
    joined = "".join(levels[:: max(1, len(levels) // _SAMPLE)])
    return len(levels) >= 4 and (not joined.isascii() or len(joined.split()) > 1)


def is_wordy(levels: Sequence[str], filled: int, distinct: int) -> bool:
    """Long and seldom repeated, as texts, full names and addresses are, and so no category."""
    if distinct < (4 if distinct == filled else max(8, filled / 2)):
        return False
    sample = levels[:: max(1, len(levels) // 200)]
    phrases = (level for level in sample if " " in level or not level.isascii())
    return sum(len(_PIECE.findall(phrase)) for phrase in phrases) >= _SENTENCE_WORDS * len(sample)


def _is_ideograph(word: str) -> bool:
    return len(word) == 1 and "\u3040" <= word <= "\ud7a3"


def _capitalised(sample: list[list[str]]) -> bool:
    """As names are, but for the odd "van" or "de". Shouting is not."""
    words = [word for own in sample for word in own]
    return (
        sum(word[0].isupper() for word in words) > 0.85 * len(words) > sum(map(str.isupper, words))
    )
