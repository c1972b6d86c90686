"""From Python too, an argument that cannot be honoured is refused with its cause."""

import numpy as np
import polars as pl
import pytest

import nearbayes
from nearbayes import InputError, KNNClassifier, KNNRegressor, NaiveBayesClassifier

X = pl.DataFrame({"size": np.arange(20.0) % 7, "code": np.arange(20) % 6})
LABELS = ["a", "b"] * 10


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": KNNClassifier(id="code")}, "drop `id`"),
        ({"holdout": "half"}, "--holdout is half"),
        ({"seed": -1.5}, "seed"),
        ({"test": (X, LABELS), "shuffle": False}, "shuffle=False"),
    ],
)
def test_evaluate(options, cause):
    with pytest.raises(InputError, match=cause):
        nearbayes.evaluate(X, LABELS, **{"model": "bayes"} | options)


def test_evaluate_takes_points_as_the_command_does():
    evaluation = nearbayes.evaluate(X, LABELS, model="bayes", folds=2, points=(600, 50, 20))
    assert "score" in evaluation.predictions().columns


@pytest.mark.parametrize(("kind", "y"), [(KNNClassifier, LABELS), (KNNRegressor, X["size"] / 2)])
@pytest.mark.parametrize("weights", ["code", [1, 2], [-1] * 20])
def test_the_weights_of_a_score(kind, y, weights):
    with pytest.raises(InputError, match="sample_weight"):
        kind(3).fit(X, y).score(X, y, weights)


def test_dask_is_given_a_name_in_place_of_the_thing():
    dd = pytest.importorskip("dask.dataframe")
    from nearbayes import dask

    frame = dd.from_dict(X.to_dict(as_series=False), npartitions=2)
    with pytest.raises(InputError, match="y must be a Dask Series"):
        dask.fit(NaiveBayesClassifier(), frame, "code")
    with pytest.raises(InputError, match=r"nearbayes\.load"):
        dask.predict("saved.model", frame)
