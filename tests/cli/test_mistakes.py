from pathlib import Path

import pytest

MISTAKES = [
    ("fit empty.csv -o out", ["empty.csv", "empty"]),
    ("fit setosa.csv -o out", ["one class", "--target"]),
    ("evaluate setosa.csv", ["one class", "--target"]),
    ("evaluate iris.csv --target sepal_length --model bayes", ["bayes", "--task classify"]),
    ("fit iris.csv -k 151 -o out", ["151", "at most 150"]),
    ("evaluate iris.csv -k 150", ["set aside", "at most 120"]),
    ("fit infinite.csv -o out", ["line 2", "sepal_length", "infinite"]),
    ("inspect row_too_long.csv", ["line 6"]),
    ("inspect absent.csv", ["absent.csv"]),
    ("inspect iris.csv --target specie", ["Did you mean 'species'"]),
    ("fit iris.csv --ignore sepal -o out", ["'sepal'", "--ignore"]),
    ("predict model clean.csv -o out.csv", ["sepal_length", "clean.csv"]),
    ("predict model", ["FILE", "--set"]),
    ("predict model iris.csv --set a=1", ["FILE", "--set"]),
    ("predict model --set a", ["NAME=VALUE"]),
    ("predict model --set a=1 --set a=2", ["twice"]),
    ("predict model iris.csv -o out.doc", [".xlsx"]),
    ("predict model iris.csv -o out.csv --json", ["--json", "-o"]),
    ("predict iris.csv model", ["not a nearbayes model"]),
    ("predict model iris.csv -o ./iris.csv", ["overwrite an input"]),
    ("predict model . -o iris.csv", ["overwrite an input"]),
    ("predict model iris.csv -o model", ["overwrite an input"]),
    ("fit link.csv -o iris.csv", ["overwrite an input"]),
    ("fit iris.csv -o nowhere/out", ["no folder nowhere"]),
    ("fit iris.csv", ["-o", "--help"]),
    ("fit iris.csv -k 3 --alpha 1 -o out", ["one model"]),
    ("fit iris.csv --model auto -k 3 -o out", ["-k", "--model knn"]),
    ("evaluate iris.csv --model tree", ["'tree'", "knn, bayes, scorecard or auto"]),
    ("evaluate iris.csv -k three", ["'three'", "whole number"]),
    ("evaluate iris.csv --metric hamming", ["'hamming'", "manhattan"]),
    ("evaluate iris.csv --family kde --bins 3", ["Drop --bins"]),
    ("evaluate iris.csv --folds 3 --holdout 0.2", ["--folds and --holdout"]),
    ("evaluate iris.csv --test new_flowers.csv", ["'species'", "new_flowers.csv"]),
    ("evaluate iris.csv --threads 0", ["--threads", "from 1 up"]),
    ("evaluate iris.csv --fodls 3", ["Did you mean --folds"]),
    ("evalute iris.csv", ["Did you mean evaluate"]),
]


@pytest.mark.parametrize(("command", "words"), MISTAKES, ids=[command for command, _ in MISTAKES])
def test_a_mistake_gets_one_message_and_changes_nothing(run, command, words):
    iris = Path("iris.csv").read_text()
    Path("empty.csv").touch()
    Path("setosa.csv").write_text("\n".join(iris.splitlines()[:20]))
    Path("infinite.csv").write_text(iris.replace("5.1", "inf", 1))
    Path("link.csv").symlink_to("iris.csv")
    run("fit iris.csv --model bayes -o model")
    before = {path: path.read_bytes() for path in Path().iterdir()}

    result = run(command, "--quiet", status=2)

    (message,) = result.err.splitlines()
    assert message.startswith("Error: ")
    assert [word for word in words if word not in message] == []
    assert result.out == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_nothing_in_an_ignored_column_is_a_mistake(run):
    Path("infinite.csv").write_text(Path("iris.csv").read_text().replace("5.1", "inf", 1))
    fitted = run("fit infinite.csv --model bayes --ignore sepal_length -o model --json").json
    assert list(fitted["left_out"]) == ["sepal_length"]
