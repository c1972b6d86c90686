"""A threshold that was set on folds holds for the final model, whose ties sit elsewhere."""

import warnings

import numpy as np
import polars as pl
import pytest

import nearbayes
from nearbayes import InputError, KNNClassifier, NaiveBayesClassifier, NearbayesWarning
from nearbayes.cli import main

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]
CLASSIFIERS = [getattr(nearbayes, n) for n in nearbayes.__all__ if n.endswith("Classifier")]
each_kind = pytest.mark.parametrize("kind", CLASSIFIERS, ids=lambda kind: kind.__name__)
DESIGNS = {
    "plain": {},
    "weights": {"sample_weight": 1 + np.arange(600) % 3},
    "groups": {"groups": np.arange(600) // 4},
    "times": {"times": np.arange(600)},
}


@pytest.fixture
def ties(cases):
    """Six kinds of row. The likeliest to leave are 112 of the 600, and the next 111."""
    table = pl.read_csv(cases / "top_ties.csv")
    return table.drop("outcome"), table["outcome"].to_numpy()


@each_kind
def test_a_budget_below_the_first_tie_is_refused(kind, ties):
    with pytest.raises(InputError, match=r"cannot be met.*18\.7% of the rows"):
        kind(top=0.1, n_jobs=1).fit(*ties)


@each_kind
def test_a_budget_says_the_share_that_ties_allow(kind, ties):
    with pytest.warns(NearbayesWarning, match=r"picks about 18\.7% of the rows.*37\.2%"):
        model = kind(top=0.3, n_jobs=1).fit(*ties)
    assert np.count_nonzero(model.predict(ties[0]) == "left") == 112


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
@pytest.mark.parametrize(("top", "picked"), [(0.22, 112), (0.34, 112), (0.42, 223)])
def test_a_budget_takes_whole_ties_under_any_design(design, top, picked, ties):
    model = NaiveBayesClassifier(top=top).fit(*ties, **design)
    assert np.count_nonzero(model.predict(ties[0]) == "left") == picked


@pytest.mark.parametrize("recall", [0.3, 0.5, 0.65, 0.75, 0.85])
def test_a_recall_is_met_despite_ties(recall, ties):
    X, y = ties
    picked = NaiveBayesClassifier(recall=recall).fit(X, y).predict(X) == "left"
    assert picked[y == "left"].mean() >= recall


@pytest.mark.parametrize("precision", [0.3, 0.35, 0.45, 0.55])
def test_a_precision_is_met_despite_ties(precision, ties):
    X, y = ties
    picked = NaiveBayesClassifier(precision=precision).fit(X, y).predict(X) == "left"
    assert (y[picked] == "left").mean() >= precision


@pytest.mark.parametrize("seed", range(8))
def test_near_ties_among_distinct_rows_keep_to_the_budget(seed, ties):
    X, y = ties
    random = np.random.default_rng(seed)
    training, new = (X.with_columns(noise=random.normal(size=600)) for _ in range(2))
    model = NaiveBayesClassifier(top=0.1).fit(training, y)
    assert 0.05 < (model.predict(new) == "left").mean() < 0.14


def test_a_budget_that_is_used_gives_no_notice():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 2))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = NaiveBayesClassifier(top=0.2).fit(X, X[:, 0] > random.normal(1, 1, 500))
    assert model.predict(X).mean() == pytest.approx(0.2, abs=0.02)


def test_levels_of_one_row_do_not_upset_a_rule(ties):
    """A scorecard forgets such levels, which changes the codes of the others."""
    X, y = ties
    X = X.with_columns(plan=pl.Series(["basic", "family", "gift", *X["plan"][3:]]))
    model = nearbayes.ScorecardClassifier(top=0.3, n_jobs=1).fit(X, y)
    assert (model.predict(X) == "left").mean() == pytest.approx(0.187, abs=0.01)


def rare_class_with_outliers(seed):
    """120 rare rows lie in clusters of four, which favour a small k. 40 are scattered."""
    random = np.random.default_rng(seed)
    clusters = np.repeat(np.random.default_rng(9).random((30, 2)), 4, axis=0)
    X = np.vstack([random.random((1880, 2)), clusters + random.normal(0, 1e-4, clusters.shape)])
    return X, np.where(np.arange(2000) >= 1840, "rare", "common")


def test_knn_raises_its_own_k_to_meet_a_recall(tmp_path, capsys):
    X, y = rare_class_with_outliers(0)
    most_accurate = KNNClassifier("auto").fit(X, y).n_neighbors_
    with pytest.raises(InputError, match="cannot be met"):
        KNNClassifier(most_accurate, recall=0.83).fit(X, y)

    KNNClassifier("auto", recall=0.83).fit(X, y).save(tmp_path / "model")
    model = nearbayes.load(tmp_path / "model")
    assert model.n_neighbors_ >= 2 * most_accurate
    new_X, new_y = rare_class_with_outliers(1)
    is_picked = model.predict(new_X) == "rare"
    assert is_picked[new_y == "rare"].mean() > 0.78
    assert not is_picked.all()

    main(["show", str(tmp_path / "model")])
    shown = " ".join(capsys.readouterr().out.split())
    assert f"k = {most_accurate} makes the fewest errors" in shown
