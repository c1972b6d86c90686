"""Sentence encoders, on a tiny network of random weights that is built here."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nearbayes
from nearbayes.core.errors import InputError
from nearbayes.text import sentence_encoder
from nearbayes.text.sentence_encoder import SentenceEncoder

pytestmark = pytest.mark.slow

WORDS = {
    "billing": ["invoice", "refund", "charge", "price"],
    "delivery": ["parcel", "courier", "late", "address"],
}
FILLERS = ["please", "help", "with", "my", "the", "today", "again", "about"]


def tickets(n_rows=60, seed=0):
    random = np.random.default_rng(seed)
    teams = np.resize(list(WORDS), n_rows)
    texts = [
        " ".join([*random.choice(FILLERS, random.integers(2, 9)), *random.choice(WORDS[team], 2)])
        for team in teams
    ]
    return pl.DataFrame({"text": texts, "team": teams})


def build_encoder(folder, seed):
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizerFast

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLERS]
    tokens += [word for words in WORDS.values() for word in words]
    parts = folder / "parts"
    parts.mkdir()
    (parts / "vocab.txt").write_text("\n".join(tokens))
    torch.manual_seed(seed)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(tokens), num_hidden_layers=1, **sizes)).save_pretrained(
        parts
    )
    BertTokenizerFast.from_pretrained(parts).save_pretrained(parts)
    network = SentenceTransformer(str(parts), local_files_only=True)
    network.save(str(folder / "encoder"), create_model_card=False)
    return folder / "encoder"


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    if not find_spec("sentence_transformers"):
        pytest.skip("sentence-transformers is not installed: run `make encoder`")
    return build_encoder(tmp_path_factory.mktemp("tiny"), seed=0)


@pytest.fixture(autouse=True)
def new_process(run, monkeypatch):
    """No encoder is loaded yet."""
    monkeypatch.setattr(sentence_encoder, "_loaded", {})
    tickets().write_csv("t.csv")


@pytest.fixture
def encoded_texts(monkeypatch):
    """How often the network was given each text."""
    counts = Counter()
    run = sentence_encoder._LoadedEncoder._run

    def counting_run(self, texts):
        counts.update(text for text in texts if text != sentence_encoder._PROBE)
        return run(self, texts)

    monkeypatch.setattr(sentence_encoder._LoadedEncoder, "_run", counting_run)
    return counts


@pytest.fixture
def downloads(monkeypatch):
    """The names that would have been downloaded."""
    names = []
    network = sentence_encoder._network

    def offline_network(source, download):
        if download:
            names.append(source)
            raise OSError("offline")
        return network(source, download)

    monkeypatch.setattr(sentence_encoder, "_network", offline_network)
    return names


@pytest.mark.parametrize("model", ["auto", "scorecard", "knn"])
def test_every_command_takes_an_encoded_text(run, encoder, model):
    fitting = run(f"fit t.csv -o m --model {model} --encoder", encoder)
    assert "needs the encoder" in fitting.out
    (column,) = run("show m --json").json["columns"]
    assert (column["encoder"]["name"], column["encoder"]["width"]) == (str(encoder), 32)
    tickets(seed=1).write_csv("new.csv")
    predicted = run("predict m new.csv").frame
    assert (predicted["prediction"] == predicted["team"]).mean() > 0.8
    assert "Prediction: billing" in run("explain m --set", "text=my invoice refund").out
    assert "Nothing has changed" in run("check m new.csv").out


def test_each_text_is_encoded_once_for_all_folds_models_and_the_report(run, encoder, encoded_texts):
    result = run("report t.csv --folds 2 -o r.html --encoder", encoder)
    assert encoded_texts == Counter(set(tickets()["text"]))
    assert "Left out bayes" in result.err


def test_a_saved_model_encodes_only_new_texts_and_no_personal_details(run, encoder, encoded_texts):
    run("fit t.csv -o m --encoder", encoder)
    sentence_encoder._loaded.clear()
    encoded_texts.clear()
    run("show m")
    assert not sentence_encoder._loaded
    run("explain m --set", "text=refund ann@example.com")
    assert list(encoded_texts) == ["refund <email>"]


def test_a_vector_depends_on_neither_its_batch_nor_the_order(encoder):
    texts = tickets()["text"].to_list()

    def encode(texts):
        sentence_encoder._loaded.clear()
        return SentenceEncoder.named(encoder).encode(texts, 1)

    together = encode(texts)
    np.testing.assert_array_equal(encode(texts[::-1])[::-1], together)
    np.testing.assert_allclose(encode(texts[:1]), together[:1], atol=1e-5)


def test_a_full_cache_changes_no_vector(encoder, monkeypatch):
    monkeypatch.setattr(sentence_encoder, "_MAX_CACHED_BYTES", 2000)
    named = SentenceEncoder.named(encoder)
    texts = tickets()["text"].to_list()
    np.testing.assert_allclose(named.encode(texts, 1), named.encode(texts, 1), atol=1e-5)
    assert len(sentence_encoder._loaded[named.name]._cache) < 5


def test_words_and_vector_add_up_to_the_columns_contribution(encoder):
    table = tickets()
    model = nearbayes.AutoClassifier(encoder=encoder).fit(table["text"], table["team"])
    (explanation,) = model.explain(["my parcel is late"])
    (term,) = explanation.to_dict()["terms"]
    parts = [term["vector"], term["beside_words"], *(word["evidence"] for word in term["words"])]
    assert term["vector"]["delivery"] != 0
    assert sum(part["delivery"] for part in parts) == pytest.approx(term["evidence"]["delivery"])
    assert "the encoder's vector" in explanation.to_text(width=200)
    assert model.predict_proba([None])[0] == pytest.approx([0.5, 0.5])


def test_a_moved_encoder_is_asked_for_and_a_different_one_refused(run, encoder, downloads):
    shutil.copytree(encoder, "first")
    run("fit t.csv -o m --encoder first")
    expected = run("predict m t.csv").out
    Path("first").rename("moved")
    sentence_encoder._loaded.clear()
    assert "not on this computer" in run("predict m t.csv", status=2).err
    assert run("predict m t.csv --encoder moved").out == expected
    assert nearbayes.load("m", encoder="moved").encoder == str(Path("moved").resolve())
    other = build_encoder(Path.cwd(), seed=1)
    for command in ("predict m t.csv", "explain m t.csv --row 1", "check m t.csv"):
        assert "gives other vectors" in run(f"{command} --encoder", other, status=2).err
    other.rename("first")
    assert "gives other vectors" in run("predict m t.csv", status=2).err
    assert not downloads


def test_only_a_name_that_the_user_gives_is_downloaded(encoder, downloads):
    recorded = SentenceEncoder("nobody/absent", 32, (1.0,) * 16)
    with pytest.raises(InputError, match="not on this computer"):
        recorded.encode(["late parcel"], 1)
    assert not downloads
    with pytest.raises(InputError, match=r"Cannot load the encoder 'nobody/absent'.*offline"):
        recorded.found_at("nobody/absent")
    assert downloads == ["nobody/absent"]


def test_an_encoder_with_code_of_its_own_is_refused(run):
    Path("custom").mkdir()
    Path("custom/modules.json").write_text(json.dumps([{"type": "mine.Layer", "path": ""}]))
    assert "needs the code mine.Layer" in run("fit t.csv -o m --encoder custom", status=2).err


def test_an_encoder_that_would_do_nothing_is_refused(run):
    assert "nothing to read" in run("fit iris.csv -o m --encoder any", status=2).err
    assert "cannot use an encoder" in run("fit t.csv -o m --model bayes --encoder x", status=2).err
    run("fit t.csv -o m --model knn")
    assert "without an encoder" in run("predict m t.csv --encoder any", status=2).err


def test_without_the_extra_the_error_says_how_to_install_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    Path("folder").mkdir()
    assert "nearbayes[encoder]" in run("fit t.csv -o m --encoder folder", status=2).err


def test_words_alone_do_not_import_pytorch():
    script = "import sys; from nearbayes.cli import main; "
    script += "main('fit t.csv -o m'.split()); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
