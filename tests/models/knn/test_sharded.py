from functools import reduce
from itertools import pairwise

import numpy as np
import pytest

from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.target import ClassTarget
from nearbayes.models.knn.index import MixedIndex
from nearbayes.models.knn.metric import Metric
from nearbayes.models.knn.sharded import NeighborCounts


def as_rows(numbers):
    return Rows(numbers, np.zeros((len(numbers), 0), np.int32), ())


@pytest.mark.parametrize("k", [1, 5, 60])
def test_merged_shards_hold_every_row_up_to_the_kth_distance(backend, k):
    rng = np.random.default_rng(k)
    points = rng.integers(4, size=(200, 3)) / 10
    queries = rng.integers(7, size=(70, 3)) / 20
    labels = rng.integers(3, size=200).astype(np.int32)
    examples = Examples(as_rows(points), ClassTarget(labels, 3))
    metric = Metric.fit(examples.rows, scale=None)
    shards = [examples[start:stop] for start, stop in pairwise([0, 1, 3, 90, 200])]
    by_shard = [
        NeighborCounts.search(MixedIndex(metric, shard), as_rows(queries), k, 1) for shard in shards
    ]
    merged = reduce(lambda first, second: first.merged(second, k), by_shard)

    # Tenths round, so ties here are ties only within the tolerance.
    distances = np.linalg.norm(queries[:, None] - points, axis=2)
    within = distances <= np.sort(distances)[:, [k - 1]] * (1 + 1e-9)
    counts = np.zeros((len(queries), 3))
    np.add.at(counts, (merged.queries, merged.labels), merged.counts)
    np.testing.assert_array_equal(counts, within @ np.eye(3)[labels])
