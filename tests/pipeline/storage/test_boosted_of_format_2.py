"""Scorecards of format 2, alone and in auto, keep their answers for blanks and rare levels."""

import pandas as pd
import pytest
from locations import SAVED
from numpy.testing import assert_allclose

from nearbayes import load

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

FOLDER = SAVED / "boosted-of-format-2"


@pytest.mark.parametrize("kind", ["scorecard", "auto"])
def test_it_keeps_its_answers_even_if_saved_again(kind, tmp_path):
    answers = pd.read_csv(FOLDER / "answers.csv")
    load(FOLDER / f"{kind}.model").save(tmp_path / "again")
    for path in (FOLDER / f"{kind}.model", tmp_path / "again"):
        found = load(path).predict_proba(answers[["a", "b", "kind"]])
        assert_allclose(found[:, 1], answers[kind], rtol=0, atol=1e-12)
