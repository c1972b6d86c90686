from collections import Counter

import numpy as np
import pytest
from oracles import text as oracle
from sklearn.feature_extraction.text import TfidfTransformer
from text_tables import LABELS, TEXTS

from nearbayes import ModelFileError
from nearbayes.core.fields import decode, encode
from nearbayes.text.columns import TextColumn
from nearbayes.text.matrix import one_hot
from nearbayes.text.vocabulary import Vocabulary

COLUMN = TextColumn.of(np.arange(len(TEXTS)), TEXTS, "note")
CODES = np.array(LABELS, np.int32)
COUNTERS = {
    "words": lambda rows: Vocabulary.of_words(COLUMN[rows], CODES[rows], None, 3),
    "tokens": lambda rows: Vocabulary.of_tokens(COLUMN[rows].tokens),
    "tokens by class": lambda rows: Vocabulary.of_tokens(
        COLUMN[rows].tokens, one_hot(CODES[rows], None, 3)
    ),
}


def assert_equal(first, second):
    np.testing.assert_array_equal(first.keys, second.keys)
    np.testing.assert_array_equal(first.spellings, second.spellings)
    np.testing.assert_array_equal(first.n_documents, second.n_documents)
    assert (first.document_frequency != second.document_frequency).nnz == 0
    if first.term_counts is not None:
        assert (first.term_counts != second.term_counts).nnz == 0


@pytest.mark.parametrize("label", range(3))
def test_words_are_counted_as_the_oracle_counts_them(label):
    vocabulary = COUNTERS["words"](slice(None))
    documents = [oracle.words(text) for text, y in zip(TEXTS, LABELS, strict=True) if y == label]

    def by_word(table):
        return +Counter(dict(zip(vocabulary.spellings, table.toarray()[:, label], strict=True)))

    assert by_word(vocabulary.term_counts) == sum(documents, Counter())
    assert by_word(vocabulary.document_frequency) == Counter(w for d in documents for w in d)


def test_the_idf_is_scikit_learns():
    vocabulary = Vocabulary.of_tokens(COLUMN.tokens)
    expected = TfidfTransformer().fit(COLUMN.tokens.aligned_to(vocabulary.keys)).idf_
    assert vocabulary.idf(vocabulary.total_document_frequency) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("kind", COUNTERS)
@pytest.mark.parametrize("split", [0, 1, 40])
def test_batches_merge_into_the_whole(kind, split):
    count = COUNTERS[kind]
    assert_equal(count(slice(split)).merged(count(slice(split, None))), count(slice(None)))


def test_it_is_saved_and_damage_is_refused():
    vocabulary = COUNTERS["words"](slice(None))
    assert_equal(decode(Vocabulary, encode(vocabulary), {"n_classes": 3}), vocabulary)
    for name, change in ("columns", 3), ("sizes", 1), ("values", -99):
        state = encode(vocabulary)
        state["document_frequency"][name] += change
        with pytest.raises(ModelFileError, match="document_frequency"):
            decode(Vocabulary, state, {"n_classes": 3})
