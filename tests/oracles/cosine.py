"""Cosine distance as the manual defines it. It imports nothing from the package."""

import math

import numpy as np


def distance(query, point):
    query = [0 if math.isnan(value) else value for value in query]
    one = math.hypot(*query)
    other = math.hypot(*point)
    if not one or not other:
        return 1.0
    return 1 - math.fsum(q / one * (x / other) for q, x in zip(query, point, strict=True))


def distances(points, queries):
    return np.array([[distance(q, x) for x in points.tolist()] for q in queries.tolist()])
