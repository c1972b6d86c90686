from functools import cache

import numpy as np
import pytest
from oracles import text as oracle
from text_tables import QUERIES, TEXTS, texts

from nearbayes.text import index, inverted_index
from nearbayes.text.columns import TextColumn
from nearbayes.text.costs import CosineCosts
from nearbayes.text.selection import select_lowest
from nearbayes.text.vocabulary import Vocabulary

# Rare and common tokens, copies and blanks, in rows that fill no whole number of SIMD vectors.
MANY = (*TEXTS, *texts(np.arange(150) % 3, seed=2, length=3), *TEXTS[:9], "", "")
ASKED = (*QUERIES, *MANY[::17], MANY[-3])


def tokens_of(texts):
    return TextColumn.of(np.arange(len(texts)), texts, "note").tokens


def search(training, queries, k, beside=None, blank_cost=0, **options):
    """The costs that match, and NaN for the others. `beside` has the costs of other columns."""
    tokens = tokens_of(training)
    searched = index.SparseIndex([CosineCosts(Vocabulary.of_tokens(tokens), tokens, blank_cost)])
    if beside is not None:
        options["extra_costs"] = lambda block, backend: beside[block]
    costs = np.full((len(queries), len(training)), np.nan)
    for matches in searched.search([tokens_of(queries)], k, lambda x: x, 2, **options):
        assert (np.diff(matches.query_ids * len(training) + matches.rows) > 0).all()
        costs[matches.chunk][matches.query_ids, matches.rows] = matches.costs
    return costs


@cache
def oracle_costs(training, queries):
    return np.array([oracle.cosine_distances(training, query) for query in queries])


def only_nearest(costs, k, tie_tolerance=0, max_cost=np.inf):
    limits = (np.sort(costs)[:, [k - 1]] * (1 + tie_tolerance)).clip(max=max_cost)
    return np.where(costs <= limits, costs, np.nan)


@pytest.fixture(params=["alone", "beside other columns"])
def zeros_or_none(request):
    """Extra costs of 0 change no answer, but send the search through the estimates."""
    return lambda *shape: None if request.param == "alone" else np.zeros(shape)


@pytest.mark.parametrize("k", [1, 7, 40, len(MANY)])
@pytest.mark.parametrize(
    "limits", [{}, {"max_cost": 0.9}, {"max_cost": 1 - 1e-12}, {"tie_tolerance": 0.05}]
)
def test_the_matches_are_the_k_nearest_and_their_ties(
    backend, monkeypatch, zeros_or_none, k, limits
):
    monkeypatch.setattr(index, "_block_size", lambda n_rows: 2)
    found = search(MANY, ASKED, k, zeros_or_none(len(ASKED), len(MANY)), **limits)
    np.testing.assert_array_equal(found, only_nearest(oracle_costs(MANY, ASKED), k, **limits))


def test_other_columns_can_outweigh_the_text(backend, monkeypatch):
    monkeypatch.setattr(index, "_block_size", lambda n_rows: 2)
    beside = np.random.default_rng(0).integers(8, size=(len(ASKED), len(MANY))) / 4
    expected = only_nearest(oracle_costs(MANY, ASKED) + beside, 5)
    np.testing.assert_array_equal(search(MANY, ASKED, 5, beside), expected)


@pytest.mark.parametrize("max_common", [0, 3])
def test_lists_and_bitmaps_give_the_same_costs(backend, monkeypatch, max_common):
    monkeypatch.setattr(inverted_index, "MAX_COMMON_TOKENS", max_common)
    np.testing.assert_array_equal(search(MANY, ASKED, len(MANY)), oracle_costs(MANY, ASKED))


def test_a_cost_exactly_at_the_limit_matches(backend, zeros_or_none):
    costs = oracle_costs(MANY, ASKED)[:1]
    for max_cost in np.unique(costs)[:30]:
        found = search(MANY, ASKED[:1], len(MANY), zeros_or_none(1, len(MANY)), max_cost=max_cost)
        np.testing.assert_array_equal(~np.isnan(found), costs <= max_cost)


@pytest.mark.parametrize("training", [("", ""), ("one",), ("one two",) * 65, MANY[:64]])
def test_few_blank_or_equal_texts(backend, zeros_or_none, training):
    queries = ("one two", "", MANY[63])
    found = search(training, queries, 1, zeros_or_none(3, len(training)))
    np.testing.assert_array_equal(found, only_nearest(oracle_costs(training, queries), 1))


def test_a_blank_query_beyond_the_limit_matches_nothing(backend, zeros_or_none):
    found = search(MANY, [""], 3, zeros_or_none(1, len(MANY)), blank_cost=1, max_cost=0.99)
    assert np.isnan(found).all()


def test_a_dot_product_beyond_32_bits_is_exact(backend, zeros_or_none):
    # 130,000 different pairs of characters, each of which has a weight of 16 (1 + ln 2,000).
    characters = np.random.default_rng(0).integers(0x4E00, 0x9FA0, 130_000)
    huge = "".join(map(chr, characters))
    found = search([huge, *["other"] * 4000], [huge], 1, zeros_or_none(1, 4001))
    assert found[0, 0] == 0
    assert np.isnan(found[0, 1:]).all()


@pytest.mark.parametrize("n_rows", [5, 97, 1003])
def test_selection_keeps_all_up_to_the_kth_and_few_more(n_rows):
    costs = np.random.default_rng(0).random((20, n_rows))
    costs[0, -1] = 0  # among the rows that are left over from whole groups
    selected = select_lowest(costs, 3, lambda bounds: bounds)
    needed = np.flatnonzero(costs <= np.sort(costs)[:, [2]])
    assert np.isin(needed, selected).all()
    assert len(selected) < 1.5 * len(needed)
