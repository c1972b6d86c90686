from functools import reduce
from itertools import pairwise

import numpy as np
import pytest

from nearbayes.models.knn.tallies import Tallies
from nearbayes.search.index import ExactIndex


@pytest.mark.parametrize("k", [1, 5, 60])
def test_merged_shards_hold_every_row_up_to_the_kth_distance(backend, k):
    rng = np.random.default_rng(k)
    points, queries = rng.integers(4, size=(200, 3)) / 10, rng.integers(7, size=(70, 3)) / 20
    labels = rng.integers(3, size=200).astype(np.int32)
    shards = [slice(*ends) for ends in pairwise([0, 1, 3, 90, 200])]
    found = (
        Tallies.search(ExactIndex(points[s], tags=labels[s]), labels[s], queries, k, 1)
        for s in shards
    )
    merged = reduce(lambda one, other: one.merged(other, k), found)

    # Tenths round, so ties here are ties only within the tolerance.
    distances = np.linalg.norm(queries[:, None] - points, axis=2)
    within = distances <= np.sort(distances)[:, [k - 1]] * (1 + 1e-9)
    counts = np.zeros((len(queries), 3))
    np.add.at(counts, (merged.queries, merged.labels), merged.counts)
    np.testing.assert_array_equal(counts, within @ np.eye(3)[labels])
