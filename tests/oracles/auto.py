"""The automatic model's arithmetic, written the slow and obvious way."""

import numpy as np
from scipy.optimize import minimize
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
