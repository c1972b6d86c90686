from pathlib import Path

import numpy as np
import polars as pl
import pytest
from locations import FAULTS
from sklearn import metrics

import nearbayes
from nearbayes.data.folds import deal_folds
from nearbayes.evaluation import tested_rows
from nearbayes.pipeline import resources

pytestmark = pytest.mark.slow

REPEATED = FAULTS / "repeated_ids.csv"
BAYES = "evaluate bills.csv --model bayes"


def test_a_rare_class_is_judged_by_ranking_and_the_file_has_the_same_scores(run):
    result = run(f"{BAYES} --model knn -k 1 --group customer --predictions out.csv --json").json
    assert (result["positive"], result["verdict"]["basis"]) == ("late", "ranking")
    assert result["verdict"]["winner"] == "bayes"
    rows = pl.read_csv("out.csv")
    scores = result["models"]["bayes"]
    assert scores["accuracy"] < result["models"]["baseline"]["accuracy"]
    assert rows.columns[-5:] == ["prediction", "probability", "flags", "p_late", "p_on time"]
    assert rows["amount"].equals(pl.read_csv("bills.csv")["amount"])
    late = rows["paid"] == "late", rows["p_late"]
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(*late))
    assert scores["average_precision"] == pytest.approx(metrics.average_precision_score(*late))
    assert scores["errors"] == (rows["paid"] != rows["prediction"]).sum()


def test_costs_sets_and_weights_are_scored_as_the_file_says(run):
    options = "--costs 9:1 --coverage 0.98 --row-weight income --predictions out.csv --json"
    result = run(f"{BAYES} {options}").json
    rows = pl.read_csv("out.csv")
    scores = result["models"]["bayes"]

    def mean(values):
        return pytest.approx(np.average(values, weights=rows["income"]))

    wrong = rows["paid"] != rows["prediction"]
    sets = rows["prediction_set"].str.split(";")
    assert result["verdict"]["basis"] == "cost"
    assert scores["cost"] == mean(wrong.to_numpy() * np.where(rows["paid"] == "late", 9, 1))
    assert scores["cost"] == pytest.approx(
        *(t["cost"] for t in scores["thresholds"] if t["threshold"] == 0.1)
    )
    assert scores["coverage"] == mean([y in own for y, own in zip(rows["paid"], sets, strict=True)])
    assert scores["mean_set_size"] == mean(sets.list.len())
    low, high = scores["accuracy_interval"]
    assert high - low > 0.015  # The weights total 12 million.


def test_a_repeated_identifier_is_named_and_grouping_removes_the_skill(run):
    leaky = run("evaluate --model auto --json --no-group", REPEATED)
    honest = run("evaluate --model auto --json", REPEATED)
    named = run("evaluate --model auto --json --group", honest.json["design"]["group"], REPEATED)
    assert named.json == honest.json
    assert leaky.json["verdict"]["beats_baseline"]
    assert not honest.json["verdict"]["beats_baseline"]


def test_time_tests_only_what_follows(run):
    assert "--time month" in run("fit bills.csv --model bayes -o model").err
    run("evaluate bills.csv --model knn --time month --ignore customer --predictions all.csv")
    run(f"{BAYES} --time month --holdout 0.2 --predictions last.csv")
    assert pl.read_csv("all.csv")["month"].min() == "2025-02-01"
    assert pl.read_csv("last.csv")["month"].unique().to_list() == ["2025-06-01"]


@pytest.mark.parametrize("holdout", [None, 0.3])
@pytest.mark.parametrize(("grouped", "timed"), [(1, 0), (0, 1), (1, 1)])
def test_no_split_shares_a_group_or_trains_on_the_future(grouped, timed, holdout):
    groups, times, labels, keys = np.random.default_rng(0).integers(
        [[40], [30], [3], [2**60]], size=(4, 500)
    )
    split = deal_folds(
        keys.astype(np.uint64),
        labels,
        groups if grouped else None,
        times if timed else None,
        4,
        holdout,
    )
    assert len(split) == (1 if holdout else 4)
    for training, tested in map(split.masks, range(len(split))):
        assert training.any() and tested.any() and not (training & tested).any()
        assert not (grouped and set(groups[training]) & set(groups[tested]))
        assert not timed or times[training].max() < times[tested].min()


@pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")
def test_python_and_a_reversed_file_give_the_commands_scores(run):
    table = nearbayes.read_table("bills.csv")
    table.reverse().write_csv("reversed.csv")
    options = "--model bayes --group customer --row-weight age --recall 0.6 --json"
    in_python = nearbayes.evaluate(
        table.drop("paid"),
        table["paid"],
        model="bayes",
        groups="customer",
        sample_weight="age",
        recall=0.6,
    )
    expected = run(f"evaluate bills.csv {options}").json["models"]["bayes"]
    assert len(set(expected["chosen_threshold"])) == 5
    assert expected["classes"]["late"]["recall"] == pytest.approx(0.6, abs=0.1)
    for result in (in_python.to_dict(), run(f"evaluate reversed.csv {options}").json):
        for key in ("auc", "auc_interval", "log_loss", "errors", "chosen_threshold"):
            assert result["models"]["bayes"][key] == pytest.approx(expected[key])


def test_a_model_that_cannot_meet_the_target_is_left_out(run):
    result = run(f"{BAYES} --model knn -k 1 --group customer --recall 0.7 --json")
    assert list(result.json["models"]) == ["baseline", "bayes"]
    assert "Left out knn" in result.err
    assert "The nearest is" in run("evaluate bills.csv -k 1 --recall 0.9", status=2).err


def test_importance_finds_the_columns_that_matter(run):
    result = run(f"{BAYES} --group customer --importance --json").json["importance"]
    rises = {each["column"]: each["log_loss_rise"] for each in result}
    assert {each["column"] for each in result[:2]} == {"complaints", "amount"}
    assert abs(rises["age"]) < rises["complaints"] / 5


def test_streaming_gives_the_same_scores_or_says_that_it_cannot(run, monkeypatch):
    command = f"{BAYES} --group customer --time month --row-weight age --costs 9:1 --json"
    whole = run(command).json["models"]["bayes"]
    monkeypatch.setattr(resources, "STREAMED_CELLS", 0)
    streamed = run(command).json["models"]["bayes"]
    for key in ("auc", "cost", "accuracy_interval", "log_loss"):
        assert streamed[key] == pytest.approx(whole[key])
    assert "--top cannot stream" in run(f"{BAYES} --top 0.1").err
    monkeypatch.setattr(tested_rows, "_MAX_SAMPLED_CELLS", 6000)
    assert "Ranking is scored on a sample of 1," in " ".join(run(BAYES).out.split())


def test_a_saved_rule_is_obeyed_and_can_be_overruled(run):
    run("fit bills.csv --model bayes --ignore customer --threshold 0.05 -o model")
    for option, least in (("", 0.05), ("--threshold 0.3", 0.3)):
        rows = run(f"predict model bills.csv --probabilities {option}").frame
        assert (rows["prediction"] == "late").equals(rows["p_late"] >= least)
    assert "its probability is at least 5.0%" in run("show model").out
    scores = run("check model bills.csv --json").json["scores"]
    assert scores["auc"] == pytest.approx(
        metrics.roc_auc_score(rows["paid"] == "late", rows["p_late"])
    )


@pytest.mark.parametrize(
    ("language", "words"),
    [("en", "of the rows where “paid” is “late”"), ("zh", "“paid”为“late”的行")],
)
def test_the_report_leads_with_what_is_found(run, language, words):
    run(f"report bills.csv --model bayes --group customer --costs 9:1 --lang {language} -o r.html")
    page = Path("r.html").read_text("utf-8")
    assert words in page.split("<h1>")[1].split("</h1>")[0]
    assert 'id="finding"' in page and 'id="importance"' in page
