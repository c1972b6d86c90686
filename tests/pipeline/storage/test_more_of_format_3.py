"""Regressors, a small scorecard and an imputer of format 3 give the answers that they gave.

They were fitted to the first rows of the examples. Never rewrite them.
"""

import polars as pl
import pytest
from locations import SAVED
from polars.testing import assert_frame_equal

import nearbayes
from nearbayes.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

FOLDER = SAVED / "more-of-format-3"


@pytest.mark.parametrize(
    ("name", "rows", "options"),
    [
        ("knn", "new_houses.csv", []),
        ("scorecard", "new_houses.csv", []),
        ("auto", "new_houses.csv", []),
        ("card", "new_loans.csv", ["--reasons", "2"]),
    ],
)
def test_a_model_keeps_its_answers_even_if_saved_again(name, rows, options, tmp_path):
    nearbayes.load(FOLDER / f"{name}.model").save(tmp_path / "again.model")
    expected = pl.read_csv(FOLDER / f"{name}.csv")
    output = tmp_path / "answers.csv"
    for path in FOLDER / f"{name}.model", tmp_path / "again.model":
        assert main(["predict", str(path), str(FOLDER / rows), *options, "-o", str(output)]) == 0
        assert_frame_equal(pl.read_csv(output), expected, rel_tol=1e-6)


def test_an_imputer_fills_as_it_did():
    filled = nearbayes.load(FOLDER / "imputer.model").transform(pl.read_csv(FOLDER / "blanks.csv"))
    assert_frame_equal(filled, pl.read_csv(FOLDER / "imputer.csv"), check_dtypes=False)
