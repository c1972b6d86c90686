"""Token statistics: document frequency, IDF and counts by class. Those of batches merge."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.errors import InputError
from nearbayes.core.fields import Array, Known, PackedStrings
from nearbayes.core.messages import say
from nearbayes.core.state import require
from nearbayes.text.columns import column_names
from nearbayes.text.matrix import (
    SORTED_KEYS,
    SparseArray,
    TokenMatrix,
    n_keys,
    one_hot,
    with_values,
)
from nearbayes.text.protocol import TokenColumn
from nearbayes.text.tokenizer import is_word

MAX_WORDS = 5_000_000


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The tokens of some documents (texts, or rows of a sparse matrix), counted by class.

    Counts are weighted if the documents are. Documents with no labels are all of one class.
    """

    keys: Annotated[np.ndarray, SORTED_KEYS]
    # Only `of_words` gives the next two, and spellings only for texts.
    spellings: Annotated[np.ndarray, PackedStrings()] | None
    term_counts: Annotated[csr_array, SparseArray(n_keys, "n_classes")] | None  # occurrences
    document_frequency: Annotated[csr_array, SparseArray(n_keys, "n_classes", low=0)]
    n_documents: Annotated[np.ndarray, Array(float, "n_classes", low=0)]  # that are not blank

    @classmethod
    def of_tokens(cls, tokens: TokenMatrix, label_weights: csr_array | None = None) -> "Vocabulary":
        """Of all the tokens that occur. `label_weights` is (documents, classes)."""
        frequency = tokens.document_frequency
        columns = np.flatnonzero(frequency)
        columns = columns[np.argsort(tokens.keys[columns])]
        is_filled = tokens.sizes > 0
        if label_weights is None:
            by_class = one_hot(np.zeros(len(columns), np.int32), frequency[columns], 1)
            n_documents = np.array([is_filled.sum()], float)
        else:
            class_documents = label_weights.T.tocsr()
            by_class = (class_documents @ tokens.binary().matrix).T.tocsr()[columns]
            n_documents = class_documents @ is_filled
        return cls(tokens.keys[columns], None, None, by_class, n_documents)

    @classmethod
    def of_words(
        cls, column: TokenColumn, labels: np.ndarray, weights: np.ndarray | None, n_classes: int
    ) -> "Vocabulary":
        """Of the words alone, with their spellings and term counts."""
        tokens = column.tokens
        matrix, keys = tokens.select_tokens(is_word(tokens.keys) & (tokens.document_frequency > 0))
        spellings = np.array(column.spellings(keys), object) if column.kind == "text" else None
        class_documents = one_hot(labels, weights, n_classes).T.tocsr()
        is_present = with_values(matrix, (matrix.data > 0).astype(float))
        return cls(
            keys,
            spellings,
            term_counts=(class_documents @ matrix).T.tocsr(),
            document_frequency=(class_documents @ is_present).T.tocsr(),
            n_documents=class_documents @ ~column.blank,
        )

    def __post_init__(self) -> None:
        if self.term_counts is not None and len(self.keys) > MAX_WORDS:
            raise InputError(
                say(
                    "A column has more than the limit of {limit:,} different words. Remove the "
                    "codes and numbers from it, or leave it out with --ignore.",
                    limit=MAX_WORDS,
                )
            )

    @cached_property
    def total_document_frequency(self) -> np.ndarray:
        """For each key, over all the classes."""
        return self.document_frequency.sum(axis=1)

    def idf(self, document_frequency: np.ndarray | int) -> np.ndarray:
        """The smoothed inverse document frequency: 1 + ln((1 + documents) / (1 + frequency))."""
        return 1 + np.log((1 + self.n_documents.sum()) / (1 + document_frequency))

    def spelled(self, positions: np.ndarray) -> list[str]:
        """The words at these positions, or the names of a sparse matrix's columns."""
        if self.spellings is None:
            return column_names(self.keys[positions])
        return self.spellings[positions].tolist()

    def merged(self, other: "Vocabulary") -> "Vocabulary":
        """Of the documents of both."""
        # A stable sort merges the two sorted runs in linear time.
        keys = np.sort(np.append(self.keys, other.keys), kind="stable")
        is_first = np.ones(len(keys), bool)
        is_first[1:] = keys[1:] != keys[:-1]
        keys = keys[is_first]
        positions = keys.searchsorted(self.keys)
        other_positions = keys.searchsorted(other.keys)

        def add(table: csr_array, other_table: csr_array) -> csr_array:
            expanded = _expand_rows(table, positions, len(keys))
            return expanded + _expand_rows(other_table, other_positions, len(keys))

        spellings = None
        if self.spellings is not None:
            spellings = np.empty(len(keys), object)
            spellings[other_positions] = other.spellings
            spellings[positions] = self.spellings
        term_counts = None
        if self.term_counts is not None:
            term_counts = add(self.term_counts, other.term_counts)
        frequency = add(self.document_frequency, other.document_frequency)
        n_documents = self.n_documents + other.n_documents
        return Vocabulary(keys, spellings, term_counts, frequency, n_documents)

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "Vocabulary":
        """With class c renumbered as `class_map[c]`, among `n_classes`."""
        mapping = one_hot(class_map, None, n_classes)
        return replace(
            self,
            term_counts=None if self.term_counts is None else self.term_counts @ mapping,
            document_frequency=self.document_frequency @ mapping,
            n_documents=self.n_documents @ mapping,
        )

    def select(self, positions: np.ndarray) -> "Vocabulary":
        """Of the keys at these increasing positions."""
        return Vocabulary(
            self.keys[positions],
            None if self.spellings is None else self.spellings[positions],
            None if self.term_counts is None else self.term_counts[positions],
            self.document_frequency[positions],
            self.n_documents,
        )

    def without_singletons(self) -> "Vocabulary":
        """Of the tokens that are in two documents or more. The counts must be unweighted."""
        return self.select(np.flatnonzero(self.total_document_frequency > 1))

    def validate(self, known: Known) -> None:
        is_spelled = self.spellings is None or len(self.spellings) == len(self.keys)
        require(is_spelled, "a word is missing")


def _expand_rows(matrix: csr_array, positions: np.ndarray, height: int) -> csr_array:
    """A taller matrix, with these rows at these increasing positions and the others empty."""
    sizes = np.zeros(height + 1, np.int64)
    sizes[positions + 1] = np.diff(matrix.indptr)
    return csr_array((matrix.data, matrix.indices, sizes.cumsum()), (height, matrix.shape[1]))
