"""Keeping the probabilities honest when cells are unknown. Such a cell scores no points.

Two things follow from that. A row of unknowns must get the prior, so the gap between the prior and
the intercept is shared out among the curves. And columns that stand in for each other, or cancel
each other, leave too few points or too many, so each unknown cell scales the rest of its row.
Both are fitted to held-out rows with cells hidden at random.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from nearbayes import kernels
from nearbayes.model.formula import UNKNOWN
from nearbayes.scorecard.binned import Binned
from nearbayes.scorecard.lookup import Lookup
from nearbayes.scorecard.purity import Draft

ROWS, SCORES, REPEATS = 3000, 200_000, 8
PULL = 2.0
MOST_TRUST = 2.0


class Trial(NamedTuple):
    draft: Draft
    held_out: Binned


def fit_unknowns(
    rows: Binned, draft: Draft, trials: list[Trial], seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """What to add to each curve of the draft, and each column's fading."""
    # A column moves in proportion to what it says, so one that says nothing stays at 0.
    shares, log_prior = _shares(rows, draft), np.log(rows.prior)
    reach, n_columns = np.sqrt(shares), len(shares)
    even = np.outer(shares, draft.intercept - log_prior)
    if not trials:
        return even, np.zeros(n_columns)
    random, count = np.random.default_rng(seed), min(ROWS, SCORES // rows.n_classes) // len(trials)
    parts = [_with_cells_hidden(trial, count + 1, shares, log_prior, random) for trial in trials]
    points, known, labels, weights = (np.hstack(alike) for alike in zip(*parts, strict=True))
    true, unknown, weights = (labels, np.arange(len(labels))), 1 - known, weights / weights.mean()

    def unpacked(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moves = flat[n_columns + 1 :].reshape(n_columns, -1) * reach[:, None]
        return moves - np.outer(shares, moves.sum(axis=0)), flat[1 : n_columns + 1] * reach

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        """The first number scales every row, lest a trial's own excess be laid to the unknowns."""
        moves, fading = unpacked(flat)
        trust = np.exp((flat[0] + fading @ unknown).clip(max=9))
        evidence = (points + moves.T @ known) * trust
        scores = log_prior[:, None] + evidence
        scores -= scores.max(axis=0)
        errors = np.exp(scores)
        totals = errors.sum(axis=0)
        loss = weights @ (np.log(totals) - scores[true]) + PULL * flat @ flat / 2
        errors /= totals
        errors[true] -= 1
        errors *= weights
        by_move, by_trust = known @ (errors * trust).T, (errors * evidence).sum(axis=0)
        by_move = (by_move - shares @ by_move) * reach[:, None]
        return loss, np.r_[
            by_trust.sum(), unknown @ by_trust * reach, by_move.ravel()
        ] + PULL * flat

    start, options = np.zeros(1 + n_columns + even.size), {"maxiter": 20, "ftol": 1e-4}
    found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    moves, fading = unpacked(found.x)
    gains = fading.clip(0)
    fading -= gains * max(0, 1 - np.log(MOST_TRUST) / (gains.sum() or 1))
    return even + moves, fading.clip(-8)


def _with_cells_hidden(
    trial: Trial, count: int, shares: np.ndarray, log_prior: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """The rows' points by class, which of their cells are known, their labels and weights."""
    draft, rows = trial
    some = rows[np.arange(min(count, REPEATS * len(rows))) % len(rows)]
    hidden = random.random(some.bins.shape) < np.square(random.random(len(some)))
    # Rounded, so that their sum is exact on either backend.
    lookup = Lookup.of([t._replace(values=(t.values * 1024).round() / 1024) for t in draft.tables])
    bins = np.where(hidden, UNKNOWN, some.bins)
    known = (bins != UNKNOWN).astype(float)
    points = np.outer(draft.intercept - log_prior, shares @ known)
    points[1:] += lookup.leads(bins, kernels.worth_loading(lookup.numpy_seconds(len(some)))).T
    return points, known, some.labels, some.weights


def _shares(rows: Binned, draft: Draft) -> np.ndarray:
    """About how much of the scores' variance each column has."""
    squares = np.zeros(len(rows.sizes))
    for column, curve in enumerate(draft.tables[: len(squares)]):
        squares[column] = np.average(curve.values.var(axis=1), weights=rows.counts(column))
    for table in draft.tables[len(squares) :]:
        squares[list(table.columns)] += np.square(table.values).mean()
    return squares / (squares.sum() or 1)
