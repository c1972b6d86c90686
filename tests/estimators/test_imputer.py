import pickle
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import nearbayes
from nearbayes import Imputer, InputError, ModelFileError, NearbayesWarning
from nearbayes.pipeline.storage.archive import read_state, write_state


@pytest.fixture(scope="module")
def whole():
    rng = np.random.default_rng(0)
    area = rng.integers(30, 150, 150)
    return pd.DataFrame(
        {
            "area": area,
            "rent": (area * 9.7 + rng.normal(0, 20, 150)).round(1),
            "size": np.where(area > 90, "large", "small"),
            "town": rng.choice(["north", "south", "东区"], 150),
            "noise": rng.normal(size=150),
        },
        index=np.arange(150)[::-1],
    )


@pytest.fixture(scope="module")
def table(whole):
    return whole.mask(np.random.default_rng(1).random(whole.shape) < 0.15)


@pytest.fixture(scope="module")
def imputer(table):
    return Imputer(n_jobs=1).fit(table)


@estimator_checks.parametrize_with_checks([Imputer(n_jobs=1)])
def test_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
    ],
)
def test_the_checks_of_names_and_frames(check):
    check("Imputer", Imputer(n_jobs=1))


def test_blanks_get_plausible_values_and_nothing_else_changes(whole, table, imputer):
    before = table.copy()
    filled = imputer.transform(table)
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(filled.mask(table.isna()), table)
    assert filled.notna().all(axis=None)
    assert (filled["area"] % 1 == 0).all()
    assert (filled["rent"] == filled["rent"].round(1)).all()
    assert set(filled["town"]) == set(whole["town"])
    assert (filled["area"] - whole["area"])[table["area"].isna()].abs().median() < 4
    wild = imputer.transform(table.assign(area=np.nan, rent=1e9))
    assert wild["area"].max() <= table["area"].max()


def test_the_errors_say_which_columns_to_trust(imputer):
    shares = {name: c["error"] / c["baseline_error"] for name, c in imputer.errors_.items()}
    assert max(shares["area"], shares["rent"], shares["size"]) < 0.5
    assert min(shares["noise"], shares["town"]) > 0.9


def test_row_order_column_order_batches_and_threads_change_nothing(table, imputer):
    expected = imputer.transform(table)
    shuffled = table.sample(frac=1, random_state=0).iloc[:, ::-1]
    other = Imputer(n_jobs=2).fit(shuffled)
    assert other.transform(table)[table.columns].equals(expected)
    assert other.errors_ == imputer.errors_
    batches = [imputer.transform(table[start : start + 1]) for start in range(20)]
    assert pd.concat(batches).to_numpy().tolist() == expected[:20].to_numpy().tolist()


def test_frames_and_lists_get_the_same_fills(table, imputer):
    expected = imputer.transform(table).to_numpy().tolist()
    records = table.astype(object).where(table.notna(), None).to_dict("records")
    assert list(map(list, imputer.transform(pl.DataFrame(records)).rows())) == expected
    assert imputer.transform(records).tolist() == expected


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_the_unit_only_rescales_the_fills(factor):
    X = np.random.default_rng(2).normal(size=(40, 2)).cumsum(axis=1)
    X[:5, 0] = np.nan
    filled = Imputer().fit_transform(X * factor)
    np.testing.assert_allclose(filled / factor, Imputer().fit_transform(X), atol=1e-5)


def test_any_column_may_be_blank_later_and_an_unseen_level_stays(whole):
    coded = whole.assign(code=np.where(whole["area"] > 90, "1", "2"), lift=whole["area"] > 90)
    imputer = Imputer().fit(coded.assign(country="CN"))
    row = dict.fromkeys(imputer.feature_names_in_, np.nan) | {"area": 140, "town": "west"}
    filled = imputer.transform(pd.DataFrame([row])).iloc[0].to_dict()
    assert filled["rent"] == pytest.approx(140 * 9.7, rel=0.05)
    names = ["size", "town", "code", "lift", "country"]
    assert [filled[name] for name in names] == ["large", "west", "1", True, "CN"]


def test_pandas_columns_keep_their_types():
    sizes = np.tile([1, 2, 3, 4], 10)
    whole = pd.DataFrame(
        {
            "known": sizes * 1.5,
            "count": pd.array(sizes, "Int64"),
            "single": (sizes / 10).astype(np.float32),
            "level": pd.Categorical(sizes),
            "flag": pd.array(sizes > 2, "boolean"),
            "objects": (sizes > 2).astype(object),
            "word": pd.array(np.array(list("abcd"))[sizes - 1], "string"),
            "wait": pd.to_timedelta(sizes, "D"),
            "money": [Decimal(int(size)) / 2 for size in sizes],
        }
    )
    table = whole.copy()
    for position in range(1, whole.shape[1]):
        table.iloc[position, position] = None
    pd.testing.assert_frame_equal(Imputer().fit_transform(table), whole)


def test_polars_columns_keep_their_types():
    sizes = pl.Series(np.tile([1, 2, 3, 4], 10))
    words = pl.Series(list("abcd")).gather(sizes - 1)
    whole = pl.DataFrame(
        {
            "known": sizes * 1.5,
            "count": sizes.cast(pl.UInt8),
            "code": sizes,
            "flag": sizes > 2,
            "enum": words.cast(pl.Enum(list("dcba"))),
            "level": words.cast(pl.Categorical),
            "wait": [timedelta(hours=6 * size) for size in sizes],
            "clock": [time(3 * size) for size in sizes],
            "money": (sizes / 2).cast(pl.Decimal(6, 2)),
        }
    )
    row = pl.int_range(pl.len())
    table = whole.with_columns(
        pl.when(row != position).then(name).alias(name)
        for position, name in enumerate(whole.columns[1:])
    )
    filled = Imputer(categorical=["code"]).fit_transform(table)
    assert filled.schema == whole.schema
    assert filled.rows() == whole.rows()


def test_some_columns_are_left_alone(table):
    extras = {
        "customer_id": [None, *(f"C{number}" for number in range(149))],
        "day": [None, *(date(2024, 1, 1 + number % 7) for number in range(149))],
        "subscribed": ["yes", "yes", None] * 50,
        "nothing": np.nan,
        "note": [None, "a quiet flat by the park", "far from the station"] * 50,
    }
    extended = table.assign(**extras)
    with pytest.warns(NearbayesWarning, match="are not filled"):
        imputer = Imputer(text=["note"], ignore=["rent"]).fit(extended)
    names = ["rent", *extras]
    assert list(imputer.left_out_) == names
    with pytest.warns(NearbayesWarning, match="'day' stay, since dates are not filled"):
        filled, without_rents = map(imputer.transform, [extended, extended.assign(rent=0.0)])
    assert filled[names].equals(extended[names])
    assert without_rents["area"].equals(filled["area"])


def test_in_a_pipeline_with_indicators(table, whole):
    X = table[["area", "noise"]]
    pipeline = make_pipeline(Imputer(add_indicator=True), Ridge()).set_output(transform="pandas")
    pipeline.fit(X[:100], whole["rent"][:100])
    filled = pipeline[0].transform(X[100:][["noise", "area"]])
    assert list(filled) == ["area", "noise", "area_filled", "noise_filled"]
    assert filled["area_filled"].tolist() == X["area"][100:].isna().tolist()
    with pytest.raises(InputError, match="noise"):
        pipeline.predict(X[["area"]])


def test_saving_changes_nothing(table, imputer, tmp_path):
    path = tmp_path / "imputer.nb"
    with pytest.warns(NearbayesWarning, match="holds the training rows"):
        imputer.save(path)
    for loaded in (nearbayes.load(path), Imputer.load(path), pickle.loads(pickle.dumps(imputer))):
        assert loaded.transform(table).equals(imputer.transform(table))
        assert loaded.errors_ == imputer.errors_
        assert clone(loaded).get_params() == imputer.get_params()

    state = read_state(path)
    state["imputer"]["model"]["blends"][0]["inputs"] = np.array([0, 1, 2, 99])
    write_state(state, path)
    with pytest.raises(ModelFileError):
        nearbayes.load(path)


@pytest.mark.parametrize(
    "X", [[[1.0, None]], [[4.0, 2.0], [None, 3.0]], [[1.0], [None], [2.0]], [["a"], [None], ["b"]]]
)
@pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")
def test_tiny_tables(X):
    imputer = Imputer().fit(X)
    assert pd.notna(imputer.transform(X)[:, 0]).all()
    assert imputer.errors_["x1"]["hidden_cells"] <= len(X)
