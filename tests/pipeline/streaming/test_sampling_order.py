"""The rows that choose k for a sharded model do not depend on the order of the file."""

import numpy as np
import polars as pl
import pytest

from nearbayes.models.knn import sharded

pytestmark = pytest.mark.slow


def test_sorting_the_file_changes_no_score_of_k(run, on_cluster, monkeypatch):
    monkeypatch.setattr(sharded, "POOL_CELLS", 300)
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 2))
    labels = np.where(x[:, 0] + random.normal(size=600) > 0, "up", "down")
    table = pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": labels})
    choices = []
    for rows in (table, table.sort("a", descending=True)):
        rows.write_csv("t.csv")
        choices.append(run(f"fit t.csv --model knn -o m --json {on_cluster}").json["choice"])
    assert choices[0] == choices[1]
