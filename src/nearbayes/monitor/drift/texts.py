"""The drift reference of a text column: how long its texts were, and how rare their words."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from nearbayes.monitor.drift.histograms import NumberHistogram
from nearbayes.text.matrix import SORTED_KEYS, TokenMatrix
from nearbayes.text.protocol import TokenColumn
from nearbayes.text.tokenizer import is_word

_MIN_DOCUMENT_FREQUENCY = 2  # A word is rare unless so many other texts of the sample have it.

TextMeasure = Literal["rare_words", "length"]


@dataclass(frozen=True, eq=False)
class TextReference:
    common_words: Annotated[np.ndarray, SORTED_KEYS]  # the keys of the words that are not rare
    rare_words: NumberHistogram  # of the percentage of a text's distinct words that are rare
    length: NumberHistogram  # of the number of distinct words in a text

    @classmethod
    def of(cls, column: TokenColumn, weights: np.ndarray) -> "TextReference":
        words = _words(column)
        distinct_texts = np.unique(column.keys, return_index=True)[1]
        document_frequency = words.select_rows(distinct_texts).document_frequency
        # Leave one out: a training text does not count towards its words, as a new one cannot.
        measures = _measure(column, words.keys[document_frequency > _MIN_DOCUMENT_FREQUENCY])
        return cls(
            common_words=words.keys[document_frequency >= _MIN_DOCUMENT_FREQUENCY],
            rare_words=NumberHistogram.of(measures["rare_words"], weights),
            length=NumberHistogram.of(measures["length"], weights),
        )

    @property
    def histograms(self) -> dict[TextMeasure, NumberHistogram]:
        return {"rare_words": self.rare_words, "length": self.length}

    def measure(self, column: TokenColumn) -> dict[TextMeasure, np.ndarray]:
        """Both measures of each text, with NaN for a blank."""
        return _measure(column, self.common_words)


def _measure(column: TokenColumn, common_words: np.ndarray) -> dict[TextMeasure, np.ndarray]:
    words = _words(column)
    n_rare = words.sizes - np.diff(words.aligned_to(common_words).indptr)
    return {
        "rare_words": np.where(column.blank, np.nan, 100 * n_rare / words.sizes.clip(1)),
        "length": np.where(column.blank, np.nan, words.sizes),
    }


def _words(column: TokenColumn) -> TokenMatrix:
    return column.tokens.select_tokens(is_word(column.tokens.keys))
