import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from text_tables import MODELS, table

import nearbayes
from nearbayes import InputError, KNNClassifier, NaiveBayesClassifier, ScorecardClassifier

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(0.3, (140, 40)) * RANDOM.choice([1, 0.5], (140, 40))
COUNTS[:100, -3:], COUNTS[[5, 105]] = 0, 0  # Columns that training never fills, and empty rows.
X, NEW, Y = COUNTS[:100], COUNTS[100:], RANDOM.choice(3, 100, p=[0.6, 0.3, 0.1])
PEERS = {"multinomial": MultinomialNB, "complement": ComplementNB, "bernoulli": BernoulliNB}


@pytest.mark.parametrize("family", PEERS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("alpha", [1, 0.01])
def test_the_families_are_scikit_learns(family, form, alpha, tmp_path):
    weights = 1 + np.arange(100) % 3
    NaiveBayesClassifier(family=family, alpha=alpha).fit(form(X), Y, weights).save(tmp_path / "m")
    model, peer = nearbayes.load(tmp_path / "m"), PEERS[family](alpha=alpha).fit(X, Y, weights)
    np.testing.assert_allclose(
        model.predict_log_proba(form(NEW)), peer.predict_log_proba(NEW), atol=1e-9
    )
    (why,) = model.explain(form(NEW[:1]))
    result = why.to_dict()
    parts = [result["log_prior"], *(term["log_likelihood"] for term in result["terms"])]
    scores = np.sum([list(part.values()) for part in parts], axis=0)
    np.testing.assert_allclose(softmax(scores), peer.predict_proba(NEW[:1])[0], atol=1e-9)
    assert "Step by step" in why.to_text(steps=True)
    assert family in "".join(model._fitted().describe().lines(80))
    assert model.n_features_in_ == 40


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("offset", [0, 1e7])
def test_knn_has_the_distances_of_the_dense_rows(metric, offset):
    points, queries = (
        variant * np.resize([1, -1], 40) for variant in (np.r_[X, X[:9]], np.r_[NEW, X[:3]])
    )
    points[:, 0] += offset
    queries[:, 0] += offset
    model = KNNClassifier(metric=metric).fit(sparse.csr_array(points), np.r_[Y, Y[:9]])
    expected = np.nan_to_num(
        cdist(queries, points, metric.replace("manhattan", "cityblock")), nan=1
    )
    distances, rows = model.kneighbors(sparse.csr_array(queries), 6)
    np.testing.assert_allclose(distances, np.sort(expected)[:, :6], atol=1e-12)
    np.testing.assert_allclose(distances, np.take_along_axis(expected, rows, 1), atol=1e-12)
    assert not distances[-3:, :2].any()


@pytest.mark.parametrize("kind", MODELS)
def test_it_follows_a_vectoriser(kind, tmp_path):
    (notes, y), (new, truth) = table(400), table(200, 1)
    pipeline = make_pipeline(TfidfVectorizer(), MODELS[kind]().set_params(text=None))
    assert pipeline.fit(notes["note"].to_list(), y).score(new["note"].to_list(), truth) > 0.75
    pipeline[1].save(tmp_path / "model")
    matrix, loaded = pipeline[0].transform(new["note"]), nearbayes.load(tmp_path / "model")
    assert loaded.assess(matrix).equals(pipeline[1].assess(matrix.toarray()))
    assert "Prediction" in str(loaded.explain(matrix[:1]))
    assert not loaded.check(matrix).changed
    with pytest.raises(InputError, match="X has 5 features"):
        loaded.predict(matrix[:, :5])


@pytest.mark.parametrize("kind", MODELS)
def test_it_is_never_made_dense(kind):
    columns = RANDOM.integers(0, 10**8, (300, 10)) // 10**6 * 10**6
    wide = sparse.csr_array((np.ones(3000), columns.ravel(), np.arange(301) * 10), (300, 10**8))
    tracemalloc.start()
    MODELS[kind]().set_params(text=None).fit(wide, np.arange(300) % 2).assess(wide)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**8


def test_the_sizes_in_a_full_column_count():
    sizes = RANDOM.normal(size=(900, 1))
    matrix, labels = (
        sparse.hstack([sizes, sparse.random(900, 50, 0.05, random_state=0)], "csr"),
        sizes[:, 0] > 0,
    )
    assert (
        ScorecardClassifier().fit(matrix[:600], labels[:600]).score(matrix[600:], labels[600:])
        > 0.9
    )


def test_evaluate_takes_it():
    notes, y = table(200)
    result = nearbayes.evaluate(
        TfidfVectorizer().fit_transform(notes["note"]), y, model="scorecard"
    )
    assert result.to_dict()["models"]["scorecard"]["accuracy"] > 0.7


@pytest.mark.parametrize(
    ("cell", "message"), [(-1, "takes counts"), (np.nan, "Row 2"), (np.inf, "Row 2")]
)
def test_bad_cells(cell, message):
    cells = X.copy()
    cells[2, 3] = cell
    with pytest.raises(InputError, match=message):
        NaiveBayesClassifier().fit(sparse.csr_array(cells), Y)
