"""The drift reference of a text column: how long its texts were, and how rare their words.

That of vectors is how far they lay from their mean direction.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np

from nearbayes.core.fields import Array, Known
from nearbayes.core.state import require
from nearbayes.monitor.drift.histograms import NumberHistogram
from nearbayes.search import cosine
from nearbayes.text.matrix import SORTED_KEYS, TokenMatrix
from nearbayes.text.protocol import TokenColumn, vector_width
from nearbayes.text.tokenizer import is_word
from nearbayes.text.vectors import VectorColumn

_MIN_DOCUMENT_FREQUENCY = 2  # A word is rare unless so many other texts of the sample have it.

TextMeasure = Literal["rare_words", "length", "distance"]


class VectorReference(NamedTuple):
    center: Annotated[np.ndarray, Array(float, vector_width)]  # the mean of the unit vectors
    distance: NumberHistogram  # of a vector's cosine distance from the center

    @classmethod
    def of(cls, column: VectorColumn, weights: np.ndarray) -> "VectorReference":
        units = _unit_vectors(column)
        _, first_rows, vector_of_row = np.unique(
            column.keys, return_index=True, return_inverse=True
        )
        vector_weights = np.bincount(vector_of_row, weights)
        total = vector_weights @ units[first_rows]
        # Leave one out: a training vector and its copies do not pull the center towards them.
        centers = total - vector_weights[vector_of_row, None] * units
        distances = _cosine_distances(column, units, centers)
        return cls(total / (weights.sum() or 1), NumberHistogram.of(distances, weights))

    def measure(self, column: VectorColumn) -> np.ndarray:
        return _cosine_distances(column, _unit_vectors(column), self.center[None])


def _unit_vectors(column: VectorColumn) -> np.ndarray:
    return cosine.as_points(column.to_array())[:, : column.width]


def _cosine_distances(column: VectorColumn, units: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """NaN for a blank."""
    cosines = (units * centers).sum(axis=1) / np.linalg.norm(centers, axis=1).clip(1e-12)
    return np.where(column.blank, np.nan, (1 - cosines).round(9))


@dataclass(frozen=True, eq=False)
class TextReference:
    common_words: Annotated[np.ndarray, SORTED_KEYS]  # the keys of the words that are not rare
    rare_words: NumberHistogram  # of the percentage of a text's distinct words that are rare
    length: NumberHistogram  # of the number of distinct words in a text
    vectors: VectorReference | None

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
            vectors=None if column.vectors is None else VectorReference.of(column.vectors, weights),
        )

    def validate(self, known: Known) -> None:
        require(bool(self.vectors) == bool(vector_width(known)), "its vectors have no reference")

    @property
    def histograms(self) -> dict[TextMeasure, NumberHistogram]:
        histograms: dict[TextMeasure, NumberHistogram]
        histograms = {"rare_words": self.rare_words, "length": self.length}
        if self.vectors:
            histograms["distance"] = self.vectors.distance
        return histograms

    def measure(self, column: TokenColumn) -> dict[TextMeasure, np.ndarray]:
        """The measures that apply to the column, with NaN for a blank."""
        measures = {} if column.kind == "vector" else _measure(column, self.common_words)
        if self.vectors and column.vectors is not None:
            measures["distance"] = self.vectors.measure(column.vectors)
        return measures


def _measure(column: TokenColumn, common_words: np.ndarray) -> dict[TextMeasure, np.ndarray]:
    words = _words(column)
    n_rare = words.sizes - np.diff(words.aligned_to(common_words).indptr)
    return {
        "rare_words": np.where(column.blank, np.nan, 100 * n_rare / words.sizes.clip(1)),
        "length": np.where(column.blank, np.nan, words.sizes),
    }


def _words(column: TokenColumn) -> TokenMatrix:
    return column.tokens.select_tokens(is_word(column.tokens.keys))
