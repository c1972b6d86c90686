"""Adding up the families' scores, a chunk of rows at a time, so that no result is ever NaN."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearbayes import kernels
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.rows import Rows
from nearbayes.kernels import NUMPY, Backend
from nearbayes.models.bayes.family import Family
from nearbayes.models.bayes.gaussian import GaussianFamily
from nearbayes.models.bayes.settings import ColumnGroup
from nearbayes.models.losses import SCORE_TIE, break_ties, log_softmax, softmax

_IMPRECISE_SCORE = -1e5  # Below this, the rounding of a score nears SCORE_TIE.
_OVERFLOWED_SCORE = -1e200  # Below this, a term may have overflowed.
_UNDERFLOW_GAP = 800  # A class this far behind the best has probability 0 in a float.
_CHUNK_SCORES = 1 << 16
_CHUNK_TERMS = 1 << 17  # for NumPy, which holds every term of every row of a chunk


@dataclass(frozen=True)
class Posterior:
    """Within it, scores are (classes, rows), so that loops run along the rows."""

    families: dict[str, Family]
    groups: list[ColumnGroup]
    log_prior: np.ndarray
    precedence: np.ndarray

    def scores(self, rows: Rows, threads: int) -> np.ndarray:
        """(rows, classes): the log joint probabilities, less each row's largest."""

        def finish(scores: np.ndarray, out: np.ndarray, backend: Backend) -> None:
            out[:] = scores.T

        return self._map(finish, rows, threads)

    def probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        def finish(scores: np.ndarray, out: np.ndarray, backend: Backend) -> None:
            # In this layout, looking for ties costs far less than it does in `break_ties`.
            may_tie = np.count_nonzero(scores >= -2 * SCORE_TIE) > len(out)
            _softmax_into(backend, scores, out)
            if may_tie:
                break_ties(out, self.precedence)

        return self._map(finish, rows, threads)

    def log_probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        def finish(scores: np.ndarray, out: np.ndarray, backend: Backend) -> None:
            out[:] = log_softmax(scores, axis=0, out=scores).T

        return self._map(finish, rows, threads)

    def no_class_fits(self, rows: Rows) -> np.ndarray:
        def test(chunk: slice) -> np.ndarray:
            return self._scores_without_gaussian(rows[chunk]).max(axis=0) == -np.inf

        masks = map_chunks(test, len(rows), self._numpy_chunk_size, 1, say("Checking"))
        return np.concatenate(masks)

    def _map(
        self, finish: Callable[[np.ndarray, np.ndarray, Backend], None], rows: Rows, threads: int
    ) -> np.ndarray:
        """`finish` turns a chunk's scores into its part of the result, which is (rows, classes)."""
        n_classes = len(self.log_prior)
        backend = kernels.choose_backend(3e-9 * len(rows) * self._terms_per_row)
        chunk_size = self._numpy_chunk_size
        if backend.compiled:
            chunk_size = max(_CHUNK_SCORES // n_classes, 32)
        result = np.empty((len(rows), n_classes))

        def predict(chunk: slice) -> None:
            finish(self._chunk_scores(rows[chunk], backend), result[chunk], backend)

        map_chunks(predict, len(rows), chunk_size, threads, say("Predicting"))
        return result

    def _chunk_scores(self, rows: Rows, backend: Backend) -> np.ndarray:
        """With 0 for the best class of each row."""
        scores = self._sum(rows, self.groups, backend)
        best = np.full(len(rows), -np.inf)
        _subtract_best(backend, scores, self.log_prior, best)
        far = np.flatnonzero(best < _IMPRECISE_SCORE)
        if len(far):  # Lost digits do not matter where all but one class underflow regardless.
            n_contenders = (scores[:, far] > 1e-9 * best[far] - _UNDERFLOW_GAP).sum(axis=0)
            far = far[(n_contenders > 1) | (best[far] < _OVERFLOWED_SCORE)]
        for start in range(0, len(far), self._numpy_chunk_size):
            positions = far[start : start + self._numpy_chunk_size]
            scores[:, positions] = self._far_scores(rows[positions])
        return scores

    def _far_scores(self, rows: Rows) -> np.ndarray:
        """For rows that are very unlikely in every class. If impossible, they get the prior."""
        scores = self._scores_without_gaussian(rows)
        is_possible = np.isfinite(scores).any(axis=0)
        for group in self.groups:
            family = self.families[group.key]
            if isinstance(family, GaussianFamily):
                scores = family.far_scores(group.cells(rows), scores)
        scores = np.where(is_possible, scores, self.log_prior[:, None])
        return scores - scores.max(axis=0)

    def _scores_without_gaussian(self, rows: Rows) -> np.ndarray:
        groups = [group for group in self.groups if group.family != "gaussian"]
        return self._sum(rows, groups, NUMPY) + self.log_prior[:, None]

    def _sum(self, rows: Rows, groups: list[ColumnGroup], backend: Backend) -> np.ndarray:
        if not groups:
            return np.zeros((len(self.log_prior), len(rows)))
        parts = [self.families[group.key].scores(group.cells(rows), backend) for group in groups]
        return sum(parts[1:], start=parts[0])

    @cached_property
    def _terms_per_row(self) -> int:
        n_columns = sum(len(group.columns) for group in self.groups)
        return (n_columns + 1) * len(self.log_prior)

    @cached_property
    def _numpy_chunk_size(self) -> int:
        return max(_CHUNK_TERMS // self._terms_per_row, 8)


@kernels.dispatch("bayes.subtract_best")
def _subtract_best(scores: np.ndarray, log_prior: np.ndarray, best: np.ndarray) -> None:
    """Add the prior, put each row's largest score in `best`, and subtract it from the row."""
    scores += log_prior[:, None]
    np.maximum.reduce(scores, out=best)
    scores -= np.maximum(best, _OVERFLOWED_SCORE)


@kernels.dispatch("bayes.normalise")
def _softmax_into(scores: np.ndarray, out: np.ndarray) -> None:
    """Each row's largest score must be 0. The scores are overwritten."""
    out[:] = softmax(scores, axis=0, out=scores).T


@_softmax_into.adapter
def _softmax_into_compiled(normalise: Any, scores: np.ndarray, out: np.ndarray) -> None:
    normalise(np.exp(scores, out=scores), np.zeros(len(out)), out)
