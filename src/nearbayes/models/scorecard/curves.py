"""The start: a smooth curve for each column, fitted together by penalised logistic regression.

Boosting alone draws a trend as a staircase that goes flat where the rows thin out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from nearbayes.core.threads import raise_if_cancelled
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN
from nearbayes.models.scorecard.binned import Binned, credibility

LINE = 4  # A straight line is so much freer than a wave, or it would sag in a sparse tail.
WAVES = 6  # beside its straight line, a curve has so many cosines, each fainter than the last
_SCORES_AT_ONCE = 1 << 20


class Curves(NamedTuple):
    values: np.ndarray  # (bins of every column in turn, classes)
    intercept: np.ndarray

    def shares(self, block: sparse.csr_array) -> np.ndarray:
        """(classes, rows), for one of `blocks`."""
        raise_if_cancelled()
        scores = np.add((block @ self.values).T, self.intercept[:, None], order="C")
        scores -= scores.max(axis=0)
        odds = np.exp(scores.clip(min=-27, out=scores), out=scores)
        odds /= odds.sum(axis=0)
        return odds


def blocks(rows: Binned) -> Iterator[tuple[slice, sparse.csr_array]]:
    """Some rows at a time, as a matrix with a 1 in each bin that a row falls in."""
    starts, size = np.r_[0, np.cumsum(rows.sizes)], 1 + _SCORES_AT_ONCE // rows.n_classes
    for start in range(0, len(rows), size):
        places = rows.bins[:, start : start + size].T + starts[:-1].astype(np.int32)
        ends = np.arange(len(places) + 1, dtype=np.int32) * len(rows.sizes)
        parts = np.ones(places.size, np.float32), places.ravel(), ends
        yield slice(start, start + size), sparse.csr_array(parts, (len(places), starts[-1]))


def log_loss(chances: np.ndarray, weights: np.ndarray) -> float:
    """`chances` are those given to the true classes."""
    return -float((np.log(chances) * weights).sum(dtype=float))


def basis_of(rows: Binned) -> sparse.csr_array:
    """(bins, shapes): the shapes that the curves are made of."""
    shapes = [
        sparse.eye_array(size, size - 1, k=-1) * credibility(rows.class_counts(at))
        if heights is None
        else _shapes(heights, rows.counts(at))
        for at, (size, heights) in enumerate(zip(rows.sizes, rows.heights, strict=True))
    ]
    return sparse.csr_array(sparse.block_diag(list(map(sparse.coo_array, shapes)), format="csr"))


class Regression:
    """Each fit starts where the last one ended."""

    def __init__(self, rows: Binned, basis: sparse.csr_array) -> None:
        self._rows, self._basis, self._transposed = rows, basis, basis.T
        self._blocks = [(at, block, block.T) for at, block in blocks(rows)]
        counts = np.concatenate([rows.counts(column) for column in range(len(rows.sizes))])
        total = rows.weights.sum(dtype=float)
        self._means = self._transposed @ counts / total
        spreads = self._transposed.power(2) @ counts - total * np.square(self._means)
        self._prior = rows.prior
        # About how sharply the loss bends along each coefficient. The intercept's come first.
        self._bends = np.outer(np.r_[total, spreads.clip(0)], self._prior * (1 - self._prior)) / 3
        self._coefficients = np.zeros(self._bends.shape)

    def fit(self, penalty: float, steps: int) -> Curves:
        penalties = np.r_[0.01, np.full(len(self._means), penalty)][:, None]
        scales = 1 / np.sqrt(self._bends + penalties)

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = scaled.reshape(scales.shape) * scales
            loss, gradient = self._loss(self._curves(coefficients))
            pulls = penalties * coefficients
            return loss + (pulls * coefficients).sum() / 2, ((gradient + pulls) * scales).ravel()

        start, options = (
            (self._coefficients / scales).ravel(),
            {"maxiter": steps, "ftol": 1e-4, "maxcor": 6},
        )
        found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        self._coefficients = found.x.reshape(scales.shape) * scales
        return self._curves(self._coefficients)

    def _curves(self, coefficients: np.ndarray) -> Curves:
        intercept = np.log(self._prior) + coefficients[0] - self._means @ coefficients[1:]
        values = self._basis @ coefficients[1:]
        return Curves(values.astype(np.float32), intercept.astype(np.float32))

    def _loss(self, curves: Curves) -> tuple[float, np.ndarray]:
        loss, by_bin = 0.0, np.zeros(curves.values.shape)
        for at, block, transposed in self._blocks:
            errors, weights = curves.shares(block), self._rows.weights[at]
            true = self._rows.labels[at].astype(np.intp) * len(weights) + np.arange(len(weights))
            loss += log_loss(errors.take(true), weights)
            errors.ravel()[true] -= 1
            errors *= weights
            by_bin += transposed @ errors.T
        overall = by_bin[: self._rows.sizes[0]].sum(axis=0)
        by_shape = self._transposed @ by_bin - np.outer(self._means, overall)
        return loss, np.vstack([overall, by_shape])


def _shapes(heights: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A blank, a straight line and the waves, for the bins of a number column."""
    waves = np.arange(1, min(WAVES, len(heights) - 1) + 1)
    shapes = np.zeros((len(counts), 2 + len(waves)))
    shapes[BLANK_BIN, 0] = 1
    if np.count_nonzero(counts[FIRST_VALUE_BIN:]) < 2:
        return shapes
    shares = counts[FIRST_VALUE_BIN:] / counts[FIRST_VALUE_BIN:].sum()
    ranks = np.cumsum(shares) - shares / 2

    def standardised(curve: np.ndarray) -> np.ndarray:
        centred = curve - shares @ curve
        return centred / (np.sqrt(shares @ np.square(centred)) or 1)

    # Values carry a trend into the tail, and ranks spread the waves over a skewed column.
    line = standardised(standardised(heights).clip(-4, 4))
    along = ((line - line[0]) / np.ptp(line) + ranks) / 2
    shapes[FIRST_VALUE_BIN:, 1] = LINE * line / max(1, np.abs(line).max() / 4)
    shapes[FIRST_VALUE_BIN:, 2:] = np.cos(np.pi * np.outer(along, waves)) * np.sqrt(2) / waves
    shapes[0, 1:] = shapes[BLANK_BIN, 1:] = shares @ shapes[FIRST_VALUE_BIN:, 1:]
    return shapes
