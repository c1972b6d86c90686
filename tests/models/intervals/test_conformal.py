"""The intervals, fitted to made-up residuals whose true distribution is known."""

from dataclasses import replace

import numpy as np
import pytest

from nearbayes.core.codes import UNSEEN
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.target import NumericTarget
from nearbayes.models.intervals.calibration import fit_intervals
from nearbayes.models.out_of_fold import OutOfFold
from nearbayes.models.protocol import Predictions

NEW_ROWS = 10_000


class Table:
    """Three numbers and a category. The prediction is ten times the first number, plus 1."""

    def __init__(self, n_rows, seed, draw):
        random = np.random.default_rng(seed)
        self.numbers = random.uniform(size=(n_rows, 3))
        self.codes = random.integers(3, size=(n_rows, 1), dtype=np.int32)
        self.spreads = random.uniform(0.1, 2, n_rows)
        self.predictions = 10 * self.numbers[:, 0] + 1
        self.y = draw(self, random, random.normal(size=n_rows))

    @property
    def rows(self):
        return Rows(self.numbers, self.codes, (3,))

    def record(self, **metadata):
        examples = Examples(self.rows, NumericTarget(self.y), **metadata)
        record = OutOfFold.of_responses(examples, self.predictions[:, None])
        return replace(record, spreads=self.spreads)

    def fit(self, **metadata):
        return fit_intervals(self.record(**metadata), nonnegative=self.y.min() >= 0)

    def bounds(self, intervals, coverage=0.9):
        output = Predictions(self.predictions[:, None], spreads=self.spreads)
        return intervals.bounds(self.rows, output, coverage)

    def held(self, intervals, coverage=0.9):
        lower, upper = self.bounds(intervals, coverage).T
        return (lower <= self.y) & (self.y <= upper)


def even(table, random, noise):
    return table.predictions + noise


def skewed(table, random, noise):
    return table.predictions * np.exp(0.6 * noise - 0.18)


def by_number(table, random, noise):
    return table.predictions + noise * (0.1 + 2 * table.numbers[:, 1])


def by_level(table, random, noise):
    return table.predictions + noise * np.array([0.2, 1, 3])[table.codes[:, 0]]


def by_spread(table, random, noise):
    return table.predictions + noise * table.spreads


def mostly_exact(table, random, noise):
    return table.predictions + noise * (table.predictions > 9.5)


def mostly_zero(table, random, noise):
    is_claim = random.random(len(noise)) < table.predictions / 30
    return is_claim * 30 * random.exponential(size=len(noise))


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (even, lambda table: table.predictions),
        (skewed, lambda table: table.predictions),
        (mostly_zero, lambda table: table.predictions),
        (by_number, lambda table: table.numbers[:, 1]),
        (by_level, lambda table: table.codes[:, 0]),
        (by_spread, lambda table: table.spreads),
    ],
)
def test_they_hold_for_easy_rows_as_for_hard_ones(draw, cause):
    new = Table(NEW_ROWS, 1, draw)
    held = new.held(Table(3000, 0, draw).fit())
    assert 0.88 < held.mean() < 0.925
    for fifth in np.array_split(np.argsort(cause(new), kind="stable"), 5):
        assert 0.85 < held[fifth].mean() < 0.96


def test_exact_predictions_do_not_make_up_for_the_others():
    new = Table(NEW_ROWS, 1, mostly_exact)
    held = new.held(Table(3000, 0, mostly_exact).fit())
    assert held[new.predictions > 9].mean() > 0.85


@pytest.mark.parametrize("coverage", [0.5, 0.8, 0.95, 0.99])
def test_one_fit_serves_every_coverage(coverage):
    new = Table(NEW_ROWS, 1, skewed)
    intervals = Table(3000, 0, skewed).fit()
    error = np.sqrt(coverage * (1 - coverage) / 3000)
    assert new.held(intervals, coverage).mean() == pytest.approx(coverage, abs=3.5 * error)
    narrower = new.bounds(intervals, coverage - 0.02)
    assert (np.diff(narrower) < np.diff(new.bounds(intervals, coverage))).all()


def test_few_rows_are_covered_on_average():
    new = Table(1000, 1, by_number)
    shares = [new.held(Table(25, seed, by_number).fit()).mean() for seed in range(2, 42)]
    assert 0.89 < np.mean(shares) < 0.97


def test_they_are_as_narrow_as_the_noise_allows():
    new = Table(NEW_ROWS, 1, by_level)
    widths = np.diff(new.bounds(Table(3000, 0, by_level).fit()))[:, 0]
    means = [widths[new.codes[:, 0] == level].mean() for level in range(3)]
    np.testing.assert_allclose(means, 2 * 1.645 * np.array([0.2, 1, 3]), rtol=0.12)


def test_they_lean_to_the_long_tail_and_stop_at_zero():
    new = Table(NEW_ROWS, 1, mostly_zero)
    lower, upper = new.bounds(Table(3000, 0, mostly_zero).fit()).T
    assert lower.min() == 0 and (lower <= new.predictions).all()
    assert np.mean(upper - new.predictions) > 1.4 * np.mean(new.predictions - lower)


def test_columns_that_say_nothing_change_no_width():
    intervals = Table(1000, 0, even).fit()
    assert not any(effect.values[2:].any() for effect in intervals.effects)


def test_an_unknown_cell_widens_them_by_what_its_column_told():
    intervals = Table(1000, 0, even).fit()
    new = Table(50, 1, even)
    usual = np.diff(new.bounds(intervals))
    new.numbers[:, 1] = np.nan
    new.codes[:] = UNSEEN
    np.testing.assert_array_equal(np.diff(new.bounds(intervals)), usual)
    new.numbers[:, 0] = np.nan
    assert (np.diff(new.bounds(intervals)) > 2.5 * usual).all()


def test_heavy_rows_decide_the_width():
    table = Table(2000, 0, even)
    is_noisy = np.arange(2000) % 2 == 0
    table.y = np.where(is_noisy, 10 * (table.y - table.predictions) + table.predictions, table.y)
    widths = [
        np.diff(table.bounds(table.fit(weights=np.where(is_noisy, weight, 1)))).mean()
        for weight in (1e-3, 1e3)
    ]
    np.testing.assert_allclose(widths, [3.29, 32.9], rtol=0.12)


def test_a_group_counts_once():
    table = Table(600, 0, even)
    assert table.fit().highest_coverage == 600 / 601
    assert table.fit(groups=np.arange(600) % 4).highest_coverage == 4 / 5


@pytest.mark.parametrize("unit", [1e-200, 0.37, 1e90])
def test_the_unit_and_the_order_of_the_rows_change_nothing(unit):
    table = Table(400, 0, by_number)
    table.predictions = table.predictions.round()
    table.y = table.y.round()
    expected = table.bounds(table.fit())
    for name in ("numbers", "codes", "spreads", "predictions", "y"):
        setattr(table, name, getattr(table, name)[::-1].copy())
    for name in ("spreads", "predictions", "y"):
        setattr(table, name, getattr(table, name) * unit)
    np.testing.assert_allclose(table.bounds(table.fit())[::-1] / unit, expected, rtol=1e-9)


def test_no_side_is_wider_than_the_target_ever_ranged():
    for seed in range(10):
        table = Table(40, seed, lambda table, random, noise: (noise > 1.3) * 6.0)
        table.predictions = table.spreads = 2.0 * (table.numbers[:, 0] > 0.85)
        assert np.abs(table.bounds(table.fit(), 0.99) - table.predictions[:, None]).max() < 6.001
