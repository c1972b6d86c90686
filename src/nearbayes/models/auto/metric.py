"""Distances learned by neighbourhood components analysis (NCA).

Each row picks another with probability proportional to exp(-distance²). A few gradient steps
raise the chance that the pick has its label. Stopping early is the regulariser.
"""

from math import isqrt

import numpy as np

from nearbayes.core.threads import raise_if_cancelled
from nearbayes.data.sampling import bottom_k
from nearbayes.models.auto.member import Sample
from nearbayes.models.auto.rounding import on_grid, strongest

PICKERS, CANDIDATES = 200, 600  # Rows in each step.
START_VARIANCE = 6  # Small enough that, at first, every row has many likely picks.
WEIGHT_RATE, MIX_RATE = 0.25, 0.15
MAX_WEIGHTED = 64
MAX_MIXED, MAX_AXES = 512, 32


def learn_axes(some: Sample) -> tuple[np.ndarray, ...]:
    """Two (coordinates, axes) matrices: one only weights coordinates, the other mixes them too."""
    points = some.points
    variances = points.var(axis=0)
    start = np.sqrt(START_VARIANCE / (variances.sum() or 1))
    weights = start * np.abs(_climb(points * start, some, np.ones(len(variances)), WEIGHT_RATE))
    costs = np.square(weights) * variances

    def heaviest(limit: int) -> np.ndarray:
        used = strongest(costs, limit)
        return (np.arange(len(costs))[:, None] == used) * weights[used] * (costs[used] > 0)

    mixed = heaviest(MAX_MIXED)
    if mixed.shape[1] > MAX_AXES:
        values, vectors = np.linalg.eigh(np.cov(points @ mixed, rowvar=False, ddof=0))
        values[values < 1e-9 * values[-1]] = 0  # Axes that no row uses point anywhere.
        mixed = mixed @ vectors[:, strongest(values, MAX_AXES)]
    mixed = mixed @ _climb(points @ mixed, some, np.eye(mixed.shape[1]), MIX_RATE)
    # With nothing to go on, one axis of zeros puts every row in the same place.
    return tuple(
        on_grid(axes) if axes.size else np.zeros((len(costs), 1))
        for axes in (heaviest(MAX_WEIGHTED), mixed)
    )


def _climb(points: np.ndarray, some: Sample, transform: np.ndarray, rate: float) -> np.ndarray:
    """Improve a transform, which is a matrix or just its diagonal, by steps of a steady size."""
    if len(points) < 2 or not transform.size:
        return transform
    keys, labels, groups = some.keys, some.examples.labels, some.examples.groups
    velocity, power = np.zeros_like(transform), 0.0
    for step in range(min(max(10, isqrt(len(points) // 50)), 30)):  # More rows bear more steps.
        raise_if_cancelled()
        draw = 2 * step + transform.ndim
        batch = bottom_k(keys, CANDIDATES, draw)
        pickers, subjects = (
            len(bottom_k(keys, PICKERS, draw)),
            None if groups is None else groups[batch],
        )
        slope = gradient(points[batch], labels[batch], pickers, transform, subjects)
        velocity = (velocity + slope) / 2
        power = 0.8 * power + 0.2 * np.square(slope).sum() / len(transform)
        typical = np.sqrt(power / (1 - 0.8 ** (step + 1)) + 1e-10)
        # Rounded at every step, because the next would magnify an error in the last digit.
        transform = on_grid(transform + rate * velocity / typical)
    return transform


def gradient(
    points: np.ndarray,
    labels: np.ndarray,
    pickers: int,
    transform: np.ndarray,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """Half the gradient of the mean, over the first rows, of log(0.1 + P(a right pick))."""
    mapped = points * transform if transform.ndim == 1 else points @ transform
    picks = mapped[:pickers] @ (2 * mapped.T)
    picks -= np.square(mapped).sum(axis=1)
    np.fill_diagonal(picks, -np.inf)
    if groups is not None and np.ptp(groups):  # A new subject has no rows of its own to pick.
        picks[groups[:pickers, None] == groups] = -np.inf
    picks -= picks.max(axis=1, keepdims=True)
    np.exp(np.maximum(picks, -50, out=picks), out=picks)
    same = labels[:pickers, None] == labels
    total = picks.sum(axis=1, keepdims=True)
    right = np.einsum("ij,ij->i", picks, same)[:, None] / total
    picks *= right - same
    picks /= total * (right + 0.1) * pickers
    # The sum of picks[i, j] (x_i - x_j)(x_i - x_j)' transform. Each row of picks sums to 0.
    pulls = picks.sum(axis=0)[:, None] * mapped - picks.T @ mapped[:pickers]
    pulls[:pickers] -= picks @ mapped
    return (points * pulls).sum(axis=0) if transform.ndim == 1 else points.T @ pulls
