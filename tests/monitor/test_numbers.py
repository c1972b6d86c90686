"""`check`, flags and novelty for a model of a numeric target."""

import json

import numpy as np
import polars as pl
import pytest
from scale_tables import rounded

from nearbayes import InputError, KNNRegressor, ScorecardRegressor, load
from nearbayes.evaluation.check import NewBatch, check

pytestmark = [
    pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]


def houses(seed, n_rows):
    """The price rises by 2,000 for each unit of area, and nothing depends on `noise`."""
    random = np.random.default_rng(seed)
    area = random.uniform(50, 150, n_rows)
    town = random.choice(["north", "south"], n_rows)
    price = 2000 * area + 30_000 * (town == "north") + random.normal(0, 10_000, n_rows)
    return pl.DataFrame({"area": area, "town": town, "noise": random.normal(size=n_rows)}), price


X, Y = houses(0, 500)
NEW, NEW_Y = houses(1, 300)


@pytest.fixture(scope="module")
def scorecard():
    return ScorecardRegressor(n_jobs=1).fit(X, Y)


@pytest.fixture(scope="module")
def knn():
    return KNNRegressor(n_jobs=1).fit(X, Y)


@pytest.fixture(params=["scorecard", "knn"])
def model(request):
    return request.getfixturevalue(request.param)


def test_rows_like_the_training_rows_pass_and_are_scored(model):
    result = json.loads(json.dumps(model.check(NEW, NEW_Y).to_dict(), allow_nan=False))
    assert (result["matters"], result["severity"]) == (False, "none")
    errors = model.predict(NEW) - NEW_Y
    lower, upper = model.predict_interval(NEW).T
    expected = {
        "rmse": np.sqrt(np.mean(errors**2)),
        "mae": np.abs(errors).mean(),
        "bias": errors.mean(),
        "coverage": np.mean((lower <= NEW_Y) & (upper >= NEW_Y)),
    }
    assert {name: result["scores"][name] for name in expected} == pytest.approx(expected)
    assert result["training_scores"]["mae"] == pytest.approx(expected["mae"], rel=0.2)
    assert result["predictions"]["mean"]["batch"] == pytest.approx(model.predict(NEW).mean())


def test_an_effect_is_in_the_targets_units_and_sets_the_severity(scorecard):
    smaller = NEW.with_columns(pl.col("area") / 2 + 25)  # by 25 on average
    result = scorecard.check(smaller).to_dict()
    area = result["columns"]["area"]
    assert (area["effect"], area["mean_change"]) == pytest.approx((50_000, -50_000), rel=0.15)
    assert (result["severity"], area["severity"]) == ("major", "major")
    assert "The mean prediction went from" in result["verdict"]
    harmless = scorecard.check(NEW.with_columns(pl.col("noise") + 1), NEW_Y)
    assert (harmless.changed, harmless.severity) == (["noise"], "minor")


@pytest.mark.parametrize(
    ("shift", "noise", "said", "unsaid"),
    [
        (7000, 0, "too low by", "too high"),
        (-7000, 0, "too high by", "too low"),
        (0, 20_000, "The mean absolute error rose", "too"),
        (0, 20_000, "The intervals hold only", "changed"),
    ],
)
def test_true_values_that_no_longer_fit_are_caught(scorecard, shift, noise, said, unsaid):
    y = NEW_Y + shift + np.random.default_rng(0).normal(0, noise, len(NEW))
    verdict = scorecard.check(NEW, y).to_dict()["verdict"]
    assert said in verdict and unsaid not in verdict


def test_one_wild_true_value_is_no_drift(scorecard):
    assert not scorecard.check(NEW, np.r_[1e9, NEW_Y[1:]]).matters


def test_saving_batches_and_the_unit_change_nothing(knn, tmp_path):
    altered = NEW.with_columns(pl.col("area") * 1.3)
    whole = knn.check(altered, NEW_Y).to_dict()
    knn.save(tmp_path / "model")
    parts = [NewBatch(altered[at], NEW_Y[at], altered[at]) for at in (slice(70, 300), slice(70))]
    assert check(load(tmp_path / "model")._fitted(), parts, 1).to_dict() == rounded(whole)
    tiny = KNNRegressor(n_jobs=1).fit(X, Y * 1e-30).check(altered, NEW_Y * 1e-30).to_dict()
    assert tiny["severity"] == whole["severity"]
    effects = [result["columns"]["area"]["effect"] for result in (tiny, whole)]
    assert effects[0] * 1e30 == pytest.approx(effects[1])


def test_blank_true_values_and_rows_of_no_weight_are_not_scored(knn):
    y = np.r_[[np.nan] * 10, NEW_Y[10:]]
    weights = np.r_[np.ones(280), np.zeros(20)]
    assert knn.check(NEW, y, sample_weight=weights).to_dict()["scores"]["rows"] == 270
    assert knn.check(NEW, y * np.nan).to_dict()["scores"] is None
    with pytest.raises(InputError, match="300 rows but y has 5"):
        knn.check(NEW, NEW_Y[:5])


@pytest.mark.parametrize("kind", [KNNRegressor, ScorecardRegressor])
@pytest.mark.parametrize(("value", "n_rows"), [(0, 60), (0.1, 60), (5, 5)])
def test_a_constant_target_passes_until_it_changes(kind, value, n_rows, tmp_path):
    model = kind(n_jobs=1).fit(X[:n_rows], np.full(n_rows, value))
    assert not model.check(X[:n_rows], np.full(n_rows, value)).matters
    result = model.check(NEW, NEW_Y)
    assert result.matters or n_rows == 5
    result.save(tmp_path / "page.html")


def test_odd_rows_are_flagged_and_novel_but_none_is_a_close_call(model):
    odd = NEW[:3].with_columns(area=pl.Series([1e4, None, 90]), town=pl.Series([None, None, "new"]))
    flags = model.assess(odd)["flags"]
    assert "out_of_range:area" in flags[0] and "mostly_blank" in flags[1]
    assert "unseen_category:town" in flags[2]
    assert "close_call" not in "".join(model.assess(NEW)["flags"])
    assert model.novelty(odd).min() > np.median(model.novelty(NEW))
