"""Files saved by earlier releases still open and give the answers that they gave then.

They were fitted on the examples. Never rewrite one: a new format gets a new folder.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from locations import SAVED
from polars.testing import assert_frame_equal

import nearbayes
from nearbayes.cli import main
from nearbayes.pipeline.storage import archive

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

NEW_ROWS = SAVED / "new_rows.csv"
MODELS = sorted(SAVED.glob("format-*/*.model"))
each_model = pytest.mark.parametrize("path", MODELS, ids=lambda p: f"{p.parent.name}-{p.stem}")


def test_every_format_has_a_file_of_each_kind():
    assert {(path.parent.name, path.stem) for path in MODELS} == {
        (f"format-{version}", kind)
        for version in range(1, archive.FORMAT + 1)
        for kind in ("auto", "bayes", "knn", "sharded")
    } | {(f"format-{version}", "scorecard") for version in range(2, archive.FORMAT + 1)}


def assert_same_answers(model, path, output, rows=NEW_ROWS):
    assert main(["predict", str(model), str(rows), "--probabilities", "-o", str(output)]) == 0
    expected = pl.read_csv(path.with_suffix(".csv"))
    assert_frame_equal(pl.read_csv(output), expected, rel_tol=1e-6, abs_tol=1e-9)


@each_model
def test_it_gives_the_same_answers_and_flags(path, tmp_path, backend):
    assert_same_answers(path, path, tmp_path / "answers.csv")


@pytest.mark.parametrize("kind", ["auto", "bayes", "knn", "scorecard"])
def test_a_model_of_text_does_too(kind, tmp_path, backend):
    path = SAVED / "text-of-format-2" / f"{kind}.model"
    assert_same_answers(path, path, tmp_path / "answers.csv", path.with_name("new_rows.csv"))


@each_model
def test_it_can_be_loaded_and_saved_again(path, tmp_path):
    nearbayes.load(path).save(tmp_path / "again.model")
    assert_same_answers(tmp_path / "again.model", path, tmp_path / "answers.csv")


@each_model
def test_it_can_be_shown_and_explained(path, capsys):
    assert main(["show", str(path)]) == 0
    assert "weight (g)" in capsys.readouterr().out
    if path.stem != "sharded":
        assert main(["explain", str(path), str(NEW_ROWS), "--row", "1"]) == 0
        assert "Prediction: apple" in capsys.readouterr().out


@pytest.mark.parametrize("path", sorted(SAVED.glob("format-*/bayes.model")))
def test_naive_bayes_keeps_its_arguments_and_goes_on_learning(path):
    model = nearbayes.load(path)
    assert (model.alpha, model.family) == (0.5, {"width (cm)": "bins", "weight (g)": "kde"})
    row = [[7.0, 170, 0.13, "green"]]
    before = model.predict_proba(row)[0, 1]
    assert model.partial_fit(row * 20, ["pear"] * 20).predict_proba(row)[0, 1] > before


@pytest.mark.parametrize("path", sorted(SAVED.glob("format-*/auto.model")))
def test_todays_constants_have_no_say_in_a_saved_model(path, tmp_path):
    """Run on a copy of the package in which they have all changed."""
    package = shutil.copytree(Path(nearbayes.__file__).parent, tmp_path / "nearbayes")
    names = "N_NEIGHBORS|PRIOR_VOTES|RANK_BINS|DEGREES_OF_FREEDOM|MAX_FEATURES"
    changed = 0
    for file in package.glob("models/auto/*.py"):
        text, count = re.subn(rf"(?m)^({names}) = .*", r"\1 = 2", file.read_text("utf-8"))
        changed += file.write_text(text, "utf-8") and count
    assert changed == 5
    command = [sys.executable, "-m", "nearbayes", "predict", path, NEW_ROWS, "--probabilities"]
    subprocess.run([*command, "-o", "answers.csv"], cwd=tmp_path, check=True)
    found = pl.read_csv(tmp_path / "answers.csv")
    expected = pl.read_csv(path.with_suffix(".csv"))
    assert_frame_equal(found, expected, rel_tol=1e-6, abs_tol=1e-9)


def test_a_pandas_mask_of_format_1_comes_back_as_a_mask():
    assert nearbayes.load(SAVED / "mask-of-format-1.model").categorical == [True, False]
