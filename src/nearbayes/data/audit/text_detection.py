"""Whether a column of strings is free text, or is categories, names or codes.

The tests read an evenly spaced sample of the column's sorted distinct values.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from nearbayes.cells.names import name_words
from nearbayes.data.schema import Column
from nearbayes.data.summary.column import ColumnSummary

Values = TypeVar("Values", Sequence[str], np.ndarray)

_SAMPLE_SIZE = 300
_MAX_CHARACTERS = 1000  # that are read of one value
_MIN_PHRASE_WORDS = 2
_MIN_SENTENCE_WORDS = 4
_MAX_NAME_WORDS = 6
_MAX_ADDRESS_WORDS = 14
_MIN_DISTINCT_PHRASES = 20
_ENOUGH_DISTINCT_TEXTS = 100

# Two ideographs make a word. So do letters, unless they are part of a code, an address or a path.
_WORD = re.compile(
    r"[\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7a3]{1,2}"
    r"|(?<![\w@/\\.:=-])[^\W\d_\u3040-\u9fff][^\s\d_@/\\\u3040-\u9fff]*(?![\w@/\\])"
)
_WORD_OR_CODE = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+")
# Matched against the result of `name_words`.
_TITLE_HEADER = re.compile(
    r"\b(title|subject|headline|summary|description|text|message|product|item)s?\b"
)
_NAME_HEADER = re.compile(r"(.* )?(name|author|address)|.*(姓名|名字|作者|地址)")


def evenly_spaced(values: Values, size: int = _SAMPLE_SIZE) -> Values:
    """A sample of at least `size` values, and fewer than twice that, if there are so many."""
    return values[:: max(1, len(values) // size)]


def may_be_text(levels: Sequence[str]) -> bool:
    """A quick test that most categories fail, and no text does."""
    joined = "".join(evenly_spaced(levels))
    return len(levels) >= 4 and (not joined.isascii() or len(joined.split()) > 1)


def is_text(column: Column, summary: ColumnSummary, n_singletons: int) -> bool:
    """Whether the values are words that seldom come in the same order.

    A survey's long answers do repeat, and are a category. `n_singletons` values occur only once.
    """
    if not _is_varied(summary, n_singletons):
        return False
    texts = [_WORD.findall(level[:_MAX_CHARACTERS]) for level in evenly_spaced(column.levels)]
    words = [word for text in texts for word in text]
    mean_length = sum(0.5 if _is_one_ideograph(word) else 1 for word in words) / len(texts)
    if mean_length < _MIN_PHRASE_WORDS or _may_be_names(column.name, words, mean_length):
        return False
    if mean_length >= _MIN_SENTENCE_WORDS:
        return True
    # Short phrases are text only if they are mostly new, and their words are not.
    word_counts = Counter(word.casefold() for word in words if len(word) > 1)
    n_recurring = sum(count for count in word_counts.values() if count > 1)
    mostly_new = summary.n_distinct >= max(_MIN_DISTINCT_PHRASES, summary.n_filled / 2)
    return mostly_new and 4 * n_recurring > len(words)


def is_long_and_distinct(levels: Sequence[str], summary: ColumnSummary) -> bool:
    """As texts, full names and addresses are, and categories are not."""
    all_distinct = summary.n_distinct == summary.n_filled
    if summary.n_distinct < (4 if all_distinct else max(8, summary.n_filled / 2)):
        return False
    sample = evenly_spaced(levels, 200)
    phrases = [level for level in sample if " " in level or not level.isascii()]
    n_words = sum(len(_WORD_OR_CODE.findall(phrase)) for phrase in phrases)
    return n_words >= _MIN_SENTENCE_WORDS * len(sample)


def _is_varied(summary: ColumnSummary, n_singletons: int) -> bool:
    n_distinct = summary.n_distinct
    if n_distinct == summary.n_filled:
        return n_distinct >= 4
    if n_distinct >= min(max(8, summary.n_filled / 2), _ENOUGH_DISTINCT_TEXTS):
        return True
    # Most rows may say "no comment", while the others all differ.
    return n_singletons >= max(8, n_distinct / 2)


def _may_be_names(column_name: str, words: list[str], mean_length: float) -> bool:
    header = name_words(column_name)
    if _TITLE_HEADER.search(header):
        return False
    if _NAME_HEADER.fullmatch(header):
        return mean_length < _MAX_ADDRESS_WORDS
    # Names are capitalized, but for the odd "van" or "de". Text in all capitals is not a name.
    n_capitalized = sum(word[0].isupper() for word in words)
    n_all_capitals = sum(map(str.isupper, words))
    return mean_length < _MAX_NAME_WORDS and n_capitalized > 0.85 * len(words) > n_all_capitals


def _is_one_ideograph(word: str) -> bool:
    return len(word) == 1 and "\u3040" <= word <= "\ud7a3"
