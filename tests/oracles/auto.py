"""The automatic model's arithmetic, written the slow and obvious way."""

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import log_softmax


def blend_weights(contributions, labels, baseline, default_weight, l2_regularization):
    def objective(weights):
        logs = log_softmax(baseline + np.tensordot(weights, contributions, 1), axis=1)
        penalty = l2_regularization / 2 * sum((weights - default_weight) ** 2)
        return penalty - logs[np.arange(len(labels)), labels].sum()

    n_sources = len(contributions)
    return minimize(objective, np.ones(n_sources), bounds=[(0, None)] * n_sources, tol=1e-12).x


def nca_objective(points, labels, n_anchors, transform):
    """What neighbourhood components analysis maximises."""
    embedded = points @ (np.diag(transform) if transform.ndim == 1 else transform)
    logs = []
    for anchor in range(n_anchors):
        kernel = np.exp(-((embedded - embedded[anchor]) ** 2).sum(axis=1))
        kernel[anchor] = 0
        logs.append(np.log(0.1 + kernel[labels == labels[anchor]].sum() / kernel.sum()))
    return np.mean(logs)


def vote_log_ratios(points, labels, prior, query, gamma, manhattan, k=48, prior_votes=0.1):
    squares = np.linalg.norm(points - query, 1 if manhattan else 2, axis=1) ** 2
    farthest = np.sort(squares)[min(k, len(points)) - 1]
    votes = prior_votes * prior
    for square, label in zip(squares, labels, strict=True):
        if square <= farthest * (1 + 2e-9):
            votes[label] += np.exp(-gamma * (square - squares.min()) / (farthest or 1))
    return np.log(votes / votes.sum() / prior)


def path_contributions(paths, leaf_values, leaf_weights, unknown_columns, n_columns):
    """One row's (columns, outputs). A tree's path is a list of (column, whether it goes right)."""
    by_column = np.zeros((n_columns, leaf_values[0].shape[1]))
    for path, values, weights in zip(paths, leaf_values, leaf_weights, strict=True):
        above = 0
        for column, goes_right in path:
            if column in unknown_columns:
                break
            values = np.split(values, 2)[goes_right]
            weights = np.split(weights, 2)[goes_right]
            mean = np.average(values, axis=0, weights=weights + 1e-9)
            by_column[column] += mean - above
            above = mean
    return by_column


def crossed_ridge_scores(codes, labels, baseline, l2_regularization, queries):
    """Logistic regression on an indicator for each level, and each pair of levels, of training."""

    def crosses(row):
        return [(i, j, row[i], row[j]) for j in range(len(row)) for i in range(j + 1)]

    seen = sorted({cross for row in codes for cross in crosses(row)})

    def one_hot(rows):
        return np.array([[cross in row for cross in seen] for row in map(crosses, rows)], float)

    design = one_hot(codes)
    truth = np.eye(len(baseline))[labels]

    def objective(flat):
        coefficients = flat.reshape(len(seen), -1)
        logs = log_softmax(baseline + design @ coefficients, axis=1)
        gradient = design.T @ (np.exp(logs) - truth) + l2_regularization * coefficients
        return l2_regularization / 2 * flat @ flat - (logs * truth).sum(), gradient.ravel()

    start = np.zeros(len(seen) * len(baseline))
    best = minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-12).x
    return one_hot(queries) @ best.reshape(len(seen), -1)


def correlation(distance, smoothness):
    """The Laplace and Matérn 3/2 kernels, each averaged over a gamma distribution of widths."""
    laplace = (1 + distance / 16) ** -16
    matern = laplace + distance * (1 + distance / 16) ** -17
    return (1 - smoothness) * laplace + smoothness * matern


def kriging(points, targets, noises, query, smoothness):
    """A Gaussian process on all these points: the weights, mean, variance and amplitude."""
    covariance = correlation(cdist(points, points), smoothness) + np.diag(noises)
    with_query = correlation(cdist(points, [query])[:, 0], smoothness)
    weights = np.linalg.solve(covariance, with_query)
    amplitude = targets @ np.linalg.solve(covariance, targets) / len(points)
    return weights, weights @ targets, 1 - weights @ with_query, amplitude


def marginal_likelihood(points, targets, weights, kernel):
    """Twice its log, per row, at the best overall variance and up to a constant."""
    noise, odds = np.exp(kernel)
    covariance = correlation(cdist(points, points), odds / (1 + odds))
    covariance += np.diag((noise + 1e-6) / weights)
    variance = targets @ np.linalg.solve(covariance, targets)
    return -np.log(variance) - np.linalg.slogdet(covariance)[1] / len(points)


def ridge_by_leave_one_out(basis, y, weights, penalties):
    """The coefficients at the best penalty, by fitting again without each row."""
    design = np.c_[np.ones(len(y)), basis]

    def solve(rows, penalty):
        weighted = design[rows].T * weights[rows]
        gram = weighted @ design[rows] + np.diag([0] + [penalty] * basis.shape[1])
        return np.linalg.solve(gram, weighted @ y[rows])

    rows = np.arange(len(y))
    errors = [
        sum(
            weights[row] * (design[row] @ solve(rows != row, penalty) - y[row]) ** 2 for row in rows
        )
        for penalty in penalties
    ]
    return solve(rows, penalties[np.argmin(errors)])[1:]
