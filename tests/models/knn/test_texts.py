"""The distance between rows with a text, against the oracle."""

import numpy as np
import polars as pl
import pytest
from oracles import text as oracle
from text_tables import LABELS, QUERIES, TEXTS, table

from nearbayes import KNNClassifier


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_knn_costs_a_text_by_cosine(metric, backend):
    training = [*TEXTS[:-2], "", TEXTS[0]]
    shops = ["a", "b"] * 45
    X, new = (pl.DataFrame({"note": t, "shop": s}) for t, s in [(training, shops), (QUERIES, "a")])
    distances, rows = KNNClassifier(metric=metric, text="note").fit(X, LABELS).kneighbors(new, 7)
    costs = np.array([oracle.cosine_distances(training, query) for query in QUERIES])
    costs += np.array(shops) != "a"
    expected = np.sqrt(costs) if metric == "euclidean" else costs
    np.testing.assert_allclose(distances, np.sort(expected)[:, :7], rtol=1e-12)
    assert (rows == np.argsort(expected, kind="stable")[:, :7]).all()
    assert distances[-2, 0] == 0


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_beside_a_text_the_other_columns_cost_what_they_would_alone(metric, backend):
    def frame(rows, seed):
        X = table(rows, seed)[0].with_columns(
            note=pl.lit("all alike"), more=pl.col("size") ** 2 % 1
        )
        blank = [pl.when(pl.int_range(rows) % n > 0).then(c) for n, c in [(4, "size"), (5, "shop")]]
        return X.with_columns(blank)

    X = frame(90, 0)
    new = frame(20, 1)
    with_it = KNNClassifier(metric=metric, text="note").fit(X, LABELS).kneighbors(new, 40)[0]
    without = KNNClassifier(metric=metric).fit(X.drop("note"), LABELS).kneighbors(new, 40)[0]
    np.testing.assert_allclose(with_it, without, atol=1e-12)
