"""The costs between some queries and all the training rows, for a brute-force search of texts."""

import numpy as np

from nearbayes.kernels.jit import kernel


@kernel
def cosine_distances(
    query_indptr: np.ndarray,
    query_tokens: np.ndarray,
    squared_weights: np.ndarray,
    posting_indptr: np.ndarray,
    posting_rows: np.ndarray,
    common_products: np.ndarray,
    query_squared_norms: np.ndarray,
    row_squared_norms: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`, which is (queries, rows). `text.costs` has the twin.

    A rare token has a posting list of the rows that contain it. A common token has none, and
    `common_products` already holds the dot products over those.
    """
    for query in range(len(out)):
        distances = out[query]
        initial = common_products[query]
        for row in range(len(distances)):
            distances[row] = initial[row]
        for position in range(query_indptr[query], query_indptr[query + 1]):
            token = query_tokens[position]
            squared_weight = squared_weights[position]
            for posting in range(posting_indptr[token], posting_indptr[token + 1]):
                distances[posting_rows[np.uint64(posting)]] += squared_weight
        max_distance = min(query_squared_norms[query], 1.0)  # 0 for a query with no token
        squared_norm = max(query_squared_norms[query], 1.0)
        for row in range(len(distances)):
            cosine = distances[row] / np.sqrt(squared_norm * row_squared_norms[row])
            distances[row] = max_distance - cosine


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
