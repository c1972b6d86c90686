"""The member that knows how columns move together: one heavy-tailed density a class."""

from dataclasses import dataclass
from math import isqrt
from typing import Self

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.state import State, checked_array, checked_number, require
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.member import Known, Lesson, Member, View
from nearbayes.models.auto.rounding import on_grid, strongest
from nearbayes.models.blend import effective_weights

MAX_COORDINATES = 64
DEGREES_OF_FREEDOM = 5
_MOST_CELLS = 2**18  # in all the classes' covariances
_CELLS_AT_ONCE = 2**17


@dataclass(frozen=True)
class CovarianceBayes(Member):
    """Student's t densities, each with its class's mean and shrunk covariance.

    Whitening by the symmetric root keeps each axis as near as it can be to its own coordinate,
    which is what lets the log density be shared out among the columns.
    """

    name = "covariance_bayes"

    features: Features
    used: np.ndarray  # coordinates
    means: np.ndarray  # (classes, used)
    whiteners: np.ndarray  # (classes, used, used): covariance ** -1/2
    log_spreads: np.ndarray  # (classes, used): the diagonal of log(covariance) / 2
    freedom: float = DEGREES_OF_FREEDOM

    @staticmethod
    def title() -> str:
        return say("Bayes with correlations")

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        points, examples, _ = lesson.sample
        labels, n_classes, worth = examples.labels, examples.n_classes, effective_weights(examples)
        counts, total = np.bincount(labels, worth, n_classes), worth.sum()
        members = np.split(
            np.argsort(labels, kind="stable"), np.bincount(labels, None, n_classes).cumsum()[:-1]
        )
        means = (
            np.array([worth[own] @ points[own] for own in members]) / counts.clip(1e-300)[:, None]
        )
        variances = points.var(axis=0)
        between = counts @ np.square(means - counts @ means / total) / total
        varying = np.flatnonzero(variances)
        most = min(MAX_COORDINATES, isqrt(_MOST_CELLS // n_classes))
        used = varying[strongest(between[varying] / variances[varying], most)]

        d = len(used)
        residuals = (points[:, used] - means[:, used][labels]) * np.sqrt(worth)[:, None]
        scatters = np.array([residuals[own].T @ residuals[own] for own in members])
        # Each class leans on the pooled covariance, and that on a sphere, less as rows grow.
        pooled = scatters.sum(axis=0) / total
        pooled += (0.002 + 0.5 * np.trace(pooled) / total) * np.eye(d)
        borrowed = 1 + d / 5
        covariances = (scatters + borrowed * pooled) / (counts + borrowed)[:, None, None]

        values, vectors = np.linalg.eigh(covariances)
        whiteners = (vectors / np.sqrt(values)[:, None]) @ vectors.transpose(0, 2, 1)
        log_spreads = np.einsum("cij,cj->ci", np.square(vectors), np.log(values) / 2)
        features = lesson.known.features
        return cls(features, used, on_grid(means[:, used]), on_grid(whiteners), log_spreads)

    def evidence(self, view: View, threads: int) -> np.ndarray:
        size = 1 + _CELLS_AT_ONCE // (self.means.size + 1)
        parts = (
            self._parts(view, slice(at, at + size)) for at in range(0, len(view.points) or 1, size)
        )
        logs = np.hstack(
            [-surprise - spreads.sum(axis=2) for _, surprise, spreads in parts]
        ).T.copy()
        return logs - logs.mean(axis=1, keepdims=True)

    def column_evidence(self, view: View) -> np.ndarray:
        """Each coordinate bears its share of the squared distance."""
        squares, surprise, spreads = self._parts(view, slice(None))
        total = squares.sum(axis=2, keepdims=True)
        shares = squares / np.where(total > 0, total, 1)
        logs = (-surprise[..., None] * shares - spreads).transpose(1, 2, 0)
        return self.features.by_column(logs - logs.mean(axis=2, keepdims=True), self.used)

    def _parts(self, view: View, chunk: slice) -> tuple[np.ndarray, ...]:
        """By class, row and coordinate: the squares; their surprise, summed; the log spreads."""
        offsets = np.ascontiguousarray(view.points[chunk, self.used]) - self.means[:, None]
        spreads, known = self.log_spreads[:, None], np.ones(offsets.shape[1:], bool)
        if view.unknown is not None:
            known = ~view.unknown[chunk, self.features.coordinate_columns[self.used]]
            spreads = self._integrate_out(~known, offsets)
        squares = np.square(offsets @ self.whiteners)
        surprise = (
            (known.sum(axis=1) + self.freedom) / 2 * np.log1p(squares.sum(axis=2) / self.freedom)
        )
        return squares if view.unknown is None else squares * known, surprise, spreads

    def _integrate_out(self, unknown: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Make this the density of each row's known coordinates alone, and give its log spreads.

        Where the unknown offsets are the likeliest given the rest, the squared distance is that
        of the rest. With P the precision, det(covariance of the rest) = det(P among the unknown)
        times det(covariance).
        """
        precisions, counts = self.whiteners @ self.whiteners, unknown.sum(axis=1)
        offsets[:, unknown] = 0
        pulls = offsets @ precisions
        # By row and class: what the known coordinates share among them.
        spare = (unknown[:, None] * self.log_spreads).sum(axis=2)
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)[:, None]
            places = np.nonzero(unknown[alike[:, 0]])[1].reshape(-1, count)
            among = precisions[:, places[:, :, None], places[:, None, :]]
            likeliest = -np.linalg.solve(among, pulls[:, alike, places, None])[..., 0]
            offsets[:, alike, places] = on_grid(likeliest)
            spare[alike[:, 0]] += np.linalg.slogdet(among)[1].T / 2
        spare /= (unknown.shape[1] - counts).clip(1)[:, None]
        return (self.log_spreads[:, None] + spare.T[..., None]) * ~unknown

    def state(self) -> State:
        return {key: value for key, value in vars(self).items() if key != "features"}

    @classmethod
    def restore(cls, state: State, known: Known) -> Self:
        n_coordinates, n_classes = len(known.features.coordinate_columns), len(known.log_prior)
        used = checked_array(state, "used", np.int64, None)
        require(np.isin(used, np.arange(n_coordinates)).all(), "it uses a column it does not have")
        arrays = (
            checked_array(state, "means", np.float64, n_classes, len(used)),
            checked_array(state, "whiteners", np.float64, n_classes, len(used), len(used)),
            checked_array(state, "log_spreads", np.float64, n_classes, len(used)),
        )
        require(all(np.isfinite(array).all() for array in arrays), "its densities are not finite")
        return cls(known.features, used, *arrays, checked_number(state, "freedom", float))
