"""The model of one column of texts or vectors, or of a sparse matrix: its sources of scores."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from nearbayes.core.fields import Array, Known
from nearbayes.core.state import require
from nearbayes.data.bins import quantile_values
from nearbayes.data.examples import Examples
from nearbayes.data.target import NumericTarget
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.models.text.distinct import DistinctTexts
from nearbayes.models.text.similar import SimilarTexts
from nearbayes.models.text.vectors import (
    DistinctVectors,
    SimilarVectors,
    VectorModel,
    VectorRegression,
)
from nearbayes.models.text.whole_texts import BoilerplateTexts, RepeatedTexts
from nearbayes.models.text.words import WordScores
from nearbayes.text.matrix import SORTED_KEYS, TokenMatrix, n_keys
from nearbayes.text.protocol import TokenColumn, vector_width

WORDS = 0
BOILERPLATE = 1
REPEATS = 2
SIMILAR = 3
VECTORS = 4
SIMILAR_VECTORS = 5
# As JSON keys.
SOURCE_NAMES = (
    "words",
    "stock_texts",
    "repeated_texts",
    "similar_texts",
    "vectors",
    "similar_vectors",
)
N_SOURCES = len(SOURCE_NAMES)

_MIN_BINNED_SHARE = 0.25  # of the rows, in which a column must be nonzero
_N_BINS = 8
_BIN_SHIFT = np.uint64(40)  # A bin's key is its column's, with the bin's number in higher bits.


@dataclass(frozen=True, eq=False)
class ValueBins:
    """Quantile bins, as extra tokens, for the columns of a sparse matrix that are often nonzero.

    The models of text see only whether a token is present, which says little in such a column.
    """

    keys: Annotated[np.ndarray, SORTED_KEYS]  # of the binned columns
    edges: Annotated[np.ndarray, Array(float, n_keys, _N_BINS - 1)]

    @classmethod
    def fit(cls, column: TokenColumn) -> "ValueBins":
        if column.kind != "sparse":
            return cls(np.empty(0, np.uint64), np.empty((0, _N_BINS - 1)))
        tokens = column.tokens
        is_dense = tokens.document_frequency >= _MIN_BINNED_SHARE * len(column)
        matrix, keys = tokens.select_tokens(is_dense)
        by_column = matrix.tocsc()
        edges = np.empty((len(keys), _N_BINS - 1))
        varies = np.empty(len(keys), bool)
        for position, values in enumerate(np.split(by_column.data, by_column.indptr[1:])[:-1]):
            edges[position] = quantile_values(values, _N_BINS)
            varies[position] = values.min() < values.max()
        return cls(keys[varies], edges[varies])

    def tokens(self, column: TokenColumn) -> TokenMatrix:
        """The column's tokens, and one more for the bin of each binned value."""
        tokens = column.tokens
        if not len(self.keys):
            return tokens
        values = tokens.aligned_to(self.keys)
        bins = sum(values.data >= edges[values.indices] for edges in self.edges.T)
        shape = (len(column), len(self.keys) * _N_BINS)
        binned = csr_array((values.data, values.indices * _N_BINS + bins, values.indptr), shape)
        bin_keys = self.keys[:, None] + (np.arange(1, _N_BINS + 1, dtype=np.uint64) << _BIN_SHIFT)
        return TokenMatrix(hstack([tokens.matrix, binned], "csr"), np.append(tokens.keys, bin_keys))

    def original_keys(self, keys: np.ndarray) -> np.ndarray:
        """With each bin's key replaced by its column's."""
        return keys % (np.uint64(1) << _BIN_SHIFT) if len(self.keys) else keys


def learned_tokens(value_bins: ValueBins, column: TokenColumn, keeps_rows: bool) -> TokenMatrix:
    """Those of a training column that a model may hold."""
    tokens = value_bins.tokens(column)
    if keeps_rows:
        return tokens
    # A token of one row would disclose that row's target to whoever guesses the token.
    return tokens.select_tokens(tokens.document_frequency > 1)


class Residuals(NamedTuple):
    """What a column learns in place of a numeric target, and its ridge penalties."""

    values: np.ndarray  # by row
    word_penalty: float
    vector_penalty: float

    def of_rows(self, rows: np.ndarray) -> "Residuals":
        return self._replace(values=self.values[rows])


@dataclass(frozen=True, eq=False)
class TextColumnModel:
    # By training row, in a model of a numeric target that keeps its rows.
    residuals: Annotated[np.ndarray, Array(float, None)] | None
    value_bins: ValueBins
    words: WordScores
    boilerplate: BoilerplateTexts
    repeats: RepeatedTexts
    similar: SimilarTexts | None  # only in a model that keeps its rows
    vectors: VectorModel | None

    @classmethod
    def fit(
        cls, examples: Examples, position: int, keeps_rows: bool, residuals: Residuals | None = None
    ) -> "TextColumnModel":
        """`position` is the column's among the token columns. A numeric target has `residuals`."""
        y = examples.y
        if residuals:
            examples = replace(examples, target=NumericTarget(residuals.values))
        column = examples.rows.bags[position]
        value_bins = ValueBins.fit(column)
        hashes = column.keys
        texts = DistinctTexts.of(learned_tokens(value_bins, column, keeps_rows), hashes, examples)
        if residuals:
            words = WordScores.of_numbers(texts, residuals.word_penalty)
        else:
            words = WordScores.of_classes(texts)
        vectors = None
        if column.vectors is not None:
            distinct = DistinctVectors.of(column.vectors, examples)
            penalty = residuals.vector_penalty if residuals else None
            regression = VectorRegression.fit(distinct, penalty)
            vectors = VectorModel(regression, SimilarVectors(distinct, y) if keeps_rows else None)
        return cls(
            residuals.values if residuals and keeps_rows else None,
            value_bins,
            words,
            BoilerplateTexts.fit(hashes, examples),
            RepeatedTexts.fit(hashes, examples),
            SimilarTexts(texts, y) if keeps_rows and column.kind != "vector" else None,
            vectors,
        )

    def validate(self, known: Known) -> None:
        require(bool(self.vectors) == bool(vector_width(known)), "its vectors have no model")

    def contributions(self, column: TokenColumn, weights: np.ndarray, threads: int) -> np.ndarray:
        """(sources, rows, outputs): each source's scores times its weight."""
        n_outputs = self.boilerplate.table.shape[1]
        scores = np.zeros((N_SOURCES, len(column), n_outputs))
        if not weights.any() or not len(column):
            return scores
        tokens = self.value_bins.tokens(column)
        scores[WORDS] = self.words.scores(tokens)
        scores[BOILERPLATE] = self.boilerplate.scores(column.keys) * column.given[:, None]
        if weights[REPEATS]:
            scores[REPEATS] = self.repeats.scores(column.keys)
        if self.similar and weights[SIMILAR]:
            scores[SIMILAR] = self.similar.scores(tokens, threads)
        if self.vectors and column.vectors is not None:
            scores[VECTORS] = self.vectors.regression.scores(column.vectors)
            if self.vectors.similar and weights[SIMILAR_VECTORS]:
                scores[SIMILAR_VECTORS] = self.vectors.similar.scores(column.vectors, threads)
        return scores * weights[:, None, None]

    def similar_rows(self, column: TokenColumn, threads: int) -> list[list[Neighbor]]:
        """By their vectors if it has any, and else by their words. Empty if it keeps no rows."""
        if self.vectors and self.vectors.similar and column.vectors is not None:
            return self.vectors.similar.similar_rows(column.vectors, threads)
        if self.similar:
            return self.similar.similar_rows(self.value_bins.tokens(column), threads)
        return []

    def token_contributions(self, row: TokenColumn) -> tuple[np.ndarray, np.ndarray]:
        keys, contributions = self.words.token_contributions(self.value_bins.tokens(row))
        return self.value_bins.original_keys(keys), contributions
