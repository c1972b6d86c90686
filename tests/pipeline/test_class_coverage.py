"""Prediction sets cover each class, however rare."""

import csv
import json

import numpy as np
import pytest

import nearbayes
from nearbayes import NaiveBayesClassifier, NearbayesWarning, read_table
from nearbayes.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")
CLASSIFIERS = [getattr(nearbayes, n) for n in nearbayes.__all__ if n.endswith("Classifier")]


def rare(seed, rows):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 2))
    return X, np.where(random.logistic(size=rows) < 1.5 * X[:, 0] - 3, "bad", "good")


def sets_of(model, X):
    return list(csv.reader(model.assess(X)["prediction_set"], delimiter=";"))


def least_coverage(model, X, y):
    held = np.array([label in labels for label, labels in zip(y, sets_of(model, X), strict=True)])
    return min(held[y == label].mean() for label in np.unique(y))


@pytest.mark.parametrize("kind", CLASSIFIERS, ids=lambda kind: kind.__name__)
def test_a_rare_class_is_covered(kind):
    model = kind(coverage=0.9, n_jobs=1).fit(*rare(0, 2500))
    X, y = rare(1, 6000)
    assert least_coverage(model, X, y) > 0.86
    assert all(sets_of(model, X))


def test_defaults_on_cards_are_covered(shared_data):
    table = read_table(shared_data / "large/card_default.csv.gz").sample(fraction=1.0, seed=0)
    X = table[:, :-1]
    y = table[:, -1].cast(str).to_numpy()
    model = NaiveBayesClassifier(coverage=0.95).fit(X[::2], y[::2])
    assert least_coverage(model, X[1::2], y[1::2]) > 0.91
    assert np.mean([len(labels) for labels in sets_of(model, X[1::2])]) < 1.4


def test_a_class_of_too_few_rows_is_in_every_set():
    X, y = rare(0, 600)
    y[:5] = "odd"
    with pytest.warns(NearbayesWarning, match="in every prediction set: '?odd"):
        model = NaiveBayesClassifier(coverage=0.9).fit(X, y)
    sets = sets_of(model, rare(1, 300)[0])
    assert all("odd" in labels for labels in sets)
    assert not all("bad" in labels for labels in sets)


def test_a_class_of_too_few_groups_is_in_every_set():
    groups = np.arange(600) // 10
    y = np.where(groups < 4, "bad", "good")
    X = np.random.default_rng(0).normal(3.0 * (y == "bad"))[:, None]
    model = NaiveBayesClassifier(coverage=0.9).fit(X, y, groups=groups)
    assert all("bad" in labels for labels in sets_of(model, X))


def test_labels_with_semicolons_and_quotes_can_be_told_apart():
    labels = np.array(['"c', "a", "a;b", "b"])
    X = np.random.default_rng(0).normal(size=(400, 1))
    model = NaiveBayesClassifier(coverage=0.95).fit(X, np.tile(labels, 100))
    expected = [why.to_dict()["prediction_set"] for why in model.explain(X[:20])]
    assert sets_of(model, X[:20]) == expected
    assert labels.tolist() in expected


def test_show_gives_the_cutoff_of_each_class(tmp_path, capsys):
    NaiveBayesClassifier(coverage=0.9).fit(*rare(0, 900)).save(tmp_path / "model")
    assert main(["show", str(tmp_path / "model"), "--json"]) == 0
    rule = json.loads(capsys.readouterr().out)["rule"]
    assert rule["set_cutoff"] == rule["set_cutoffs"]["bad"] < rule["set_cutoffs"]["good"]
