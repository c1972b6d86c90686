"""A regressor's intervals, from the estimators and through a model file."""

import pickle

import numpy as np
import pandas as pd
import pytest
from locations import EXAMPLES

import nearbayes
from nearbayes import InputError, KNNRegressor, NearbayesWarning, ScorecardRegressor
from nearbayes.core.errors import ModelFileError
from nearbayes.pipeline.storage import archive

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

HOUSES = pd.read_csv(EXAMPLES / "houses.csv").drop(columns="listing")
PRICES = HOUSES.pop("price")
X, y = HOUSES[:500], PRICES[:500]
NEW, TRUTH = HOUSES[500:], PRICES[500:]


@pytest.fixture(scope="module", params=[KNNRegressor, ScorecardRegressor])
def model(request):
    return request.param(coverage=0.8).fit(X, y)


def test_they_hold_the_prediction_and_the_truth(model):
    table = model.assess(NEW)
    assert list(table) == ["prediction", "lower", "upper", "flags"]
    np.testing.assert_array_equal(table[["lower", "upper"]], model.predict_interval(NEW))
    np.testing.assert_array_equal(table["prediction"], model.predict(NEW))
    assert table["prediction"].between(table["lower"], table["upper"]).all()
    assert 0.75 < TRUTH.between(table["lower"], table["upper"]).mean() < 0.88
    lower, upper = model.predict_interval(NEW, coverage=0.95).T
    assert TRUTH.between(lower, upper).mean() > 0.92


def test_a_pickle_and_a_file_keep_them(model, tmp_path):
    model.save(tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), nearbayes.load(tmp_path / "model")):
        np.testing.assert_array_equal(copy.predict_interval(NEW), model.predict_interval(NEW))


def test_knn_fits_them_only_when_asked_and_a_pickle_keeps_its_groups():
    def fitted():
        return KNNRegressor().fit(X, y, groups=np.arange(len(X)) // 10)

    model = fitted()
    model.predict(NEW)
    assert model._fitted().intervals.known is None
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_interval(NEW), fitted().predict_interval(NEW))


@pytest.mark.parametrize("kind", [KNNRegressor, ScorecardRegressor])
def test_with_groups_they_hold_for_new_subjects(kind):
    random = np.random.default_rng(0)
    subjects = np.repeat(np.arange(300), 6)
    traits = random.normal(size=(300, 2))[subjects]
    amounts = random.normal(size=300)[subjects] + 0.05 * random.normal(size=1800)
    model = kind().fit(traits[:600], amounts[:600], groups=subjects[:600])
    lower, upper = model.predict_interval(traits[600:]).T
    assert np.mean((lower <= amounts[600:]) & (amounts[600:] <= upper)) > 0.82


def test_a_scorecard_keeps_no_cell_for_them():
    model = ScorecardRegressor().fit(X.assign(km_to_centre=X["km_to_centre"] + 1 / 7), y)
    cells = (X["km_to_centre"] + 1 / 7).unique()
    kept = pickle.dumps(model)
    assert sum(cell.tobytes() in kept for cell in cells) < len(cells) / 2


@pytest.mark.parametrize("kind", [KNNRegressor, ScorecardRegressor])
def test_a_constant_target_has_no_width(kind):
    model = kind().fit(X[:30], np.full(30, 0.1))
    np.testing.assert_allclose(model.predict_interval(NEW[:5]), 0.1, rtol=1e-12)


@pytest.mark.parametrize(("n_rows", "groups"), [(2, None), (6, None), (30, np.zeros(30))])
def test_too_few_rows_get_an_interval_and_a_warning(n_rows, groups):
    with pytest.warns(NearbayesWarning, match="less often than 90.0%"):
        model = ScorecardRegressor().fit(X[:n_rows], y[:n_rows], groups=groups)
    lower, upper = model.predict_interval(NEW[:5]).T
    assert (lower >= 0).all() and (lower < upper).all() and np.isfinite(upper).all()


@pytest.mark.parametrize("coverage", [0, 1, 90, "high"])
def test_a_coverage_is_a_share(coverage):
    with pytest.raises(InputError, match="between 0 and 1"):
        KNNRegressor(coverage=coverage).fit(X, y)
    with pytest.raises(InputError, match="between 0 and 1"):
        KNNRegressor().fit(X, y).predict_interval(NEW, coverage=coverage)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda state: state.update(coverage=1.5),
        lambda state: state["intervals"].update(widths=state["intervals"]["widths"][::-1].copy()),
        lambda state: state["intervals"].update(steps=state["intervals"]["steps"][:5]),
        lambda state: state["intervals"]["effects"][0].update(column=7),
        lambda state: state["intervals"]["effects"][0].update(values=np.zeros(2)),
    ],
)
def test_damaged_intervals_are_refused(spoil, tmp_path):
    path = tmp_path / "model"
    KNNRegressor().fit(X[:200], y[:200]).save(path)
    state = archive.read_state(path)
    spoil(state)
    archive.write_state(state, path)
    with pytest.raises(ModelFileError, match="damaged"):
        nearbayes.load(path)
