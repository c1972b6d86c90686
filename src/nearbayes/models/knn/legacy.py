"""TEMPORARY: until the pipeline asks the monitor."""

from operator import add

import numpy as np

from nearbayes.core.messages import say
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import bag_hashes
from nearbayes.data.summary.table import TableSummary
from nearbayes.models.protocol import Opinion
from nearbayes.monitor.bounds import TrainingBounds
from nearbayes.monitor.pairs import Pairs, standard_scores

_PROBES = 1000
_CELLS_AT_ONCE = 2**20
_CROWDED = 0.1


class Legacy:
    def opinion(self, rows, domain, rule, threads):
        remote = self.out_of_reach(domain.without_future(rows), domain.reach, threads)
        return Opinion(self.probabilities(rows, threads), remote)

    def out_of_reach(self, rows, reach, threads):
        return self.nearest_rows.farther_than(rows, reach, threads)

    def domain(self, threads: int) -> TrainingBounds:
        """Some training rows, the probes, show how far apart neighbours ordinarily are."""
        scaled, label = self.nearest_rows, say("Measuring the training rows")
        metric = scaled.metric
        found = self.map_reduce(
            label, lambda part: TableSummary.of(part, threads), TableSummary.merged
        )
        probes = Examples.joined(
            self.map_reduce(label, lambda part: [_probes(part, found, metric)], add)
        )
        distances = scaled.neighbor_distances(probes, threads)
        gaps = np.where(distances > 0, distances, np.inf).min(axis=1)  # Not to itself, or a copy.
        gaps[np.isinf(gaps)] = _CROWDED
        slack = 1.1 + 1 / np.sqrt(len(gaps))
        pairs = Pairs.of(standard_scores(probes.rows.numbers, found.pooled), slack)
        return TrainingBounds(found, float(np.quantile(gaps, 0.99) * slack), pairs)


def _probes(examples: Examples, whole: TableSummary, metric) -> Examples:
    """About `_PROBES` of all the training rows. Each is drawn or not by its own content alone.

    No key of `table.hashing` will do: this one must both merge and ignore units.
    """
    if whole.rows <= _PROBES:
        return examples
    rows = examples.rows
    parts = np.array_split(rows.numbers, rows.numbers.size // _CELLS_AT_ONCE + 1)
    totals = np.concatenate([np.nansum(standard_scores(p, whole.pooled), axis=1) for p in parts])
    for at, shares in zip(metric.varying_categories, metric.level_frequencies, strict=True):
        totals += np.sqrt(np.append(shares, 0))[rows.codes[:, at]]  # BLANK finds the 0.
    totals += bag_hashes(rows) / 2.0**64
    # The sixth decimal and beyond are as good as random, and still far above rounding error.
    return examples[(totals * np.pi * 1e5 + 0.5) % 1 < _PROBES / whole.rows]
