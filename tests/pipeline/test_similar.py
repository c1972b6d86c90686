import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import knn as oracle
from text_tables import table

import nearbayes
from nearbayes import InputError, NearbayesWarning
from nearbayes.pipeline.similar import finder

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")


def mixed(n_rows, seed):
    """With ties, copies and blanks."""
    random = np.random.default_rng(seed)
    columns = {
        "colour": random.choice(["red", "green", "blue"], n_rows).tolist(),
        "size": (random.integers(0, 5, n_rows) * 1.5).tolist(),
        "weight": (random.integers(0, 9, n_rows) / 4).tolist(),
    }
    for cells in columns.values():
        for row in random.choice(n_rows, n_rows // 8):
            cells[row] = None
    return pl.DataFrame(columns)


X = mixed(40, 0)


@pytest.mark.parametrize("queries", [None, mixed(16, 1)], ids=["others", "new"])
def test_matches_and_differences_are_the_oracles(backend, monkeypatch, queries):
    monkeypatch.setattr(finder, "_CHUNK_COSTS", 70)
    found = nearbayes.similar(X, queries, k=4)
    assert found.columns == ["row", "rank", "match", "distance", *X.columns, "differs_in"]
    assert found.select(X.columns).equals(X[found["match"]])
    query_rows = (X if queries is None else queries).rows()
    costs = [oracle.column_cost(column.to_list(), "minmax", "euclidean") for column in X]
    for row, distances in enumerate(oracle.distances(X.rows(), query_rows)):
        if queries is None:
            distances[row] = np.inf
        lines = found.filter(row=row)
        assert lines["rank"].to_list() == [1, 2, 3, 4]
        assert lines["match"].n_unique() == 4
        assert lines["distance"].to_list() == pytest.approx(sorted(distances)[:4])
        for match, distance, names in lines.select("match", "distance", "differs_in").rows():
            assert distances[match] == pytest.approx(distance)
            cells = zip(X.columns, costs, query_rows[row], X.row(match), strict=True)
            parts = {name: round(cost(q, x), 9) for name, cost, q, x in cells}
            assert names == ";".join(sorted(filter(parts.get, parts), key=lambda n: -parts[n]))


def test_an_identifier_is_shown_but_not_compared():
    with pytest.warns(NearbayesWarning, match="Left out 'id'"):
        found = nearbayes.similar(X.with_row_index("id", 100))
    assert found["id"].to_list() == (found["match"] + 100).to_list()
    assert found.drop("id").equals(nearbayes.similar(X))


def test_texts_are_compared_and_named_among_the_differences():
    notes, _ = table(120)
    query = notes[7].with_columns(size=pl.col("size") + 0.01)
    found = nearbayes.similar(notes, query, k=2)
    assert found["match"][0] == 7
    assert found["differs_in"][0] == "size"
    assert "note" in found["differs_in"][1]


def test_pandas_cells_keep_their_types_and_a_taken_name_is_changed():
    frame = pd.DataFrame(
        {"rank": [1.5, 9.0, 2.0], 7: pd.Categorical(["a", "b", "a"])}, index=[30, 20, 10]
    )
    found = nearbayes.similar(frame, k=1)
    assert list(found) == ["row", "rank", "match", "distance", "rank_input", 7, "differs_in"]
    assert found["match"].tolist() == [2, 2, 0]
    assert found["rank_input"].tolist() == [2.0, 2.0, 1.5]
    assert found[7].dtype == frame[7].dtype


def test_a_dict_needs_only_some_columns_and_no_queries_give_no_lines():
    assert set(nearbayes.similar(X, {"colour": "red"})["colour"]) == {"red"}
    assert nearbayes.similar(X, X.clear()).shape == (0, 8)


def test_a_small_table_lists_all_its_other_rows():
    with pytest.warns(NearbayesWarning, match="only 2"):
        found = nearbayes.similar(np.array([[0.5], [1.5], [4.0]]))
    assert found["match"].to_list() == [1, 2, 0, 2, 1, 0]


@pytest.mark.parametrize("k", [0, 1.5, True, "3"])
def test_k_must_be_a_whole_number(k):
    with pytest.raises(InputError, match="whole number"):
        nearbayes.similar(X, k=k)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["KNNClassifier", "KNNRegressor", "AutoClassifier", "AutoRegressor"]
)
def test_a_model_keeps_its_ids_exactly_and_never_learns_from_them(kind, tmp_path):
    features = mixed(80, 2).with_columns(height=np.random.default_rng(0).normal(size=80))
    y = (features["height"] > 0).cast(pl.Float64).alias("tall").scatter(0, None)
    ids = 2**60 + np.arange(80)
    model = getattr(nearbayes, kind)(id="key").fit(features.with_columns(key=ids), y)
    plain = getattr(nearbayes, kind)().fit(features, y)
    assert np.array_equal(model.predict(features), plain.predict(features))
    model.save(tmp_path / "model")
    queries = features.drop_nulls()[1:]
    found = nearbayes.load(tmp_path / "model").similar(queries, k=3)
    assert found.columns[4:6] == ["key", "tall"]
    assert found["key"].to_list() == ids[found["match"]].tolist()
    assert found["tall"].to_list() == y.gather(found["match"]).to_list()
    assert found["height"].equals(features["height"].gather(found["match"]))
    assert found.filter(rank=1)["distance"].max() < 1e-6
    others = model.similar(k=1)
    assert others["row"].to_list() == list(range(1, 80))
    assert (others["row"] != others["match"]).all()


def test_knn_lists_the_rows_that_kneighbors_finds():
    model = nearbayes.KNNClassifier(metric="manhattan", scale=None).fit(X, np.arange(40) % 2)
    queries = pd.DataFrame(mixed(8, 1).to_dict(as_series=False))
    distances, rows = model.kneighbors(queries, 3)
    found = model.similar(queries, k=3)
    assert isinstance(found, pd.DataFrame)
    assert found["match"].tolist() == rows.ravel().tolist()
    assert found["distance"].tolist() == distances.ravel().tolist()


def test_a_learned_distance_skips_the_columns_that_a_query_leaves_out():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))
    model = nearbayes.AutoRegressor(n_jobs=1).fit(table, table.sum(axis=1))
    found = model.similar({"a": table["a"][7]}, k=3)
    assert found["match"][0] == 7
    assert found["distance"][0] == pytest.approx(0, abs=1e-6)
    assert found["differs_in"].to_list() == ["", "a", "a"]


def test_a_series_is_one_query():
    table = pd.DataFrame({"size": [1.5, 4.0, 9.0], "colour": ["red", "blue", "red"]})
    assert nearbayes.similar(table, table.iloc[1], k=1)["match"].to_list() == [1]


def test_a_query_of_blanks_gets_a_notice():
    with pytest.warns(NearbayesWarning, match="no value to compare"):
        nearbayes.similar(X, {"size": None})
