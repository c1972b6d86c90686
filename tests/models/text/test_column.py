"""The sources of a text's scores, against the oracle."""

import numpy as np
from oracles import text as oracle
from text_tables import LABELS, QUERIES, TEXTS, texts

from nearbayes.data.encoder import encode
from nearbayes.models.text import words
from nearbayes.models.text.column import TextColumnModel
from nearbayes.pipeline.dataset import from_arrays


def column_of(texts, labels):
    training = from_arrays(texts, labels)
    return training, TextColumnModel.fit(training.examples, 0, keeps_rows=True)


def test_the_weights_of_tokens_are_the_oracles(backend):
    training, column = column_of(TEXTS, LABELS)
    order = np.argsort(training.examples.rows.bags[0].keys)
    visited = [TEXTS[row] for row in order], [LABELS[row] for row in order]
    result = column.words.scores(encode(QUERIES, training.schema).bags[0].tokens)
    expected = [oracle.weighted_scores(*visited, query) for query in QUERIES]
    np.testing.assert_allclose(result, expected, atol=1e-3)


def test_the_most_similar_texts_vote(backend):
    labels = (np.arange(1500) % 3).tolist()
    many = texts(labels, length=6)
    training, known = from_arrays(many, labels), np.eye(3)[labels]
    voting = TextColumnModel.fit(training.examples, 0, keeps_rows=True).similar
    result = voting.scores(encode(QUERIES, training.schema).bags[0].tokens, 1)
    for scores, query in zip(result, QUERIES, strict=True):
        cosines = (1 - np.array(oracle.cosine_distances(many, query))) * bool(query)
        votes = (cosines / (cosines.max() or 1)) ** 3 * (cosines >= np.sort(cosines)[-30])
        expected = np.log1p(votes @ known / 0.1)
        np.testing.assert_allclose(scores, expected - expected.mean(), atol=1e-9)


def test_a_repeated_text_counts_once():
    again = [text.upper() for text in TEXTS[:40]]
    once, twice = column_of(TEXTS, LABELS)[1], column_of(TEXTS + again, LABELS + LABELS[:40])[1]
    assert (once.words.table != twice.words.table).nnz == 0


def test_past_the_limit_the_commonest_tokens_are_kept(monkeypatch):
    monkeypatch.setattr(words, "MAX_TOKENS", 50)
    training, column = column_of(TEXTS, LABELS)
    assert len(column.words.keys) == 50
    assert encode(["好"], training.schema).bags[0].tokens.aligned_to(column.words.keys).nnz == 1
