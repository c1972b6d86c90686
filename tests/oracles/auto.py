"""The automatic model's arithmetic, written the slow and obvious way."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax


def blend_weights(evidence, labels, log_prior, centre, pull):
    def loss(weights):
        logs = log_softmax(log_prior + np.tensordot(weights, evidence, 1), axis=1)
        return -logs[np.arange(len(labels)), labels].sum() + pull / 2 * sum((weights - centre) ** 2)

    return minimize(loss, np.ones(len(evidence)), bounds=[(0, None)] * len(evidence), tol=1e-12).x


def pick_score(points, labels, pickers, transform):
    """What neighbourhood components analysis maximises."""
    mapped = points @ (np.diag(transform) if transform.ndim == 1 else transform)
    logs = []
    for i in range(pickers):
        chances = np.exp(-((mapped - mapped[i]) ** 2).sum(axis=1))
        chances[i] = 0
        logs.append(np.log(0.1 + chances[labels == labels[i]].sum() / chances.sum()))
    return np.mean(logs)


def vote_evidence(points, labels, prior, query, sharpness, manhattan, voters=48, prior_votes=0.1):
    squares = np.linalg.norm(points - query, 1 if manhattan else 2, axis=1) ** 2
    farthest = np.sort(squares)[min(voters, len(points)) - 1]
    votes = prior_votes * prior
    for square, label in zip(squares, labels, strict=True):
        if square <= farthest * (1 + 2e-9):
            votes[label] += np.exp(-sharpness * (square - squares.min()) / (farthest or 1))
    return np.log(votes / votes.sum() / prior)
