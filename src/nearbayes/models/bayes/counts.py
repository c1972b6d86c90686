"""Multinomial, complement and Bernoulli naive Bayes, for counts of words or of anything else.

In each, a word's log likelihood is a figure for the class, plus one that is 0 unless the class had
the word in training. So the tables are as sparse as the counts.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.errors import InputError
from nearbayes.core.fields import Between, Known, Shared
from nearbayes.core.messages import say
from nearbayes.core.state import require
from nearbayes.data.summary.moments import LabelledCells
from nearbayes.kernels import NUMPY, Backend
from nearbayes.models.bayes.family import CountDistribution, Distribution
from nearbayes.text.columns import SparseColumn, column_keys, column_numbers
from nearbayes.text.matrix import TokenMatrix, find_keys, look_up_rows, with_values
from nearbayes.text.protocol import TokenColumn
from nearbayes.text.vocabulary import Vocabulary

_MIN_ALPHA = 1e-10  # At 0, a text with one new word for each class would rule them all out.

Cells = TokenColumn | np.ndarray


class _LogWeights(NamedTuple):
    """score = per_document + the sum over the row's words of (per_word + by_word[word])"""

    by_word: csr_array  # (words, classes)
    per_word: np.ndarray  # (classes,)
    per_document: np.ndarray  # (classes,)


@dataclass(frozen=True, eq=False)
class CountFamily:
    """Of one text column or sparse matrix, or of some number columns, in which a blank is 0."""

    variant: Annotated[str, Shared()]  # multinomial, complement or bernoulli
    alpha: Annotated[float, Shared(lambda known: known.settings.alpha)]
    vocabulary: Vocabulary
    # Of a matrix: all its columns are words, even those that training never filled. Otherwise 0.
    width: Annotated[int, Between(0)]
    is_dense: Annotated[bool, Shared()]  # whether these are number columns

    @classmethod
    def of(cls, labelled: LabelledCells, variant: str, alpha: float) -> "CountFamily":
        column = _as_token_column(labelled.cells)
        has_negatives = isinstance(column, SparseColumn) and (column.matrix.data < 0).any()
        if has_negatives and variant != "bernoulli":
            raise InputError(
                say(
                    "Negative values in data: the {family} family takes counts. Choose bernoulli, "
                    "or give dense number columns to gaussian (--family).",
                    family=variant,
                )
            )
        vocabulary = Vocabulary.of_words(
            column, labelled.labels, labelled.weights, labelled.n_classes
        )
        width = getattr(column, "width", 0)
        return cls(variant, alpha, vocabulary, width, isinstance(labelled.cells, np.ndarray))

    def validate(self, known: Known) -> None:
        require(self.vocabulary.term_counts is not None, "its words have no counts")
        fits = not self.is_dense or self.width == known.n_family_columns
        require(fits, "its counts have the wrong width")

    def merged(self, other: "CountFamily") -> "CountFamily":
        return replace(self, vocabulary=self.vocabulary.merged(other.vocabulary))

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "CountFamily":
        return replace(self, vocabulary=self.vocabulary.recoded(class_map, n_classes))

    def without(
        self, column: TokenColumn, labels: np.ndarray, weights: np.ndarray
    ) -> "CountFamily":
        """As if these training rows had been left out."""
        n_classes = len(self.vocabulary.n_documents)
        rest = self.vocabulary.merged(Vocabulary.of_words(column, labels, -weights, n_classes))
        # Rounding may have taken a count slightly out of its range.
        term_counts = _term_counts(rest).maximum(0)
        n_documents = rest.n_documents.clip(0)
        frequency = rest.document_frequency.maximum(0)
        frequency.data = np.minimum(frequency.data, n_documents[frequency.indices])
        rest = replace(
            rest, term_counts=term_counts, document_frequency=frequency, n_documents=n_documents
        )
        return replace(self, vocabulary=rest.select(np.flatnonzero(np.diff(term_counts.indptr))))

    def scores(self, cells: Cells, backend: Backend) -> np.ndarray:
        column = _as_token_column(cells)
        log_weights = self._log_weights
        tokens = self._counted_tokens(column)
        known_words = tokens.aligned_to(self.vocabulary.keys)
        # A text's unknown words are skipped, but every column of a matrix is a word.
        counted = known_words if self._is_text else tokens.matrix
        lengths = counted @ np.ones(counted.shape[1])
        scores = (known_words @ log_weights.by_word).toarray()
        scores = scores + np.outer(lengths, log_weights.per_word)
        scores += np.outer(~column.blank, log_weights.per_document)
        return np.ascontiguousarray(scores.T)

    def log_likelihoods(self, cells: Cells) -> np.ndarray:
        if not isinstance(cells, np.ndarray):
            return self.scores(cells, NUMPY).T[:, None]
        keys = self._dense_keys
        counts = np.nan_to_num(cells)[..., None]
        if self.variant != "bernoulli":
            return counts * self._word_weights(keys)
        return (counts > 0) * self._word_weights(keys) + np.log1p(-self._probabilities(keys))

    def distributions(self) -> list[Distribution]:
        if not self.is_dense:
            return [CountDistribution(True, self.variant, None)]
        by_column = self._probabilities(self._dense_keys)
        return [CountDistribution(True, self.variant, by_class) for by_class in by_column]

    def token_contributions(self, row: TokenColumn) -> tuple[np.ndarray, np.ndarray]:
        keys, counts = self.words_in(row)
        return keys, counts[:, None] * self._word_weights(keys)

    def words_in(self, row: TokenColumn) -> tuple[np.ndarray, np.ndarray]:
        """The keys of one row's words that affect its scores, and how often each occurs."""
        matrix, keys = self._counted_tokens(row)
        keys = keys[matrix.indices]
        counts = matrix.data.astype(float)
        if not self._is_text:
            return keys, counts
        is_known = find_keys(self.vocabulary.keys, keys) >= 0
        return keys[is_known], counts[is_known]

    def fractions(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The smoothed probabilities: numerators (words, classes), and denominators (classes,)."""
        vocabulary = self.vocabulary
        alpha = self._smoothing
        if self.variant == "bernoulli":
            frequency = look_up_rows(vocabulary.document_frequency, vocabulary.keys, keys)
            return frequency + alpha, vocabulary.n_documents + 2 * alpha
        counts = look_up_rows(_term_counts(vocabulary), vocabulary.keys, keys)
        totals = _term_counts(vocabulary).sum(axis=0)
        if self.variant == "complement":
            counts = counts.sum(axis=1, keepdims=True) - counts
            totals = totals.sum() - totals
        return counts + alpha, totals + alpha * self._n_words

    def _probabilities(self, keys: np.ndarray) -> np.ndarray:
        return np.divide(*self.fractions(keys))

    @property
    def _smoothing(self) -> float:
        return max(self.alpha, _MIN_ALPHA)

    @property
    def _is_text(self) -> bool:
        return self.vocabulary.spellings is not None

    @property
    def _dense_keys(self) -> np.ndarray:
        return column_keys(np.arange(self.width) + 1)

    @cached_property
    def _n_words(self) -> int:
        keys = self.vocabulary.keys
        if self._is_text or not len(keys):
            return max(len(keys), self.width, 1)
        # A libsvm file numbers its columns from 0 or from 1.
        first, last = column_numbers(keys[[0, -1]]).tolist()
        return max(self.width, last + 1 if first == 0 else last)

    @cached_property
    def _log_weights(self) -> _LogWeights:
        _, denominators = self.fractions(self.vocabulary.keys[:0])
        if self.variant == "bernoulli":
            return self._bernoulli_log_weights(denominators)
        alpha = self._smoothing
        counts = _term_counts(self.vocabulary)
        if self.variant == "multinomial":
            by_word = np.log1p(counts.data / alpha)
            per_word = np.log(alpha / denominators)
        else:  # Complement, less a term for each word that all the classes share.
            in_all_classes = counts.sum(axis=1).repeat(np.diff(counts.indptr))
            by_word = np.log((in_all_classes + alpha) / (in_all_classes - counts.data + alpha))
            per_word = np.log(denominators / denominators.max())
        return _LogWeights(with_values(counts, by_word), per_word, np.zeros(len(denominators)))

    def _bernoulli_log_weights(self, denominators: np.ndarray) -> _LogWeights:
        """A document starts with every word absent, and each present word adds its log odds."""
        alpha = self._smoothing
        frequency = self.vocabulary.document_frequency
        n_documents = self.vocabulary.n_documents
        classes = frequency.indices
        # Smoothed counts of documents without a word: one that the class never had, and each other.
        lacking_new_word = n_documents + alpha
        lacking = (n_documents[classes] - frequency.data).clip(0) + alpha
        absent = np.log(lacking / lacking_new_word[classes])
        all_absent = self._n_words * np.log(lacking_new_word / denominators)
        all_absent += np.bincount(classes, absent, len(n_documents))
        by_word = with_values(frequency, np.log1p(frequency.data / alpha) - absent)
        return _LogWeights(by_word, np.log(alpha / lacking_new_word), all_absent)

    def _word_weights(self, keys: np.ndarray) -> np.ndarray:
        """(words, classes): what one occurrence adds."""
        by_word, per_word, _ = self._log_weights
        return look_up_rows(by_word, self.vocabulary.keys, keys) + per_word

    def _counted_tokens(self, column: TokenColumn) -> TokenMatrix:
        matrix, keys = column.tokens
        counts = matrix.data > 0 if self.variant == "bernoulli" else matrix.data
        if not self._is_text:  # A libsvm file may go on past the last column of training.
            last = self.width or column_numbers(self.vocabulary.keys).max(initial=0)
            counts = counts * (column_numbers(keys) <= last)[matrix.indices]
        return TokenMatrix(with_values(matrix, counts.astype(float)), keys)


def _term_counts(vocabulary: Vocabulary) -> csr_array:
    assert vocabulary.term_counts is not None
    return vocabulary.term_counts


def _as_token_column(cells: Cells) -> TokenColumn:
    return SparseColumn.of(np.nan_to_num(cells)) if isinstance(cells, np.ndarray) else cells
