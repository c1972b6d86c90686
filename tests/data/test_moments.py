"""The one-pass sums, in NumPy and in the kernel, against the careful way."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nearbayes import kernels
from nearbayes.data.summary import moments
from nearbayes.data.summary.moments import LabelledCells, Moments


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("blanks", [0, 0.3])
def test_both_engines_give_the_same_bits(monkeypatch, weighted, blanks):
    rng = np.random.default_rng(0)
    rows = 9000
    cells = rng.normal(size=(rows, 11)) * [1, 1, 1e-200, 1e200, 0, 1, 1, 1, 1, 1, 1e307]
    cells[:, 1] += 1e15
    cells[0, 5] = 1e9
    cells[rng.random(cells.shape) < blanks] = np.nan
    labels = rng.choice([0, 1, 3, 300], rows).astype(np.int32)
    cells[labels == 3, 6] = np.nan
    labelled = LabelledCells(cells, labels, rng.random(rows) * weighted + 1, 301)
    result = []
    for seconds in (math.inf, 0):
        monkeypatch.setattr(kernels, "LOADING_SECONDS", seconds)
        result.append(Moments.of(labelled, 1))
    assert np.array(result[0].arrays).tobytes() == np.array(result[1].arrays).tobytes()
    monkeypatch.setattr(moments, "MAX_EXACT_CELLS", math.inf)
    careful = Moments.of(labelled, 1)
    for name in ("count", "mean", "std", "low", "high"):
        assert_allclose(getattr(result[0], name), getattr(careful, name), rtol=1e-9)
