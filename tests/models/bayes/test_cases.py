"""Small tables with known answers. Each stands for a fault that some other tool has."""

import csv
import subprocess
import sys

import numpy as np
import pytest
from bayes_tables import MIXED, fit, rows_of
from numpy.testing import assert_allclose

from nearbayes.core.codes import BLANK, UNSEEN
from nearbayes.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")
on_both = pytest.mark.usefixtures("backend")

AABB = [0, 0, 1, 1]
COLD = rows_of(codes=[[0, 0], [0, 1], [1, 2], [1, 2], [0, 3], [1, 3]])
SNEEZING_BUILDER = rows_of(codes=[[0, 2]], levels=COLD.levels)


def predict(numbers, labels, queries, **settings):
    return fit(rows_of(numbers), labels, **settings).responses(rows_of(queries))


@on_both
@pytest.mark.parametrize(
    ("labels", "alpha", "expected"),
    [
        ([0, 1, 2, 0, 0, 2], 1, [12 / 19, 28 / 171, 35 / 171]),
        ([0, 1, 2, 0, 0, 2], 0, [1, 0, 0]),
        ([0, 1, 1, 0, 0, 1], 0, [2 / 3, 1 / 3]),
        ([0, 1, 1, 0, 0, 1], 1, [3 / 5, 2 / 5]),
    ],
)
def test_the_cold_example(labels, alpha, expected):
    assert_allclose(fit(COLD, labels, alpha=alpha).responses(SNEEZING_BUILDER), [expected])


def test_likelihoods_and_distributions_hold_the_cold_example_s_fractions():
    model = fit(COLD, [0, 1, 2, 0, 0, 2])
    joint = np.exp(model.log_prior + model.log_likelihoods(SNEEZING_BUILDER).sum(axis=1))
    assert_allclose(joint, [[3 / 35, 1 / 45, 1 / 36]])
    symptom = model.distributions()[0]
    assert symptom.numerators[:, 0].tolist() == [3, 2, 1]
    assert symptom.denominators.tolist() == [5, 3, 4]


@on_both
@pytest.mark.parametrize("unit", [1, 1e-300, 1e300])
def test_units(unit):
    numbers = np.array([[0.01, 1e6], [0.03, 3e6], [0.07, 1e6], [0.09, 3e6]]) * unit
    assert predict(numbers, AABB, [[0.02 * unit, 2e6 * unit]])[0, 0] == pytest.approx(0.999876605)


@on_both
@pytest.mark.parametrize("family", MIXED)
@pytest.mark.parametrize("constant", [[5, 5, 5, 5], [0.3, 0.3, 0.1 + 0.2, 0.1 + 0.2], [np.nan] * 4])
def test_a_constant_column_adds_nothing(family, constant):
    model = fit(rows_of(np.c_[[1, 3, 7, 9], constant]), AABB, family=("gaussian", family))
    query = rows_of([[8, 100000]])
    assert model.responses(query)[0, 1] == pytest.approx(0.999876605)
    assert not model.log_likelihoods(query)[0, 1].any()
    assert [table.used for table in model.distributions()] == [True, False]


@on_both
@pytest.mark.parametrize("family", MIXED)
def test_classes_with_no_variance(family):
    assert predict([0, 0, 4, 6], AABB, [0, 5], family=family).argmax(axis=1).tolist() == [0, 1]
    assert predict([1, 8, 10], [0, 1, 1], [1, 9], family=family).argmax(axis=1).tolist() == [0, 1]


def test_a_class_with_no_variance_wins_its_own_value_from_a_narrow_one():
    assert predict([5, 5, 4.99, 5.01, 900, 990], [0, 0, 1, 1, 2, 2], [5]).argmax() == 0


@on_both
def test_far_from_every_class():
    assert_allclose(predict([-1, 1, 9, 11], AABB, [60])[0, 0], 3.70696e-120, rtol=1e-5)
    far = [1e9, 1e20, 1e200, 1.7e308]
    assert predict([-1, 1, 9, 11], AABB, far).tolist() == [[0, 1]] * 4
    assert predict([-1, 1, 9, 11], AABB, np.negative(far)).tolist() == [[1, 0]] * 4
    assert predict([-2e-300, 2e-300, 9e-300, 11e-300], AABB, far).tolist() == [[1, 0]] * 4


@on_both
@pytest.mark.parametrize("far", [1e9, 1e300])
def test_a_far_cell_that_says_nothing_does_not_drown_the_others(far):
    numbers = [[1, 0.1], [3, 0.7], [7, 0.7], [9, 0.1]]
    assert predict(numbers, AABB, [[8, far]])[0, 1] == pytest.approx(0.999876605)


@on_both
def test_underflow():
    result = predict(np.tile([[-1], [1], [9], [11]], 400), AABB, np.full((1, 400), 6))
    assert result.tolist() == [[0, 1]]


@on_both
def test_an_unseen_category_is_skipped():
    model = fit(rows_of(codes=[[0, 0], [0, 0], [1, 1], [1, 1], [0, 1]]), [0, 0, 1, 1, 1])
    queries = rows_of(codes=[[UNSEEN, 0], [BLANK, 0]], levels=(2, 2))
    assert_allclose(model.responses(queries)[:, 0], 5 / 7)


@on_both
def test_blanks():
    numbers = [[1, 1], [3, np.nan], [2, 3], [7, 5], [9, 7]]
    assert predict(numbers, [0, 0, 0, 1, 1], [[4, np.nan]])[0, 0] == pytest.approx(0.94002838)


@on_both
@pytest.mark.parametrize(("u", "v", "levels"), [(0, 1, 2), (1, 0, 2), (7, 2, 9)])
def test_smoothing_counts_the_levels_seen(u, v, levels):
    model = fit(rows_of(codes=[u, v, v, v, v], levels=(levels,)), [0, 1, 1, 1, 1])
    result = model.responses(rows_of(codes=[u, v], levels=(levels,)))
    assert_allclose(result[:, 0], [1 / 2, 1 / 11])


@on_both
def test_a_long_column_keeps_its_mean():
    numbers = np.tile(np.float32([2019, 2021]), 100_000)
    assert_allclose(
        fit(rows_of(numbers), [0] * len(numbers)).distributions()[0].means, 2020, rtol=1e-15
    )


@on_both
def test_when_no_class_fits_the_prior_answers():
    model = fit(rows_of([0, 1, 2], [[0, 0], [1, 1], [1, 1]]), [0, 1, 1], alpha=0)
    queries = rows_of([0, 1e300, 1e300], [[0, 1], [0, 1], [0, 0]], (2, 2))
    assert_allclose(model.responses(queries), [[1 / 3, 2 / 3], [1 / 3, 2 / 3], [1, 0]])
    assert model.no_class_fits(queries).tolist() == [True, True, False]


@on_both
@pytest.mark.parametrize("labels", [[0, 1, 1, 1, 1], [1, 0, 0, 0, 0]])
def test_a_tie_goes_to_the_commoner_class_however_it_is_spelled(labels):
    rows = rows_of(codes=[0, 1, 1, 1, 1])
    assert fit(rows, labels).responses(rows[:1]).argmax() == labels[1]
    blank = rows_of(codes=[BLANK], levels=(2,))
    assert fit(rows, labels, priors=(0.5, 0.5)).responses(blank).argmax() == labels[1]


@pytest.mark.parametrize("unit", [1, 0.1, 0.3, 7e5])
def test_rounding_does_not_break_a_tie(unit):
    for labels in (AABB, AABB[::-1]):
        assert predict(np.array([1, 3, 7, 9]) * unit, labels, [5 * unit]).argmax() == 0


@on_both
def test_fifty_thousand_levels():
    rows = rows_of(codes=np.arange(50_000))
    labels = np.arange(50_000) % 2
    assert_allclose(fit(rows, labels).responses(rows)[np.arange(50_000), labels], 2 / 3)


@pytest.mark.parametrize("rare", [0, 1])
def test_bins_keep_a_rare_value_apart(rare):
    model = fit(rows_of([rare] + [1 - rare] * 99), [0] + [1] * 99, family="bins")
    assert model.distributions()[0].edges == pytest.approx([0.5])


@pytest.mark.parametrize("family", ["bins", "kde"])
def test_skew_and_an_outlier_cost_little(family):
    rng = np.random.default_rng(0)
    labels = np.arange(4000) % 2
    logs = rng.normal(size=4000) + 2 * labels
    numbers = np.exp(8 * logs)
    numbers[0] = 1e300
    truth = 1 / (1 + np.exp(2 - 2 * logs))
    assert np.abs(predict(numbers, labels, numbers, family=family)[:, 1] - truth).mean() < 0.04


def test_a_kernel_density_is_near_the_true_one_and_integrates_to_one():
    labels = np.arange(40_000) % 2
    numbers = np.random.default_rng(0).normal(size=len(labels)) + labels
    x = np.linspace(-2000, 2000, 400_001)
    densities = np.exp(
        fit(rows_of(numbers), labels, family="kde").log_likelihoods(rows_of(x))[:, 0]
    )
    truth = np.exp(-0.5 * (x[:, None] - [0, 1]) ** 2) / np.sqrt(2 * np.pi)
    assert_allclose(densities.sum(axis=0) * 0.01, 1, atol=0.005)
    assert (np.abs(densities - truth).sum(axis=0) * 0.01 < 0.1).all()


@on_both
@pytest.mark.parametrize(("name", "alpha"), [("iris", 0), ("penguins", 1), ("house_votes_84", 1)])
def test_posteriors_are_those_of_r(shared_data, name, alpha):
    lines = (shared_data / "tables" / f"{name}.csv").read_text("utf-8").splitlines()
    *columns, labels = np.array(list(csv.reader(lines))[1:]).T
    numbers = []
    codes = []
    for column in columns:
        try:
            numbers.append(np.where(column == "", "nan", column).astype(float))
        except ValueError:
            codes.append(np.unique(column, return_inverse=True)[1] - ("" in column))
    rows = rows_of(*(np.transpose(kind) if kind else None for kind in (numbers, codes)))
    model = fit(rows, np.unique(labels, return_inverse=True)[1], alpha=alpha)
    reference = shared_data / "reference" / f"e1071_{name}_laplace{alpha}.csv"
    expected = np.loadtxt(reference, delimiter=",", skiprows=1)
    assert_allclose(model.responses(rows), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"alpha": -1}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"family": "normal"}, "gaussian, bins, kde"),
        ({"family": ("kde", "kde")}, "2 entries, for 1 number"),
        ({"n_bins": 1}, "n_bins"),
        ({"n_bins": 2.5}, "n_bins"),
        ({"ddof": "1"}, "ddof"),
        ({"priors": (0.5, 0.6)}, "sum of 1"),
        ({"priors": (1.0,)}, "1 entry, for 2 classes"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        fit(rows_of([1, 2, 3, 4]), AABB, **arguments)


def test_a_small_job_does_not_import_numba():
    script = """
import sys, numpy as np
from nearbayes.models.bayes.model import BayesModel
from nearbayes.models.bayes.settings import BayesSettings
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.target import ClassTarget
rows = Rows(np.arange(3000.0).reshape(-1, 3), np.zeros((1000, 1), np.int32), (1,))
settings = BayesSettings(family=("gaussian", "bins", "kde"))
BayesModel.fit(Examples(rows, ClassTarget(np.arange(1000) % 2, 2)), settings).responses(rows)
sys.exit("numba" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
