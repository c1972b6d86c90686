"""Format 2 had one cutoff for prediction sets, and a scorecard's in-sample error rate.

Both models were fitted to `table(0, 400)`. Never rewrite them.
"""

import numpy as np
from locations import SAVED

import nearbayes

FOLDER = SAVED / "rules-of-format-2"


def table(seed, rows):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 6)).round(2)
    flipped = random.random(rows) < 0.04
    return X, np.where((X[:, 0] * X[:, 1] > 0.3) != flipped, "yes", "no")


def test_one_cutoff_gives_the_sets_that_it_gave(tmp_path):
    both = [3, 4, 5, 6, 7, 8, 9, 10, 13, 14, 16, 17, 20, 27, 28, 29]
    expected = ["no;yes" if row in both else "no" for row in range(30)]
    nearbayes.load(FOLDER / "sets.model").save(tmp_path / "again.model")
    for path in FOLDER / "sets.model", tmp_path / "again.model":
        found = nearbayes.load(path).assess(table(100, 30)[0])
        assert found["prediction_set"].to_list() == expected


def test_an_in_sample_error_rate_raises_only_a_real_alarm():
    model = nearbayes.load(FOLDER / "scorecard.model")
    X, y = table(100, 1500)
    unchanged = model.check(X, y).to_dict()
    assert "The error rate rose" not in unchanged["verdict"]
    assert "not measured on held-out rows" in unchanged["notes"][0]
    assert "The error rate rose" in model.check(X, y[::-1]).to_dict()["verdict"]
