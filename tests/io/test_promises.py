"""No new row is lost, a file gives its frame's model, and Python's inputs never hang or crash."""

import os
import random
import subprocess
import sys
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import run_command
from exports import saved
from locations import FAULTS

from nearbayes import InputError, NaiveBayesClassifier, read_table
from nearbayes.io.formats import delimited

AWKWARD = ["", "", "-", "---", "?", "Total", "average", "unknown", "# 1", "* note", "Source: us"]

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def predicted(capsys, folder, train, new, *options):
    model = str(folder / "model")
    run_command(capsys, ["fit", str(train), "--model", "bayes", "-o", model], 0)
    return run_command(capsys, ["predict", model, str(new), *options], 0)


@pytest.mark.parametrize(("case", "rows"), [("dashes", 4), ("words", 3)])
def test_the_case_files_lose_no_row(tmp_path, capsys, case, rows):
    paths = FAULTS / f"{case}_train.csv", FAULTS / f"{case}_new.csv"
    assert len(predicted(capsys, tmp_path, *paths).records) == rows


@pytest.mark.parametrize("seed", range(60))
def test_every_input_row_gives_one_output_row(tmp_path, capsys, monkeypatch, seed):
    pick = random.Random(seed).choice
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", pick([30, 10_000]))
    ordinary = {"size": ["1.5", "2", "40"], "colour": ["red", "blue"], "sign": ["+", "-"]}
    names = [pick(list(ordinary)), *list(ordinary)[: pick(range(4))]]
    names = list(dict.fromkeys(names))
    separator = pick(",;\t")
    train = [[*(ordinary[name][n % 2] for name in names), "ab"[n % 2]] for n in range(12)]
    rows = [[pick(ordinary[name] * 3 + AWKWARD) for name in names] for _ in range(pick([3, 9, 30]))]
    rows[0][0] = pick(["unknown", "(none)", "", "-", *ordinary[names[0]]])

    def written(table, name):
        return saved(tmp_path, "".join(separator.join(row) + "\n" for row in table), name)

    paths = written([[*names, "y"], *train], "train.csv"), written([names, *rows], "new.csv")
    answers = predicted(capsys, tmp_path, *paths).records
    assert [[answer[name] for name in names] for answer in answers] == rows


def test_new_rows_without_a_header_may_start_blank(tmp_path, capsys):
    train = saved(tmp_path, "1,2,red,a\n2,3,red,a\n7,9,blue,b\n8,7,blue,b\n", "train.csv")
    new = saved(tmp_path, ",,\n,,pink\n1,2,red\n\n(3 rows)\n")
    assert len(predicted(capsys, tmp_path, train, new).records) == 3


@pytest.mark.parametrize("seed", range(15))
def test_a_frame_and_its_files_give_the_same_model(tmp_path, seed):
    dice = random.Random(seed)
    makers = {
        "amount": lambda: round(dice.gauss(0, 1000), dice.choice([0, 2, 9])),
        "count": lambda: dice.randrange(50),
        "word": lambda: dice.choice(["north", "New York", "北岛", 'a,"b"', "None", "-"]),
        "code": lambda: dice.choice(["007", "012", "340"]),
        "flag": lambda: dice.random() < 0.5,
        "day": lambda: date(2020, 1, 1) + timedelta(dice.randrange(2000)),
        "moment": lambda: datetime(2020, 1, 1) + timedelta(seconds=dice.randrange(10**8)),
        "clock": lambda: time(dice.randrange(24), dice.randrange(60)),
    }
    names = dice.sample(list(makers), dice.randrange(1, 6))
    X = pl.DataFrame(
        {
            name: [makers[name]() if dice.random() < 0.9 else None for _ in range(40)]
            for name in names
        }
    )
    y = pl.Series("y", dice.choices(["a", "NA", "007"], k=40))
    model = NaiveBayesClassifier().fit(X, y)
    frame = X.with_columns(y)
    for write in frame.write_csv, frame.write_parquet, frame.write_excel:
        write(path := tmp_path / f"{write.__name__}.xlsx")
        table = read_table(path)
        other = NaiveBayesClassifier().fit(table.drop("y"), table["y"])
        expected = pytest.approx(model.predict_proba(X), rel=1e-6)
        assert other.predict_proba(X) == expected
        assert other.predict_proba(table.drop("y")) == expected


@pytest.mark.parametrize(
    "X",
    [
        [[10**400], [1]],
        [[10**400, "a"], [1.5, "b"]],
        np.array([[10**400], [None]]),
        pd.DataFrame({"x": pd.Series([10**400, 1], dtype=object)}),
    ],
)
def test_a_number_too_large_for_a_float(X):
    with pytest.raises(InputError, match="too large"):
        NaiveBayesClassifier().fit(X, ["a", "b"])


FORK = """
import os, signal, sys
import polars as pl
from nearbayes import InputError, read_table
from nearbayes.core import forks
from nearbayes.data.encoder import fit_encode

frame = pl.DataFrame({"x": ["a", "b"]})
if sys.argv[1] == "used":
    forks._PATIENCE_SECONDS = 0.2
    read_table(sys.argv[2])
works = [lambda: fit_encode([["a"], ["1"]]), lambda: fit_encode(frame)]
works.append(lambda: read_table(sys.argv[2]))
if not os.fork():
    signal.alarm(30)
    for work in works:
        try:
            work()
            print("answered", flush=True)
        except InputError as error:
            print("spawn" * ("spawn" in str(error)), flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(("polars", "result"), [("used", "spawn"), ("idle", "answered")])
def test_a_forked_child_never_hangs(cases, polars, result):
    command = [sys.executable, "-c", FORK, polars, cases / "clean.csv"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.split() == [result] * 3
