"""One machine, no Dask: a table that streams gives what it would in memory."""

import gzip
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scale_tables import assert_same_model, mixed, rounded, write_parts

from nearbayes.core.runner import Runner
from nearbayes.data.design import Design
from nearbayes.data.summary import column
from nearbayes.io.formats import delimited
from nearbayes.io.inputs import InputFiles
from nearbayes.io.options import ReadOptions
from nearbayes.io.scan import TableScan
from nearbayes.pipeline import audit, resources
from nearbayes.pipeline.dataset import Dataset

pytestmark = pytest.mark.slow


@pytest.fixture
def streamed(run, monkeypatch):
    """Run a command on small batches, and fail if it reads a table whole."""

    def streamed(command, status=0):
        with monkeypatch.context() as patch:
            patch.setattr(resources, "STREAMED_CELLS", 0)
            patch.setattr(delimited, "BATCH_CHARACTERS", 4000)
            patch.delattr(TableScan, "read_all")
            return run(command, status)

    return streamed


@pytest.mark.parametrize("family", ["gaussian", "bins", "kde"])
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_fit_finds_late_classes_and_levels(run, streamed, family, form):
    write_parts(mixed(600), Path("parts"), [30, 30, 400, 540], form)
    whole = run(f"fit parts --family {family} -o whole.nb")
    parts = streamed(f"fit parts --family {family} -o parts.nb")
    assert_same_model(run, "whole.nb", "parts.nb")
    assert "'id'" in parts.err and "'site'" in parts.err
    assert parts.notices[1:] == whole.notices[1:]  # The first is on the rows with no label.


@pytest.mark.parametrize(
    "split",
    [
        "",
        "--folds 3 --no-shuffle",
        "--holdout 0.2 --seed 3",
        "--holdout 0.1 --no-shuffle",
        "--test test.csv",
    ],
)
def test_evaluate_gives_the_same_scores(run, streamed, split):
    mixed(600).write_csv("rows.csv")
    mixed(200, 5).with_columns(pl.col("label").replace("b", "new")).write_csv("test.csv")
    command = f"evaluate rows.csv --family bins --json {split}"
    whole = run(command)
    parts = streamed(command)
    assert parts.json == rounded(whole.json)
    assert [n for n in parts.notices if "lack" in n] == [n for n in whole.notices if "lack" in n]


def test_each_fold_audits_its_own_rows(run, streamed):
    # In the fold that tests its only other value, the column is a constant and nothing is left.
    pl.DataFrame({"a": ["x"] * 19 + ["y"], "label": ["p", "q"] * 10}).write_csv("rows.csv")
    command = "evaluate rows.csv --model bayes --json"
    assert streamed(command).json == rounded(run(command).json)


def test_the_audit_holds_when_values_and_rows_are_sampled(run, streamed, monkeypatch):
    monkeypatch.setattr(column, "MAX_VALUES", 2000)
    monkeypatch.setattr(audit, "SAMPLE_CELLS", 5000)
    rng = np.random.default_rng(0)
    rows = 6000
    label = rng.integers(2, size=rows)
    table = {
        "n": rng.permutation(rows) + 7,
        "order_id": [f"k{n}" for n in range(rows)],
        "cents": rng.integers(10**7, size=rows),
        "town": [f"t{n}" for n in rng.integers(3000, size=rows)],
        "leak": label + rng.random(rows) / 2,
        "label": label,
    }
    pl.DataFrame(table).write_csv("rows.csv")
    whole = run("fit rows.csv --model bayes -o whole.nb")
    assert streamed("fit rows.csv --model bayes -o parts.nb").notices == whole.notices
    assert "'n', 'order_id'" in whole.err and "'leak' gives" in whole.err
    assert run("show parts.nb --json").json == rounded(run("show whole.nb --json").json)


def test_stray_words_are_told_once(streamed):
    Path("rows.csv").write_text("a,label\n" + "1.5,p\n2.5,q\n" * 900 + "oops,p\n")
    notices = streamed("fit rows.csv --family kde -o m.nb").notices
    assert len([notice for notice in notices if "'oops'" in notice and "line 1802" in notice]) == 1


@pytest.mark.parametrize(
    ("labels", "problem"),
    [
        (["p"] * 30, "only one class"),
        ([""] * 30, "No row has a label"),
        (np.arange(30) / 7, "the target is a number"),
    ],
)
def test_bad_labels_are_refused(streamed, labels, problem):
    Path("rows.csv").write_text("a,y\n" + "".join(f"{n % 4}.5,{y}\n" for n, y in enumerate(labels)))
    assert problem in streamed("fit rows.csv --model bayes -o m.nb", status=2).err
    assert not Path("m.nb").exists()


@pytest.mark.parametrize("command", ["fit -o m.nb", "fit -k 3 -o m.nb", "evaluate"])
def test_what_cannot_fit_in_memory_is_refused_unread(run, monkeypatch, command):
    mixed(600).write_csv("rows.csv")
    monkeypatch.setattr(resources, "memory_limit", lambda: 10_000)
    run("fit rows.csv --model bayes -o m.nb")
    monkeypatch.delattr(TableScan, "_first_pass")
    refusal = run(f"{command} rows.csv", status=2).err
    assert re.search(r"about 3,\d+ cells.* GB.*--model bayes.*--workers", refusal)


@pytest.mark.parametrize("form", ["csv", "tsv", "spaces", "gz", "parquet", "jsonl", "folder"])
def test_a_table_is_sized_from_its_start(tmp_path, form):
    frame = mixed(80_000).drop("id").fill_null(strategy="backward")
    path = tmp_path / "table"
    if form == "folder":
        write_parts(frame, path, [10_000, 50_000])
    elif form == "gz":
        path.write_bytes(gzip.compress(frame.write_csv().encode(), 1))
    elif form in ("parquet", "jsonl"):
        (frame.write_parquet if form == "parquet" else frame.write_ndjson)(path)
    else:
        frame.write_csv(path, separator={"csv": ",", "tsv": "\t", "spaces": " "}[form])
    assert InputFiles(path).estimated_cells == pytest.approx(80_000 * 5, rel=0.05)


def long_texts(rows):
    rng = np.random.default_rng(0)
    words = rng.choice(["some", "words", "are", "longer", "than", "others"], (rows, 40))
    return pl.DataFrame({"message": [" ".join(line) for line in words], "label": words[:, 0]})


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_long_texts_count_by_their_bytes_and_long_numbers_do_not(tmp_path, form):
    numbers = pl.DataFrame(np.random.default_rng(0).normal(size=(2000, 2)) / 1e9)
    for name, frame in (("texts", long_texts(2000)), ("numbers", numbers)):
        getattr(frame, f"write_{form}")(tmp_path / name)
    assert InputFiles(tmp_path / "texts").size_in_cells == pytest.approx(2000 * 230 / 4, rel=0.3)
    assert InputFiles(tmp_path / "numbers").size_in_cells == pytest.approx(2000 * 2, rel=0.05)


def test_the_audit_keeps_a_bounded_share_of_long_texts_however_they_come(run, monkeypatch):
    for module in (column, audit):
        monkeypatch.setattr(module, "MAX_LONG_BYTES", 40_000)
    long_texts(2000).write_csv("rows.csv")
    found = []
    for size in (20_000, 150_000):
        monkeypatch.setattr(delimited, "BATCH_CHARACTERS", size)
        findings = audit.StreamSummary.of(
            Dataset.of_scan(TableScan("rows.csv", ReadOptions()), Design(), Runner())
        )
        profile = findings.columns["message"]
        found.append((findings.sample.items.rows(), sorted(profile.levels)))
        assert profile.n_distinct == pytest.approx(2000, rel=0.25)
    assert found[0] == found[1] and all(100 < len(kept) < 220 for kept in found[0])
