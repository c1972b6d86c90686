"""Whether a file's target is read as classes or as numbers, and what the audit says of numbers."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import nearbayes
from nearbayes.cli import main
from nearbayes.data.audit.task import task_of

RANDOM = np.random.default_rng(0)
PRICES = RANDOM.lognormal(7, 0.5, 300).round(2)
# The target, its task, and whether a notice names --task.
TARGETS = {
    "prices": (PRICES, "regress", False),
    "a few prices": ([250_000, 310_000, 199_000, 420_000, 275_000], "regress", False),
    "a few weights": ([12.5, 13.1, 17.9, 20.2], "regress", False),
    "more values than classes": (RANDOM.normal(size=12_000).round(6), "regress", False),
    "ages": (RANDOM.normal(45, 12, 900).astype(int), "regress", True),
    "counts": (RANDOM.negative_binomial(1, 0.2, 3000).clip(max=24), "regress", True),
    "zero and one": (RANDOM.integers(2, size=300), "classify", False),
    "digits": (RANDOM.integers(10, size=900), "classify", False),
    "grades": (RANDOM.binomial(9, 0.6, 900), "classify", True),
    "half stars": (RANDOM.integers(2, 11, 300) / 2, "classify", True),
    "speeds": ([f"{p} km/h" if p < 1500 else ">1500" for p in PRICES], "regress", False),
    "claims among zeros": ([0.0] * 190 + PRICES[:12].tolist(), "regress", False),
    "evenly spread ages": (np.arange(1000) % 52 + 18, "regress", True),
    "codes of letters": (np.arange(520) % 26 + 65, "classify", True),
    "classes from 101": (np.arange(800) % 40 + 101, "classify", True),
    "postcodes": ([f"{n:05}" for n in RANDOM.integers(0, 30, 300)], "classify", False),
}


def written(folder, y, **columns):
    x = np.random.default_rng(1).normal(size=len(y)).round(3)
    pl.DataFrame({"x": x, **columns, "y": y}).write_csv(folder / "a.csv")
    return folder / "a.csv"


@pytest.fixture
def inspect(capsys):
    def run(path, *options):
        assert main(["inspect", str(path), "--json", *options]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")
@pytest.mark.parametrize("name", TARGETS)
def test_the_values_decide(tmp_path, inspect, name):
    y, task, is_doubtful = TARGETS[name]
    path = written(tmp_path, y)
    result = inspect(path)
    assert result["task"] == task
    assert any("--task" in warning for warning in result["warnings"]) == is_doubtful
    assert inspect(path, "--keep-case")["task"] == task
    assert task_of(nearbayes.read_table(path)["y"]) == task


@pytest.mark.parametrize(
    ("name", "options", "task"),
    [
        ("grades", ["--task", "regress"], "regress"),
        ("half stars", ["--numeric", "y"], "regress"),
        ("ages", ["--task", "classify"], "classify"),
        ("ages", ["--categorical", "y"], "classify"),
    ],
)
def test_the_user_overrules_them(tmp_path, inspect, name, options, task):
    result = inspect(written(tmp_path, TARGETS[name][0]), *options)
    assert result["task"] == task
    assert not any("--task" in warning for warning in result["warnings"])


@pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")
@pytest.mark.parametrize(
    "spell",
    [
        lambda price: f"${price:,.2f}",
        lambda price: f"{price:.2f}".replace(".", ","),
        lambda price: f"{price:.2f}元",
        lambda price: f"{price:.2f}元/平米",
    ],
    ids=["dollars", "decimal comma", "yuan", "yuan a square metre"],
)
def test_a_target_is_parsed_as_any_number_column_is(tmp_path, spell):
    path = written(tmp_path, ["N/A", "sold", *map(spell, PRICES)])
    table = nearbayes.read_table(path)
    assert_array_equal(table["y"], [np.nan, np.nan, *PRICES])
    model = nearbayes.KNNRegressor().fit(table.drop("y"), table["y"])
    assert_array_equal(nearbayes.read_table(path, like=model)["y"], table["y"])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["a", "b"] * 9, ["--task", "regress"], "are not numbers"),
        (PRICES, ["--task", "guess"], "classify or regress"),
        (PRICES, ["--task", "regress", "--categorical", "y"], "contradicts"),
        (RANDOM.permutation(50) + 1000, [], "numbers the rows"),
    ],
)
def test_refusals(tmp_path, capsys, y, options, message):
    path = written(tmp_path, y)
    assert main(["fit", str(path), "--model=knn", "-o", str(tmp_path / "m"), *options]) == 2
    assert message in " ".join(capsys.readouterr().err.split())


def test_a_column_that_gives_the_number_away_is_named(tmp_path, inspect):
    noisy = PRICES * RANDOM.lognormal(0, 0.2, len(PRICES))
    warnings = inspect(written(tmp_path, PRICES, logged=np.log(PRICES), noisy=noisy))["warnings"]
    assert [warning.split("'")[1] for warning in warnings if "leakage" in warning] == ["logged"]


def test_a_code_among_the_amounts_is_named(tmp_path, inspect):
    (warning,) = inspect(written(tmp_path, [*PRICES, 999_999, 999_999]))["warnings"]
    assert "999999 lies far" in warning


def test_a_negative_code_among_positive_amounts_is_named(tmp_path, inspect):
    (warning,) = inspect(written(tmp_path, [*PRICES, -99, -99]))["warnings"]
    assert "only negative value is -99 (rows: 2)" in warning


def test_an_identifier_is_found_by_its_steady_amounts(tmp_path, inspect):
    subjects = np.arange(300) // 6
    y = PRICES[subjects] + np.arange(300) % 6
    warnings = inspect(written(tmp_path, y, who=subjects))["warnings"]
    assert any("'who' looks like an identifier that repeats" in warning for warning in warnings)
    # A measurement that determines the amount is none.
    warnings = inspect(written(tmp_path, y, size=y // 20))["warnings"]
    assert not any("identifier" in warning for warning in warnings)


@pytest.mark.parametrize(
    ("slope", "options", "warns"), [(20, [], True), (20, ["--use=t"], False), (0, [], False)]
)
def test_a_trend_that_is_not_learned_is_named(tmp_path, capsys, slope, options, warns):
    days = np.arange(300) // 2
    path = written(tmp_path, PRICES + slope * days, t=days)
    assert main(["fit", str(path), "-k3", "--time=t", "-o", str(tmp_path / "m"), *options]) == 0
    assert ("has a trend" in capsys.readouterr().err) == warns


def test_check_names_the_row_of_an_unreadable_amount(tmp_path, capsys):
    model = str(tmp_path / "m")
    assert main(["fit", str(written(tmp_path, PRICES)), "-k3", "-o", model]) == 0
    main(["check", model, str(written(tmp_path, ["12.5", "sold", *map(str, PRICES)]))])
    assert "'sold' as blank (row 2; 1 in all)" in " ".join(capsys.readouterr().err.split())
