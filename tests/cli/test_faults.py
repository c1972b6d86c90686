"""Wrong answers and lost output, each of which a release once gave with no complaint."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from locations import FAULTS

from nearbayes import InputError, KNNClassifier, read_table

NEARBAYES = [sys.executable, "-m", "nearbayes"]


@pytest.fixture(autouse=True)
def faults(run):
    shutil.copytree(FAULTS, ".", dirs_exist_ok=True)


def test_test_labels_match_as_categories_do(run):
    files = "labels_decimal_train.txt", "labels_decimal_test.txt"
    result = run("evaluate -k 1 --json", files[0], "--test", files[1]).json
    train, test = map(read_table, files)
    model = KNNClassifier(1).fit(train[:, :-1], train[:, -1])
    assert result["classes"] == ["0.000000", "1.000000"]
    assert result["models"]["knn"]["accuracy"] == model.score(test[:, :-1], test[:, -1]) > 0.8
    assert model.score(test[:, :-1], test[:, -1].cast(int)) > 0.8


def test_labels_that_share_no_class_show_both_spellings(run):
    refusal = run("evaluate labels_stop_train.data --test labels_stop_test.data", status=2).err
    assert "('oak.', 'pine.')" in refusal and "('oak', 'pine')" in refusal
    with pytest.raises(InputError, match=r"'a\.'.*'a'"):
        KNNClassifier(1).fit([[1], [2]], ["a", "b"]).score([[1]], ["a."])
    assert "differ only in case or spelling" in run("fit labels_joined.csv -o m").err


@pytest.mark.parametrize("cell", ["tree_{}", "{}", "it stood {} metres from the road"])
def test_a_label_that_is_no_class_names_likelier_columns(run, cell):
    rows = [f"{n % 2},{n * 7 % 30 / 4},{cell.format(n)}" for n in range(30)]
    Path("t.csv").write_text("\n".join(["kind,girth,last", *rows]))
    assert "Likelier label columns: 'kind'." in run("fit t.csv -o m", status=2).err


@pytest.mark.parametrize("model", ["knn", "bayes", "auto"])
def test_a_new_value_is_ordinary_where_most_are_rare(run, model):
    run(f"fit tags_train.csv --model {model} -o m")
    assert "unseen_category" not in run("predict m tags_new.csv").out


@pytest.mark.parametrize(
    ("start", "kept"),
    [
        (150, True),
        (2500, True),
        (-10, True),
        (0, False),
        (1, False),
        (101, False),
        (1000, False),
        (20240517, False),
    ],
)
def test_a_short_run_of_whole_numbers_is_a_counter_only_if_it_starts_as_one(run, start, kept):
    values = np.random.default_rng(0).permutation(30) + start
    pl.DataFrame({"reading": values, "z": np.sin(values), "y": values % 2}).write_csv("t.csv")
    assert run("inspect t.csv --json").json["columns"][0]["used"] == kept


def test_the_search_for_k_goes_on_while_the_largest_is_best(run):
    random = np.random.default_rng(1)
    x = random.normal(size=(700, 2))
    y = random.random(700) < 0.15
    pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y}).write_csv("t.csv")
    choice = run("fit t.csv --model knn -o m --json").json["choice"]
    assert 49 < choice["best"] < choice["ks"][-1]


def test_fit_replaces_only_a_model(run):
    before = Path("new_flowers.csv").read_bytes()
    assert "not a model file" in run("fit iris.csv -o new_flowers.csv", status=2).err
    assert Path("new_flowers.csv").read_bytes() == before


def test_categories_stay_text_and_numbers_are_typed_in_parquet(run):
    Path("t.csv").write_text("zip,size,y\n" + "1,1.5,7\n2,2.5,8\n" * 3)
    run("fit t.csv --categorical zip -k 1 -o m")
    run("predict m t.csv -o out.parquet")
    types = pl.read_parquet_schema("out.parquet")
    assert [types[name] for name in ("zip", "size", "prediction")] == [
        pl.String,
        pl.Float64,
        pl.String,
    ]


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_output_that_is_cut_short_is_an_error(run, options):
    run("fit iris.csv --model bayes -o m")
    with Path("out").open("wb") as out:
        process = subprocess.run(
            [*NEARBAYES, "predict", "m", "iris.csv", "-q", *options],
            stdout=out,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        )
    assert (process.returncode, process.stderr.count(b"\n")) == (2, 1)


def test_sigterm_leaves_no_temporary_file(run, tmp_path):
    run("fit iris.csv --model bayes -o m")
    (temporary := tmp_path / "tmp").mkdir()
    command = [*NEARBAYES, "predict", "m", "-"]
    env = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=env) as process:
        while not any(temporary.rglob("*/*")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 143
    assert not any(temporary.iterdir())


@pytest.mark.parametrize(
    ("script", "environment"),
    [
        ("from nearbayes.cli import main; main('inspect iris.csv --threads 1'.split())", {}),
        (
            "import nearbayes.core.threads as t; assert t.thread_count(-1) == 1",
            {"OMP_NUM_THREADS": "1"},
        ),
    ],
)
def test_a_limit_on_threads_holds_for_polars_too(monkeypatch, script, environment):
    monkeypatch.delenv("POLARS_MAX_THREADS")
    command = [
        sys.executable,
        "-c",
        f"{script}; import polars; assert polars.thread_pool_size() == 1",
    ]
    subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)


@pytest.mark.parametrize(
    "command",
    [
        "fit iris.csv",
        "fit iris.csv -k 200 -o m",
        "show iris.csv",
        "evaluate iris.csv --folds x",
        "evalute",
    ],
)
def test_errors_are_in_chinese(run, command):
    (message,) = run(f"{command} --lang zh -q", status=2).err.splitlines()
    assert message.startswith("错误：")
    assert not {"the", "is", "not", "See", "Give", "argument"} & set(message.split())


def test_the_reading_overrides_reach_the_reader(run):
    Path("t.csv").write_text('made today\na,b\nmm,\n1.5,"u\n2.5,v\n')
    actual = run(
        "inspect t.csv --skip 1 --header-rows 2 --names size,kind --quote none --json"
    ).json
    assert [(c["name"], c["distinct"]) for c in actual["columns"]] == [("size", 2), ("kind", 2)]
