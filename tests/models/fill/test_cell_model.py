import numpy as np
import polars as pl
import pytest
from oracles import fill as oracle

from nearbayes.data.encoder import fit_encode
from nearbayes.data.examples import Examples
from nearbayes.models.fill import gaussian
from nearbayes.models.fill.errors import hidden_cell_errors
from nearbayes.models.fill.model import CellModel, observed_cells, out_of_fold_cells


def rows_of(**columns):
    return fit_encode(pl.DataFrame(columns))[1]


def shares_of_baseline(rows):
    errors = hidden_cell_errors(rows, lambda values: values, 1)
    return np.array([column.error / column.baseline_error for column in errors])


def test_the_gaussian_agrees_with_a_row_at_a_time():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60, 5)) @ rng.normal(size=(5, 5))
    rows[rng.random(rows.shape) < 0.3] = np.nan
    rows[0] = np.nan
    ridge = gaussian.MIN_RIDGE + gaussian.RIDGE_PER_FEATURE_AND_ROW * 5 / 60
    mean, covariance = oracle.expectation_maximisation(rows, gaussian.N_ROUNDS, ridge)
    fitted = gaussian.JointGaussian.fit(rows)
    np.testing.assert_allclose(fitted.covariance, covariance, atol=1e-9)
    expected = [oracle.conditioned(row, mean, covariance)[0] for row in rows]
    np.testing.assert_allclose(fitted.completed(rows), expected, atol=1e-9)


def test_a_cell_has_no_say_in_its_own_prediction():
    rng = np.random.default_rng(1)
    x = rng.normal(size=100)
    rows = rows_of(x=x, y=x + rng.normal(size=100), sign=np.where(x > 0, "up", "down"))
    model = CellModel.fit(rows, 1)
    everywhere = observed_cells(rows)
    seen = model.predict(rows, everywhere, 1).expected
    for column in range(3):
        blanked = rows.blanked(everywhere & (np.arange(3) == column))
        hidden = model.predict(blanked, everywhere, 1).expected
        np.testing.assert_array_equal(hidden[:, column], seen[:, column])


def test_it_learns_curves_interactions_and_rare_levels():
    rng = np.random.default_rng(2)
    a, b = rng.uniform(-1, 1, (2, 600))
    town = rng.integers(60, size=600)
    rows = rows_of(
        bowl=a**2,
        rent=rng.normal(size=60)[town],
        a=a,
        b=b,
        quadrant=np.where(a * b > 0, "same", "other"),
        town=[f"t{code}" for code in town],
    )
    bowl, rent, _, _, quadrant, _ = shares_of_baseline(rows)
    assert bowl < 0.35
    assert rent < 0.5
    assert quadrant < 0.6


def test_noise_is_reported_as_no_better_than_the_mean():
    rows = fit_encode(np.random.default_rng(3).normal(size=(60, 12)))[1]
    assert 0.99 < shares_of_baseline(rows).mean() < 1.06


def test_columns_that_go_blank_together_are_hidden_together():
    rng = np.random.default_rng(4)
    height = rng.normal(size=300)
    weight = height + rng.normal(size=300) / 10
    apart = np.arange(300) % 5
    for other_blank, low, high in ((0, 0.9, 1.1), (1, 0.3, 0.7)):
        rows = rows_of(
            height=np.where(apart == 0, np.nan, height),
            weight=np.where(apart == other_blank, np.nan, weight),
        )
        assert low < shares_of_baseline(rows)[0] < high


def test_out_of_fold_predictions_single_out_a_contradicted_cell():
    rng = np.random.default_rng(5)
    x = rng.normal(size=200)
    y = x + rng.normal(size=200) / 10
    sign = np.where(x > 0, "up", "down")
    y[x.argmax()] = -1
    sign[x.argsort()[20]] = "up"
    y[7] = np.nan
    cells = out_of_fold_cells(Examples(rows_of(x=x, y=y, sign=sign)), 1)
    assert np.nanargmax(np.abs(y - cells.expected[:, 1]) / cells.spreads[:, 1]) == x.argmax()
    assert cells.probabilities[x.argsort()[20], 2] == pytest.approx(0, abs=0.1)
    assert np.isnan(cells.expected[7, 1])
