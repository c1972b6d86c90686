"""A scorecard keeps nothing of a single row, and no model grows as levels times classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearbayes import AutoClassifier, ScorecardClassifier, load
from nearbayes.cli import main
from nearbayes.core.fields import encode
from nearbayes.models.formula import FIRST_VALUE_BIN
from nearbayes.models.scorecard import binning
from nearbayes.pipeline import resources
from nearbayes.pipeline.storage.archive import read_state

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]

SINGLES = ["Quillfeather", "独一无二村", "Zanzibarton"]


def towns():
    random = np.random.default_rng(0)
    town = random.choice(["north", "south", "东城"], 300).astype(object)
    y = np.where(random.random(300) < np.where(town == "north", 0.8, 0.3), "yes", "no")
    town[:5] = [*SINGLES, "Twinford", "Twinford"]
    return pd.DataFrame({"town": town, "size": random.lognormal(size=300)}), y


def test_a_level_of_one_row_reads_as_unseen_and_is_not_pickled():
    X, y = towns()
    model = ScorecardClassifier().fit(X, y)
    assert_array_equal(model.predict_proba(X[:3]), model.predict_proba(X[:3].assign(town="new")))
    assert ["unseen_category" in flags for flags in model.assess(X[2:4])["flags"]] == [True, False]
    assert not any(name.encode() in pickle.dumps(model) for name in SINGLES)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_level_of_one_row_is_in_no_file(streamed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if streamed:
        monkeypatch.setattr(resources, "STREAMED_CELLS", 0)
    X, y = towns()
    X.assign(label=y).to_csv("towns.csv", index=False)
    assert main(["fit", "towns.csv", "--model", "scorecard", "-o", "model"]) == 0
    assert main(["check", "model", "towns.csv"]) == 0
    contents = [str(read_state(tmp_path / "model"))]
    for name in ("out.sql", "out.html"):
        assert main(["export", "model", "-o", name]) == 0
        contents.append((tmp_path / name).read_text("utf-8"))
    for content in contents:
        assert "twinford" in content.lower()
        assert not any(name.lower() in content.lower() for name in SINGLES)


@pytest.mark.parametrize("n_rows", [7, 30, 300])
def test_no_range_holds_a_single_row(n_rows):
    X, y = towns()
    model = ScorecardClassifier().fit(X[["size"]][:n_rows], y[:n_rows])
    (cuts,) = model._fitted().model.formula().cuts
    assert len(cuts)
    assert np.bincount(cuts.searchsorted(X["size"][:n_rows])).min() >= 2


def shops(n_rows, n_levels, n_classes):
    """`shop` gives the class away, and `till` says nothing."""
    random = np.random.default_rng(0)
    shop, till = random.integers(n_levels, size=(2, n_rows))
    X = pd.DataFrame({"shop": shop, "till": till}).map("no. {}".format)
    return X.assign(size=random.normal(size=n_rows)), shop % n_classes


@pytest.mark.parametrize("kind", [ScorecardClassifier, AutoClassifier])
def test_pooled_levels_keep_the_contract(kind, monkeypatch, tmp_path):
    monkeypatch.setattr(binning, "MAX_LEVEL_CELLS", 800)
    X, y = shops(1000, 120, 4)
    model = kind().fit(X, y)
    assert model.score(X, y) > 0.8  # A sixth of the shops are pooled.
    expected = model.predict_proba(X)
    respelled = X.assign(shop=X.shop.str[::-1], till=X.till.str[::-1])
    assert_allclose(kind().fit(respelled, y).predict_proba(respelled), expected, atol=1e-7)
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_proba(X), expected)


def test_pooled_levels_are_shown_and_exported(monkeypatch):
    monkeypatch.setattr(binning, "MAX_LEVEL_CELLS", 800)
    classifier = ScorecardClassifier().fit(*shops(1000, 120, 4))._fitted()
    shop, till, _ = classifier.describe().to_dict()["columns"]
    assert len(till["levels"]) < len(shop["levels"]) == len(shop["shares"]) <= 101
    assert "rarer levels" in shop["levels"][-1]
    card = classifier.model.card
    exported = classifier.model.formula().tables[1].values[FIRST_VALUE_BIN:]
    assert_array_equal(exported, card.tables[1].values[card.mapper.level_bins.by_column[0]])


@pytest.mark.parametrize("kind", [ScorecardClassifier, AutoClassifier])
def test_a_model_does_not_grow_as_levels_times_classes(kind, monkeypatch):
    X, y = shops(900, 400, 50)
    sizes = []
    for most in (10**9, 1000):
        monkeypatch.setattr(binning, "MAX_LEVEL_CELLS", most)
        model = kind(use=["shop", "till"]).fit(X, y)
        sizes.append(len(pickle.dumps(encode(model._fitted().model))))
    assert sizes[1] < sizes[0] / 2
