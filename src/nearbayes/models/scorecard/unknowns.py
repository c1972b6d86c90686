"""Keeping the probabilities calibrated when cells are unknown. Such a cell scores no points.

A row of unknowns must get the prior, so the gap between the prior and the intercept is shared out
among the curves. And the tables hold each column's effect given the others, so as columns go
unknown the score backs off from them to naive Bayes, damped for the columns' redundancy:

    score = log prior + trust x tables + (1 - trust) x gain x sum((1 + r) x marginal) / (1 + sum(r))

The sums run over the known columns, so one column alone is not damped. Each unknown column
multiplies the trust by a factor. The factors, the gain and the redundancies `r` minimise the log
loss of validation rows with cells hidden at random.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from nearbayes import kernels
from nearbayes.models.formula import BLANK_BIN, UNKNOWN_BIN, LookupTable
from nearbayes.models.scorecard.binned import Binned
from nearbayes.models.scorecard.lookup import Lookup
from nearbayes.models.scorecard.marginals import marginal_curves
from nearbayes.models.scorecard.purity import Draft

ROWS, SCORES, REPEATS = 3000, 200_000, 8
GAIN_PENALTY = 50.0  # on the log of the gain
L2_PENALTY = 2.0  # on the logs of the other parameters, towards these:
USUAL_FADING = 4.0  # of all the columns together
USUAL_REDUNDANCIES = np.array([0.02, 0.3])  # of any column, and what the strongest adds to that
MOST_FADING = 8.0
_GRID = 2.0**-16  # Sums of its multiples are exact in any order.


class Trial(NamedTuple):
    draft: Draft
    training: np.ndarray  # the positions of the rows that it learned from
    held_out: Binned


class Unknowns(NamedTuple):
    """By column."""

    fading: np.ndarray
    redundancies: np.ndarray
    marginals: list[np.ndarray]  # each already multiplied by the gain, and by 1 + its redundancy


class _Hidden(NamedTuple):
    """Validation rows with some cells hidden. The last axis of each array is the rows."""

    points: np.ndarray  # by class
    marginals: np.ndarray  # (2, classes): their plain sum, and their sum weighted by strength
    known: np.ndarray  # by column
    labels: np.ndarray
    weights: np.ndarray


def intercept_shifts(rows: Binned, draft: Draft) -> np.ndarray:
    """What to add to each curve. A column that says nothing stays at 0."""
    return np.outer(_shares(rows, draft), draft.intercept - np.log(rows.prior))


def fit_unknowns(
    rows: Binned, draft: Draft, trials: list[Trial], varying: np.ndarray, seed: int
) -> Unknowns:
    """Only `varying` columns can lose a cell: in a tick box, a blank is an answer."""
    shares = _shares(rows, draft)
    log_prior = np.log(rows.prior)
    curves = marginal_curves(rows)
    strengths = np.sqrt([_variance(rows, column, curve) for column, curve in enumerate(curves)])
    strengths /= strengths.max() or 1
    random = np.random.default_rng(seed)
    count = min(ROWS, SCORES // rows.n_classes) // len(trials) + 1
    parts = [
        _with_cells_hidden(rows, trial, count, varying, shares, strengths, random)
        for trial in trials
    ]
    hidden = _Hidden(*(np.concatenate(alike, axis=-1) for alike in zip(*parts, strict=True)))
    true = hidden.labels, np.arange(len(hidden.labels))
    weights = hidden.weights / hidden.weights.mean()
    unknown = 1 - hidden.known
    basis = np.array([np.ones(len(strengths)), strengths])
    known_sums = basis @ hidden.known
    penalties = np.r_[GAIN_PENALTY, np.full(3 + len(shares), L2_PENALTY)]

    def unpacked(logs: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """One for the gain, two for the redundancies, one for all fading and one for a column's."""
        fading = -USUAL_FADING * shares * np.exp(logs[3] + logs[4:])
        return np.exp(logs[0]), USUAL_REDUNDANCIES * np.exp(logs[1:3]), fading

    def objective(logs: np.ndarray) -> tuple[float, np.ndarray]:
        gain, redundancy, fading = unpacked(logs)
        trust = np.exp(fading @ unknown)
        damping = 1 + redundancy @ known_sums
        marginals = gain * hidden.marginals
        naive = (marginals[0] + np.tensordot(redundancy, marginals, 1)) / damping
        scores = log_prior[:, None] + trust * hidden.points + (1 - trust) * naive
        scores -= scores.max(axis=0)
        errors = np.exp(scores)
        totals = errors.sum(axis=0)
        loss = weights @ (np.log(totals) - scores[true]) + (penalties * logs) @ logs / 2
        errors /= totals
        errors[true] -= 1
        errors *= weights
        by_fading = unknown @ ((errors * (hidden.points - naive)).sum(axis=0) * trust) * fading
        by_naive = (errors * naive).sum(axis=0)
        by_row = (errors * marginals).sum(axis=1) - by_naive * known_sums
        by_redundancy = by_row @ ((1 - trust) / damping) * redundancy
        gradient = np.r_[by_naive @ (1 - trust), by_redundancy, by_fading.sum(), by_fading]
        return loss, gradient + penalties * logs

    start = np.zeros(4 + len(shares))
    found = optimize.minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(start - 5, start + 5),
        options={"maxiter": 20, "ftol": 1e-5},
    )
    gain, redundancy, fading = unpacked(found.x)
    redundancies = _rounded(redundancy @ basis)
    marginals = [curve * gain * (1 + r) for curve, r in zip(curves, redundancies, strict=True)]
    return Unknowns(_rounded(fading.clip(-MOST_FADING)), redundancies, marginals)


def _with_cells_hidden(
    rows: Binned,
    trial: Trial,
    count: int,
    varying: np.ndarray,
    shares: np.ndarray,
    strengths: np.ndarray,
    random: np.random.Generator,
) -> _Hidden:
    draft, training, held_out = trial
    some = held_out[np.arange(min(count, REPEATS * len(held_out))) % len(held_out)]
    # Rows that lose few cells, and rows that keep few, are both common.
    hidden = random.random(some.bins.shape) < random.beta(0.6, 0.6, len(some))
    hidden |= (some.bins == BLANK_BIN) & hidden.any(axis=0)  # Its pattern of blanks is now new.
    bins = np.where(hidden & varying[:, None], UNKNOWN_BIN, some.bins)
    known = (bins != UNKNOWN_BIN).astype(float)
    # Rounded, so that their sum is exact on either backend.
    lookup = Lookup.of([_in_1024ths(table) for table in draft.tables])
    points = np.outer(draft.intercept - np.log(rows.prior), shares @ known)
    points[1:] += lookup.leads(bins, kernels.worth_loading(lookup.numpy_seconds(len(some)))).T
    marginals = np.zeros((2, *points.shape))
    for column, curve in enumerate(marginal_curves(rows[training])):
        evidence = curve[bins[column]].T
        marginals[0] += evidence
        marginals[1] += evidence * strengths[column]
    return _Hidden(points, marginals, known, some.labels, some.weights)


def _shares(rows: Binned, draft: Draft) -> np.ndarray:
    """About how much of the scores' variance each column has."""
    squares = np.zeros(len(rows.sizes))
    for column, curve in enumerate(draft.tables[: len(squares)]):
        squares[column] = _variance(rows, column, curve.values)
    for table in draft.tables[len(squares) :]:
        squares[list(table.columns)] += np.square(table.values).mean()
    return squares / (squares.sum() or 1)


def _variance(rows: Binned, column: int, curve: np.ndarray) -> float:
    return np.average(curve.var(axis=1), weights=rows.counts(column))


def _in_1024ths(table: LookupTable) -> LookupTable:
    return table._replace(values=(table.values * 1024).round() / 1024)


def _rounded(values: np.ndarray) -> np.ndarray:
    return (values / _GRID).round() * _GRID
