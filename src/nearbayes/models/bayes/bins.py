"""Number columns cut at training quantiles, then treated as categories."""

from dataclasses import dataclass, replace

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.core.messages import say
from nearbayes.core.state import State
from nearbayes.core.threads import map_chunks
from nearbayes.data.summary.moments import LabelledCells
from nearbayes.models.bayes.categories import Categories, smoothed
from nearbayes.models.bayes.cuts import Cuts, cuts_state, restore_cuts
from nearbayes.models.bayes.quantiles import Quantiles
from nearbayes.models.bayes.tables import BinsTable, ColumnTable


def edges_at(quantiles: Quantiles) -> np.ndarray:
    """Cut in the gap between distinct values that is nearest each quantile, so no bin is empty."""
    value, before, after = quantiles.low, quantiles.before, quantiles.after
    upward = np.isinf(before) | (np.isfinite(after) & (quantiles.rank > quantiles.weight / 2))
    low, high = np.where(upward, value, before), np.where(upward, after, value)
    # Just past the middle, so that a query in the very middle falls the same way in any unit.
    half = high / 2 - low / 2
    middle = low + half + half * 1e-9
    return np.unique(np.where(middle < high, middle, low))


@dataclass(frozen=True)
class Bins:
    cuts: Cuts  # for each column, the edges; a bin includes its upper edge
    categories: Categories

    @classmethod
    def of(cls, labelled: LabelledCells, cuts: Cuts, alpha: float, threads: int) -> "Bins":
        cells, size = labelled.cells, labelled.chunk_rows(256) // 16
        codes = map_chunks(
            lambda at: _codes(cells[at], cuts), len(cells), size, threads, say("Binning")
        )
        binned = replace(labelled, cells=np.concatenate(codes))
        return cls(cuts, Categories.of(binned, _levels(cuts), alpha, threads))

    def merged(self, other: "Bins") -> "Bins":
        return Bins(self.cuts, self.categories.merged(other.categories))

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "Bins":
        return Bins(self.cuts, self.categories.recoded(class_map, n_classes))

    def terms(self, cells: np.ndarray) -> np.ndarray:
        return self.categories.terms(_codes(cells, self.cuts))

    def scores(self, cells: np.ndarray, compiled: bool) -> np.ndarray:
        return self.categories.scores(_codes(cells, self.cuts), compiled)

    def tables(self) -> list[ColumnTable]:
        return [
            BinsTable(**vars(smoothed(counts, self.categories.alpha)), edges=edges)
            for counts, edges in zip(self.categories.counts, self.cuts, strict=True)
        ]

    def state(self) -> State:
        return cuts_state(self.cuts) | self.categories.state()

    @classmethod
    def restore(cls, state: State, n_classes: int, n_columns: int, alpha: float) -> "Bins":
        cuts = restore_cuts(state, n_columns)
        return cls(cuts, Categories.restore(state, n_classes, _levels(cuts), alpha))


def _levels(cuts: Cuts) -> list[int]:
    return [len(edges) + 1 for edges in cuts]


def _codes(cells: np.ndarray, cuts: Cuts) -> np.ndarray:
    codes = np.empty(cells.shape, np.int32)
    for column, edges in enumerate(cuts):
        codes[:, column] = edges.searchsorted(cells[:, column])
    codes[np.isnan(cells)] = BLANK
    return codes
