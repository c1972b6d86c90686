from pathlib import Path

import pytest

from nearbayes import NaiveBayesClassifier


def shown(run, fitting):
    run(f"fit {fitting} -o model")
    return run("show model --json").json, run("show model").out


def test_bayes_shows_its_priors_and_tables(run):
    summary, text = shown(run, "cold_as_typed.txt --alpha 0")
    assert summary["classes"]["感冒"] == {"rows": 3, "prior": 0.5}
    assert summary["columns"][0]["probabilities"]["打喷嚏"]["感冒"] == pytest.approx(2 / 3)
    assert "打喷嚏  0.6667  0.0000  1.0000" in text


def test_means_and_spreads_are_in_the_users_units(run):
    rows = ["2019,2024-01-01,7,a", "2020,2024-01-03,7,a", "2021,2024-03-01,7,b", "2024,,7,b"]
    Path("years.csv").write_text("\n".join(["year,day,same,label", *rows]))
    summary, text = shown(run, "years.csv --model bayes --use same")
    year, day, same = summary["columns"]
    assert (year["mean"]["a"], year["spread"]["a"]) == pytest.approx((2019.5, 0.5**0.5))
    assert day["mean"]["a"] == "2024-01-02"
    assert same["family"] is None
    assert "2019.5" in text


def test_bins_are_named_by_the_values_they_hold(run):
    summary, _ = shown(run, "iris.csv --bins 3")
    lengths = [float(line.split(",")[0]) for line in Path("iris.csv").read_text().split()[1:]]
    counts = summary["columns"][0]["counts"]
    assert len(counts) == 3
    for name, by_class in counts.items():
        low, high = map(float, name[1:-1].split(","))
        assert sum(by_class.values()) == sum(low < length <= high for length in lengths)


def test_a_kernel_density_shows_its_quartiles(run):
    summary, text = shown(run, "iris.csv --family kde")
    assert summary["columns"][0]["median"]["setosa"] == pytest.approx(5.0, abs=0.1)
    assert "median" in text


def test_knn_tells_its_choice_and_what_does_equally_well(run):
    summary, text = shown(run, "iris.csv --model knn")
    low, high = summary["choice"]["equally_good"]
    assert low <= summary["k"] <= high
    assert f"k = {summary['k']} by leave-one-out; k from {low} to {high} does equally" in text


def test_options_become_settings(run):
    options = "-k 2 --metric manhattan --scale None --weights distance --class-weight balanced"
    summary, _ = shown(run, f"iris.csv {options}")
    assert list(summary["settings"].values()) == [2, "distance", "manhattan", None, "balanced"]


def test_the_default_is_auto_and_it_names_its_members_and_left_out_columns(run):
    summary, text = shown(run, "id_column.csv --seed 3 --ignore 岛屿")
    assert (summary["model"], summary["settings"]) == ("auto", {"random_state": 3})
    assert list(summary["left_out"]) == ["编号", "岛屿"]
    assert all(f"{member['weight']:.2f}" in text for member in summary["members"])


def test_a_model_saved_from_python_works_here(run):
    NaiveBayesClassifier().fit([[1.0], [2.0], [8.0], [9.0]], [0, 0, 1, 1]).save("model")
    assert run("show model --json").json["columns"][0]["mean"] == {"0": 1.5, "1": 8.5}
    assert run("predict model --set x1=7").records[0]["prediction"] == "1"
