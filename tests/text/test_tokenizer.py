from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import text as oracle

from nearbayes.text import tokenizer
from nearbayes.text.tokenizer import count_tokens, is_word, locate_tokens

ALPHABET = "aaabbE1 \n\t.,$é\u0301ßﬁＡ，…好吃的カガｶﾞ한글Жж😀\x00"


def rows_of(texts):
    keys, firsts, numbers, counts, _ = count_tokens(texts)
    ends = pairwise(firsts)
    return [
        dict(zip(keys[numbers[a:b]].tolist(), counts[a:b].tolist(), strict=True)) for a, b in ends
    ]


def words(text):
    return count_tokens([text]).words.split()


@given(st.lists(st.text(ALPHABET, max_size=25), min_size=1, max_size=6))
def test_the_counts_are_the_oracles(backend, monkeypatch, texts):
    monkeypatch.setattr(tokenizer, "_BATCH_CHARACTERS", 16)

    def columns(rows):
        """Tokens have other names in each, so they are compared by their counts in every text."""
        return Counter(tuple(row.get(key, 0) for row in rows) for key in set().union(*rows))

    assert columns(rows_of(texts)) == columns(list(map(oracle.tokens, texts)))
    counts = count_tokens(texts)
    spelled = dict(
        zip(counts.keys[is_word(counts.keys)].tolist(), counts.words.split(), strict=True)
    )
    for row, text in zip(rows_of(texts), texts, strict=True):
        assert {spelled[key]: n for key, n in row.items() if key in spelled} == oracle.words(text)


def test_keys_never_change_because_saved_models_go_by_them(backend):
    assert count_tokens(["Hello, 世界"]).keys.tolist() == [
        11145922338504105752,
        13175409912472230275,
        1640246758767716519,
        10253382847018657987,
        4142080538305865920,
        7865129798528230271,
        13078773990567106508,
        10239598943049725749,
    ]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Café CRÈME", "cafe\u0301 cre\u0300me"),
        ("ＷｉＦｉ１２３！", "wifi123!"),
        ("ｶﾞｲﾄﾞ", "ガイド"),
        ("ПРИВЕТ, Мир", "привет,   мир"),
        ("\u1112\u1161\u11ab\u1100\u1173\u11af", "한글"),
        ("Straße ﬁne", "STRASSE fine"),
        ("don’t", "don't"),
        ("👍🏽 ❤️", "👍 ❤"),
    ],
)
def test_two_ways_to_type_one_text(one, other):
    assert rows_of([one]) == rows_of([other])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("naïve résumé!", "naïve résumé"),
        ("очень хорошо", "очень хорошо"),
        ("great😀😡", "great 😀 😡"),
        ("用iPhone拍照", "用 iphone 拍 照 拍照"),
        ("すし 좋아", "す し すし 좋 아 좋아"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("a\ud800b", "a b"),
    ],
)
def test_words(text, expected):
    assert words(text) == expected.split()


def test_words_are_found_again_in_the_text_as_it_was_typed():
    text = "ﬁne… Cafe\u0301 ｶﾞｲ ＯＫ"
    keys, starts, ends, origins = locate_tokens(text)
    typed = [text[origins[a] : origins[b]] for a, b in np.c_[starts, ends][is_word(keys)]]
    assert typed == ["ﬁne", "Cafe\u0301", "ｶﾞ", "ｲ", "ｶﾞｲ", "ＯＫ"]
