from pathlib import Path

import polars as pl
import pytest
from locations import SAVED
from mixed_tables import mixed_table
from numpy.testing import assert_allclose
from scale_tables import rounded, write_parts

from nearbayes import load, read_table

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

FORMAT_1 = SAVED / "format-1"


@pytest.fixture
def new(run):
    """Held-out rows, beside a model of their like."""
    frame, labels = mixed_table(0, 900)
    table = pl.from_pandas(frame.assign(kind=labels))
    table[:600].write_csv("train.csv")
    run("fit train.csv --model bayes -o model")
    table[600:].write_csv("new.csv")
    return table[600:]


def test_it_gives_what_python_does(run, new):
    result = run("check model new.csv --json").json
    model = load("model")
    expected = model.check(new.drop("kind"), new["kind"])
    assert result == expected.to_dict()
    assert (result["rows"], result["changed"], result["scores"]["rows"]) == (300, [], 300)
    assert run("check model new.csv", columns=70).out == expected.to_text(width=70) + "\n"
    assert_allclose(run("predict model new.csv --novelty").frame["novelty"], model.novelty(new))


@pytest.mark.parametrize(("language", "words"), [("en", "went blank"), ("zh", "变成了空值")])
def test_a_change_ends_with_status_1_and_a_page_keeps_text_as_text(run, new, language, words):
    new.drop("kind").with_columns(mass=None, ripe=pl.lit("<script>\x1b[2J")).write_csv("new.csv")
    shown = run(f"check model new.csv -o page.html --lang {language}", status=1).out
    page = Path("page.html").read_text("utf-8")
    assert words in shown and words in page
    assert "\x1b" not in shown + page
    assert "&lt;script&gt;" in page and "<script" not in page


def test_a_folder_gives_what_one_file_does(run, new):
    altered = new.with_columns(pl.col("skewed") * 3, pl.col("colour").replace("red", "pink"))
    altered.write_csv("new.csv")
    write_parts(altered.reverse(), Path("parts"), [1, 120])
    whole = run("check model new.csv --json", status=1).json
    assert run("check model parts --json", status=1).json == rounded(whole)


def test_labels_are_found_without_a_header(run, new):
    new.write_csv("bare.csv", include_header=False)
    assert run("check model bare.csv --no-header --json").json["scores"]["rows"] == 300


def test_true_amounts_are_read_as_in_training_and_the_page_names_the_model(run):
    table = read_table("houses.csv")[:400].drop("listing")
    in_dollars = table.with_columns(price="$" + pl.col("price").cast(pl.String))
    table[:250].write_csv("train.csv")
    in_dollars[250:].write_csv("new.csv")
    run("fit train.csv --model knn -o prices.model")
    result = run("check prices.model new.csv --json -o page.html").json
    assert result == load("prices.model").check(table[250:, :-1], table[250:, -1]).to_dict()
    assert "prices.model (knn, predicting price)" in Path("page.html").read_text("utf-8")


def test_mistakes_end_with_status_2(run, new):
    new.drop("mass").write_csv("narrow.csv")
    assert "'mass'" in run("check model narrow.csv", status=2).err
    assert ".html" in run("check model new.csv -o page.txt", status=2).err
    for name, unit in ("train", " g"), ("new", " kg"):
        new.with_columns(pl.col("mass").cast(pl.String) + unit).write_csv(f"{name}.csv")
    run("fit train.csv --model bayes -o model")
    assert "in kg, but the model learned it in g" in run("check model new.csv", status=2).err


@pytest.mark.parametrize("kind", ["auto", "bayes", "knn", "sharded"])
def test_a_file_of_format_1_does_what_it_can(run, kind):
    model = FORMAT_1 / f"{kind}.model"
    table = read_table("harvest.csv", like=load(model))
    table.write_csv("same.csv")
    table.with_columns(pl.col("weight (g)") / 1000, skin=None).write_csv("altered.csv")
    assert run("check --json", model, "same.csv").json["changed"] == []
    result = run("check --json -o page.html", model, "altered.csv", status=1).json
    assert sorted(result["changed"]) == ["skin", "weight (g)"]
    assert result["columns"]["weight (g)"]["findings"] == ["unit"]
    assert any("earlier version" in note for note in result["notes"]) == (kind == "bayes")
    novelty = [
        run("predict --novelty", model, f"{name}.csv").frame["novelty"]
        for name in ("same", "altered")
    ]
    assert novelty[1].median() > novelty[0].median()
