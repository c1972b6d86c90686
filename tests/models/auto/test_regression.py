"""The ensemble for a numeric target, and the distance that it offers for both tasks."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from auto_tables import as_rows, fit, mixed
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from nearbayes.core.errors import ModelFileError
from nearbayes.core.fields import decode, encode
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Shape
from nearbayes.data.target import NumericTarget
from nearbayes.models.auto.member import MemberInput
from nearbayes.models.auto.regression import AutoRegression
from nearbayes.models.auto.settings import AutoSettings

pytestmark = pytest.mark.slow


def regress(rows, y, **metadata):
    return AutoSettings().fit(Examples(rows, NumericTarget(np.array(y, float)), **metadata), 1)


def rmse(model, rows, y):
    return np.sqrt(np.mean(np.square(model.responses(rows, 1)[:, 0] - y)))


@pytest.fixture(scope="module")
def prices():
    """A model of 100 rows, with 40 new rows and their targets."""
    rows, labels = mixed(140)
    y = 1000 * (5 + labels + np.sin(np.nan_to_num(rows.numbers[:, 0])))
    return regress(rows[:100], y[:100]), rows[100:], y[100:]


def decoded(state, rows):
    dimensions = Shape(rows.numbers.shape[1], rows.levels, 1, task="regress").dimensions()
    return decode(AutoRegression, state, {**dimensions, "settings": AutoSettings()})


def test_kriging_finds_what_depends_on_position():
    """Along a slanting ridge, which no sum of columns and few trees can follow."""
    random = np.random.default_rng(0)
    numbers = random.uniform(-2, 2, size=(400, 4))
    y = np.sin(2 * (numbers[:, 0] + numbers[:, 1]))
    model = regress(as_rows(numbers[:200]), y[:200])
    assert rmse(model, as_rows(numbers[200:]), y[200:]) < 0.1 * y.std()
    sizes = model.column_contributions(as_rows(numbers[200:]), 1)[..., 0].std(axis=0)
    assert sizes[:2].min() > 5 * sizes[2:].max()


def test_spreads_follow_the_noise():
    random = np.random.default_rng(0)
    numbers = random.uniform(size=(240, 1))
    y = 10 * numbers[:, 0] + random.normal(size=240) * np.where(numbers[:, 0] > 0.5, 1, 0.1)
    model = regress(as_rows(numbers), y)
    quiet, noisy, blank = model.predict(as_rows([0.1, 0.9, np.nan]), None, 1).spreads
    assert 0.05 < quiet < 0.25 and 0.6 < noisy < 1.5
    assert blank == pytest.approx(y.std())

    record = model.out_of_bag
    assert_array_equal(record.target.values, y[record.positions])
    assert 0.7 < ((record.responses[:, 0] - y[record.positions]) / record.spreads).std() < 1.4


@pytest.mark.parametrize(("noise", "follows_them"), [(0, True), (1, False)])
def test_identical_rows_count_as_far_as_they_agree(noise, follows_them):
    random = np.random.default_rng(0)
    groups = np.arange(120) // 2
    rows = as_rows(random.normal(size=(60, 2))[groups])
    y = random.normal(size=60)[groups] * (1 - noise) + random.normal(size=120) * noise
    model = regress(rows, y, groups=groups)
    shares = model.breakdown(rows, 1).weights[:, -1]
    assert (shares > 0.95).all() if follows_them else (shares < 0.3).all()
    assert not model.breakdown(as_rows([[0.5, 0.5]]), 1).weights[0, -1]


def test_the_parts_add_up(prices):
    model, rows, _ = prices
    parts = model.breakdown(rows, 1)
    scores = model.scores(rows, 1)
    assert_allclose(model.baseline + parts.by_member.sum(axis=1), scores, rtol=1e-12)
    by_column = model.baseline + parts.by_column.sum(axis=1)
    assert_allclose(by_column, scores, rtol=1e-12)
    assert_allclose(model.column_contributions(rows, 1), parts.by_column)
    for neighbors in parts.similar_rows:
        assert [row.target for row in neighbors] == [model.examples.y[row.row] for row in neighbors]
        assert np.all(np.diff([row.distance for row in neighbors]) >= 0)


def test_saving_and_the_backend_change_no_bit(prices, backend):
    model, rows, _ = prices
    expected = model.predict(rows, None, 1)
    for restored in decoded(encode(model), rows), pickle.loads(pickle.dumps(model)):
        predictions = restored.predict(rows, None, 1)
        assert_array_equal(predictions.responses, expected.responses)
        assert_array_equal(predictions.spreads, expected.spreads)


@pytest.mark.parametrize(
    "damage",
    [
        lambda member: member.update(projection=member["projection"][1:]),
        lambda member: member.update(projection=member["projection"][:, :0]),
        lambda member: member.update(noise=0.0),
        lambda member: member["ridge"].update(degree=2),
    ],
)
def test_a_damaged_member_is_refused(prices, damage):
    model, rows, _ = prices
    state = copy.deepcopy(encode(model))
    damage(next(member for member in state["members"] if member["kind"] == "kriging"))
    with pytest.raises(ModelFileError):
        decoded(state, rows)


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_the_row_distance(prices, task):
    model, queries, _ = prices
    rows = model.examples.rows
    if task == "classify":
        model = fit(rows, mixed(140)[1][:100])
    distance = model.row_distance
    member = distance.member

    def embedded(rows):
        values, _, matrix = member.linear_map(MemberInput.of(model.features, rows))
        return values @ matrix

    expected = cdist(
        embedded(queries), embedded(rows), "cityblock" if member.manhattan else "euclidean"
    )
    distances, positions = distance.nearest(queries, 3, 1)
    assert_allclose(distances, np.sort(expected)[:, :3], atol=2e-3)
    assert_allclose(np.take_along_axis(expected, positions, axis=1), distances, atol=2e-3)

    complete = np.flatnonzero(~rows.blanks().any(axis=1))[:1]
    moved = replace(rows[complete], numbers=rows.numbers[complete] + [0.5, 0, 0, 0])
    costs = distance.column_costs(moved, complete[None])[0, 0]
    assert costs[0] > 0 and not costs[1:].any()
