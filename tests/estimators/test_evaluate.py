"""`nearbayes.evaluate` is the command's evaluation."""

import numpy as np
import pandas as pd
import pytest
from commands import run_command
from locations import EXAMPLES
from scale_tables import mixed, rounded

from nearbayes import InputError, KNNClassifier, NaiveBayesClassifier, evaluate, read_table

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]

IRIS = EXAMPLES / "iris.csv"


@pytest.fixture
def file(tmp_path):
    table = mixed(150).to_pandas()
    table.insert(0, "day", pd.Timestamp(2024, 1, 1) + pd.to_timedelta(table["id"] % 9, "D"))
    table.to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


@pytest.mark.parametrize("read", [read_table, lambda f: pd.read_csv(f, parse_dates=["day"])])
@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("", {}),
        ("-k 3 --holdout 0.3 --seed 2", {"model": KNNClassifier(3), "holdout": 0.3, "seed": 2}),
        (
            "--model bayes --folds 3 --no-shuffle --ignore weight --use id --categorical size",
            {
                "model": "bayes",
                "folds": 3,
                "shuffle": False,
                "ignore": "weight",
                "use": ["id"],
                "categorical": ["size"],
            },
        ),
    ],
)
def test_it_gives_the_commands_figures_and_text(capsys, file, read, flags, arguments):
    table = read(file)
    result = evaluate(table[list(table.columns[:-1])], table["label"], **arguments)
    command = ["evaluate", str(file), *flags.split()]
    assert result.to_dict() == rounded(run_command(capsys, [*command, "--json"], 0).json)
    assert result.to_text(width=160) + "\n" == run_command(capsys, command, 0).out


def test_a_test_table_is_a_test_file(capsys, file):
    mixed(150).write_csv(file)
    mixed(60, 4).write_csv(other := file.with_name("test.csv"))
    train, test = ((t.drop("label"), t["label"]) for t in map(read_table, (file, other)))
    expected = run_command(capsys, ["evaluate", str(file), "--test", str(other), "--json"], 0).json
    assert evaluate(*train, test=test).to_dict() == rounded(expected)


def test_it_shows_in_a_notebook_and_saves_the_report(tmp_path):
    table = read_table(IRIS)
    result = evaluate(table.drop("species"), "<b>" + table["species"], model=["knn", "bayes"])
    assert "&lt;b&gt;setosa" in result._repr_html_() and "<b>" not in result._repr_html_()
    assert "Confusion matrix" in str(result)
    result.save(tmp_path / "report.html")
    accuracy = max(scores["accuracy"] for scores in result.to_dict()["models"].values())
    assert f"correctly for {accuracy:.1%}" in (tmp_path / "report.html").read_text("utf-8")


def test_classifiers_keep_their_names_and_their_parameters_by_label():
    X = np.arange(60.0)[:, None] / 7
    y = np.repeat([9, 10], 30)
    sure = NaiveBayesClassifier(priors={9: 1.0, 10: 0.0})
    models = evaluate(X, y, model={"sure": sure, "near": KNNClassifier(1)}).to_dict()["models"]
    assert models["sure"]["confusion"] == [[30, 0], [30, 0]]
    assert models["near"]["errors"] <= 2


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"model": "tree"}, "Choose knn"),
        ({"model": [KNNClassifier(1), KNNClassifier(2)]}, "a name of its own"),
        ({"model": KNNClassifier(categorical=[0])}, "to evaluate itself"),
        ({"model": 3}, "nearbayes estimators"),
        ({"folds": 3, "holdout": 0.2}, "Give one"),
        ({"test": [[1.0]]}, "a pair"),
    ],
)
def test_mistakes(arguments, advice):
    with pytest.raises(InputError, match=advice):
        evaluate(np.arange(20.0)[:, None] / 7, [0, 1] * 10, **arguments)
