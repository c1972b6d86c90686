"""The first pass, which fixes bin edges and knots before anything is counted.

    survey = Survey.start(settings, n_numbers)
    while not survey.finished:
        sketches = (survey.sketch(part.numbers) for part in parts)
        survey = survey.narrowed(reduce(Sketch.merged, sketches))

`survey.cuts` is then what `fit` finds with all rows in memory, however they were divided.
"""

from dataclasses import dataclass, replace

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.rows import is_constant
from nearbayes.models.bayes import bins, kde
from nearbayes.models.bayes.cuts import Cuts
from nearbayes.models.bayes.quantiles import Histogram, Quantiles
from nearbayes.models.bayes.settings import MOST_BINS, BayesSettings

_BUCKETS = 1 << 21  # in all the columns of a sketch, at 24 bytes each


@dataclass(frozen=True)
class Sketch:
    """What one reading of some rows found, by number column."""

    histograms: dict[int, Histogram]

    def merged(self, other: "Sketch") -> "Sketch":
        return Sketch({at: h.merged(other.histograms[at]) for at, h in self.histograms.items()})


@dataclass(frozen=True)
class Survey:
    families: tuple[str, ...]
    n_bins: int
    quantiles: dict[int, Quantiles | None]  # by bins or kde column; None before the first reading

    @classmethod
    def start(cls, settings: BayesSettings, n_numbers: int) -> "Survey":
        families = settings.families(n_numbers)
        columns = [column for column, family in enumerate(families) if family in ("bins", "kde")]
        return cls(families, settings.n_bins, dict.fromkeys(columns))

    @property
    def finished(self) -> bool:
        return not self._unfinished()

    @property
    def cuts(self) -> Cuts:
        return tuple(_cuts(self.quantiles.get(at), name) for at, name in enumerate(self.families))

    def sketch(self, numbers: np.ndarray, weights: np.ndarray | None = None) -> Sketch:
        columns = self._unfinished()
        # With room for several buckets a quantile, every reading narrows the search.
        room = max(_BUCKETS // max(len(columns), 8), 4 * MOST_BINS)
        return Sketch(
            {at: _histogram(numbers[:, at], weights, self.quantiles[at], room) for at in columns}
        )

    def narrowed(self, sketch: Sketch) -> "Survey":
        """Take in the merged sketch of all rows."""
        quantiles = dict(self.quantiles)
        for column, histogram in sketch.histograms.items():
            if known := quantiles[column]:
                quantiles[column] = known.narrowed(histogram)
            else:
                quantiles[column] = Quantiles.within(histogram, self._pieces(column))
        return replace(self, quantiles=quantiles)

    def completed(self, numbers: np.ndarray, weights: np.ndarray | None, threads: int) -> "Survey":
        """Finish in one reading, given all rows at once: there is room for every value."""
        columns = self._unfinished()

        def find(chunk: slice) -> list[Quantiles]:
            histograms = (
                (at, _histogram(numbers[:, at], weights, None, len(numbers)))
                for at in columns[chunk]
            )
            return [Quantiles.within(whole, self._pieces(at)) for at, whole in histograms]

        size = max(1, (1 << 18) // max(len(numbers), 1))
        chunks = map_chunks(find, len(columns), size, threads, say("Finding quantiles"))
        found = dict(zip(columns, (one for chunk in chunks for one in chunk), strict=True))
        return replace(self, quantiles=self.quantiles | found)

    def _pieces(self, column: int) -> int:
        return self.n_bins if self.families[column] == "bins" else kde.PIECES

    def _unfinished(self) -> list[int]:
        return [at for at, known in self.quantiles.items() if not (known and known.found)]


def _histogram(
    values: np.ndarray, weights: np.ndarray | None, known: Quantiles | None, room: int
) -> Histogram:
    values = np.ascontiguousarray(values)
    wanted = known.wants(values) if known else ~np.isnan(values)
    if weights is None:
        return Histogram.of(values[wanted], None, room)
    wanted &= weights > 0
    return Histogram.of(values[wanted], weights[wanted], room)


def _cuts(quantiles: Quantiles | None, family: str) -> np.ndarray:
    if quantiles is None or is_constant(np.array(quantiles.least), np.array(quantiles.most)):
        return np.empty(0)
    return bins.edges_at(quantiles) if family == "bins" else kde.knots_at(quantiles)
