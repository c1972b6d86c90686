"""kNN as the manual defines it, one cell at a time. It imports nothing from the package.

A row is a list of floats and strings, with None for a blank.
"""

import math
from collections import Counter
from fractions import Fraction

import numpy as np


def search(points, queries, k, metric="euclidean"):
    gaps = np.nan_to_num(queries[:, None].astype(float) - points[None].astype(float))
    distances = np.abs(gaps).sum(axis=2) if metric == "manhattan" else np.hypot.reduce(gaps, axis=2)
    distances = np.abs(distances)
    rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, rows, axis=1), rows, distances


def column_cost(cells, scale, metric):
    """The function that gives this column's cost for a query's cell and a training cell."""
    filled = [cell for cell in cells if cell is not None]
    if len(set(filled)) < 2:
        return lambda q, x: 0
    if isinstance(filled[0], str):
        share = {level: count / len(filled) for level, count in Counter(filled).items()}
        return lambda q, x: 0 if q not in share else 1 - share[q] if x is None else float(q != x)
    low = Fraction(min(filled))
    high = Fraction(max(filled))
    if high - low <= 4 * math.ulp(max(abs(low), abs(high))):
        return lambda q, x: 0
    mean = sum(map(Fraction, filled)) / len(filled)
    gaps = [(Fraction(x) - mean) / (high - low) for x in filled]
    deviation = Fraction(math.sqrt(sum(gap * gap for gap in gaps) / len(gaps))) * (high - low)
    unit = {"minmax": high - low, "standard": deviation, None: 1}[scale]
    power = 1 if metric == "manhattan" else 2
    blank = sum(map(abs, gaps)) / len(gaps) * (high - low) if power == 1 else deviation

    def cost(q, x):
        if q is None:
            return 0
        parts = (
            [Fraction(q) - Fraction(float(mean)), blank]
            if x is None
            else [Fraction(q) - Fraction(x)]
        )
        return sum(float(abs(part) / unit) ** power for part in parts)

    return cost


def distances(train, queries, scale="minmax", metric="euclidean"):
    costs = [column_cost(cells, scale, metric) for cells in zip(*train, strict=True)]
    root = float if metric == "manhattan" else math.sqrt
    return [
        [
            root(sum(cost(q, x) for cost, q, x in zip(costs, query, row, strict=True)))
            for row in train
        ]
        for query in queries
    ]


def row_votes(distances, k, weights="uniform"):
    """The vote of each training row."""
    reach = sorted(distances)[k - 1]
    tied = [abs(distance - reach) <= 1e-9 * reach for distance in distances]
    nearer = [distance < reach and not tie for distance, tie in zip(distances, tied, strict=True)]
    votes = []
    for distance, tie, near in zip(distances, tied, nearer, strict=True):
        weight = 1 if near else (k - sum(nearer)) / sum(tied) if tie else 0
        if weights == "distance":
            weight *= distance == 0 if min(distances) == 0 else 1 / distance
        votes.append(weight)
    return votes


def mean(distances, targets, k, weights="uniform", sample_weight=None):
    """The mean of the neighbours' targets, and their standard deviation."""
    votes = np.multiply(
        row_votes(distances, k, weights), 1 if sample_weight is None else sample_weight
    )
    center = np.average(targets, weights=votes)
    return center, math.sqrt(np.average(np.subtract(targets, center) ** 2, weights=votes))


def vote(distances, labels, k, weights="uniform", class_weight=None):
    """The winning label, and each label's share of the votes."""
    votes = dict.fromkeys(sorted(set(labels)), 0.0)
    nearest = {}
    by_row = row_votes(distances, k, weights)
    for distance, label, weight in zip(distances, labels, by_row, strict=True):
        votes[label] += weight * (class_weight[label] if class_weight else 1)
        nearest[label] = min(distance, nearest.get(label, math.inf))
    shares = {label: weight / sum(votes.values()) for label, weight in votes.items()}
    best = [label for label in shares if shares[label] >= max(shares.values()) - 1e-12]
    best = [label for label in best if nearest[label] <= min(map(nearest.get, best)) * (1 + 1e-9)]
    return max(best, key=labels.count), shares
