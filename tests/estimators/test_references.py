"""Published results: R's posteriors, and the digits of *Machine Learning in Action*."""

import zipfile
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from nearbayes import KNNClassifier, NaiveBayesClassifier


@pytest.mark.parametrize(("name", "alpha"), [("iris", 0), ("penguins", 1), ("house_votes_84", 1)])
def test_posteriors_match_e1071(shared_data, backend, name, alpha):
    table = pd.read_csv(shared_data / "tables" / f"{name}.csv")
    expected = pd.read_csv(shared_data / "reference" / f"e1071_{name}_laplace{alpha}.csv")
    model = NaiveBayesClassifier(alpha=alpha).fit(table.iloc[:, :-1], table.iloc[:, -1])
    assert_allclose(model.predict_proba(table), expected[model.classes_], rtol=0, atol=1e-9)


def bitmaps(archive, folder):
    names = [n for n in archive.namelist() if folder in n and n.endswith(".txt")]
    pixels = [np.frombuffer(b"".join(archive.read(n).split()), np.uint8) - ord("0") for n in names]
    return np.array(pixels), np.array([int(PurePosixPath(n).name[0]) for n in names])


@pytest.mark.parametrize("seed", [0, 1])
def test_the_books_digits_have_ten_errors_in_any_row_order(shared_data, seed):
    with zipfile.ZipFile(shared_data / "book" / "digits.zip") as archive:
        (rows, labels) = bitmaps(archive, "training")
        (queries, truth) = bitmaps(archive, "test")
    order = np.random.default_rng(seed).permutation(len(rows))
    predictions = KNNClassifier(3).fit(rows[order], labels[order]).predict(queries)
    assert (len(truth), np.count_nonzero(predictions != truth)) == (946, 10)
