"""For each token, the texts that contain it, and from those the cosines of a query to them all.

A rare token has a posting list of its rows. A common token has a bitmap with a bit for every row,
which SIMD adds to many rows at once. A query reads only those of its own tokens.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearbayes import kernels
from nearbayes.core.codes import ranges
from nearbayes.text.selection import select_lowest

# Above this share of the texts, a token's bitmap is smaller than its list of 32-bit row numbers.
COMMON_SHARE = 1 / 32
# A common token's weight is at most 16 (1 + ln 32) < 72. So the squares of 2^11 of them sum to
# less than 2^24, and float32 is exact.
MAX_COMMON_TOKENS = 1 << 11
_BITMAP_PADDING = 64  # The most rows that the kernel reads at once.

# A cosine in float32 has five roundings: the dot product, two inverse norms and two products. With
# that of a threshold, it is off by less than this share.
FLOAT32_ERROR = 2.0**-21


@dataclass(frozen=True, eq=False)
class TextVectors:
    """Texts in CSR layout. A slice shares the entries, so its `indptr` need not start at 0."""

    indptr: np.ndarray
    tokens: np.ndarray  # positions in the vocabulary
    squared_weights: np.ndarray  # int32
    squared_norms: np.ndarray  # which count the tokens outside the vocabulary too
    inverse_norms: np.ndarray  # 1 for a text with no token

    @classmethod
    def of(cls, squared_weights: csr_array, squared_norms: np.ndarray) -> "TextVectors":
        return cls(
            squared_weights.indptr.astype(np.int64),
            squared_weights.indices.astype(np.uint32),
            squared_weights.data.astype(np.int32),
            squared_norms,
            1 / np.sqrt(squared_norms.clip(1)),
        )

    def __getitem__(self, chunk: slice) -> "TextVectors":
        return replace(
            self,
            indptr=self.indptr[chunk.start : chunk.stop + 1],
            squared_norms=self.squared_norms[chunk],
            inverse_norms=self.inverse_norms[chunk],
        )

    @property
    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.indptr, self.tokens, self.squared_weights

    def to_matrix(self, n_tokens: int) -> csr_array:
        """(texts, n_tokens) of squared weights."""
        entries = slice(self.indptr[0], self.indptr[-1])
        arrays = (self.squared_weights[entries], self.tokens[entries], self.indptr - entries.start)
        return csr_array(arrays, (len(self.squared_norms), n_tokens))


class InvertedIndex(NamedTuple):
    posting_indptr: np.ndarray  # by token; a common one has an empty list
    posting_rows: np.ndarray
    bitmap_of_token: np.ndarray  # -1 for a rare token
    bitmaps: np.ndarray  # (common tokens, padded rows / 8), with the first row in the lowest bit
    inverse_norms: np.ndarray  # by row
    padded_inverse_norms: np.ndarray  # the same in float32

    @classmethod
    def of(cls, texts: TextVectors, shares: np.ndarray) -> "InvertedIndex":
        """`shares` has, for each token of the vocabulary, the share of texts that gave its IDF."""
        common = np.flatnonzero(shares > COMMON_SHARE)
        common = common[np.argsort(-shares[common], kind="stable")[:MAX_COMMON_TOKENS]]
        bitmap_of_token = np.full(len(shares), -1, np.int32)
        bitmap_of_token[common] = np.arange(len(common))

        padding = -len(texts.inverse_norms) % _BITMAP_PADDING
        padded_inverse_norms = np.pad(texts.inverse_norms.astype(np.float32), (0, padding))
        postings = texts.to_matrix(len(shares)).T.tocsr()
        bitmaps = _as_bitmaps(postings[common], len(padded_inverse_norms) // 8)
        postings.data[(bitmap_of_token >= 0).repeat(np.diff(postings.indptr))] = 0
        postings.eliminate_zeros()
        return cls(
            postings.indptr.astype(np.int64),
            postings.indices.astype(np.int32),
            bitmap_of_token,
            bitmaps,
            texts.inverse_norms,
            padded_inverse_norms,
        )

    def dot_products(self, queries: TextVectors) -> np.ndarray:
        """(queries, rows), exactly."""
        n_rows = len(self.inverse_norms)
        matrix = queries.to_matrix(len(self.bitmap_of_token))
        tokens, columns = np.unique(matrix.indices, return_inverse=True)
        weights = csr_array((matrix.data, columns, matrix.indptr), (matrix.shape[0], len(tokens)))

        starts = self.posting_indptr[tokens]
        stops = self.posting_indptr[tokens + 1]
        rows = self.posting_rows[ranges(starts, stops)]
        indptr = np.append(0, (stops - starts).cumsum())
        postings = csr_array((np.ones(len(rows)), rows, indptr), (len(tokens), n_rows))
        products = (weights @ postings).toarray()

        common = np.flatnonzero(self.bitmap_of_token[tokens] >= 0)
        bitmaps = self.bitmaps[self.bitmap_of_token[tokens[common]]]
        is_present = np.unpackbits(bitmaps, axis=1, count=n_rows, bitorder="little")
        products += weights[:, common].astype(np.float32).toarray() @ is_present.astype(np.float32)
        return products


def _as_bitmaps(postings: csr_array, n_bytes: int) -> np.ndarray:
    rows = postings.indices
    bits = np.uint8(1) << (rows & 7).astype(np.uint8)
    # Making it dense sums the entries that share a byte.
    return csr_array((bits, rows >> 3, postings.indptr), (postings.shape[0], n_bytes)).toarray()


def usable_backend(backend: kernels.Backend, queries: TextVectors) -> kernels.Backend:
    """The kernels sum in int32, and no dot product exceeds the query's squared norm."""
    return backend if queries.squared_norms.max(initial=0) < 2**31 else kernels.NUMPY


@kernels.dispatch("text_search.estimate_cosine_distances")
def estimate_cosine_distances(index: InvertedIndex, queries: TextVectors) -> np.ndarray:
    """(queries, rows): 1 - dot product * inverse norm * inverse norm."""
    cosines = index.dot_products(queries)
    cosines *= queries.inverse_norms[:, None]
    cosines *= index.inverse_norms
    return np.subtract(1, cosines, out=cosines)


@estimate_cosine_distances.adapter
def _estimate_with_kernel(
    kernel: Callable[..., None], index: InvertedIndex, queries: TextVectors
) -> np.ndarray:
    distances = np.empty((len(queries.inverse_norms), len(index.inverse_norms)))
    kernel(index, queries.entries, queries.inverse_norms, distances)
    return distances


@kernels.dispatch("text_search.shortlist")
def shortlist(
    index: InvertedIndex, queries: TextVectors, k: int, margin: float, min_cosines: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The queries, rows and exact dot products of some pairs, in order of query and then of row.

    They include every pair whose cosine is within `margin` of its query's k-th highest and reaches
    its `min_cosines`. The cosines that are compared may be off by `FLOAT32_ERROR`.
    """
    products = index.dot_products(queries)
    negated = products * -index.inverse_norms
    negated *= queries.inverse_norms[:, None]
    pairs = select_lowest(negated, k, lambda kth: np.minimum(kth + margin, -min_cosines))
    query_ids, rows = np.divmod(pairs, len(index.inverse_norms))
    return query_ids, rows, products.take(pairs)


@shortlist.adapter
def _shortlist_with_kernel(
    kernel: Callable[..., None],
    index: InvertedIndex,
    queries: TextVectors,
    k: int,
    margin: float,
    min_cosines: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n_queries = len(min_cosines)
    indptr = np.zeros(n_queries + 1, np.int64)
    rows, products = np.empty((2, n_queries * len(index.inverse_norms)), np.int32)
    out = (indptr, rows, products)
    kernel(index, queries.entries, queries.inverse_norms, int(k), margin, min_cosines, out)
    query_ids = np.arange(n_queries).repeat(np.diff(indptr))
    return query_ids, rows[: indptr[-1]].astype(np.intp), products[: indptr[-1]]
