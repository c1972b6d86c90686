"""Amounts, and lists of labels, do not become classes."""

import numpy as np
import polars as pl
import pytest

import nearbayes
from nearbayes import InputError, NaiveBayesClassifier
from nearbayes.cli import main
from nearbayes.data.audit.target import check_given_labels
from nearbayes.data.audit.task import looks_continuous

ROWS = 3000
AMOUNTS = {
    "prices": lambda rng: 500 * rng.lognormal(6, 0.5, ROWS).astype(int),
    "counts": lambda rng: rng.negative_binomial(1, 0.12, ROWS),
    "ages": lambda rng: rng.normal(45, 12, ROWS).astype(int),
    "scores": lambda rng: (100 * rng.beta(2.5, 2.5, ROWS)).astype(int),
    "with a unit": lambda rng: [f"{n} kg" for n in rng.normal(70, 9, ROWS).round(1)],
    "in yuan": lambda rng: [f"¥{n:,}" for n in rng.integers(100, 9000, ROWS)],
}
CLASSES = {
    "numbered": lambda rng: rng.integers(0, 1000, ROWS),
    "numbered by size": lambda rng: np.minimum(rng.geometric(0.05, ROWS), 60),
    "codes": lambda rng: rng.choice(rng.integers(1000, 9999, 80), ROWS, p=rng.dirichlet([1] * 80)),
    "ratings": lambda rng: rng.binomial(10, 0.6, ROWS) / 2,
    "leading zeros": lambda rng: [f"{n:05}" for n in rng.integers(0, 2000, ROWS)],
}


@pytest.mark.parametrize("name", AMOUNTS | CLASSES)
def test_amounts_are_told_from_classes(name):
    labels = np.array((AMOUNTS | CLASSES)[name](np.random.default_rng(0)))
    for given in labels, labels.astype(str):
        assert looks_continuous(*np.unique(given, return_counts=True)) == (name in AMOUNTS)


@pytest.mark.filterwarnings("error")
def test_public_tables(shared_data):
    regressions = ["airfoil", "concrete", "diamonds", "healthcare", "houses"]
    for folder in "numeric", "tables", "large", "arena", "text":
        for path in (shared_data / folder).glob("*.csv*"):
            labels = pl.read_csv(path, infer_schema=False)[:, -1].drop_nulls().to_numpy()
            counted = np.unique(labels, return_counts=True)
            in_arena = folder == "arena" and path.name.startswith(tuple(regressions))
            assert looks_continuous(*counted) == (folder == "numeric" or in_arena), path.name
            check_given_labels(*counted)


def test_python_refuses_amounts_unless_they_are_text():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 2))
    ages = AMOUNTS["ages"](rng)
    with pytest.raises(InputError, match=r"continuous.*as text"):
        NaiveBayesClassifier().fit(X, ages)
    with pytest.raises(InputError, match="bayes"):
        nearbayes.evaluate(X, ages, model="bayes")
    assert len(NaiveBayesClassifier().fit(X, ages.astype(str)).classes_) == len(set(ages))
    assert "bayes" in str(nearbayes.evaluate(X, ages.astype(str), model="bayes")).lower()


def test_numbered_classes_may_have_one_example_each():
    X = np.random.default_rng(0).normal(size=(50, 2))
    assert len(nearbayes.KNNClassifier(1).fit(X, np.arange(50)).classes_) == 50


def fit(folder, labels, *options):
    pl.DataFrame({"x": np.arange(len(labels)) % 7 / 2, "y": labels}).write_csv(folder / "a.csv")
    return main(["fit", str(folder / "a.csv"), "--model=bayes", "-o", str(folder / "m"), *options])


def test_naive_bayes_refuses_amounts_unless_they_are_said_to_be_classes(tmp_path, capsys):
    prices = AMOUNTS["prices"](np.random.default_rng(0))
    assert fit(tmp_path, prices) == 2
    assert "--task classify" in " ".join(capsys.readouterr().err.split())
    assert fit(tmp_path, prices, "--categorical", "y") == 0
    assert fit(tmp_path, prices, "--task", "classify") == 0
    table = nearbayes.read_table(tmp_path / "a.csv")
    with pytest.raises(InputError, match="continuous"):
        NaiveBayesClassifier().fit(table.drop("y"), table["y"])


@pytest.mark.parametrize(
    "labels",
    [
        *(
            ["甲", "乙", "丙", f"甲{mark}乙", f"丙{mark}乙"]
            for mark in [",", "; ", "|", "，", "、"]
        ),
        ["a,b", "b,a", "a,c", "c,b"],
        ["['a']", "['b']", "['a', 'b']", "['b', 'a']"],
        ["1", "2", "3", "1,2", "2,3"],
    ],
)
def test_lists_of_labels_are_refused(tmp_path, capsys, labels):
    assert fit(tmp_path, labels * 10) == 2
    assert "several labels" in " ".join(capsys.readouterr().err.split())
    assert fit(tmp_path, labels * 10, "--categorical", "y") == 0


@pytest.mark.parametrize(
    "labels",
    [
        ["Smith, John", "Smith, Mary", "John, Elton"],
        ["0-1,000", "1,000-2,000", "2,000-3,000"],
        ["Yes", "No", "Yes, often", "No, never"],
        ["1", "1,5", "2", "2,5", "5"],
        ["sport", "sport|golf", "sport|judo", "news|local"],
    ],
)
def test_labels_may_hold_a_separator(tmp_path, labels):
    assert fit(tmp_path, labels * 10) == 0
