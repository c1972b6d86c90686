"""The loops of a search among texts. `text.inverted_index` has the index and its kernels' twins."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nearbayes.kernels.jit import inlined, kernel
from nearbayes.kernels.simd import (
    LANES,
    as_float32,
    bitmask,
    item,
    load,
    load_bits,
    maximum,
    popcount,
    prefetch,
    store,
    where,
    zeros_int32,
)

if TYPE_CHECKING:
    from nearbayes.text.inverted_index import InvertedIndex

_Csr = tuple[np.ndarray, np.ndarray, np.ndarray]  # indptr, indices and values

_GROUPS_PER_NEIGHBOR = 8  # Few of the k nearest rows then share a group.
_BISECTIONS = 20


@kernel
def estimate_cosine_distances(
    index: "InvertedIndex", queries: _Csr, inverse_norms: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out`, which is (queries, rows)."""
    products = np.empty(len(index.padded_inverse_norms), np.int32)
    terms = np.empty((len(index.bitmaps) + 1, 2), np.int32)
    for query in range(len(out)):
        _dot_products(index, queries, query, terms, products)
        distances = out[query]
        inverse_norm = inverse_norms[query]
        for row in range(len(distances)):
            distances[row] = 1 - products[row] * inverse_norm * index.inverse_norms[row]


@kernel
def shortlist(
    index: "InvertedIndex",
    queries: _Csr,
    inverse_norms: np.ndarray,
    k: int,
    margin: float,
    min_cosines: np.ndarray,
    out: _Csr,
) -> None:
    """List each query's rows and dot products in `out`, which has room for all pairs.

    As in `text.selection`, the k-th highest of the groups' maxima bounds the k-th cosine.
    """
    out_indptr, out_rows, out_products = out
    n_padded = len(index.padded_inverse_norms)
    products = np.empty(n_padded, np.int32)
    terms = np.empty((len(index.bitmaps) + 1, 2), np.int32)
    maxima = np.empty(LANES * (_GROUPS_PER_NEIGHBOR * k // LANES + 1), np.float32)
    n_listed = 0
    for query in range(len(min_cosines)):
        _dot_products(index, queries, query, terms, products)
        inverse_norm = np.float32(inverse_norms[query])

        maxima[:] = 0
        group = 0
        for start in range(0, n_padded, LANES):
            cosines = _cosines(index, products, start, inverse_norm)
            store(maxima, (group,), maximum(load(maxima, (group,)), cosines))
            group = group + LANES if group + LANES < len(maxima) else 0
        threshold = np.float32(max(_kth_highest(maxima, k) - margin, min_cosines[query]))

        for start in range(0, n_padded, LANES):
            lanes = bitmask(threshold <= _cosines(index, products, start, inverse_norm))
            while lanes:
                row = start + popcount(~lanes & (lanes - 1))  # of the lowest lane
                lanes &= lanes - 1
                if row < len(index.inverse_norms):
                    out_rows[n_listed] = row
                    out_products[n_listed] = products[row]
                    n_listed += 1
        out_indptr[query + 1] = n_listed


@inlined
def _dot_products(
    index: "InvertedIndex", queries: _Csr, query: int, terms: np.ndarray, out: np.ndarray
) -> None:
    """Of one query with every row. `terms` is scratch, for the common tokens and their weights."""
    indptr, tokens, squared_weights = queries
    entries = range(indptr[query], indptr[query + 1])
    # This loop has no branch, so the cache misses of all the query's tokens overlap.
    n_terms = 0
    for entry in entries:
        token = item(tokens, (entry,))
        prefetch(index.posting_rows, (item(index.posting_indptr, (token,)),))
        bitmap = item(index.bitmap_of_token, (token,))
        terms[n_terms, 0] = bitmap
        terms[n_terms, 1] = item(squared_weights, (entry,))
        n_terms += bitmap >= 0

    for start in range(0, len(out), LANES):
        total = zeros_int32()
        for term in range(n_terms):
            is_present = load_bits(index.bitmaps, (item(terms, (term, 0)), start >> 3))
            total = where(is_present, total + item(terms, (term, 1)), total)
        store(out, (start,), total)

    for entry in entries:
        token = tokens[entry]
        squared_weight = squared_weights[entry]
        for posting in range(index.posting_indptr[token], index.posting_indptr[token + 1]):
            out[np.uint32(item(index.posting_rows, (posting,)))] += squared_weight


@inlined
def _cosines(
    index: "InvertedIndex", products: np.ndarray, start: int, inverse_norm: np.float32
) -> Any:
    """Of LANES rows, in float32."""
    row_inverse_norms = load(index.padded_inverse_norms, (start,))
    return as_float32(load(products, (start,))) * row_inverse_norms * inverse_norm


@inlined
def _kth_highest(cosines: np.ndarray, k: int) -> np.float32:
    """Rounded down, by bisection. That counts with SIMD, and has no branch to mispredict."""
    bound = np.float32(0)
    step = np.float32(1)
    for _ in range(_BISECTIONS):
        step *= np.float32(0.5)
        count = 0
        for start in range(0, len(cosines), LANES):
            count += popcount(bitmask(bound + step <= load(cosines, (start,))))
        bound += step * np.float32(count >= k)
    return bound


@kernel
def add_dense_costs(
    queries: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    n_numbers: int,
    manhattan: bool,
    out: np.ndarray,
) -> None:
    """Add the costs of the number and category columns to `out`, which is (queries, rows).

    `models.knn.index` has the twin, and the search's `MetricSpace` describes the costs.
    """
    n_categories = len(columns) - n_numbers
    for query in range(len(out)):
        costs = out[query]
        for column in range(len(columns)):
            value = queries[query, column]
            weight = weights[column]
            cells = columns[column]
            if np.isnan(value) or weight == 0:
                continue
            if column >= n_numbers:
                blank_cost = queries[query, column + n_categories] * weight
                for row in range(len(costs)):
                    costs[row] += blank_cost if cells[row] < 0 else weight * (cells[row] != value)
            elif manhattan:
                for row in range(len(costs)):
                    costs[row] += abs((value - cells[row]) * weight)
            else:
                for row in range(len(costs)):
                    difference = (value - cells[row]) * weight
                    costs[row] += difference * difference
