"""One odd cell never changes how the other rows are read."""

import random
from collections import Counter
from datetime import date
from itertools import product

import pandas as pd
import polars as pl
import pytest
from commands import run_command
from exports import notices, read, saved
from locations import FAULTS

from nearbayes import InputError, NaiveBayesClassifier, load, read_table
from nearbayes.cells.conventions import NotationVotes, notation_changes

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

ODD_CELLS = {
    "amount": ["1,50", "1.234,5", "€5", "12%", "heavy", "2024-01-31", ">5", "007", "1,2,4", "3 kg"],
    "price": ["1.5", "1,234.5", "TRUE", "0.125", "-"],
    "seen": ["11/13/2024", "01.02.2024", "2024-01-01 24:00:00", "45366", "soon", "2024Q1"],
    "mass": ["4 kg", "$5", "3,5 g", "900", "<1 g"],
    "kind": ["RED", "new", "1", "total"],
}


def written(folder, rows, name="table.csv"):
    path = folder / name
    pl.DataFrame(rows).write_csv(path, separator=";")
    return path


def fitted(path):
    table = read_table(path)
    return NaiveBayesClassifier().fit(table.drop("y"), table["y"])


def random_row(generator):
    """Its two columns of numbers have different decimal marks."""
    return {
        "amount": f"{generator.randint(500, 5000):,}",
        "price": f"{generator.randint(500, 5000) / 1000:g}".replace(".", ","),
        "seen": f"{generator.randint(1, 16):02}/{generator.randint(1, 12):02}/2024",
        "mass": f"{generator.randint(100, 900)} g",
        "kind": generator.choice(["red", "blue"]),
    }


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    generator = random.Random(0)
    rows = [random_row(generator) | {"y": generator.choice("ab")} for _ in range(120)]
    for row in rows[:10]:
        row["amount"] += ".50"
    rows[-1] |= dict.fromkeys(["amount", "price", "mass"])
    folder = tmp_path_factory.mktemp("odd")
    fitted(written(folder, rows)).save(folder / "model")
    return load(folder / "model")


def answers(model, rows, road, folder):
    if road == "file":
        rows = read_table(written(folder, rows), like=model)
    elif road != "records":
        rows = {"polars": pl, "pandas": pd}[road].DataFrame(rows)
    flags = list(model.assess(rows)["flags"])
    return list(zip(model.predict_proba(rows)[:, 0].round(12), flags, strict=True))


@pytest.mark.parametrize(("seed", "road"), list(enumerate(["file", "polars", "pandas", "records"])))
def test_adding_a_row_changes_no_other_answer(model, tmp_path, seed, road):
    generator = random.Random(seed)
    for size in 2, 3, 5, 40:
        batch = [random_row(generator) for _ in range(size)]
        before = answers(model, batch, road, tmp_path)
        for _ in range(4):
            odd = {name: generator.choice(cells) for name, cells in ODD_CELLS.items()}
            position = generator.randint(0, size)
            after = answers(model, [*batch[:position], odd, *batch[position:]], road, tmp_path)
            assert after[:position] + after[position + 1 :] == before, odd


def test_no_row_turns_one_reading_into_the_other():
    def change(commas, points, ambiguous, plain, few_rows):
        rows = commas + points + ambiguous + plain
        votes = NotationVotes(+Counter({",": commas, ".": points}), ambiguous, rows, ".", few_rows)
        return notation_changes({"x": votes}, {"x": "."})["x"]

    for *counts, few_rows in product(range(10), range(6), [0, 1, 2, 17, 48, 98], [0, 1], [2, 20]):
        for position in range(4):
            more = [count + (kind == position) for kind, count in enumerate(counts)]
            assert abs(change(*more, few_rows) - change(*counts, few_rows)) < 2, (counts, position)


def test_the_command_names_the_typo(tmp_path, capsys):
    path = str(tmp_path / "model")
    run_command(capsys, ["fit", str(FAULTS / "typo_train.csv"), "--model", "bayes", "-o", path], 0)
    result = run_command(capsys, ["predict", path, str(FAULTS / "typo_new.csv")], 0)
    assert [row["prediction"] for row in result.records] == ["big", "big", "small", "small", "big"]
    assert "1,50" in result.err


def new_column(model, folder, name, cells):
    others = {"amount": "600", "price": "2", "seen": "2024-01-01", "mass": "200", "kind": "red"}
    rows = [others | {name: cell} for cell in cells]
    return read_table(written(folder, rows), like=model)[name].to_list()


@pytest.mark.parametrize(
    ("name", "cells", "last"),
    [
        ("amount", ["1,5", "2,25", "3,650"], 3.65),
        ("amount", ["1,5"] * 30 + ["1.5", "3,650"], 3.65),
        ("amount", ["1,5"] * 3 + ["3,650"] * 200, 3650),
        ("price", ["1.5", "2.25", "3.650"], 3.65),
        ("price", ["3.650"], 3650),
        ("seen", ["01/13/2024", "01/14/2024", "01/02/2024"], date(2024, 1, 2)),
        ("seen", ["01/13/2024", "03/02/2024", "01/02/2024"], date(2024, 2, 1)),
        ("amount", ["TRUE", "false"], 0),
    ],
)
def test_a_batch_wholly_in_another_convention_reads(model, tmp_path, name, cells, last):
    assert new_column(model, tmp_path, name, cells)[-1] == last


def test_an_unclear_batch_is_refused(model, tmp_path):
    with pytest.raises(InputError, match=r"3,650 can be read in two ways.*1,5.*--decimal"):
        new_column(model, tmp_path, "amount", ["1,5"] * 2 + ["3,650"] * 8)


def test_columns_change_convention_together(tmp_path):
    model = fitted(saved(tmp_path, "a;b;y\n1.5;2.5;u\n2.5;3.5;v\n"))
    rows = read_table(saved(tmp_path, "a;b\n1,5;1,125\n2,5;2,250\n3,5;3,375\n"), like=model)
    assert rows["b"].to_list() == [1.125, 2.25, 3.375]


@pytest.mark.parametrize(
    ("cells", "odd", "first"),
    [
        (["2,500", "3,120", "450"], "1,50", 2500),
        (["2.500"] * 300 + ["1.234,5"] * 20, "1.5", 2500),
        (["01/02/2024", "13/02/2024", "14/02/2024"], "11/13/2024", date(2024, 2, 1)),
        (["01.02.2024"] * 30, "11.13.2024", date(2024, 2, 1)),
        (["5 g", "6 g", "7 g"], "4 kg", 5),
        (["$5", "$6", "$7"], "€4", 5),
        (["5", "6", "7"] * 10, "007", 5),
        (["5", "6", "7"] * 10, "1,2,4", 5),
    ],
)
def test_training_outvotes_and_names_a_typo(tmp_path, cells, odd, first):
    with notices() as said:
        table = read(tmp_path, "x;y\n" + "".join(f"{cell};a\n" for cell in [*cells, odd]))
    assert table.frame["x"][0] == first
    assert any(odd in notice for notice in said)


def test_a_typo_does_not_sway_another_column(tmp_path):
    table = read(tmp_path, "a;b;y\n1;2,500;u\n2;3,120;v\n1,5;4,800;u\n")
    assert table.frame["b"].to_list() == [2500, 3120, 4800]


def test_one_fraction_leaves_codes_as_codes(tmp_path):
    table = read(tmp_path, "x;y\n" + "007;a\n012;b\n" * 15 + "1.5;a\n")
    assert table.frame["x"][0] == "007"


@pytest.mark.parametrize(
    "cell",
    [">5", "< 5", ">=5", "≥5", "＞５", "5+", "5以上", "5及以下", "大于5", "5 or more", "<5,0"],
)
def test_a_bound_is_read_as_its_number(model, tmp_path, cell):
    with notices() as said:
        assert new_column(model, tmp_path, "price", [cell]) == [5]
        assert read(tmp_path, f"x;y\n1;a\n2;b\n{cell};a\n").frame["x"].to_list() == [1, 2, 5]
    assert sum("give only a bound" in notice for notice in said) == 2


@pytest.mark.parametrize(
    "levels", [["<=50K", ">50K"], ["<18", "18-64", "65+"], ["0", "1", "2", "3+"], [">7", ">8"]]
)
def test_bands_stay_categories(tmp_path, levels):
    table = read(tmp_path, "x;y\n" + "".join(f"{level};a\n" for level in levels * 10))
    assert table.frame["x"].to_list() == levels * 10


@pytest.mark.parametrize("road", ["file", "polars", "pandas", "records"])
def test_an_unparsed_word_is_flagged_where_a_blank_is_not(model, tmp_path, road):
    row = random_row(random.Random(1))
    rows = [row, row | {"amount": None}, row | {"amount": "lots"}, row | {"mass": "4 kg"}]
    flags = [flags for _, flags in answers(model, rows, road, tmp_path)]
    assert ["unexpected_blank" in text for text in flags] == [False, False, True, True]


def test_the_command_flags_an_unparsed_word(model, tmp_path, capsys):
    row = random_row(random.Random(1))
    model.save(tmp_path / "model")
    path = written(tmp_path, [row | {"amount": None}, row | {"amount": "lots"}])
    result = run_command(capsys, ["predict", str(tmp_path / "model"), str(path)], 0)
    assert ["unexpected_blank" in row["flags"] for row in result.records] == [False, True]


def test_a_comma_in_one_of_some_bare_numbers_loses_no_row(tmp_path):
    model = NaiveBayesClassifier().fit(pl.DataFrame({"amount": [1.5, 2, 9, 8]}), list("aabb"))
    rows = read_table(saved(tmp_path, "2500\n450\n1,50\n"), like=model)
    assert rows["amount"].to_list() == [2500, 450, 1.5]
