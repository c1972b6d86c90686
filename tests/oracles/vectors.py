"""Cosine distances between vectors, one pair at a time."""

import math


def cosine_distance(first, second):
    product = math.fsum(a * b for a, b in zip(first, second, strict=True))
    return 1 - product / (math.hypot(*first) * math.hypot(*second))


def nearest(query, vectors, k):
    """The positions and the distances of the k nearest, the nearest first."""
    ranked = sorted((cosine_distance(query, vector), row) for row, vector in enumerate(vectors))
    return [row for _, row in ranked[:k]], [distance for distance, _ in ranked[:k]]
