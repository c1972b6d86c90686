"""With no options, no score is flattered by subjects, time, copies or an overlapping test file."""

import numpy as np
import polars as pl
import pytest
from commands import run_command
from locations import EXAMPLES

import nearbayes
from nearbayes import AutoClassifier, KNNClassifier, NearbayesWarning
from nearbayes.pipeline import resources

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]


@pytest.fixture
def evaluate(capsys, tmp_path):
    def evaluate(table, options="-k 1", test=None):
        table.write_csv(tmp_path / "rows.csv")
        arguments = ["evaluate", str(tmp_path / "rows.csv"), *options.split()]
        if test is not None:
            test.write_csv(tmp_path / "test.csv")
            arguments += ["--test", str(tmp_path / "test.csv")]
        found = run_command(capsys, [*arguments, "--json"], 0).json
        found["text"] = " ".join(run_command(capsys, arguments, 0).out.split())
        return found

    return evaluate


def accuracy(found):
    return found["models"][found["verdict"]["best"]]["accuracy"]


def noise(rows, seed=0):
    random = np.random.default_rng(seed)
    columns = {name: random.normal(size=rows).round(4) for name in ("u", "v", "w")}
    return pl.DataFrame(columns | {"label": random.choice(["a", "b"], rows)})


def visits(name, subjects=120, seed=0):
    """Five similar rows of each subject, whose label is random."""
    random = np.random.default_rng(seed)
    people = noise(subjects, seed).insert_column(0, pl.Series(name, random.permutation(subjects)))
    table = pl.concat([people] * 5).with_columns(pl.col(name) + 1000 * seed)
    return table.with_columns(pl.col("u") + random.normal(0, 0.01, len(table)).round(4))


@pytest.mark.parametrize("name", ["id", "patient", "customerID", "客户编号", "session_id", "zq"])
def test_a_repeating_identifier_stays_in_one_fold(evaluate, name):
    found = evaluate(visits(name))
    assert found["design"]["group"] == name
    assert f"no {name} on both sides" in found["text"]
    assert accuracy(found) < 0.65
    at_random = evaluate(visits(name), "-k 1 --no-group")
    assert at_random["design"]["group"] is None
    assert accuracy(at_random) > 0.9


def test_it_does_so_even_if_ignored_and_in_python(evaluate):
    table = visits("id")
    assert accuracy(evaluate(table, "-k 1 --ignore id")) < 0.65
    X = table.drop("label")
    y = table["label"]
    found = nearbayes.evaluate(X, y, model=KNNClassifier(1)).to_dict()
    assert found["models"] == evaluate(table)["models"]
    assert accuracy(nearbayes.evaluate(X, y, model=KNNClassifier(1), groups=False).to_dict()) > 0.9


@pytest.mark.parametrize("name", ["product_id", "region code", "store"])
def test_a_category_that_new_rows_will_share_groups_nothing(evaluate, name):
    table = noise(600).insert_column(0, pl.Series(name, [f"c{n % 25}" for n in range(600)]))
    assert evaluate(table)["design"]["group"] is None


def test_a_measurement_read_as_categories_groups_nothing(evaluate):
    iris = pl.read_csv(EXAMPLES / "iris.csv")
    assert "on both sides" not in evaluate(iris, "-k 1 --categorical petal_width")["text"]


def test_a_fitted_model_is_not_sure_of_new_subjects():
    table = visits("patient")
    with pytest.warns(NearbayesWarning, match="groups the rows"):
        model = AutoClassifier().fit(table.drop("label"), table["label"])
    assert list(model.left_out_) == ["patient"]
    assert model.predict_proba(visits("patient", seed=1)).max(axis=1).mean() < 0.7
    assert not AutoClassifier().fit(table.drop("label"), table["label"], groups=False).left_out_


STAMPS = {
    "created_at": lambda month: 1_640_995_200 + month * 2_600_000,
    "order date": lambda month: 44_562 + month * 30,
    "日期": lambda month: (2022 + month // 12) * 10_000 + (month % 12 + 1) * 100 + 28,
    "period": lambda month: (2022 + month // 12) * 100 + month % 12 + 1,
    "seen": lambda month: f"{2022 + month // 12}-{month % 12 + 1:02}-15",
}


def over_time(name, flips):
    table = noise(600)
    months = np.arange(600) // 30
    turned = (table["u"].to_numpy() > 0) ^ (flips & (months >= 16))
    stamps = pl.Series(name, [STAMPS[name](month) for month in months.tolist()])
    return table.with_columns(label=np.where(turned, "a", "b")).insert_column(0, stamps)


@pytest.mark.parametrize("name", STAMPS)
def test_the_latest_rows_lead_if_they_are_clearly_worse(evaluate, name):
    found = evaluate(over_time(name, flips=True), "-k 5")
    assert found["design"]["time"] == name
    assert found["latest"]["leads"]
    assert accuracy(found) < 0.3 < 0.7 < found["latest"]["random"]["knn"]["accuracy"]
    assert "changes over time" in found["text"]


def test_a_steady_pattern_keeps_the_folds(evaluate):
    found = evaluate(over_time("period", flips=False), "-k 5")
    assert (found["models"]["knn"]["rows"], found["latest"]["leads"]) == (600, False)
    assert found["latest"]["models"]["knn"]["rows"] == 120
    assert evaluate(over_time("period", flips=True), "-k 5 --no-time")["latest"] is None


def test_dates_left_as_text_or_blank_still_order_the_rows():
    table = over_time("seen", flips=True)
    X = table.drop("label").with_columns(pl.when(pl.col("u") < 2).then("seen"))
    assert nearbayes.evaluate(X, table["label"], model="knn").to_dict()["latest"]["leads"]


@pytest.mark.parametrize("times", [2, 25])
def test_copies_of_rows_stay_in_one_fold(evaluate, times):
    table = pl.concat([noise(200)] * times).with_row_index("row")
    found = evaluate(table)
    assert accuracy(found) < 0.62
    assert found["copies"] == 200 * times
    assert accuracy(evaluate(table, "-k 1 --no-group")) > 0.85


def test_rows_that_are_equal_by_chance_are_spread(evaluate):
    cells = np.random.default_rng(0).integers(3, size=(3, 400))
    table = pl.DataFrame(dict(zip("uvw", cells, strict=True)))
    found = evaluate(table.with_columns(label=cells.sum(axis=0) % 2))
    assert (found["copies"], accuracy(found)) == (0, 1)


def edited_texts(vocabulary, length, space, edit):
    random = np.random.default_rng(0)
    texts = []
    for _ in range(250):
        words = random.choice(vocabulary, length).tolist()
        label = random.choice(["a", "b"])
        more = random.choice(vocabulary, 2).tolist()
        copy = {"added": words + more, "changed": more + words[2:]}[edit]
        texts += [(space.join(words), label), (space.join(copy), label)]
    return pl.DataFrame(texts, ["text", "label"], orient="row")


WORDS = [a + b + c for a in "bcdfghklm" for b in "aeiou" for c in ("n", "rt", "x", "ll", "m")]
CHINESE = [chr(0x4E00 + 7 * n) + chr(0x5E00 + 3 * n) for n in range(300)]


@pytest.mark.parametrize(
    "texts",
    [(WORDS, 6, " ", "added"), (WORDS, 12, " ", "changed"), (CHINESE, 8, "", "added")],
    ids=["added", "changed", "chinese"],
)
def test_near_copies_of_texts_stay_in_one_fold(evaluate, texts):
    table = edited_texts(*texts)
    assert accuracy(evaluate(table)) < 0.6
    assert accuracy(evaluate(table, "-k 1 --no-group")) > 0.8


def test_tuning_is_not_misled_by_near_copies():
    table = edited_texts(WORDS, 10, " ", "added")
    model = AutoClassifier().fit(table.drop("label"), table["label"])
    assert model.predict_proba(edited_texts(WORDS[::-1], 10, " ", "added")).max(axis=1).mean() < 0.7


@pytest.mark.parametrize("options", ["-k 3", "--model bayes --holdout 0.3"])
def test_names_units_spelling_and_order_change_no_score(evaluate, options):
    table = pl.concat([noise(150), noise(20)]).with_columns(
        pl.col("v").round(0), kind=pl.col("w").round(0).cast(pl.String) + "x"
    )
    table = table.select("u", "v", "kind", "label")
    changed = table.reverse().select(
        ("是" + pl.col("kind").str.reverse()).alias("种类"),
        (pl.col("v") * 1.8 + 32).alias("fahrenheit"),
        (pl.col("u") * 1024).alias("grams"),
        "label",
    )
    expected = evaluate(table, options)
    found = evaluate(changed, options)
    best = found["verdict"]["best"]
    assert found["models"][best]["confusion"] == expected["models"][best]["confusion"]
    assert found["models"][best]["log_loss"] == pytest.approx(expected["models"][best]["log_loss"])


def test_streaming_finds_the_same(evaluate, monkeypatch):
    table = pl.concat(
        [edited_texts(WORDS, 8, " ", "added").drop("label"), visits("id", 100)], how="horizontal"
    )
    table = table.insert_column(0, pl.Series("year", 2000 + np.arange(500) % 7))
    whole = evaluate(table, "--model bayes")
    monkeypatch.setattr(resources, "STREAMED_CELLS", 0)
    streamed = evaluate(table, "--model bayes")
    assert streamed["text"] == whole["text"]
    assert whole["design"]["group"] == "id" and whole["latest"]


def test_the_training_file_as_a_test_is_not_called_unseen(evaluate):
    table = pl.DataFrame({"u": [1, 2, 3] * 9, "label": list("abb") * 9})
    found = evaluate(table, test=table)
    assert (found["overlap"]["rows"], found["overlap"]["rest"]) == (27, None)
    assert "unseen" not in found["text"]


@pytest.mark.parametrize(
    ("training", "test", "cause"),
    [
        (noise(200), pl.concat([noise(200)[:100], noise(100, 1)]), "copies"),
        (
            visits("id")[:480],
            pl.concat([visits("id")[500:], visits("id", 100, 1)[:100]]),
            "shared_groups",
        ),
    ],
    ids=["copies", "groups"],
)
def test_the_overlap_is_counted_and_the_rest_leads(evaluate, training, test, cause):
    found = evaluate(training, test=test)
    assert found["overlap"]["rows"] == found["overlap"][cause] == 100
    assert found["models"]["knn"]["rows"] == 100
    assert accuracy(found) < 0.65 < found["overlap"]["all"]["knn"]["accuracy"]
    pair = test.drop("label"), test["label"]
    result = nearbayes.evaluate(
        training.drop("label"), training["label"], model=KNNClassifier(1), test=pair
    )
    assert result.to_dict()["overlap"] == found["overlap"]
    assert len(result.predictions()) == 200


@pytest.mark.parametrize("options", ["-k 5", "-k 5 --time period"])
def test_earlier_times_are_counted(evaluate, options):
    table = over_time("period", flips=False)
    found = evaluate(
        table[:300], options, test=table[400:].vstack(table[:50].with_columns(pl.col("v") + 1))
    )
    assert found["overlap"]["earlier"] == 50
    assert found["overlap"]["rest"]["knn"]["rows"] == 200


def test_a_test_file_needs_no_identifier_and_a_fair_one_has_no_overlap(evaluate):
    found = evaluate(visits("id"), test=visits("id", seed=1).drop("id"))
    assert found["overlap"] is None
    assert "unseen" in found["text"]
