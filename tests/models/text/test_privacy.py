"""What identifies a person reaches no prediction, and no model that keeps no rows."""

import pickle

import numpy as np
import polars as pl
import pytest
from locations import SAVED
from text_tables import MODELS, table

import nearbayes
from nearbayes.text.tokenizer import count_tokens

FOLDER = SAVED / "numbers-in-text-of-format-2"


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
        result = copy.predict_proba(expected.select("note"))
        np.testing.assert_allclose(result, expected.select("^p_.*$").to_numpy(), atol=1e-12)
        assert list(copy.predict(expected.select("note"))) == ["ill", "well"]
