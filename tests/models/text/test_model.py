"""What every kind of model promises about text."""

import json
import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss
from text_tables import MODELS, table, texts

import nearbayes
from nearbayes import InputError, NearbayesWarning, ScorecardClassifier

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

X, Y = table(400)
NEW, TRUTH = table(400, 1)
each_kind = pytest.mark.parametrize("kind", MODELS)
tuned_kinds = pytest.mark.parametrize("kind", ["scorecard", "auto"])
each_table = pytest.mark.parametrize("columns", [("note",), ("size", "note", "shop")], ids=len)


@cache
def fitted(kind, columns=("size", "note", "shop")):
    return MODELS[kind]().fit(X.select(columns), Y)


@each_kind
@each_table
def test_it_learns_from_text_whatever_the_order_threads_or_engine(kind, columns, backend):
    order = np.random.default_rng(0).permutation(len(Y))
    other = MODELS[kind](n_jobs=1).fit(X[order].select(columns[::-1]), Y[order])
    expected = fitted(kind, columns).predict_proba(NEW)
    np.testing.assert_allclose(other.predict_proba(NEW), expected, atol=1e-9)
    np.testing.assert_allclose(
        other.predict_proba(NEW.row(3, named=True)), expected[3:4], atol=1e-9
    )
    assert other.score(NEW, TRUTH) > 0.7
    assert other.predict_proba(NEW.clear()).shape == (0, 3)


@each_kind
@each_table
def test_it_is_the_same_from_a_file_or_a_pickle(kind, columns, tmp_path):
    model = fitted(kind, columns)
    model.save(tmp_path / "model")
    for copy in nearbayes.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert copy.assess(NEW).equals(model.assess(NEW))
        assert copy.explain(NEW[:2])[1].to_dict() == model.explain(NEW[:2])[1].to_dict()
        assert copy.check(NEW).to_dict() == model.check(NEW).to_dict()


@pytest.mark.parametrize("kind", ["bayes", "scorecard"])
def test_a_model_without_rows_discloses_no_text(kind, tmp_path):
    fitted(kind).save(tmp_path / "model")
    for saved in (tmp_path / "model").read_bytes(), pickle.dumps(fitted(kind)):
        assert not any(text.encode() in saved for text in X["note"])


@pytest.mark.parametrize("kind", ["bayes", "scorecard", "auto"])
@each_table
def test_the_words_add_up_to_the_answer(kind, columns):
    key = "log_likelihood" if kind == "bayes" else "evidence"
    odd = pl.Series("note", [None, "", "ﬁ… ＢＡＢＡ 好吃", "?!", *NEW["note"][:6]])
    for why in fitted(kind, columns).explain(NEW[:10].with_columns(odd)):
        result = json.loads(json.dumps(why.to_dict()))
        parts = [result["log_prior"], *(term[key] for term in result["terms"])]
        parts += [result["rest"][key]] if "rest" in result else []
        parts += [result["neighbor_evidence"]] if kind == "auto" else []
        scores = np.sum([list(part.values()) for part in parts], axis=0)
        np.testing.assert_allclose(softmax(scores), list(why.probabilities.values()), atol=1e-12)
        (term,) = (term for term in result["terms"] if "words" in term)
        total = np.sum([list(word[key].values()) for word in term["words"]], axis=0)
        np.testing.assert_allclose(total, list(term[key].values()), atol=1e-9)
        for word in term["words"]:
            assert result["values"]["note"][word["start"] : word["end"]] == word["text"]


def test_pairs_of_characters_are_joined_into_words():
    filler = ["今天", "这家", "外卖", "晚上", "中午", "我们", "点的"]
    random = np.random.default_rng(0)
    labels = np.arange(120) % 2
    reviews = [
        "".join(random.permutation([*random.choice(filler, 4), ["非常难吃", "强烈推荐"][y]]))
        for y in labels
    ]
    model = ScorecardClassifier().fit(reviews, labels)
    assert "⟦非常难吃 +" in model.explain(["今天这家非常难吃"])[0].to_text(width=100)
    (column,) = model._fitted().describe().to_dict()["columns"]
    assert column["name"] == "x1"
    assert column["telling_words"] == {"0": ["非常难吃"], "1": ["强烈推荐"]}


def test_a_word_that_comes_very_often_is_marked_once():
    (why,) = fitted("bayes", ("note",)).explain(["baba " * 300 + "bede"])
    assert why.to_text(width=80).count("⟦baba") == 1


@pytest.mark.parametrize("kind", ["knn", "auto"])
def test_the_similar_texts_are_shown(kind):
    (why,) = fitted(kind).explain(X[7])
    assert f"7: {X['note'][7]}" in why.to_text(width=200)


@each_kind
def test_text_stays_text(kind):
    hostile = X.with_columns(note="<script>x</script> \x1b[2J " + pl.col("note"))
    (why,) = MODELS[kind]().fit(hostile, Y).explain(hostile[:1])
    assert "<script" not in why._repr_html_()
    assert "&lt;" in why._repr_html_()
    assert "\x1b" not in why.to_text(width=80)


@each_kind
def test_unknown_words_are_flagged_and_an_empty_text_is_blank(kind):
    notes = pl.Series("note", ["completely other language", "完全不同", "  ", None, X["note"][0]])
    result = fitted(kind).assess(NEW[[0] * 5].with_columns(notes))
    assert result["flags"].str.contains("unknown_words:note").to_list() == [1, 1, 0, 0, 0]
    assert result.row(2) == result.row(3)
    assert fitted(kind).assess(NEW)["flags"].str.contains("unknown_words").mean() < 0.03


@each_kind
def test_check_notices_other_words_lengths_and_blanks(kind):
    model = fitted(kind)
    assert not model.check(NEW, TRUTH).to_dict()["matters"]
    assert not model.check(X).changed
    batches = {
        "rare_words": table(400, 1, first_word=2000)[0],
        "length": table(400, 1, length=4)[0],
        "blanks": NEW.with_columns(note=pl.lit("")),
    }
    for finding, batch in batches.items():
        assert finding in model.check(batch).to_dict()["columns"]["note"]["findings"]
        assert model.check(batch).changed == ["note"]
    assert np.median(model.novelty(batches["rare_words"])) > np.quantile(model.novelty(NEW), 0.7)


@each_kind
def test_new_rows_may_lack_the_text_column(kind):
    with pytest.warns(NearbayesWarning, match="'note' is absent"):
        result = fitted(kind).predict_proba(NEW.drop("note"))
    without = type(fitted(kind))(**fitted(kind).get_params() | {"text": None}).fit(
        X.drop("note"), Y
    )
    np.testing.assert_allclose(result, without.predict_proba(NEW), atol=1e-9)
    with pytest.raises(InputError, match="no column 'note'"):
        fitted(kind, ("note",)).predict(NEW.drop("note"))


@tuned_kinds
def test_text_that_carries_nothing_changes_nothing(kind):
    noise, new = (table(400, seed, signal=0)[0] for seed in (0, 1))
    with_it, without = (MODELS[kind]().fit(variant, Y) for variant in (noise, noise.drop("note")))
    np.testing.assert_allclose(with_it.predict_proba(new), without.predict_proba(new), atol=1e-12)


@tuned_kinds
def test_repeated_rows_do_not_make_it_overconfident(kind):
    (notes, y), (new, truth) = (table(500, seed, signal=0.08) for seed in (2, 3))
    notes, new = notes["note"].to_list(), new["note"].to_list()
    once, fourfold = (MODELS[kind]().fit(notes * n, np.tile(y, n)) for n in (1, 4))
    assert (
        log_loss(truth, fourfold.predict_proba(new))
        < log_loss(truth, once.predict_proba(new)) + 0.03
    )


@tuned_kinds
def test_near_duplicates_do_not_either(kind):
    (notes, y), (new, truth) = (table(500, seed, signal=0.08) for seed in (2, 3))
    notes, new = notes["note"].to_list(), new["note"].to_list()
    again = [f"{note}! ref{number}" for number, note in enumerate(notes)]
    twice = MODELS[kind]().fit(notes + again, np.tile(y, 2))
    once = MODELS[kind]().fit(notes, y)
    assert (
        log_loss(truth, twice.predict_proba(new)) < log_loss(truth, once.predict_proba(new)) + 0.05
    )


@tuned_kinds
def test_a_text_that_came_several_times_is_remembered(kind):
    notes = texts([0] * 425, signal=0)
    model = MODELS[kind]().fit(notes[25:] + notes[:25] * 6, [0] * 400 + [1] * 150)
    assert model.predict_proba(notes[:25])[:, 1].min() > 0.9
    assert not model.predict(texts([0] * 50, 1, signal=0)).any()


@tuned_kinds
def test_an_absent_column_is_not_an_informative_blank(kind):
    optional = X.with_columns(pl.when(pl.Series(Y != 1)).then("note"))
    result = MODELS[kind]().fit(optional, Y).predict_proba(NEW.drop("note"))
    np.testing.assert_allclose(result, fitted(kind, ("size", "shop")).predict_proba(NEW), atol=1e-9)


def test_words_that_give_the_label_away_are_named():
    told = [
        f"{note} {['granted', 'refused', 'pending'][y]}"
        for note, y in zip(X["note"], Y, strict=True)
    ]
    with pytest.warns(NearbayesWarning, match="by the words 'granted', 'refused', 'pending'"):
        ScorecardClassifier().fit(told, Y)


def test_a_list_of_texts_may_have_anything_in_it():
    model = fitted("bayes", ("note",))
    assert [len(model.predict(cells)) for cells in ([], [None], [5, "baba"])] == [0, 1, 2]
    with pytest.raises(InputError, match=r"\[text\]"):
        model.predict("baba")


@pytest.mark.parametrize(
    "holder",
    [
        list,
        pd.Series,
        pl.Series,
        lambda c: pd.DataFrame({"c": c}),
        lambda c: pl.DataFrame({"c": c}),
    ],
)
def test_texts_that_were_cut_into_words_are_asked_for_whole(holder):
    for lists, are_words in ([[], ["太", "慢"], ["好吃"]], True), ([[], [1, 2], [3]], False):
        with pytest.raises(InputError) as refusal:
            ScorecardClassifier().fit(holder(lists), list("aba"))
        assert ("each text whole" in str(refusal.value)) == are_words


def test_a_text_column_can_group_the_rows():
    assert "note" in ScorecardClassifier(text="note").fit(X, Y, groups="note").left_out_


def test_a_family_of_counts_is_for_the_text_and_not_the_numbers():
    one, other = (MODELS["bayes"](family=f).fit(X, Y) for f in ("bernoulli", {"note": "bernoulli"}))
    np.testing.assert_array_equal(one.predict_proba(NEW), other.predict_proba(NEW))


@tuned_kinds
def test_boilerplate_texts_blanks_and_a_second_column_all_count(kind):
    def rows(labels, seed):
        remarks = np.array(texts(labels, seed, signal=0), object)
        remarks[labels == 0], remarks[labels == 1] = "no comment", None
        return pl.DataFrame(
            {"subject": texts(labels, seed + 1, signal=0.05), "remark": remarks.tolist()}
        )

    model = MODELS[kind]().fit(rows(Y, 0), Y)
    assert model.predict_proba(rows(TRUTH, 2))[np.arange(400), TRUTH].mean() > 0.9


@each_kind
def test_rules_sets_groups_and_weights(kind):
    model = MODELS[kind](positive=0, recall=0.9, coverage=0.9)
    model.fit(X, Y, sample_weight=1 + np.arange(400) % 2, groups=np.arange(400) // 4)
    result = model.assess(NEW)
    assert 0.8 < (result["prediction"].to_numpy()[TRUTH == 0] == 0).mean() < 0.99
    sets = zip(result["prediction_set"], TRUTH, strict=True)
    assert np.mean([str(label) in members.split(";") for members, label in sets]) > 0.84


@tuned_kinds
def test_a_weight_settles_a_text_with_two_labels(kind):
    notes, labels = X["note"].to_list() * 2, np.append(Y, (Y + 1) % 3)
    model = MODELS[kind]().fit(notes, labels, sample_weight=np.repeat([9, 1], 400))
    assert model.score(NEW["note"].to_list(), TRUTH) > 0.7


@each_kind
def test_a_handful_of_texts_or_none(kind):
    model = MODELS[kind]().set_params(**{"n_neighbors": 1} if kind == "knn" else {}, text="note")
    few = pl.DataFrame({"note": ["good film", "bad film", "so good", "so bad"]})
    assert model.fit(few, [1, 0, 1, 0]).predict(["good", "bad"]).tolist() == [1, 0]
    silent = X[:30].with_columns(note=pl.lit(None, pl.String))
    assert np.isfinite(model.fit(silent, Y[:30]).predict_proba(NEW)).all()


@pytest.mark.parametrize("plain", [nearbayes.NaiveBayesClassifier, nearbayes.KNNClassifier])
def test_the_plain_models_find_texts_unaided(plain):
    result = plain().fit(X, Y).predict_proba(NEW)
    np.testing.assert_array_equal(result, plain(text="note").fit(X, Y).predict_proba(NEW))
    assert (plain(categorical="note").fit(X, Y).predict_proba(NEW) != result).any()


def test_a_character_that_folds_into_several_has_one_mark():
    model = nearbayes.NaiveBayesClassifier().fit(["½ off", "1 off", "full price"], list("aab"))
    words = model.explain(["½ off"])[0].to_dict()["terms"][0]["words"]
    assert [word["text"] for word in words] == ["½", "off"]


def test_a_long_text_is_cut_with_a_notice():
    with pytest.warns(NearbayesWarning, match="first 131,072 characters"):
        fitted("bayes", ("note",)).predict(["baba " * 30_000])


@pytest.mark.parametrize("kind", ["bayes", "scorecard"])
@each_table
def test_an_export_says_that_it_cannot_carry_text(kind, columns, tmp_path):
    with pytest.raises(InputError, match=r"cannot carry text.*'note'") as refusal:
        fitted(kind, columns).export(tmp_path / "model.html")
    assert ("--ignore" in str(refusal.value)) == (len(columns) > 1)
    assert not list(tmp_path.iterdir())
