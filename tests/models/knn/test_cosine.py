import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist

import nearbayes
from nearbayes import KNNClassifier

RANDOM = np.random.default_rng(0)
POINTS = np.c_[RANDOM.normal(size=(80, 4)) * [1, 10, 0.1, 1], np.ones(80)]
POINTS[3], POINTS[10] = 0, 2 * POINTS[11]
QUERIES = np.r_[RANDOM.normal(size=(20, 5)), np.zeros((1, 5)), POINTS[11:12] / 4]
LABELS = np.arange(80) % 3


def cosines(queries, points):
    return np.nan_to_num(cdist(queries, points, "cosine"), nan=1)


@pytest.mark.parametrize("scale", [None, "minmax"])
def test_the_distance_is_one_less_the_cosine_of_the_scaled_rows(scale, backend, tmp_path):
    KNNClassifier(metric="cosine", scale=scale).fit(POINTS, LABELS).save(tmp_path / "m")
    spans = np.ptp(POINTS, axis=0) if scale else 1
    distances, rows = nearbayes.load(tmp_path / "m").kneighbors(QUERIES, 60)
    expected = cosines(QUERIES / spans, POINTS / spans)
    np.testing.assert_allclose(distances, np.sort(expected)[:, :60], atol=1e-12)
    assert (distances[-2] == 1).all()
    assert rows[-1, :2].tolist() == [10, 11]


def test_a_category_costs_one_and_a_blank_number_counts_as_zero(backend):
    def frame(numbers, shops):
        return pl.from_numpy(numbers, orient="row").with_columns(shop=pl.Series(shops))

    shops = np.array(["a", "b"] * 40)
    blanked = np.where(QUERIES < -1, np.nan, QUERIES)
    model = KNNClassifier("auto", metric="cosine", scale=None).fit(frame(POINTS, shops), LABELS)
    new = frame(blanked, ["a"] * len(QUERIES))
    expected = cosines(np.nan_to_num(blanked), POINTS) + (shops != "a")
    np.testing.assert_allclose(model.kneighbors(new, 50)[0], np.sort(expected)[:, :50], atol=1e-12)
    for why in model.explain(new):
        for neighbor in why.to_dict()["neighbors"]:
            assert sum(neighbor["costs"].values()) == pytest.approx(neighbor["distance"], abs=1e-12)


def test_a_lone_number_column_is_warned_of():
    with pytest.warns(UserWarning, match="only by its sign"):
        KNNClassifier(1, metric="cosine").fit([[1.0], [2.0], [9.0]], ["a", "a", "b"])


@pytest.mark.parametrize("scale", ["minmax", None])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("columns", [2, 3, 40])
def test_rows_that_point_the_same_way_tie(scale, weights, columns):
    random = np.random.default_rng(columns)
    ways = random.normal(size=(30, columns))
    lengths = random.uniform(0.1, 9, (4, 30, 1))
    *known, new = ways * lengths
    model = KNNClassifier(1, metric="cosine", scale=scale, weights=weights)
    model.fit(np.vstack(known), np.repeat(list("abc"), 30))
    np.testing.assert_allclose(model.predict_proba(new), 1 / 3, atol=1e-9)
