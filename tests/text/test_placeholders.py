"""Addresses and long numbers in a text leave no trace in a model that keeps no rows."""

import pickle

import numpy as np
import polars as pl
import pytest
from locations import SAVED
from text_tables import MODELS, table

import nearbayes
from nearbayes.text.placeholders import masked, spelled_out
from nearbayes.text.tokenizer import count_tokens

FOLDER = SAVED / "numbers-in-text-of-format-2"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("call 09876460494.", "call <number>."),
        ("call (415) 555-0134 now", "call <number> now"),
        ("+44 (0)20 7946 0958", "<number>"),
        ("06.12.34.56.78 or 555-0134", "<number> or <number>"),
        ("电话13812345678谢谢", "电话<number>谢谢"),
        ("电话１３８－１２３４－５６７８。", "电话<number>。"),
        ("手机138****5678", "手机<number>"),
        ("身份证11010519491231002X号", "身份证<number>号"),
        ("card 4111 1111 1111 1111 lost", "card <number> lost"),
        ("13812345678 13912345678", "<number>"),
        ("415 555 0134 / 415 555 0199", "<number>"),
        ("from 10.0.0.1.", "from <number>."),
        ("id 123e4567-e89b-12d3-a456-426614174000", "id <number>"),
        ("id abcdefab-efab-4bcd-abcd-abcdefabcdef", "id <number>"),
        ("mail Ann.O'Neil+x@mail.example.org, please", "mail <email>, please"),
        ("请发到zhang_3@qq.com谢谢", "请发到<email>谢谢"),
        ("１２３＠ｑｑ．ｃｏｍ", "<email>"),
        ("thanks @ann_lee!", "thanks <handle>!"),
        ("回复@小明同学:好的", "回复<handle>:好的"),
        ("see https://example.org/u/ann?id=7.", "see https://example.org<link>."),
    ],
)
def test_what_identifies_a_person_is_masked(text, expected):
    assert spelled_out(masked(text)) == expected
    assert masked(masked(text)) == masked(text)


@pytest.mark.parametrize(
    "text",
    [
        "error 404 on model X200 in 2024",
        "paid 1,250,000 or 12.50 @ 9:30",
        "postcode 100080, 等了30分钟",
        "101 205 317 422 518 630 744 859",
        "a" * 100_000 + " @",
    ],
    ids=range(5),
)
def test_short_numbers_and_lists_of_them_stay(text):
    assert masked(text) == text


def with_phones(rows=120):
    X, y = table(rows)
    phones = [f"138 {1000 + 7 * row} {9000 - 13 * row}" for row in range(rows)]
    notes = [f"{note} call {phone}" for note, phone in zip(X["note"], phones, strict=True)]
    return notes, phones, y


@pytest.mark.parametrize("kind", MODELS)
def test_a_phone_number_tells_nothing_even_if_it_repeats(kind, tmp_path):
    notes, phones, y = with_phones()
    model = MODELS[kind]().fit(pl.DataFrame({"note": notes * 2}), np.tile(y, 2))
    answers = model.predict_proba(phones)
    assert (answers == answers[0]).all()
    swapped = [note.replace(phone, phones[0]) for note, phone in zip(notes, phones, strict=True)]
    model.save(tmp_path / "model")
    for copy in nearbayes.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict_proba(swapped), model.predict_proba(notes))


def test_an_explanation_marks_the_whole_number_as_it_was_typed():
    model = nearbayes.NaiveBayesClassifier().fit(["13812345678", "hello", "win"], list("aba"))
    text = "½ ＋８６ １３９-0000-1111 and hello"
    words = model.explain([text])[0].to_dict()["terms"][0]["words"]
    assert [word["text"] for word in words] == ["＋８６ １３９-0000-1111", "hello"]


def test_a_scorecard_keeps_no_hash_of_a_word_of_one_row(tmp_path):
    X, y = table(120)
    notes = X["note"].to_list()
    notes[0] += " zebedee"
    notes[1] += " quagga"
    notes[2] += " quagga"
    model = nearbayes.ScorecardClassifier().fit(notes, y)
    model.save(tmp_path / "model")
    for held in (tmp_path / "model").read_bytes(), pickle.dumps(model):
        assert b"zebedee" not in held
        assert not any(key.tobytes() in held for key in count_tokens(["zebedee"]).keys)
        assert all(key.tobytes() in held for key in count_tokens(["quagga"]).keys)


@pytest.mark.parametrize("kind", ["bayes", "knn"])
def test_a_model_of_format_2_still_reads_long_numbers(kind, tmp_path):
    expected = pl.read_csv(FOLDER / f"{kind}.csv")
    model = nearbayes.load(FOLDER / f"{kind}.model")
    model.save(tmp_path / "again")
    for copy in model, nearbayes.load(tmp_path / "again"):
        found = copy.predict_proba(expected.select("note"))
        np.testing.assert_allclose(found, expected.select("^p_.*$").to_numpy(), atol=1e-12)
        assert list(copy.predict(expected.select("note"))) == ["ill", "well"]
