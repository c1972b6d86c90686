"""Each model's arithmetic on text, against the oracle."""

import numpy as np
import polars as pl
import pytest
from oracles import text as oracle
from text_tables import table, texts

from nearbayes import KNNClassifier, NaiveBayesClassifier
from nearbayes.data.encoder import encode
from nearbayes.models.text import naive_bayes
from nearbayes.models.text.column import TextColumnModel
from nearbayes.pipeline.dataset import from_arrays

LABELS = (np.arange(90) % 3).tolist()
TEXTS = [f"{text}, 好{'吃喝'[n % 2]}" for n, text in enumerate(texts(LABELS))]
QUERIES = [*texts([0, 1, 2], seed=1), "好吃!", "nothing known", TEXTS[0], ""]


def test_the_textbooks_example():
    documents = ["Chinese Beijing Chinese", "Chinese Chinese Shanghai", "Chinese Macao"]
    model = NaiveBayesClassifier().fit([*documents, "Tokyo Japan Chinese"], list("cccj"))
    (why,) = model.explain(["Chinese Chinese Chinese Tokyo Japan"])
    china, japan = 3 / 4 * (3 / 7) ** 3 / 14**2, 1 / 4 * (2 / 9) ** 5
    assert why.probabilities["c"] == pytest.approx(china / (china + japan), rel=1e-12)
    assert "(6/14)^3" in why.to_text(steps=True, width=100)


def test_naive_bayes_is_the_multinomial(backend):
    found = NaiveBayesClassifier(alpha=0.5).fit(TEXTS, LABELS).predict_proba(QUERIES)
    expected = [oracle.multinomial(TEXTS, LABELS, query, 0.5) for query in QUERIES]
    np.testing.assert_allclose(found, expected, rtol=1e-11)


@pytest.mark.parametrize("family", ["multinomial", "complement", "bernoulli"])
def test_batches_weights_and_one_fit_agree(family):
    X, y = table(120)
    weights, batches = (
        np.arange(120) % 3 + 1,
        NaiveBayesClassifier(text="note", family={"note": family}),
    )
    for label in (2, 0, 1):
        batches.partial_fit(X.filter(y == label), y[y == label], sample_weight=weights[y == label])
    repeated = np.arange(120).repeat(weights)
    whole = NaiveBayesClassifier(text="note", family={"note": family}).fit(X[repeated], y[repeated])
    new = table(20, 1)[0]
    np.testing.assert_allclose(batches.predict_proba(new), whole.predict_proba(new), rtol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_knn_costs_a_text_by_cosine(metric, backend):
    training, shops = [*TEXTS[:-2], "", TEXTS[0]], ["a", "b"] * 45
    X, new = (pl.DataFrame({"note": t, "shop": s}) for t, s in [(training, shops), (QUERIES, "a")])
    distances, rows = KNNClassifier(metric=metric, text="note").fit(X, LABELS).kneighbors(new, 7)
    costs = np.array([oracle.cosine_distances(training, query) for query in QUERIES])
    costs += np.array(shops) != "a"
    expected = np.sqrt(costs) if metric == "euclidean" else costs
    np.testing.assert_allclose(distances, np.sort(expected)[:, :7], rtol=1e-12)
    assert (rows == np.argsort(expected, kind="stable")[:, :7]).all()
    assert distances[-2, 0] == 0


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_beside_a_text_the_other_columns_cost_what_they_would_alone(metric, backend):
    def frame(rows, seed):
        X = table(rows, seed)[0].with_columns(
            note=pl.lit("all alike"), more=pl.col("size") ** 2 % 1
        )
        blank = [pl.when(pl.int_range(rows) % n > 0).then(c) for n, c in [(4, "size"), (5, "shop")]]
        return X.with_columns(blank)

    X, new = frame(90, 0), frame(20, 1)
    with_it = KNNClassifier(metric=metric, text="note").fit(X, LABELS).kneighbors(new, 40)[0]
    without = KNNClassifier(metric=metric).fit(X.drop("note"), LABELS).kneighbors(new, 40)[0]
    np.testing.assert_allclose(with_it, without, atol=1e-12)


def column_of(texts, labels):
    training = from_arrays(texts, labels)
    return training, TextColumnModel.fit(training.examples, 0, keeps_rows=True)


def test_the_weights_of_tokens_are_the_oracles(backend):
    training, column = column_of(TEXTS, LABELS)
    order = np.argsort(training.examples.rows.bags[0].keys)
    visited = [TEXTS[at] for at in order], [LABELS[at] for at in order]
    found = column.words.scores(encode(QUERIES, training.schema).bags[0].tokens)
    expected = [oracle.weighted_evidence(*visited, query) for query in QUERIES]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_the_most_similar_texts_vote(backend):
    labels = (np.arange(1500) % 3).tolist()
    training, known = from_arrays(many := texts(labels, length=6), labels), np.eye(3)[labels]
    voting = TextColumnModel.fit(training.examples, 0, keeps_rows=True).similar
    found = voting.scores(encode(QUERIES, training.schema).bags[0].tokens, 1)
    for own, query in zip(found, QUERIES, strict=True):
        cosines = (1 - np.array(oracle.cosine_distances(many, query))) * bool(query)
        votes = (cosines / (cosines.max() or 1)) ** 3 * (cosines >= np.sort(cosines)[-30])
        expected = np.log1p(votes @ known / 0.1)
        np.testing.assert_allclose(own, expected - expected.mean(), atol=1e-9)


def test_a_repeated_text_counts_once():
    again = [text.upper() for text in TEXTS[:40]]
    once, twice = column_of(TEXTS, LABELS)[1], column_of(TEXTS + again, LABELS + LABELS[:40])[1]
    assert (once.words.table != twice.words.table).nnz == 0


def test_past_the_limit_the_commonest_tokens_are_kept(monkeypatch):
    monkeypatch.setattr(naive_bayes, "MAX_TOKENS", 50)
    training, column = column_of(TEXTS, LABELS)
    assert len(column.words.keys) == 50
    assert encode(["好"], training.schema).bags[0].tokens.aligned_to(column.words.keys).nnz == 1
