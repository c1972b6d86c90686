"""Metric learning for kriging, by the marginal likelihood of a Gaussian process.

The covariance of two rows is proportional to

    correlations(distance, smoothness), plus noise / weight on the diagonal

where the distance is Euclidean after a linear map. Adam raises the likelihood of blocks of rows
that are near each other, so the map suits the distances at which kriging will work. It first learns
a scale for each feature (automatic relevance determination), and then may mix the features too.
Early stopping is the only regularisation.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearbayes.core.hashing import occurrence_numbers
from nearbayes.core.threads import raise_if_cancelled
from nearbayes.models.auto.local_solves import correlations_and_derivatives
from nearbayes.models.auto.transforms import quantize, top_indices

BLOCK_ROWS = 160
BLOCKS_PER_STEP = 2  # if the table has rows for more than that
# A fold's distance only helps to set the members' weights, so it has one smaller block a step.
FOLD_BLOCK_ROWS = 80
STEPS_PER_SEARCH = 5  # for which the blocks are found at once
FULL_SCHEDULE_ROWS = 100  # Fewer rows overfit sooner, and so get fewer steps.
SCALE_LEARNING_RATE = 0.2  # of the logs of the scales
KERNEL_LEARNING_RATE = 0.4  # of the log of the noise, and the logit of the smoothness
MIXING_LEARNING_RATE = 0.1
# The share of the scales' mean second moment that is added to each one's own. Plain Adam would
# move a feature whose gradient is only noise as fast as any other.
SHARED_MOMENT = 0.3
MIN_NOISE = 1e-6  # Far above the rounding error of a few hundred correlations, which are at most 1.
MAX_DIMENSIONS = 128


class LearningSchedule(NamedTuple):
    scaling_steps: int
    mixing_steps: int
    # By default it starts with short correlations, since what a trend leaves is mostly local.
    initial_variance: float = 4.0  # of the mapped rows, in all
    initial_noise: float = 0.5

    def for_rows(self, n_rows: int) -> "LearningSchedule":
        share = min(1, n_rows / FULL_SCHEDULE_ROWS)
        return self._replace(
            scaling_steps=math.ceil(share * self.scaling_steps),
            mixing_steps=math.ceil(share * self.mixing_steps),
        )


class CovarianceFunction(NamedTuple):
    projection: np.ndarray  # (features, dimensions), quantized
    noise: float  # as a multiple of the process's variance
    smoothness: float


class Observations(NamedTuple):
    """In the order of their hashes, so that the first are a sample."""

    points: np.ndarray  # (rows, features)
    targets: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Observations":
        return Observations(self.points[rows], self.targets[rows], self.weights[rows])

    def thinned(self, groups: np.ndarray) -> "Observations":
        """One row of each group, or enough of each to fill a block.

        A new group has no neighbours within itself, so those must not set the distance.
        """
        rows_per_group = math.ceil(BLOCK_ROWS / len(np.unique(groups)))
        return self.take(np.flatnonzero(occurrence_numbers(groups) < rows_per_group))


class _Adam:
    def __init__(self) -> None:
        self._n_steps = 0
        self._first: np.ndarray | float = 0.0
        self._second: np.ndarray | float = 0.0

    def direction(self, gradient: np.ndarray, squares: np.ndarray | float) -> np.ndarray:
        """`squares` is what the second moment averages."""
        self._n_steps += 1
        self._first = 0.7 * self._first + 0.3 * gradient
        self._second = 0.9 * self._second + 0.1 * squares
        second = self._second / (1 - 0.9**self._n_steps)
        return self._first / (1 - 0.7**self._n_steps) / np.sqrt(second + 1e-12)

    def keep(self, parameters: np.ndarray) -> None:
        """Forget all but these."""
        self._first = np.take(self._first, parameters)
        self._second = np.take(self._second, parameters)


class _MetricLearner:
    """The map is `points[:, kept] * exp(log_scales) @ mixing`, at first without the mixing.

    All are rounded at every step, because the next would magnify an error in the last digit.
    """

    def __init__(self, variances: np.ndarray, schedule: LearningSchedule) -> None:
        self._variances = variances
        self._kept = np.flatnonzero(variances)
        initial_scale = np.sqrt(schedule.initial_variance / (variances.sum() or 1))
        self._log_scales = quantize(np.full(len(self._kept), np.log(initial_scale)))
        self._mixing: np.ndarray | None = None
        self._kernel = np.array([np.log(schedule.initial_noise), 0])
        self._of_scales = _Adam()
        self._of_mixing = _Adam()
        self._of_kernel = _Adam()

    def scaled(self, points: np.ndarray) -> np.ndarray:
        return quantize(points[:, self._kept] * quantize(np.exp(self._log_scales)))

    def mixed(self, scaled: np.ndarray) -> np.ndarray:
        return scaled if self._mixing is None else quantize(scaled @ self._mixing)

    def start_mixing(self) -> None:
        """Of the features that count most in the distance. The others are dropped."""
        mapped_variances = np.exp(2 * self._log_scales) * self._variances[self._kept]
        top = top_indices(mapped_variances, MAX_DIMENSIONS)
        self._kept = self._kept[top]
        self._log_scales = self._log_scales[top]
        self._of_scales.keep(top)
        self._mixing = np.eye(len(top))

    def step(self, blocks: list[Observations], rate: float) -> None:
        if not len(self._kept):
            return
        scaled = [self.scaled(block.points) for block in blocks]
        gradients = [
            likelihood_gradients(block._replace(points=self.mixed(points)), self._kernel)
            for block, points in zip(blocks, scaled, strict=True)
        ]
        points = np.vstack(scaled)
        by_point = np.vstack([of_points for of_points, _ in gradients])
        by_kernel = np.sum([of_kernel for _, of_kernel in gradients], axis=0)

        if self._mixing is not None:
            by_mixing = points.T @ by_point
            by_point = by_point @ self._mixing.T
            mean_square = np.square(by_mixing).sum() / len(by_mixing)
            direction = self._of_mixing.direction(by_mixing, mean_square)
            self._mixing = quantize(self._mixing + rate * MIXING_LEARNING_RATE * direction)
        by_scale = (by_point * points).sum(axis=0)
        squares = np.square(by_scale)
        direction = self._of_scales.direction(by_scale, squares + SHARED_MOMENT * squares.mean())
        self._log_scales = quantize(self._log_scales + rate * SCALE_LEARNING_RATE * direction)
        direction = self._of_kernel.direction(by_kernel, np.square(by_kernel))
        self._kernel = quantize(self._kernel + rate * KERNEL_LEARNING_RATE * direction)

    def covariance_function(self) -> CovarianceFunction:
        """With no feature, one dimension of zeros puts every row in the same place."""
        assert self._mixing is not None
        n_kept = len(self._kept)
        projection = np.zeros((len(self._variances), max(n_kept, 1)))
        projection[self._kept, :n_kept] = np.exp(self._log_scales)[:, None] * self._mixing
        return CovarianceFunction(quantize(projection), *_kernel_parameters(self._kernel))


def fit_covariance(
    observations: Observations, schedule: LearningSchedule, is_of_fold: bool = False
) -> CovarianceFunction:
    n_rows = len(observations.targets)
    schedule = schedule.for_rows(n_rows)
    block_rows = FOLD_BLOCK_ROWS if is_of_fold else BLOCK_ROWS
    n_blocks = 1 if is_of_fold or n_rows <= BLOCKS_PER_STEP * BLOCK_ROWS else BLOCKS_PER_STEP
    n_steps = schedule.scaling_steps + schedule.mixing_steps
    learner = _MetricLearner(observations.points.var(axis=0), schedule)
    for step in range(n_steps):
        raise_if_cancelled()
        if step % STEPS_PER_SEARCH == 0:
            mapped = learner.mixed(learner.scaled(observations.points))
            anchors = range(n_blocks * step, n_blocks * (step + STEPS_PER_SEARCH))
            blocks = _blocks(observations, mapped, anchors, block_rows)
        step_blocks = [next(blocks) for _ in range(n_blocks)]
        learner.step(step_blocks, rate=min(1, 2 * (1 - step / n_steps)))
        if step + 1 == schedule.scaling_steps:
            learner.start_mixing()
    return learner.covariance_function()


def likelihood_gradients(block: Observations, kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Twice the gradient of the log marginal likelihood per row, at the best overall variance.

    The first array is by the block's points, which are mapped already. The second is by `kernel`:
    the log of the noise, and the logit of the smoothness.
    """
    noise, smoothness = _kernel_parameters(kernel)
    points = block.points
    n_rows = len(points)
    covariance, *derivatives = correlations_and_derivatives(points, smoothness)
    smoothness_derivatives, distance_derivatives = derivatives
    covariance.flat[:: n_rows + 1] += noise / block.weights

    # The gradient by each covariance: a aᵀ / variance - K⁻¹, where a = K⁻¹ y.
    inverse = _inverse(covariance)
    solution = inverse @ block.targets
    variance = solution @ block.targets / n_rows + 1e-12
    pairs = np.outer(solution, solution / variance)
    pairs -= inverse

    by_noise = (pairs.diagonal() / block.weights).sum() * (noise - MIN_NOISE)
    by_smoothness = np.vdot(pairs, smoothness_derivatives) * smoothness * (1 - smoothness)
    pairs *= distance_derivatives
    by_point = 2 * (pairs @ points - pairs.sum(axis=1)[:, None] * points)
    return by_point / n_rows, np.array([by_noise, by_smoothness]) / n_rows


def _blocks(
    observations: Observations, mapped: np.ndarray, anchors: range, block_rows: int
) -> Iterator[Observations]:
    """The rows nearest to each anchor row. The anchors wrap around."""
    n_rows = len(mapped)
    norms = np.square(mapped).sum(axis=1)
    for anchor in anchors:
        if n_rows <= block_rows:
            yield observations
            continue
        keys = norms - 2 * (mapped @ mapped[anchor % n_rows])
        near = np.flatnonzero(keys <= np.partition(keys, block_rows - 1)[block_rows - 1])
        yield observations.take(near[np.argsort(keys[near], kind="stable")[:block_rows]])


def _kernel_parameters(kernel: np.ndarray) -> tuple[float, float]:
    """The noise and the smoothness."""
    noise, odds = np.exp(kernel).tolist()
    return noise + MIN_NOISE, odds / (1 + odds)


def _inverse(covariance: np.ndarray) -> np.ndarray:
    """By Cholesky's method, which may overwrite the matrix."""
    from scipy.linalg import lapack

    root, _ = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    triangle, _ = lapack.dpotri(root, lower=True, overwrite_c=True)
    inverse = triangle + triangle.T
    np.fill_diagonal(inverse, triangle.diagonal())
    return inverse
