"""The main effects of a numeric target, by ridge regression that is solved exactly.

An iterative solver stalls on columns that are nearly copies, such as the channels of a spectrum,
whose small differences may hold all the signal. Each column also gets penalties of its own, for its
line, its bends and its indicators. They maximise the marginal likelihood, by MacKay's updates.
"""

import numpy as np
from scipy import linalg, optimize

from nearbayes.core.threads import raise_if_cancelled
from nearbayes.models.scorecard.basis import Basis
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.main_effects import MainEffects
from nearbayes.models.scorecard.one_hot import one_hot_chunks

MAX_FUNCTIONS = 1500  # The time grows as their cube.
N_UPDATES = 5
STARTING_PENALTY = 10.0
PENALTY_BOUNDS = (1e-3, 1e6)
# A column's penalty is drawn towards that of all the columns, as if by so many more coefficients.
POOLING = 1.0
NEUTRAL_L2_REGULARIZATION = 2.0  # at which the penalties are those of the marginal likelihood
_CHUNK_CELLS = 1 << 21


class RidgeRegression:
    """The basis is centred, so the intercept is the baseline, and has no penalty."""

    def __init__(self, training: BinnedExamples, basis: Basis) -> None:
        self._basis = basis
        self._baseline = training.baseline
        self._total_weight = training.weights.sum(dtype=float)
        counts = training.flat_counts()
        self._means = basis.matrix.T @ counts / self._total_weight

        root_weights = np.sqrt(training.weights, dtype=float)
        y = (training.target.values - self._baseline) * root_weights
        n_functions = len(self._means)
        self._total_squares = y @ y
        self._gram = np.zeros((n_functions, n_functions))
        self._moments = np.zeros(n_functions)
        for one_hot in one_hot_chunks(training, 1 + _CHUNK_CELLS // n_functions):
            raise_if_cancelled()
            design = (one_hot.matrix @ basis.matrix).toarray()
            design -= self._means
            design *= root_weights[one_hot.rows, None]
            self._gram += design.T @ design
            self._moments += y[one_hot.rows] @ design

        self._penalties = np.full(n_functions, STARTING_PENALTY)
        for _ in range(N_UPDATES):
            self._penalties = self._updated_penalties()

    def fit(self, l2_regularization: float, max_iter: int) -> MainEffects:
        """`l2_regularization` scales all the penalties. Being exact, it needs no `max_iter`."""
        penalties = self._penalties * (l2_regularization / NEUTRAL_L2_REGULARIZATION)
        matrix = self._gram + np.diag(penalties)
        coefficients = _solve_with_signs(matrix, self._moments, self._basis.signs[:, 0])
        values = self._basis.matrix @ coefficients[:, None]
        intercept = self._baseline - self._means @ coefficients
        return MainEffects(values.astype(np.float32), intercept.astype(np.float32))

    def _updated_penalties(self) -> np.ndarray:
        """For each group: residual variance * degrees of freedom / sum of squared coefficients."""
        raise_if_cancelled()
        factor = linalg.cholesky(self._gram + np.diag(self._penalties), check_finite=False)
        inverse_factor = linalg.lapack.dtrtri(factor, overwrite_c=True)[0]
        coefficients = inverse_factor @ (self._moments @ inverse_factor)
        freedoms = (1 - self._penalties * np.square(inverse_factor).sum(axis=1)).clip(0)
        explained = coefficients @ (2 * self._moments - self._gram @ coefficients)
        residual_freedom = max(self._total_weight - 1 - freedoms.sum(), 1)
        variance = max((self._total_squares - explained) / residual_freedom, 1e-12)
        squares = np.square(coefficients) / variance

        def pooled(groups: np.ndarray, prior: np.ndarray, prior_freedom: float) -> np.ndarray:
            group_freedoms = np.bincount(groups, freedoms)[groups] + prior_freedom
            return group_freedoms / (np.bincount(groups, squares)[groups] + prior_freedom / prior)

        kinds = self._basis.kinds
        by_kind = pooled(kinds, self._penalties, 1e-3)
        by_column = pooled(self._basis.columns * (kinds.max() + 1) + kinds, by_kind, POOLING)
        return by_column.clip(*PENALTY_BOUNDS)


def _solve_with_signs(matrix: np.ndarray, moments: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Minimise x·matrix·x / 2 - moments·x, subject to signs * x >= 0.

    With the bounded coefficients last, the Cholesky factor's last block is their own least-squares
    problem, in which the free ones are already eliminated.
    """
    order = np.argsort(signs != 0, kind="stable")
    n_free = int(np.count_nonzero(signs == 0))
    factor = linalg.cholesky(matrix[order][:, order], check_finite=False)
    targets = linalg.solve_triangular(factor, moments[order], trans="T", check_finite=False)
    if n_free < len(signs):
        signed_block = factor[n_free:, n_free:] * signs[order[n_free:]]
        sizes = optimize.nnls(signed_block, targets[n_free:], maxiter=100 * len(signs))[0]
        targets[n_free:] = signed_block @ sizes
    return linalg.solve_triangular(factor, targets, check_finite=False)[np.argsort(order)]
