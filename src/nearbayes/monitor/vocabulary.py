"""What every model keeps of a text column: the words it has seen, and each class's top words."""

import re
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nearbayes.core.fields import Length
from nearbayes.text.characters import UNSPACED
from nearbayes.text.matrix import SORTED_KEYS, row_sums
from nearbayes.text.protocol import TokenColumn
from nearbayes.text.tokenizer import is_single_word
from nearbayes.text.vocabulary import Vocabulary

MAX_TOP_WORDS = 12
_MAX_CANDIDATES = 10 * MAX_TOP_WORDS
_MIN_DOCUMENT_FREQUENCY = 2
_MIN_ODDS_RATIO = 1.5
_MIN_SCORE_BOUNDS = (1.5, 8)  # A word needs a tenth of the best one's score, within these bounds.
# Two overlapping pairs of ideographs are one word if their frequencies are within this ratio.
_SAME_WORD_RATIO = 0.9
_IDEOGRAPHS = re.compile(f"[{UNSPACED}]+")


@dataclass(frozen=True, eq=False)
class WordSummary:
    """The part of a `Vocabulary` that flags and descriptions read. It discloses no counts."""

    keys: Annotated[np.ndarray, SORTED_KEYS]  # of the single words
    top_words: Annotated[list[list[str]], Length("n_classes")]  # by class, best first

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> "WordSummary":
        keys = vocabulary.keys
        return cls(keys[is_single_word(keys)], top_words(vocabulary))

    def count_known_words(self, column: TokenColumn) -> tuple[np.ndarray, np.ndarray]:
        """For each row, how many of its distinct words were seen, and how many it has."""
        tokens = column.tokens
        n_known = np.diff(tokens.aligned_to(self.keys).indptr)
        is_counted = is_single_word(tokens.keys[tokens.matrix.indices])
        return n_known, row_sums(is_counted, tokens.matrix.indptr)


def top_words(vocabulary: Vocabulary) -> list[list[str]]:
    """For each class, the words that are most surely commoner in its texts than in the others."""
    if len(vocabulary.n_documents) < 2:  # One class, or the one stratum of a numeric target.
        return [[]]
    by_class = vocabulary.document_frequency.tocsc()
    words_by_class = []
    for label, n_in_class in enumerate(vocabulary.n_documents):
        entries = slice(by_class.indptr[label], by_class.indptr[label + 1])
        positions = by_class.indices[entries]
        in_class = by_class.data[entries]
        elsewhere = vocabulary.total_document_frequency[positions] - in_class
        n_elsewhere = vocabulary.n_documents.sum() - n_in_class
        tables = np.array([[in_class, n_in_class - in_class], [elsewhere, n_elsewhere - elsewhere]])
        log_odds_ratios, scores = _association(tables)

        is_frequent = in_class >= _MIN_DOCUMENT_FREQUENCY
        candidates = np.flatnonzero(is_frequent & (log_odds_ratios > np.log(_MIN_ODDS_RATIO)))
        min_score = np.clip(scores[candidates].max(initial=0) / 10, *_MIN_SCORE_BOUNDS)
        candidates = candidates[scores[candidates] >= min_score]
        best = candidates[np.argsort(-scores[candidates], kind="stable")[:_MAX_CANDIDATES]]
        words = vocabulary.spelled(positions[best])
        frequencies = dict(zip(words, in_class[best].tolist(), strict=True))
        words_by_class.append(_readable_words(frequencies)[:MAX_TOP_WORDS])
    return words_by_class


def _association(tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log odds ratio and half the G statistic of 2 x 2 contingency tables.

    `tables` is (this class or the others, with the word or without, words). Unlike a z-score of
    the odds ratio, G does not pass over a word that occurs in one class alone.
    """
    cells = tables.clip(0) + 0.5
    log_odds_ratios = np.log(cells[0, 0] * cells[1, 1] / (cells[0, 1] * cells[1, 0]))
    expected = cells.sum(axis=1, keepdims=True) * cells.sum(axis=0) / cells.sum(axis=(0, 1))
    scores = (cells * np.log(cells / expected)).sum(axis=(0, 1))
    return log_odds_ratios, scores.round(9)


def _readable_words(frequencies: dict[str, float]) -> list[str]:
    """Without the stubs of contractions, and with pairs of ideographs joined into words."""
    pairs = {
        word: frequency
        for word, frequency in frequencies.items()
        if len(word) == 2 and _IDEOGRAPHS.fullmatch(word)
    }
    words: list[str] = []
    for word in frequencies:
        if word in pairs:
            whole_word = _extend_pair(word, pairs)
            if whole_word and not any(whole_word in earlier for earlier in words):
                words.append(whole_word)
            continue
        is_stub = len(word) == 1 and (word.isascii() or any(word in pair for pair in pairs))
        if not is_stub:
            words.append(word)
    return words


def _extend_pair(word: str, pairs: dict[str, float]) -> str | None:
    """A pair of ideographs, extended by the pairs that overlap it and are about as frequent.

    None if one of those is far more frequent, since the pair then straddles the end of that word.
    """
    frequency = pairs[word]
    for pair in [*pairs, *pairs]:  # Twice, as a pair may be passed before it overlaps.
        follows = word[-1] == pair[0]
        precedes = word[0] == pair[1]
        if pair in word or not (follows or precedes) or pair[0] == pair[1]:
            continue
        if pairs[pair] * _SAME_WORD_RATIO > frequency:
            return None
        if pairs[pair] >= _SAME_WORD_RATIO * frequency:
            word = word + pair[1] if follows else pair[0] + word
    return word
