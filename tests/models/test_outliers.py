"""Which values of a numeric target are clipped for fitting."""

import numpy as np
import pytest
from auto_tables import as_rows

from nearbayes.data.examples import Examples
from nearbayes.data.sampling import shuffle_by_content
from nearbayes.data.target import NumericTarget
from nearbayes.models.outliers import target_limits

N_ROWS = 300


def limits(y, codes=None):
    numbers = np.random.default_rng(1).normal(size=len(y))
    examples = Examples(as_rows(numbers, codes), NumericTarget(y))
    order, hashes = shuffle_by_content(examples, 0)
    return target_limits(examples[order], hashes, 0)


@pytest.mark.parametrize("n_typos", [1, 15])
@pytest.mark.parametrize("factor", [1000, -1e300])
def test_typos_are_clipped_to_the_range_of_the_rest(n_typos, factor):
    y = np.random.default_rng(0).uniform(1, 3, N_ROWS)
    y[:n_typos] *= factor
    assert limits(y) == (y[n_typos:].min(), y[n_typos:].max())


@pytest.mark.parametrize(
    "y",
    [
        np.random.default_rng(0).lognormal(0, 1.5, N_ROWS),
        np.r_[np.zeros(N_ROWS), np.arange(100.0, 130)],
        np.r_[np.zeros(N_ROWS), 5, 5000],
        np.array([1.0, 2, 3, 5000]),
        np.ones(N_ROWS),
    ],
    ids=["long tail", "many zeros", "few events", "few rows", "constant"],
)
def test_other_large_values_are_kept(y):
    assert limits(y) == (y.min(), y.max())


def test_a_rare_and_dear_category_is_kept():
    y = np.random.default_rng(0).uniform(1, 3, N_ROWS)
    y[:6] *= 1000
    assert limits(y, np.arange(N_ROWS) < 6) == (y.min(), y.max())
