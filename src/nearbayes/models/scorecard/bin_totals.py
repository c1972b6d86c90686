"""What the training rows had in each bin, for the points table and for the trend of a column."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nearbayes import kernels
from nearbayes.core.fields import Array, Known, Length
from nearbayes.data.examples import Examples
from nearbayes.models.scorecard.binning import BinMapper


def _n_columns(known: Known) -> int:
    return known.card.n_columns


def _n_bins(known: Known) -> int:
    return known.card.mapper.n_bins[known.position]


_Rows = Annotated[np.ndarray, Array(float, _n_bins, low=0)]
_TargetSums = Annotated[np.ndarray, Array(float, _n_bins, "n_outputs", nan=True)]


@dataclass(frozen=True, eq=False)
class BinTotals:
    """Each is by column. Rows count by their weights."""

    rows: Annotated[tuple[_Rows, ...], Length(_n_columns)]
    # The rows of each class, or the sum of a numeric target, which is NaN where it is withheld.
    target_sums: Annotated[tuple[_TargetSums, ...], Length(_n_columns)]

    @classmethod
    def of(cls, mapper: BinMapper, examples: Examples) -> "BinTotals":
        weights = np.ones(len(examples)) if examples.weights is None else examples.weights
        summands = weights * examples.y if examples.is_regression else weights
        n_outputs = examples.n_strata
        rows = []
        target_sums = []
        backend = kernels.choose_backend(4e-8 * examples.rows.numbers.size)
        for bins, n_bins in zip(
            mapper.transform(examples.rows, backend), mapper.n_bins, strict=True
        ):
            rows.append(np.bincount(bins, weights, n_bins))
            cells = bins * n_outputs + examples.strata
            sums = np.bincount(cells, summands, n_bins * n_outputs).reshape(n_bins, -1)
            if examples.is_regression:
                sums[_disclosing_bins(np.bincount(bins, minlength=n_bins))] = np.nan
            target_sums.append(sums)
        return cls(tuple(rows), tuple(target_sums))


def _disclosing_bins(counts: np.ndarray) -> np.ndarray:
    """The bins whose sums would disclose a row's target: those of one row.

    If there is just one, the total less the other sums would too, so the next smallest joins it.
    """
    n_single = np.count_nonzero(counts == 1)
    used = np.flatnonzero(counts)
    smallest_first = used[np.argsort(counts[used], kind="stable")]
    return smallest_first[: 2 if n_single == 1 else n_single]
