"""Non-negative weights for sources of evidence, fitted to the log loss."""

import numpy as np

from nearbayes.core.threads import raise_if_cancelled
from nearbayes.data.examples import Examples, effective_sample_size


def log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def log_shares(labels: np.ndarray, n_classes: int, worth: np.ndarray | None = None) -> np.ndarray:
    """The log prior. Half a row is added to each class, since a fold may lack one."""
    counts = np.bincount(labels, worth, n_classes) + 0.5
    return np.log(counts / counts.sum())


def as_evidence(examples: Examples) -> np.ndarray:
    """What each row counts for. Unequal weights total less than the rows, as they tell less."""
    weights = examples.weights
    if weights is None:
        return np.ones(len(examples))
    return weights * (effective_sample_size(weights, len(weights)) / weights.sum())


def fit_weights(
    evidence: np.ndarray,
    labels: np.ndarray,
    log_prior: np.ndarray,
    centre: float | np.ndarray,
    pull: float,
    worth: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Minimise the log loss of `log_prior + weights @ evidence`, plus `pull/2 |weights - centre|²`.

    `evidence` is (sources, rows, classes), and `worth` weighs the rows. The problem is strictly
    convex, so Newton's method reaches its one answer in a few steps.
    """
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    sources, n, n_classes = evidence.shape
    weights = np.zeros(sources)
    if not sources:
        return weights
    flat = evidence.reshape(sources, n * n_classes)
    worth = np.broadcast_to(worth, n)
    observed = evidence[:, np.arange(n), labels] @ worth

    def assess(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(log_prior + (weights @ flat).reshape(n, n_classes))
        penalty = pull / 2 * np.square(weights - centre).sum()
        return penalty - logs[np.arange(n), labels] @ worth, np.exp(logs)

    loss, probabilities = assess(weights)
    for _ in range(50):
        raise_if_cancelled()
        expected = np.einsum("snc,nc->sn", evidence, probabilities)
        gradient = expected @ worth - observed + pull * (weights - centre)
        spread = flat * np.sqrt(probabilities * worth[:, None]).ravel()
        hessian = spread @ spread.T - (expected * worth) @ expected.T + pull * np.eye(sources)
        # The quadratic model's minimum over weights >= 0, posed as least squares.
        root = np.linalg.cholesky(hessian)
        target = solve_triangular(root, hessian @ weights - gradient, lower=True)
        step = nnls(root.T, target, maxiter=100 * sources)[0] - weights
        if -gradient @ step < 1e-5 * n:
            return weights + step
        while (trial := assess(weights + step))[0] > loss:
            step /= 2
        weights, (loss, probabilities) = weights + step, trial
    return weights
