"""How the columns varied together in training: a Gaussian copula, for the novelty score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nearbayes.core.fields import Array
from nearbayes.data.rows import Rows
from nearbayes.monitor.drift.histograms import BLANK_BIN, Histogram, NumberHistogram

_MAX_FEATURES = 128
_MIN_LEVEL_SHARE = 0.05  # The indicator of a rarer level is too lopsided to correlate.
_MAX_SCORE = 5  # An extreme cell is surprising on its own, and is not counted again here.
_CHUNK_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class GaussianCopula:
    """A feature is a number column's normal score, or the standardized indicator of one level."""

    # Each row is a column, and then the bin of the level or 0 for a number column.
    features: Annotated[np.ndarray, Array(np.int64, "n_copula_features", 2, low=0)]
    # The mean product of each two features.
    products: Annotated[np.ndarray, Array(float, "n_copula_features", "n_copula_features")]

    @classmethod
    def independent(
        cls, histograms: Sequence[Histogram], importance: np.ndarray
    ) -> "GaussianCopula":
        """Choose the features, from the most important columns if there are very many."""
        features = []
        for column in np.argsort(-importance.round(9), kind="stable").tolist():
            features += [(column, level_bin) for level_bin in _feature_bins(histograms[column])]
        features = features[:_MAX_FEATURES]
        return cls(np.array(features, np.int64).reshape(-1, 2), np.eye(len(features)))

    def updated(
        self, histograms: Sequence[Histogram], rows: Rows, weights: np.ndarray, share: float
    ) -> "GaussianCopula":
        """With more rows, which are this share of the whole. Their weights sum to 1."""
        scores = np.nan_to_num(self.scores(histograms, rows)) * np.sqrt(weights)[:, None]
        products = (1 - share) * self.products + share * (scores.T @ scores)
        return GaussianCopula(self.features, products)

    def surprisal(self, histograms: Sequence[Histogram], rows: Rows, size: float) -> np.ndarray:
        """(n_rows,): how much less likely each row's cells are together than apart, as a log.

        For a row's scores `z` and the correlations `R`, it is `z' (R^-1 - I) z / 2` over the
        filled cells. `R` is shrunk towards the identity, the more so if it was estimated from a
        small effective `size`.
        """
        stds = np.sqrt(self.products.diagonal().clip(1e-12))
        shrinkage = min(1.0, 0.02 + len(stds) / (2 * size))
        correlations = (1 - shrinkage) * self.products / np.outer(stds, stds)
        np.fill_diagonal(correlations, 1)
        precision = np.linalg.inv(correlations)
        scores = self.scores(histograms, rows)
        blank = np.isnan(scores)
        scores[blank] = 0
        gradients = scores @ precision
        quadratic_forms = np.einsum("ij,ij->i", gradients - scores, scores)
        # Blanks are marginalized out by the Schur complement of their block of the precision.
        # Rows with equally many blanks have blocks of one shape, and are solved together.
        blank_counts = blank.sum(axis=1)
        for n_blanks in np.unique(blank_counts[blank_counts > 0]).tolist():
            alike = np.flatnonzero(blank_counts == n_blanks)
            for chunk in np.array_split(alike, len(alike) * n_blanks**2 // _CHUNK_CELLS + 1):
                missing = np.nonzero(blank[chunk])[1].reshape(-1, n_blanks)
                gradient = gradients[chunk[:, None], missing][..., None]
                block = precision[missing[:, :, None], missing[:, None, :]]
                quadratic_forms[chunk] -= (gradient * np.linalg.solve(block, gradient)).sum((1, 2))
        return quadratic_forms / 2

    def scores(self, histograms: Sequence[Histogram], rows: Rows) -> np.ndarray:
        """(n_rows, n_features), with NaN for a blank."""
        scores = np.empty((len(self.features), len(rows)))
        cells = list(rows.columns())
        for feature, (column, level_bin) in enumerate(self.features.tolist()):
            histogram = histograms[column]
            if isinstance(histogram, NumberHistogram):
                normal_scores = histogram.normal_scores(cells[column])
                scores[feature] = normal_scores.clip(-_MAX_SCORE, _MAX_SCORE)
            else:
                bins = histogram.bins_of(cells[column])
                share = histogram.shares_of_filled[level_bin - 1]
                std = np.sqrt(max(share * (1 - share), 1e-4))
                scores[feature] = ((bins == level_bin) - share) / std
                scores[feature, bins == BLANK_BIN] = np.nan
        return scores.T


def _feature_bins(histogram: Histogram) -> list[int]:
    if isinstance(histogram, NumberHistogram):
        return [0] if len(histogram.bin_means) > 1 else []
    shares = histogram.shares_of_filled.round(9)
    # The commonest level is left out, since the others imply it.
    others = np.argsort(-shares, kind="stable")[1:]
    return (others[shares[others] >= _MIN_LEVEL_SHARE] + 1).tolist()
