"""Nearest rows by brute force, one query at a time. It imports nothing from the package."""

import numpy as np


def costs(points, query, weights, manhattan, categories=0):
    """A query ends with one more value for each category: what a point's blank (-1) costs."""
    numbers = points.shape[1] - categories
    columns = points.shape[1]
    gaps = (query[:numbers] - points[:, :numbers].astype(float)) * weights[:numbers]
    total = np.nansum(np.abs(gaps) if manhattan else gaps**2, axis=1)
    for column, blank in zip(range(numbers, columns), query[columns:], strict=True):
        if not np.isnan(query[column]):
            codes = points[:, column]
            total += np.where(codes == -1, blank, codes != query[column]) * weights[column]
    return total


def distances(points, queries, weights, manhattan=False, categories=0):
    matrix = np.array([costs(points, query, weights, manhattan, categories) for query in queries])
    return matrix if manhattan else np.sqrt(matrix)
