"""The two sources of scores for a column's vectors: a linear model, and a soft vote."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.fields import Array, Between, Known, Shared
from nearbayes.core.state import State, require
from nearbayes.core.threads import raise_if_cancelled
from nearbayes.data.examples import Examples
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.models.losses import log_softmax
from nearbayes.models.text.distinct import DistinctTexts, centered
from nearbayes.models.text.ridge import fit_ridge
from nearbayes.models.text.similar import list_neighbors, saved_training_rows
from nearbayes.search import cosine
from nearbayes.search.index import ExactIndex
from nearbayes.text.protocol import vector_width
from nearbayes.text.vectors import VectorColumn

# For centred vectors whose median length is 1. It is divided among the classes, as the rows are.
L2_REGULARIZATION = 2.0
MAX_LENGTH = 4.0  # of such a vector. A longer one is shortened, lest an outlier rule the fit.
_MAX_PRODUCTS = 500_000_000  # of vectors, numbers and classes, in one step of the fit
_MIN_VECTORS = 20_000  # that it may always use
_MAX_ITERATIONS = 300
_GRID = 2.0**-20  # The products of its multiples add up exactly, whatever the batch.
_CHUNK_ROWS = 4096
_POSITIVE = Between(1e-300, 1e300)


class DistinctVectors(NamedTuple):
    """The training vectors, each counted once, in the order of their hashes."""

    vectors: VectorColumn
    counts: DistinctTexts

    @classmethod
    def of(cls, column: VectorColumn, examples: Examples) -> "DistinctVectors":
        counts = DistinctTexts.of(column.tokens, column.keys, examples, filled=~column.blank)
        return cls(column[counts.first_rows], counts)


@dataclass(frozen=True, eq=False)
class VectorRegression:
    """Multinomial logistic regression with an L2 penalty, or for a number ridge regression.

    Its scores leave out the baseline.
    """

    center: Annotated[np.ndarray, Array(float, vector_width)]
    scale: Annotated[float, _POSITIVE]
    # The last row is the intercept.
    coefficients: Annotated[
        np.ndarray, Array(float, lambda known: len(known.center) + 1, "n_outputs")
    ]

    @classmethod
    def unfitted(cls, distinct: DistinctVectors) -> tuple["VectorRegression", np.ndarray]:
        """With coefficients of 0, and the features of the first vectors: as many as it can use."""
        width = distinct.vectors.width
        counts = distinct.counts
        n_outputs = 1 if counts.is_regression else len(counts.prior)
        zeros = np.zeros((width + 1, n_outputs))
        if not len(distinct.vectors):
            return cls(np.zeros(width), 1.0, zeros), np.empty((0, width + 1))
        n_used = max(_MIN_VECTORS, _MAX_PRODUCTS // (width * counts.target_sums.shape[1]))
        vectors = distinct.vectors[:n_used].to_array()
        center = np.median(vectors, axis=0)
        scale = float(np.median(np.linalg.norm(vectors - center, axis=1))) or 1.0
        model = cls(center, scale, zeros)
        return model, model.features(vectors)

    @classmethod
    def fit(cls, distinct: DistinctVectors, ridge_penalty: float | None) -> "VectorRegression":
        """Only a numeric target has a `ridge_penalty`."""
        model, features = cls.unfitted(distinct)
        if not len(features):
            return model
        counts = distinct.counts
        used = slice(len(features))
        if ridge_penalty is None:
            label_weights = counts.target_sums[used].toarray()
            coefficients = _minimize_log_loss(features, label_weights, counts.prior)
        else:
            weights, means = counts.weights_and_means
            coefficients = fit_ridge(features, means[used, None], weights[used], ridge_penalty)
        return replace(model, coefficients=on_grid(coefficients))

    def scores(self, column: VectorColumn) -> np.ndarray:
        """(rows, outputs). A blank scores 0."""
        scores = np.zeros((len(column), self.coefficients.shape[1]))
        for start in range(0, len(column), _CHUNK_ROWS):
            chunk = slice(start, start + _CHUNK_ROWS)
            scores[chunk] = self.features(column[chunk].to_array()) @ self.coefficients
        return centered(scores) * ~column.blank[:, None]

    def features(self, vectors: np.ndarray) -> np.ndarray:
        scaled = (vectors - self.center) / self.scale
        scaled *= MAX_LENGTH / np.linalg.norm(scaled, axis=1, keepdims=True).clip(MAX_LENGTH)
        return np.column_stack([on_grid(scaled), np.ones(len(scaled))])


def on_grid(values: np.ndarray) -> np.ndarray:
    return np.rint(values / _GRID) * _GRID


def _minimize_log_loss(
    features: np.ndarray, label_weights: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """(features, classes), by L-BFGS."""
    from scipy.optimize import minimize

    row_weights = label_weights.sum(axis=1, keepdims=True)
    penalty = L2_REGULARIZATION / len(prior)
    # Preconditioning by a rough Hessian saves most of the steps.
    curvature = (features * row_weights).T @ features / (4 * len(prior))
    eigenvalues, eigenvectors = np.linalg.eigh(curvature)
    scales = 1 / np.sqrt(eigenvalues.clip(0) + penalty)
    basis = eigenvectors * scales
    rotated = features @ basis
    penalties = penalty * np.square(scales)[:, None]
    shape = (len(scales), len(prior))

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        raise_if_cancelled()
        weights = flat.reshape(shape)
        log_probabilities = log_softmax(np.log(prior) + rotated @ weights)
        loss = (penalties * np.square(weights)).sum() / 2
        loss -= (label_weights * log_probabilities).sum()
        residuals = row_weights * np.exp(log_probabilities) - label_weights
        return loss, (rotated.T @ residuals + penalties * weights).ravel()

    options = {"maxiter": _MAX_ITERATIONS, "ftol": 1e-10}
    start = np.zeros(shape).ravel()
    result = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    return basis @ result.x.reshape(shape)


def _vectors_of_saved_rows(known: Known) -> DistinctVectors:
    column = known.examples.rows.bags[known.position].vectors
    require(column is not None, "its training rows have no vectors")
    return DistinctVectors.of(column, saved_training_rows(known))


@dataclass(frozen=True, eq=False)
class SimilarVectors:
    """Each of the nearest vectors by cosine votes with (smallest distance / distance) ** power."""

    distinct: Annotated[DistinctVectors, Shared(_vectors_of_saved_rows)]
    y: Annotated[np.ndarray, Shared(lambda known: known.examples.y)]  # by training row
    n_neighbors: Annotated[int, Between(1, 1e9)] = 30
    power: Annotated[float, _POSITIVE] = 6.0
    prior_votes: Annotated[float, _POSITIVE] = 0.3

    def scores(self, column: VectorColumn, threads: int) -> np.ndarray:
        """(rows, outputs)"""
        rows, _, nearest, votes = self._search(column, threads)
        sizes = np.zeros(len(column) + 1, np.intp)
        sizes[rows + 1] = nearest.shape[1]
        shape = (len(column), len(self.distinct.vectors))
        by_vector = csr_array((votes.ravel(), nearest.ravel(), sizes.cumsum()), shape)
        return self.distinct.counts.vote_scores(by_vector, self.prior_votes)

    def similar_rows(self, column: VectorColumn, threads: int) -> list[list[Neighbor]]:
        """For each query, its few nearest training rows by cosine distance."""
        neighbors: list[list[Neighbor]] = [[] for _ in range(len(column))]
        for row, distances, nearest, votes in zip(*self._search(column, threads), strict=True):
            counts = self.distinct.counts
            neighbors[row] = list_neighbors(counts, self.y, nearest, distances, votes)
        return neighbors

    def __getstate__(self) -> State:
        return {name: value for name, value in vars(self).items() if name != "_index"}

    @cached_property
    def _index(self) -> ExactIndex:
        return ExactIndex(cosine.as_points(self.distinct.vectors.to_array()), copy=False)

    def _search(self, column: VectorColumn, threads: int) -> tuple[np.ndarray, ...]:
        """The rows that are not blank, and their neighbours' distances, positions and votes."""
        k = min(self.n_neighbors, len(self.distinct.vectors))
        rows = np.flatnonzero(~column.blank)
        if not (k and len(rows)):
            return rows[:0], np.empty((0, 1)), np.empty((0, 1), np.intp), np.empty((0, 1))
        queries = cosine.as_queries(column[rows].to_array())
        euclidean, nearest = self._index.nearest(queries, k, threads)
        distances = cosine.from_euclidean(euclidean)
        # An exact copy would leave the others no vote, and rounding would decide among near ones.
        padded = distances + 0.1 * distances[:, -1:] + 1e-9
        return rows, distances, nearest, (padded[:, :1] / padded) ** self.power


@dataclass(frozen=True, eq=False)
class VectorModel:
    regression: VectorRegression
    similar: SimilarVectors | None  # only in a model that keeps its rows
