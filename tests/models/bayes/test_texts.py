"""Naive Bayes on text, against the oracle."""

import numpy as np
import pytest
from oracles import text as oracle
from text_tables import LABELS, QUERIES, TEXTS, table

from nearbayes import NaiveBayesClassifier


def test_the_textbooks_example():
    documents = ["Chinese Beijing Chinese", "Chinese Chinese Shanghai", "Chinese Macao"]
    model = NaiveBayesClassifier().fit([*documents, "Tokyo Japan Chinese"], list("cccj"))
    (why,) = model.explain(["Chinese Chinese Chinese Tokyo Japan"])
    china = 3 / 4 * (3 / 7) ** 3 / 14**2
    japan = 1 / 4 * (2 / 9) ** 5
    assert why.probabilities["c"] == pytest.approx(china / (china + japan), rel=1e-12)
    assert "(6/14)^3" in why.to_text(steps=True, width=100)


def test_naive_bayes_is_the_multinomial(backend):
    result = NaiveBayesClassifier(alpha=0.5).fit(TEXTS, LABELS).predict_proba(QUERIES)
    expected = [oracle.multinomial(TEXTS, LABELS, query, 0.5) for query in QUERIES]
    np.testing.assert_allclose(result, expected, rtol=1e-11)


@pytest.mark.parametrize("family", ["multinomial", "complement", "bernoulli"])
def test_batches_weights_and_one_fit_agree(family):
    X, y = table(120)
    weights = np.arange(120) % 3 + 1
    batches = NaiveBayesClassifier(text="note", family={"note": family})
    for label in (2, 0, 1):
        batches.partial_fit(X.filter(y == label), y[y == label], sample_weight=weights[y == label])
    repeated = np.arange(120).repeat(weights)
    whole = NaiveBayesClassifier(text="note", family={"note": family}).fit(X[repeated], y[repeated])
    new = table(20, 1)[0]
    np.testing.assert_allclose(batches.predict_proba(new), whole.predict_proba(new), rtol=1e-9)
