"""Several spellings of one label or category."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import run_command
from exports import notices, read, saved
from locations import FAULTS

from nearbayes import NaiveBayesClassifier, read_table
from nearbayes.core.codes import UNSEEN
from nearbayes.data.schema import Column
from nearbayes.io.options import ReadOptions
from nearbayes.io.scan import TableScan

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")


def twice(cells):
    return "x;y\n" + "".join(f"{cell};{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "kept"),
    [
        (["no", "No", "no", "YES", "yes", "Yes"], {"no", "YES"}),
        (["New York", "new  york", "New York", "Köln", "KÖLN", "Köln"], {"New York", "Köln"}),
        (["VIP客户", "vip客户", "ＶＩＰ客户", "普通"], {"VIP客户", "普通"}),
        (["iPhone", "iphone", "iPhone", "a", "A"], {"iPhone", "a", "A"}),
    ],
)
def test_the_commonest_spelling_is_kept_in_any_order(tmp_path, cells, kept):
    for ordered in cells, cells[::-1]:
        with notices() as said:
            frame = read(tmp_path, twice(ordered), header=True).frame
        assert set(frame["x"]) == set(frame["y"]) == kept
        assert sum("--keep-case" in notice for notice in said) == 2
    assert read_table(tmp_path / "table.csv", header=True, keep_case=True)["y"].to_list() == ordered


@pytest.mark.parametrize(
    "cells",
    [
        ["a", "A", "b"],
        ["AA", "Aa", "aa"],
        ["AaBb", "AABB", "aabb"],
        ["".join(letters) for letters in product("aAbB", repeat=3)],
        ["".join(letters) for letters in product("nNoO", repeat=2)],
    ],
)
def test_codes_stay_apart(tmp_path, cells):
    frame = read(tmp_path, twice(cells * 3), header=True).frame
    assert frame["x"].to_list() == frame["y"].to_list() == cells * 3


def test_identifiers_stay_as_written(tmp_path):
    cells = [f"user{n}" for n in range(30)] + ["USER1"]
    assert read(tmp_path, twice(cells), header=True).frame["x"].to_list() == cells


def test_whole_labels_are_one_with_or_without_a_point(tmp_path):
    assert read(tmp_path, "x,y\n1,1\n2,1.0\n3,1\n4,0\n").frame["y"].to_list() == [*"1110"]


def test_parts_agree_on_the_spelling(tmp_path):
    saved(tmp_path, twice(["No", "yes"] * 5), "part-1.csv")
    saved(tmp_path, twice(["no", "yes", ""] * 6), "part-2.csv")
    frame = pl.concat(table.frame for table in TableScan(tmp_path, ReadOptions()))
    assert set(frame["x"]) == set(frame["y"]) == {"no", "yes"}
    assert frame.equals(read_table(tmp_path))


def test_test_labels_find_the_merged_classes(tmp_path, capsys):
    def table(labels, start, name):
        rows = (f"{n % 2 * 100 + (start + n) / 7},{labels[n % 6]}\n" for n in range(60))
        return str(saved(tmp_path, "x,y\n" + "".join(rows), name))

    train = table(["no", "yes", "No", "Yes", "no", "yes"], 0, "train.csv")
    test = table(["NO", "YES", "No", "Yes", "no", "yes"], 0.5, "test.csv")
    arguments = ["evaluate", train, "--test", test, "--model", "bayes", "--json"]
    assert run_command(capsys, arguments, 0).json["models"]["bayes"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("levels", "value", "code"),
    [
        (("False", "True"), "1", 1),
        (("False", "True"), "0.0", 0),
        (("False", "True"), "Yes", 1),
        (("0", "1"), "TRUE", 1),
        (("no", "yes"), True, 1),
        (("否", "是"), 0, 0),
        (("no", "unknown", "yes"), "true", 2),
        (("no", "unknown", "yes"), "1", UNSEEN),
        (("0", "1", "2"), "yes", UNSEEN),
        (("F", "M"), "false", UNSEEN),
    ],
)
def test_ways_to_write_true_and_false(levels, value, code):
    assert Column("c", "category", levels).matcher.code(value) == code


@pytest.mark.parametrize("trained", [("False", "True"), ("0", "1")])
def test_booleans_and_bits_match_in_files_and_frames(tmp_path, trained):
    text = (FAULTS / "bool_train.csv").read_text()
    table = read_table(
        saved(tmp_path, text.replace("False", trained[0]).replace("True", trained[1]))
    )
    model = NaiveBayesClassifier().fit(table.drop("label"), table["label"])
    given = [
        read_table(FAULTS / "bool_new.csv", like=model),
        read_table(saved(tmp_path, "member,spend\nTRUE,50\nfalse,50\n"), like=model),
        pd.DataFrame({"member": [True, False], "spend": 50}),
        pl.DataFrame({"member": ["1", "0"], "spend": 50}),
        pl.DataFrame({"member": [True, False], "spend": 50}),
        np.array([[1, 50], [0, 50]]),
    ]
    first, *others = (model.predict_proba(rows)[:, 1].tolist() for rows in given)
    assert first[0] != first[1]
    assert others == [first] * len(others)
