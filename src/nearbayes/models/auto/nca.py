"""Metric learning by neighbourhood components analysis (NCA).

Each anchor row picks a neighbour with probability proportional to exp(-distance²). A few steps of
mini-batch gradient ascent raise the probability that the neighbour has the anchor's class. Early
stopping is the only regularisation.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np

from nearbayes.core.threads import raise_if_cancelled
from nearbayes.data.sampling import bottom_k
from nearbayes.models.auto.member import Subsample
from nearbayes.models.auto.transforms import quantize, top_indices

BATCH_SIZE = 600
# A fold's distance only helps to set the members' weights, so on a large table it may be rougher.
FOLD_BATCH_SIZE = 360
MIN_ROWS_FOR_FOLD_BATCH = 2000
ROWS_PER_ANCHOR = 3  # An anchor is a row of a batch whose neighbours are scored.
INITIAL_VARIANCE = 6  # Small enough that, at first, every row has many likely neighbours.
DIAGONAL_LEARNING_RATE = 0.25
FULL_LEARNING_RATE = 0.15
MAX_DIAGONAL_FEATURES = 64
MAX_FULL_FEATURES = 512
MAX_COMPONENTS = 32


class NCAProjections(NamedTuple):
    """Two quantized matrices of (features, components)."""

    diagonal: np.ndarray  # only selects and scales features
    full: np.ndarray  # mixes them too


def fit_nca(subsample: Subsample) -> NCAProjections:
    """Learn a scale for each feature, and start the full matrix from those, reduced by PCA."""
    points = subsample.points
    n_features = points.shape[1]
    variances = points.var(axis=0)
    initial_scale = np.sqrt(INITIAL_VARIANCE / (variances.sum() or 1))
    learned = _ascend(
        points * initial_scale, subsample, np.ones(n_features), DIAGONAL_LEARNING_RATE
    )
    scales = initial_scale * np.abs(learned)
    scaled_variances = np.square(scales) * variances

    def select_and_scale(max_features: int) -> np.ndarray:
        selected = top_indices(scaled_variances, max_features)
        one_hot = np.arange(n_features)[:, None] == selected
        return one_hot * scales[selected] * (scaled_variances[selected] > 0)

    def finished(projection: np.ndarray) -> np.ndarray:
        # With no useful feature, one component of zeros puts every row in the same place.
        return quantize(projection) if projection.size else np.zeros((n_features, 1))

    full = select_and_scale(MAX_FULL_FEATURES)
    if full.shape[1] > MAX_COMPONENTS:
        eigenvalues, eigenvectors = np.linalg.eigh(np.cov(points @ full, rowvar=False, ddof=0))
        # The directions of the null space are arbitrary, so none of them may be chosen.
        eigenvalues[eigenvalues < 1e-9 * eigenvalues[-1]] = 0
        full = full @ eigenvectors[:, top_indices(eigenvalues, MAX_COMPONENTS)]
    full = full @ _ascend(points @ full, subsample, np.eye(full.shape[1]), FULL_LEARNING_RATE)
    return NCAProjections(finished(select_and_scale(MAX_DIAGONAL_FEATURES)), finished(full))


def _ascend(
    points: np.ndarray, subsample: Subsample, transform: np.ndarray, learning_rate: float
) -> np.ndarray:
    """Improve a matrix, or just its diagonal, as Adam would with one shared second moment."""
    if len(points) < 2 or not transform.size:
        return transform
    labels = subsample.examples.labels
    groups = subsample.examples.groups
    is_rough = subsample.is_of_fold and len(points) >= MIN_ROWS_FOR_FOLD_BATCH
    batch_size = FOLD_BATCH_SIZE if is_rough else BATCH_SIZE
    momentum = np.zeros_like(transform)
    second_moment = 0.0
    n_steps = min(max(10, isqrt(len(points) // 50)), 30)  # More rows overfit later.
    for step in range(n_steps):
        raise_if_cancelled()
        draw = 2 * step + transform.ndim
        batch = bottom_k(subsample.hashes, batch_size, draw)
        n_anchors = len(bottom_k(subsample.hashes[batch], batch_size // ROWS_PER_ANCHOR, draw))
        batch_groups = None if groups is None else groups[batch]
        gradient = nca_gradient(points[batch], labels[batch], n_anchors, transform, batch_groups)
        momentum = (momentum + gradient) / 2
        second_moment = 0.8 * second_moment + 0.2 * np.square(gradient).sum() / len(transform)
        gradient_scale = np.sqrt(second_moment / (1 - 0.8 ** (step + 1)) + 1e-10)
        # Rounded at every step, because the next would magnify an error in the last digit.
        transform = quantize(transform + learning_rate * momentum / gradient_scale)
    return transform


def nca_gradient(
    points: np.ndarray,
    labels: np.ndarray,
    n_anchors: int,
    transform: np.ndarray,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """Half the gradient of the mean of log(0.1 + P(same class)) over the first `n_anchors` rows.

    `transform` is (features, features), or its diagonal. The gradient has the same shape.
    """
    is_diagonal = transform.ndim == 1
    embedded = points * transform if is_diagonal else points @ transform

    # (rows, anchors). One array holds -distance², then its exponential, then the pairs' weights.
    # An anchor's own squared norm is left out, since it cancels in the anchor's probabilities.
    with_norms = np.column_stack([embedded, np.einsum("ij,ij->i", embedded, embedded)])
    pairs = with_norms @ np.column_stack([2 * embedded[:n_anchors], np.full(n_anchors, -1)]).T
    np.fill_diagonal(pairs[:n_anchors], -np.inf)
    if groups is not None and np.ptp(groups):  # A new group will have no neighbours within itself.
        pairs[groups[:, None] == groups[:n_anchors]] = -np.inf
    pairs -= pairs.max(axis=0)
    pairs.clip(-50, 0, out=pairs)
    np.exp(pairs, out=pairs)

    classes, codes = np.unique(labels, return_inverse=True)
    is_of_class = (classes[:, None] == labels[:n_anchors]).astype(float)
    factors = is_of_class.take(codes, axis=0)
    totals = np.ones(len(pairs)) @ pairs
    p_same_class = np.einsum("ij,ij->j", pairs, factors) / totals
    by_class = (p_same_class - is_of_class) / (totals * (p_same_class + 0.1) * n_anchors)
    pairs *= by_class.take(codes, axis=0, out=factors, mode="clip")

    # The sum of pairs[i, j] (x_i - x_j)(x_i - x_j)' transform. Each column of `pairs` sums to 0.
    anchors = points[:n_anchors]
    row_sums = pairs @ np.ones(n_anchors)
    neighbor_sums = pairs.T @ points
    if is_diagonal:
        return (
            row_sums @ np.square(points) - 2 * (anchors * neighbor_sums).sum(axis=0)
        ) * transform
    cross = anchors.T @ neighbor_sums
    return ((points.T * row_sums) @ points - cross - cross.T) @ transform
