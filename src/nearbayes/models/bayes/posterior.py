"""From the families' scores to probabilities: never NaN, and with ties settled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearbayes import kernels
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.rows import Rows
from nearbayes.models.bayes.columns import cells_of
from nearbayes.models.bayes.family import Family, sum_in_order
from nearbayes.models.bayes.gaussian import Gaussians

_TIE = 1e-10  # Scores this close differ by the order in which rows or columns were added.
_FAR = -1e5  # Below this, the rounding of a score nears that margin.
_HOPELESS = -1e200  # Below this, a term may have overflowed.
_CHUNK_SCORES = 1 << 15
_CHUNK_TERMS = 1 << 17  # for NumPy, which holds every term of every row of a chunk


@dataclass(frozen=True)
class Posterior:
    families: dict[str, Family]
    columns: dict[str, list[int]]
    log_prior: np.ndarray
    precedence: np.ndarray  # the classes, in the order that wins a tie

    def probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        compiled = kernels.worth_loading(3e-9 * len(rows) * self._terms_per_row)
        size = max(_CHUNK_SCORES // len(self.log_prior), 32) if compiled else self._numpy_rows
        result = np.empty((len(rows), len(self.log_prior)))

        def answer(chunk: slice) -> None:
            self._softmax(self._scores(rows[chunk], compiled), result[chunk], compiled)

        map_chunks(answer, len(rows), size, threads, say("Predicting"))
        return result

    def log_probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        """Finite even where the probability itself is too small for a float."""
        shares = self.probabilities(rows, threads)
        with np.errstate(divide="ignore"):
            logs = np.log(shares)
        faint = np.flatnonzero(shares.min(axis=1) < 1e-300)
        for some in np.array_split(faint, len(faint) // self._numpy_rows + 1) if len(faint) else ():
            exact = self._scores(rows[some], False).T + logs[some].max(axis=1, keepdims=True)
            logs[some] = np.where(shares[some] < 1e-300, exact, logs[some])
        return logs

    def no_class_fits(self, rows: Rows) -> np.ndarray:
        def test(chunk: slice) -> np.ndarray:
            return self._scores_but_gaussian(rows[chunk]).max(axis=0) == -np.inf

        return np.concatenate(map_chunks(test, len(rows), self._numpy_rows, 1, say("Checking")))

    def _scores(self, rows: Rows, compiled: bool) -> np.ndarray:
        """(classes, rows), with 0 for the best class of each row."""
        scores = self._sum(rows, list(self.families), compiled)
        if compiled:
            from nearbayes.kernels.bayes import subtract_best

            best = np.full(len(rows), -np.inf)
            subtract_best(scores, self.log_prior, best)
        else:
            scores += self.log_prior[:, None]
            best = scores.max(axis=0)
            scores -= np.maximum(best, _HOPELESS)
        far = np.flatnonzero(best < _FAR)
        if len(far):  # Lost digits do not matter where all but one class underflow regardless.
            contenders = (scores[:, far] > 1e-9 * best[far] - 800).sum(axis=0)
            far = far[(contenders > 1) | (best[far] < _HOPELESS)]
        for start in range(0, len(far), self._numpy_rows):
            some = far[start : start + self._numpy_rows]
            scores[:, some] = self._far_scores(rows[some])
        return scores

    def _far_scores(self, rows: Rows) -> np.ndarray:
        """`_scores` for rows that every class finds very unlikely, or impossible."""
        scores = self._scores_but_gaussian(rows)
        fits = np.isfinite(scores).any(axis=0)
        if isinstance(gaussians := self.families.get("gaussian"), Gaussians):
            cells = cells_of(rows, "gaussian", self.columns["gaussian"])
            scores = gaussians.far_scores(cells, scores)
        scores = np.where(fits, scores, self.log_prior[:, None])
        return scores - scores.max(axis=0)

    def _scores_but_gaussian(self, rows: Rows) -> np.ndarray:
        names = [name for name in self.families if name != "gaussian"]
        return self._sum(rows, names, compiled=False) + self.log_prior[:, None]

    def _sum(self, rows: Rows, names: list[str], compiled: bool) -> np.ndarray:
        parts = [
            self.families[name].scores(cells_of(rows, name, self.columns[name]), compiled)
            for name in names
        ]
        return sum(parts[1:], parts[0]) if parts else np.zeros((len(self.log_prior), len(rows)))

    def _softmax(self, scores: np.ndarray, out: np.ndarray, compiled: bool) -> None:
        """Tied classes get equal shares, then the winner the next float up, for argmax to find."""
        leading = scores >= -_TIE
        any_tie = np.count_nonzero(leading) > len(out)
        if any_tie:
            scores[leading] = 0
        odds = np.exp(scores, out=scores)
        if compiled:
            from nearbayes.kernels.bayes import normalise

            normalise(odds, np.zeros(len(out)), out)
        else:
            out[:] = (odds * (1 / sum_in_order(odds))).T
        if any_tie:
            tied = np.flatnonzero(leading.sum(axis=0) > 1)
            winners = self.precedence[leading[:, tied][self.precedence].argmax(axis=0)]
            out[tied, winners] = np.nextafter(out[tied, winners], 1)

    @cached_property
    def _terms_per_row(self) -> int:
        return (sum(map(len, self.columns.values())) + 1) * len(self.log_prior)

    @property
    def _numpy_rows(self) -> int:
        return max(_CHUNK_TERMS // self._terms_per_row, 8)
