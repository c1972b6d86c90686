import numpy as np
import pytest
from oracles import text as oracle
from text_tables import QUERIES, TEXTS

from nearbayes.text import index
from nearbayes.text.columns import TextColumn
from nearbayes.text.costs import CosineCosts
from nearbayes.text.vocabulary import Vocabulary


def tokens_of(texts):
    return TextColumn.of(np.arange(len(texts)), texts, "note").tokens


@pytest.mark.parametrize("k", [1, 7, len(TEXTS)])
@pytest.mark.parametrize("max_cost", [np.inf, 0.99])
def test_the_matches_are_the_k_nearest_and_their_ties(backend, monkeypatch, k, max_cost):
    monkeypatch.setattr(index, "_chunk_size", lambda n_rows: 3)
    training = tokens_of(TEXTS)
    searched = index.SparseIndex([CosineCosts(Vocabulary.of_tokens(training), training)])
    costs = np.full((len(QUERIES), len(TEXTS)), np.nan)
    for matches in searched.search([tokens_of(QUERIES)], k, lambda x: x, 2, max_cost=max_cost):
        costs[matches.chunk][matches.query_ids, matches.rows] = matches.costs

    expected = np.array([oracle.cosine_distances(TEXTS, query) for query in QUERIES])
    expected[expected > np.sort(expected)[:, [k - 1]].clip(max=max_cost)] = np.nan
    np.testing.assert_allclose(costs, expected, rtol=1e-12)
