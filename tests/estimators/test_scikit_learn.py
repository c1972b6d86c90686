import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearbayes import (
    AutoClassifier,
    AutoRegressor,
    KNNClassifier,
    KNNDensity,
    KNNRegressor,
    NaiveBayesClassifier,
    ScorecardClassifier,
    ScorecardRegressor,
)

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]

RELATIVE = {
    f"check_sample_weight_equivalence_on_{form}_data": "a weight is not a number of rows"
    for form in ("dense", "sparse")
}


@parametrize_with_checks(
    [
        KNNClassifier(),
        NaiveBayesClassifier(),
        ScorecardClassifier(),
        AutoClassifier(),
        KNNRegressor(),
        ScorecardRegressor(),
        AutoRegressor(),
        KNNDensity(),
    ],
    expected_failed_checks=lambda model: {} if type(model) is NaiveBayesClassifier else RELATIVE,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (KNNClassifier(), {"knnclassifier__n_neighbors": np.array([1, 7])}),
        (NaiveBayesClassifier(), {"naivebayesclassifier__family": ["bins", {"x1": "kde"}]}),
        (AutoClassifier(), {"autoclassifier__random_state": [0, 1]}),
    ],
)
def test_a_grid_search_over_a_pipeline(model, grid):
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=3, error_score="raise")
    assert search.fit(*load_iris(return_X_y=True)).best_score_ > 0.9


def test_feature_names_are_those_of_the_last_fit():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = KNNClassifier().fit(X, y)
    assert list(model.feature_names_in_) == list(X.columns)
    assert not hasattr(model.fit(X.to_numpy(), y), "feature_names_in_")
