"""The member for pairs of categories: ridge logistic regression on their crossed levels.

A tree can only split a category's levels in two, so it cannot learn that one manager matters in one
department. Here every pair of levels that training had gets a coefficient, and so does every level.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Annotated, Self

import numpy as np

from nearbayes.core.codes import UNSEEN
from nearbayes.core.fields import Array
from nearbayes.core.messages import say
from nearbayes.core.threads import raise_if_cancelled
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.models.auto.member import JointlyFitted, MemberInput, TrainingTable
from nearbayes.models.auto.transforms import quantize, top_indices
from nearbayes.models.blend import effective_weights
from nearbayes.models.losses import Loss

MIN_LEVELS = 3  # in a column that is crossed
MAX_COLUMNS = 16
MIN_CROSSED_LEVELS = 200  # of the two largest columns. Trees do as well with fewer.
MAX_CLASSES = 10
MAX_CELLS = 3_000_000  # rows times crosses times outputs; a larger table is sampled
L2_PER_CROSS = 0.05  # So the prior variance of a row's score does not grow with the crosses.
MAX_ITER = 8


@dataclass(frozen=True)
class FeatureCross:
    """Two category columns, or one column twice for its own levels."""

    categories: Annotated[np.ndarray, Array(np.int64, 2, low=0, below="n_categories")]
    keys: Annotated[np.ndarray, Array(np.int64, "n_keys", low=0, increasing=True)]
    values: Annotated[np.ndarray, Array(np.float32, "n_keys", "n_classes", low=-1e3, high=1e3)]

    def look_up(self, inputs: MemberInput) -> np.ndarray:
        """(rows, outputs). A pair that training did not have contributes nothing."""
        rows = inputs.rows
        keys = _keys(rows, self.categories)
        positions = self.keys.searchsorted(keys)
        is_found = positions < len(self.keys)
        is_found[is_found] = self.keys[positions[is_found]] == keys[is_found]
        if inputs.unknown is not None:
            is_found &= ~inputs.unknown[:, rows.numbers.shape[1] + self.categories].any(axis=1)
        values = np.zeros((len(rows), self.values.shape[1]))
        values[is_found] = self.values[positions[is_found]]
        return values


@dataclass(frozen=True)
class CategoryCrosses(JointlyFitted):
    name = "category_pairs"

    crosses: tuple[FeatureCross, ...]

    @staticmethod
    def title() -> str:
        return say("pairs of categories")

    @classmethod
    def suits(cls, examples: Examples) -> bool:
        levels = np.sort(np.take(examples.rows.levels, _crossed_categories(examples.rows)))
        has_many_pairs = len(levels) > 1 and levels[-2:].prod() >= MIN_CROSSED_LEVELS
        return bool(has_many_pairs) and examples.n_classes <= MAX_CLASSES

    @classmethod
    def fit_folds(cls, table: TrainingTable) -> Sequence[Self]:
        examples = table.examples
        pairs = np.array(list(combinations_with_replacement(_crossed_categories(examples.rows), 2)))
        sample = examples[: MAX_CELLS // (len(pairs) * len(table.baseline))]
        crosses = []
        features = np.empty((len(sample), len(pairs)), np.int32)
        starts = [0]
        for position, pair in enumerate(pairs):
            keys, codes = np.unique(_keys(sample.rows, pair), return_inverse=True)
            crosses.append(FeatureCross(pair, keys, np.empty(0)))
            features[:, position] = starts[-1] + codes
            starts.append(starts[-1] + len(keys))

        def fit(rows: np.ndarray) -> tuple[FeatureCross, ...]:
            values = _fit_ridge(
                features[rows], starts[-1], sample[rows], table.loss, table.baseline
            )
            by_cross = zip(crosses, np.split(values, starts[1:-1]), strict=True)
            return tuple(replace(cross, values=part) for cross, part in by_cross)

        trainings = [fold.training[fold.training < len(sample)] for fold in table.folds]
        return [cls(fit(rows)) for rows in (np.arange(len(sample)), *trainings)]

    def contributions(self, inputs: MemberInput, threads: int) -> np.ndarray:
        return self.column_contributions(inputs).sum(axis=1)

    def column_contributions(self, inputs: MemberInput) -> np.ndarray:
        """A pair is shared equally between its columns."""
        rows = inputs.rows
        by_column = np.zeros((rows.n_dense, len(rows), self.crosses[0].values.shape[1]))
        for cross in self.crosses:
            halves = cross.look_up(inputs) / 2
            for category in cross.categories:
                by_column[rows.numbers.shape[1] + category] += halves
        return by_column.swapaxes(0, 1)


def _crossed_categories(rows: Rows) -> np.ndarray:
    """Those with the most levels."""
    levels = np.array(rows.levels, int)
    largest = top_indices(levels, MAX_COLUMNS)
    return largest[levels[largest] >= MIN_LEVELS]


def _keys(rows: Rows, categories: np.ndarray) -> np.ndarray:
    """A number for each row's pair of levels. A blank is a level."""
    first, second = rows.codes[:, categories].T.astype(np.int64) - UNSEEN
    return first * (rows.levels[categories[1]] - UNSEEN) + second


def _fit_ridge(
    features: np.ndarray, n_features: int, examples: Examples, loss: Loss, baseline: np.ndarray
) -> np.ndarray:
    """(features, outputs), by preconditioned L-BFGS. Each row lists its features."""
    from scipy import optimize, sparse

    if not len(examples):
        return np.zeros((n_features, len(baseline)), np.float32)
    n_rows, n_crosses = features.shape
    row_starts = np.arange(n_rows + 1, dtype=np.int32) * n_crosses
    entries = np.ones(features.size), features.ravel(), row_starts
    one_hot = sparse.csr_array(entries, (n_rows, n_features))
    y = examples.labels
    weights = effective_weights(examples)
    l2_regularization = L2_PER_CROSS * n_crosses
    row_hessian = loss.hessians(loss.link(baseline[None]))
    scales = 1 / np.sqrt((one_hot.T @ weights)[:, None] * row_hessian + l2_regularization)

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        raise_if_cancelled()
        coefficients = scaled.reshape(scales.shape) * scales
        scores = np.add(one_hot @ coefficients, baseline, order="F")
        penalty = l2_regularization / 2 * np.square(coefficients).sum()
        gradient = one_hot.T @ (loss.gradients(y, loss.link(scores)) * weights[:, None])
        gradient += l2_regularization * coefficients
        return loss.loss(y, scores) @ weights + penalty, (gradient * scales).ravel()

    options = {"maxiter": MAX_ITER, "maxcor": 4}
    start = np.zeros(scales.size)
    result = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    # Quantized, so that the sum over the crosses is exact in any order.
    return quantize(loss.centered(result.x.reshape(scales.shape) * scales)).astype(np.float32)
