"""What a model file, an export, a report and `inspect` give away about the people in a table."""

import pickle
import random
from pathlib import Path

import polars as pl
import pytest

import nearbayes
from nearbayes.core.errors import NearbayesWarning
from nearbayes.pipeline import resources


@pytest.fixture
def secrets(run):
    """Write people.csv, in which everyone has two rows, and return what identifies them."""
    r = random.Random(0)
    rows = []
    for person in range(60):
        status = r.choice(["ill", "well"])
        words = ["fever", "rash", "tired"] if status == "ill" else ["fine", "annual", "tired"]
        shared = {
            "contact": f"person{person}@example.org",
            "mobile": f"139{r.randrange(10**7, 10**8)}",
            "ward": f"ward-{r.choice(['amber', 'jade', 'slate'])}",
        }
        for _ in range(2):
            note = f"{shared['mobile']} {' '.join(r.choices(words, k=6))} {shared['contact']}"
            label = status if r.random() < 0.8 else r.choice(["ill", "well"])
            row = {"note": note, "pulse": r.gauss(70, 9), "status": label}
            rows.append(shared | {"badge": f"B-{r.randrange(10**5, 10**6)}"} | row)
    table = pl.DataFrame(rows)
    table.write_csv("people.csv")
    return [*table["contact"].str.strip_suffix("@example.org"), *table["mobile"], *table["badge"]]


def found_in(held, secrets):
    held = held if isinstance(held, bytes) else held.encode()
    return [secret for secret in secrets if secret.encode() in held]


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("kind", ["bayes", "scorecard"])
def test_a_model_that_keeps_no_rows_holds_no_identifier(run, secrets, kind, streams, monkeypatch):
    if streams:
        monkeypatch.setattr(resources, "STREAMED_CELLS", 0)
    assert "training rows" not in run(f"fit people.csv --model {kind} -o m").out
    model = nearbayes.load("m")
    assert set(model.left_out_) == {"contact", "mobile", "badge"}
    for held in Path("m").read_bytes(), pickle.dumps(model), run("show m --json").out:
        assert not found_in(held, secrets)


@pytest.mark.parametrize("ending", ["sql", "onnx", "html"])
@pytest.mark.parametrize("kind", ["bayes", "scorecard"])
def test_an_export_holds_no_identifier(run, secrets, kind, ending):
    run(f"fit people.csv --model {kind} --ignore note -o m")
    run(f"export m -o out.{ending}")
    assert not found_in(Path(f"out.{ending}").read_bytes(), secrets)


@pytest.mark.parametrize("kind", ["knn", "auto"])
def test_saving_says_that_the_file_holds_the_rows(run, kind):
    assert "m holds the training rows" in run(f"fit iris.csv --model {kind} -o m").out
    with pytest.warns(NearbayesWarning, match="again holds the training rows"):
        nearbayes.load("m").save("again")


@pytest.mark.parametrize("options", ["--model knn --ignore ward", "--model bayes --group ward"])
def test_a_report_shows_no_value_of_a_column_that_is_withheld(run, secrets, options):
    run(f"report people.csv -o page.html --folds 3 {options}")
    page = Path("page.html").read_text(encoding="utf-8")
    assert not found_in(page, [*secrets, "ward-"])
    assert "&lt;number&gt;" in page


@pytest.mark.parametrize("form", ["", "--json"])
def test_inspect_shows_an_identifier_only_if_it_is_used(run, secrets, form):
    assert not found_in(run(f"inspect people.csv --ignore ward {form}").out, [*secrets, "ward-"])
    assert "B-" in run(f"inspect people.csv --use badge {form}").out
