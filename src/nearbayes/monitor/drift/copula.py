"""How the columns moved together in training: the correlations of a Gaussian copula."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearbayes.data.rows import Rows
from nearbayes.monitor.drift.histograms import BLANKS, Buckets, NumberBuckets

_MOST_TERMS = 128
_COMMON = 0.05  # A rarer level is a term too lopsided to correlate.
_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Joint:
    """A term is a number column's normal score, or whether a category column has one level."""

    terms: np.ndarray  # (terms, 2): the column, and the level's bucket or 0
    products: np.ndarray  # (terms, terms): the mean product of each two

    @classmethod
    def unfitted(cls, columns: Sequence[Buckets], importance: np.ndarray) -> "Joint":
        """Of very many columns, the most important."""
        order = np.argsort(-importance.round(9), kind="stable").tolist()
        terms = [(at, bucket) for at in order for bucket in _buckets(columns[at])][:_MOST_TERMS]
        return cls(np.array(terms, np.int64).reshape(-1, 2), np.eye(len(terms)))

    def blended(
        self, columns: Sequence[Buckets], rows: Rows, weights: np.ndarray, share: float
    ) -> "Joint":
        """With more rows, which are this share of the whole."""
        scores = np.nan_to_num(self._scores(columns, rows)) * np.sqrt(weights)[:, None]
        return Joint(self.terms, (1 - share) * self.products + share * (scores.T @ scores))

    def discord(self, columns: Sequence[Buckets], rows: Rows, size: float) -> np.ndarray:
        """How much less likely each row's cells are together than apart, as a log.

        The correlations are shrunk, the more so if their `size` in rows is small.
        """
        spreads = np.sqrt(self.products.diagonal().clip(1e-12))
        doubt = min(1.0, 0.02 + len(spreads) / (2 * size))
        correlations = (1 - doubt) * self.products / np.outer(spreads, spreads)
        np.fill_diagonal(correlations, 1)
        precision, scores = np.linalg.inv(correlations), self._scores(columns, rows)
        blank = np.isnan(scores)
        scores[blank] = 0
        pulls = scores @ precision
        squares = np.einsum("ij,ij->i", pulls - scores, scores)
        # A blank takes the value that best suits the rest of its row, and so costs nothing.
        counts = blank.sum(axis=1)
        for count in np.unique(counts[counts > 0]).tolist():
            alike = np.flatnonzero(counts == count)
            for some in np.array_split(alike, len(alike) * count**2 // _CELLS_AT_ONCE + 1):
                places = np.nonzero(blank[some])[1].reshape(-1, count)
                pull = pulls[some[:, None], places][..., None]
                block = precision[places[:, :, None], places[:, None, :]]
                squares[some] -= (pull * np.linalg.solve(block, pull)).sum(axis=(1, 2))
        return squares / 2

    def _scores(self, columns: Sequence[Buckets], rows: Rows) -> np.ndarray:
        """(rows, terms), NaN for a blank. An extreme cell is judged alone, and is capped here."""
        scores, cells = np.empty((len(self.terms), len(rows))), list(rows.columns())
        for own, (at, bucket) in zip(scores, self.terms.tolist(), strict=True):
            column = columns[at]
            if isinstance(column, NumberBuckets):
                own[:] = column.scores(cells[at]).clip(-5, 5)
            else:
                places, share = column.places(cells[at]), column.among_filled[bucket - 1]
                own[:] = ((places == bucket) - share) / np.sqrt(max(share * (1 - share), 1e-4))
                own[places == BLANKS] = np.nan
        return scores.T


def _buckets(column: Buckets) -> list[int]:
    if isinstance(column, NumberBuckets):
        return [0] * (len(column.centres) > 1)
    shares = column.among_filled.round(9)
    # The commonest level is what the others leave.
    return [at + 1 for at in np.argsort(-shares, kind="stable")[1:] if shares[at] >= _COMMON]
