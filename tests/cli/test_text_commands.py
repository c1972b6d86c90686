import numpy as np
import polars as pl
import pytest
from commands import run_command
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from text_tables import MODELS, table

import nearbayes
from nearbayes.io.formats import delimited
from nearbayes.pipeline import resources

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

X, Y = table(300)
NEW, TRUTH = table(60, 1)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.with_columns(label=Y).write_csv("notes.csv")
    X.select("note", label=Y).write_csv("alone.csv")
    NEW.write_csv("new.csv")
    return lambda line, status=0: run_command(capsys, line.split(), status)


def shares(result):
    return result.frame.select("^p_.*$").to_numpy()


@pytest.mark.parametrize("kind", MODELS)
def test_a_command_gives_pythons_answers(run, kind):
    run(f"fit notes.csv --model {kind} -o m" + " -k 9" * (kind == "knn"))
    expected = MODELS[kind]().fit(X, Y).predict_proba(NEW)
    np.testing.assert_allclose(
        shares(run("predict m new.csv --probabilities")), expected, atol=1e-5
    )
    assert nearbayes.load("m").text == ["note"]
    (note,) = (c for c in run("show m --json").json["columns"] if c["kind"] == "text")
    assert note["telling_words"]["0"][0].startswith("ba")
    assert note["telling_words"]["2"][0] in run("show m --lang zh").out
    assert "note" in run("explain m new.csv --row 2 --steps --lang zh").out
    run("check m new.csv -o check.html")
    NEW.drop("note").write_csv("bare.csv")
    assert "'note' is absent" in run("predict m bare.csv").err
    assert "'note' is absent" in run("explain m --set size=1 --set shop=east").err
    assert "note" in run("check m bare.csv -o check.html", 1).out


@pytest.mark.parametrize("kind", ["bayes", "scorecard"])
def test_a_stream_gives_the_model_of_one_reading(run, kind, monkeypatch):
    run(f"fit notes.csv --model {kind} -o whole")
    monkeypatch.setattr(resources, "STREAMED_CELLS", 0)
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 3000)
    run(f"fit notes.csv --model {kind} -o streamed")
    whole, streamed = (run(f"predict {m} new.csv --probabilities") for m in ("whole", "streamed"))
    np.testing.assert_allclose(shares(streamed), shares(whole), atol=1e-9)
    assert streamed.frame["flags"].equals(whole.frame["flags"])


def test_sharded_knn_gives_the_same_answers(run, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 6000)
    run("fit notes.csv --model knn -o whole")
    run("fit notes.csv --model knn --workers 1 -o sharded")
    assert run("predict sharded new.csv").out == run("predict whole new.csv").out


def test_sharded_knn_warns_of_a_lone_number_by_cosine(run):
    fitted = run("fit notes.csv --model knn -k 3 --metric cosine --workers 1 -o sharded")
    assert fitted.err.count("only by its sign") == 1


def test_evaluate_and_the_report_on_text_alone(run, tmp_path):
    scores = run("evaluate alone.csv --json --folds 2").json["models"]
    assert min(scores[kind]["accuracy"] for kind in MODELS) > 0.65
    assert nearbayes.evaluate(X.select("note"), Y, folds=2).to_dict()["models"] == scores
    run("report alone.csv --model scorecard --folds 2 -o page.html")
    page = (tmp_path / "page.html").read_text()
    assert 'id="words"' in page
    assert "<mark" in page


@pytest.mark.parametrize(
    "lines", [["baba, bede", "baba, baba"], ["one two three"], ["好吃，不贵", "太慢，凉了"]]
)
def test_a_line_may_be_just_a_text(run, lines, tmp_path):
    run("fit alone.csv --model bayes -o m")
    (tmp_path / "lines.txt").write_text("\n".join(lines), "utf-8")
    assert run("predict m lines.txt --no-header").frame["note"].to_list() == lines
    (tmp_path / "lines.txt").write_text("\n".join(f'"{line}",1' for line in lines), "utf-8")
    assert run("predict m lines.txt --no-header").frame["note"].to_list() == lines


@pytest.mark.parametrize(
    "lines",
    [
        ["味道不错,但是太慢了"],
        ["Hello,I was charged twice", "late,and cold too"],
        ["where is my parcel now"],
        ["超快，很好", "慢"],
        ['"Express" delivery took nine days', 'they broke my tv of 40"'],
    ],
)
def test_sentences_need_no_option(run, lines, tmp_path):
    run("fit alone.csv --model bayes -o m")
    (tmp_path / "lines.txt").write_text("\n".join(lines), "utf-8")
    assert run("predict m lines.txt").frame["note"].to_list() == lines
    assert nearbayes.read_table("lines.txt", like=nearbayes.load("m"))["note"].to_list() == lines


def test_what_follows_a_comma_is_a_label_if_it_is_a_class(run, tmp_path):
    run("fit alone.csv --model bayes -o m")
    (tmp_path / "lines.txt").write_text("baba bede,1\nbede baba,2\n")
    result = run("predict m lines.txt --no-header")
    assert (result.frame["note"].to_list(), result.notices) == (["baba bede", "bede baba"], [])
    (tmp_path / "lines.txt").write_text("".join(f"{n},baba bede\n" for n in range(100, 130)))
    assert "none of the model's classes" in run("predict m lines.txt --no-header").err


def test_a_quote_that_joins_lines_is_told_of(run, tmp_path):
    run("fit alone.csv --model bayes -o m")
    (tmp_path / "lines.txt").write_text('"my parcel is very late\nthey broke my tv of 40"\n')
    assert "--quote none" in run("predict m lines.txt").err
    assert len(run("predict m lines.txt --quote none").frame) == 2


def test_a_text_taken_for_the_label_is_told_of(run):
    X.select(pl.Series("label", Y), "note").write_csv("label_first.csv")
    assert (
        "Likelier label columns: 'label'"
        in run("inspect label_first.csv --json").json["warnings"][0]
    )
    assert "is the label" in run("fit alone.csv --text label -o m", 2).err


def test_the_options_overrule_the_audit(run):
    def column(options):
        result = run(f"inspect notes.csv --json {options}").json["columns"]
        return {entry["name"]: (entry["kind"], entry["used"]) for entry in result}

    assert column("")["note"] == ("text", True)
    assert column("--categorical note --categorical label")["note"] == ("category", False)
    assert column("--text shop --text size")["size"] == ("text", True)
    assert "--text" in run("fit alone.csv --categorical note -o m", 2).err
    assert "Did you mean 'note'" in run("fit alone.csv --text notes -o m", 2).err


@pytest.mark.parametrize("streamed", [False, True])
def test_a_wide_libsvm_file_stays_sparse(run, streamed, monkeypatch):
    monkeypatch.setattr(resources, "STREAMED_CELLS", 0 if streamed else 10**9)
    words = CountVectorizer(ngram_range=(1, 2)).fit(X["note"])
    training = words.transform(X["note"])
    new = words.transform(NEW["note"])
    dump_svmlight_file(training, Y, "wide.svm", zero_based=False)
    dump_svmlight_file(new, TRUTH, "new.svm", zero_based=False)
    run("fit wide.svm --model bayes -o m")
    assert [c["kind"] for c in run("show m --json").json["columns"]] == ["sparse"]
    expected = MultinomialNB().fit(training, Y).predict_proba(new)
    np.testing.assert_allclose(
        shares(run("predict m new.svm --probabilities")), expected, atol=1e-5
    )
    np.testing.assert_allclose(nearbayes.load("m").predict_proba(new), expected, atol=1e-9)
    nearbayes.NaiveBayesClassifier().fit(training, Y).save("m")
    dump_svmlight_file(training, Y, "from_zero.svm")
    assert "zero_based=False" in run("predict m from_zero.svm", 2).err
    dump_svmlight_file(training[:1], Y[:1], "either_way.svm")
    assert "taken to number their columns from 1" in run("predict m either_way.svm").err
    assert "taken to number" not in run("predict m wide.svm").err
    assert nearbayes.read_table("wide.svm").schema["index:value"] == pl.String
