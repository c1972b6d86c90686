from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nearbayes
from nearbayes.pipeline.review import labels
from nearbayes.pipeline.review.entries import LIKELY
from nearbayes.pipeline.review.spellings import find_variants

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

COLUMNS = ["row", "problem", "column", "score", "suggestion", "reason"]
REGIONS = {"Leeds": "north", "York": "north", "Bristol": "south", "Exeter": "south"}


def people(n_rows=300):
    rng = np.random.default_rng(0)
    height = rng.normal(170, 9, n_rows).round(1)
    city = rng.choice(list(REGIONS), n_rows)
    return pd.DataFrame(
        {
            "height": height,
            "weight": (height - 100 + rng.normal(0, 2, n_rows)).round(1),
            "income": rng.lognormal(8, 0.6, n_rows).round(),
            "city": city,
            "region": [REGIONS[name] for name in city],
        }
    )


def two_clusters(n_rows=120):
    y = np.arange(n_rows) % 2
    return np.random.default_rng(0).normal(size=(n_rows, 2)) + 5 * y[:, None], y


def likely(entries, *columns):
    return sorted(map(tuple, entries.loc[entries["score"] >= LIKELY, list(columns)].to_numpy()))


def test_a_clean_table_has_no_likely_fault_and_the_frame_keeps_its_columns():
    entries = nearbayes.review(people())
    assert list(entries.columns) == COLUMNS
    assert len(entries) <= 3
    assert not likely(entries, "row")
    assert nearbayes.review([[1, 2]]).columns == COLUMNS


def test_each_odd_cell_is_named_with_its_correction_and_the_table_is_left_alone():
    X = people().astype({"income": object})
    clean = X.copy()
    X.loc[[3, 4], "weight"] = -999
    X.loc[5, "weight"] *= 1000
    X.loc[6, "height"] /= 100
    X.loc[7, "income"] = "ask"
    X.loc[8, "region"] = {"north": "south", "south": "north"}[X.loc[8, "region"]]
    tall = X["height"].idxmax()
    X.loc[tall, "weight"] = 62.0  # usual in its column
    before = X.copy()
    entries = nearbayes.review(X)
    pd.testing.assert_frame_equal(X, before)
    assert entries["score"].is_monotonic_decreasing
    assert set(entries["problem"]) == {"cell"}
    *first, contradicted = likely(entries, "row", "column", "suggestion")
    assert first == [
        (3, "weight", "leave blank"),
        (4, "weight", "leave blank"),
        (5, "weight", f"{clean.loc[5, 'weight']:g}"),
        (6, "height", f"{clean.loc[6, 'height']:g}"),
        (7, "income", "retype or leave blank"),
        (8, "region", clean.loc[8, "region"]),
    ]
    assert contradicted[0] == tall


def test_a_column_partly_in_inches_is_found():
    X = people()[["height", "weight"]]
    X.loc[:14, "height"] = (X.loc[:14, "height"] / 2.54).round(1)
    entries = nearbayes.review(X)
    assert likely(entries, "row", "column") == [(row, "height") for row in range(15)]
    assert entries["reason"][:15].str.contains("Multiplied by 2.54").all()


def test_long_tails_many_zeros_and_the_ends_of_a_scale_are_not_faults():
    rng = np.random.default_rng(0)
    columns = {
        "price": rng.lognormal(0, 1.5, 500).round(2),
        "claims": rng.lognormal(7, 1, 500).round() * (rng.random(500) < 0.1),
        "visits": rng.negative_binomial(1, 0.2, 500),
        "opinion": rng.integers(-1, 2, 500),
        "correlation": rng.normal(0, 0.5, 500).clip(-1, 1),
        "mark": rng.integers(40, 100, 500),
    }
    assert not likely(nearbayes.review(pd.DataFrame(columns)), "row")


def test_a_zero_that_stands_for_a_blank_is_found():
    X = people()[["height"]]
    X.loc[:9, "height"] = 0
    assert likely(nearbayes.review(X), "row", "suggestion") == [
        (row, "leave blank") for row in range(10)
    ]


def test_copies_name_their_original():
    X = people(100)
    copies = X.iloc[[10, 20, 30]].copy()
    copies.iloc[1, 0] += 0.1
    copies.iloc[2, :3] += [0.01, -0.01, 1]
    entries = nearbayes.review(pd.concat([X, copies]))
    entries = entries.sort_values("row")[["row", "problem", "reason"]]
    assert list(map(tuple, entries.to_numpy())) == [
        (100, "duplicate", "It repeats row 10."),
        (101, "duplicate", "It nearly repeats row 20, and differs in 'height'."),
        (
            102,
            "duplicate",
            "It nearly repeats row 30, and differs in 'height', 'weight', 'income'.",
        ),
    ]


def test_only_an_exact_copy_is_to_be_removed():
    X = people(100).assign(year=2020 + np.arange(100) % 4)
    next_year = X.iloc[[10]].assign(year=2024)
    entries = nearbayes.review(pd.concat([X, next_year, next_year])).sort_values("row")
    duplicates = entries.loc[entries["problem"] == "duplicate", ["row", "suggestion", "reason"]]
    assert duplicates.to_numpy().tolist() == [
        [100, "compare the rows", "It nearly repeats row 10, and differs in 'year'."],
        [101, "remove", "It repeats row 100."],
    ]


def test_rows_equal_by_chance_are_copies_only_if_their_identifier_repeats_too():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(list("abc"), 200, p=[0.7, 0.2, 0.1]) for name in "uvwx"})
    with pytest.warns(nearbayes.NearbayesWarning, match="chance explains"):
        assert "duplicate" not in set(nearbayes.review(X)["problem"])
    X["order_id"] = [f"K{number:04}" for number in range(200)]
    entries = nearbayes.review(pd.concat([X, X.iloc[[7]]]))
    assert likely(entries, "row", "reason") == [(200, "It repeats row 7.")]


def test_a_table_that_was_appended_several_times_is_all_copies():
    X, _ = two_clusters(20)
    entries = nearbayes.review(np.tile(X, (5, 1))).filter(problem="duplicate")
    assert sorted(entries["row"]) == list(range(20, 100))


def test_a_wrong_label_is_found_among_blank_ones_and_its_copies_do_not_vouch_for_it():
    X, y = two_clusters()
    y = np.array(["no", "yes"], object)[y]
    y[:5] = None
    y[10] = "yes"
    entries = nearbayes.review(np.vstack([X, X[[10, 10]]]), [*y, "yes", "yes"])
    wrong = entries.filter(problem="label")
    assert sorted(wrong.select("row", "suggestion").rows()) == [
        (10, "no"),
        (120, "no"),
        (121, "no"),
    ]
    assert "Neighbours with another label: 3 of 5" in wrong["reason"][0]


def test_both_sides_of_a_conflict_are_listed_and_the_model_chooses():
    X, y = two_clusters()
    entries = nearbayes.review(np.vstack([X, X[[10]]]), [*y, 1]).filter(problem="conflict")
    assert entries.select("row", "suggestion").rows() == [(10, "keep"), (120, "0")]


def test_labels_that_nothing_predicts_are_not_listed():
    X, y = two_clusters()
    with pytest.warns(nearbayes.NearbayesWarning, match="say too little"):
        entries = nearbayes.review(X, np.random.default_rng(0).permutation(y))
    assert "label" not in entries["problem"]


def test_every_row_of_a_large_table_is_judged_by_other_groups_and_times(monkeypatch):
    monkeypatch.setattr(labels, "MIN_VALIDATION_ROWS", 0)
    X, y = two_clusters(60)
    entries = nearbayes.review(X, y, times=np.arange(60), min_score=0).filter(problem="label")
    assert sorted(entries["row"]) == list(range(60))
    with pytest.warns(nearbayes.NearbayesWarning, match="not checked.*: 60"):
        nearbayes.review(X, y, groups=y)


def test_amounts_far_outside_their_intervals():
    X, _ = two_clusters()
    y = (50 + 3 * X[:, 0] + np.random.default_rng(1).normal(0, 0.5, len(X))).round(2)
    expected = y[4]
    y[4] *= 100
    y[9] = -999
    y[12] += 10
    entries = nearbayes.review(pd.DataFrame(X), y)
    surest = entries[["row", "problem", "suggestion"]][:3]
    scaled, sentinel, shifted = sorted(map(tuple, surest.to_numpy()))
    assert scaled == (4, "label", f"{expected:g}")
    assert sentinel == (9, "label", "leave blank")
    assert shifted[:2] == (12, "label")
    assert float(shifted[2]) == pytest.approx(y[12] - 10, abs=2)


def test_texts_have_wrong_labels_and_near_duplicates():
    rng = np.random.default_rng(0)
    filler = ["".join(rng.choice(list("bcdfgaeiou"), 6)) for _ in range(400)]
    topics = {"food": "soup rice cook taste meal", "bank": "loan card fee cash rate"}
    y = ["food", "bank"] * 40
    texts = [
        " ".join([*rng.choice(topics[name].split(), 4), *rng.choice(filler, 14)]) for name in y
    ]
    y[2] = "bank"
    entries = nearbayes.review(pd.DataFrame({"text": [*texts, texts[5] + " thanks"]}), [*y, "bank"])
    assert sorted(map(tuple, entries[["row", "problem"]][:2].to_numpy())) == [
        (2, "label"),
        (80, "duplicate"),
    ]


def test_row_order_and_threads_change_nothing():
    X = pl.DataFrame(people(120).to_dict("list"))
    y = (X["height"] > 170).to_numpy().copy()
    y[X["height"].arg_min()] = True
    X[3, "weight"] = 700
    X[4, "city"] = "Bristoll"
    order = np.random.default_rng(0).permutation(len(X))
    entries = nearbayes.review(X, y, n_jobs=1).drop("reason")
    shuffled = nearbayes.review(X[order], y[order], n_jobs=2).drop("reason")
    shuffled = shuffled.with_columns(row=order[shuffled["row"].to_numpy()])
    assert {"label", "cell", "spelling"} <= set(entries["problem"])
    assert_frame_equal(entries, shuffled, check_row_order=False, abs_tol=1e-5)


@pytest.mark.parametrize(
    ("rare", "common"),
    [
        ("london", "London"),
        ("London ", "London"),
        ("ＬＯＮＤＯＮ", "LONDON"),
        ("new-york", "New York"),
        ("NewYork", "New York"),
        ("NY", "New York"),
        ("Lodnon", "London"),
        ("Londn", "London"),
        ("Y", "yes"),
        ("北京市", "北京"),
        ("廣東", "广东"),
        ("研法部", "研发部"),
    ],
)
def test_a_variant_is_given_its_usual_spelling(rare, common):
    variants = find_variants(Counter({common: 50, rare: 2, "other": 30}))
    assert list(variants) == [rare]
    assert variants[rare].level == common
    assert variants[rare].score >= LIKELY


@pytest.mark.parametrize(
    ("rare", "common"),
    [
        ("A2", "A1"),
        ("Model X200", "Model X100"),
        ("type b", "type a"),
        ("grade III", "grade II"),
        ("A-", "A+"),
        ("C", "C++"),
        ("1.5", "15"),
        ("female", "male"),
        ("atypical", "typical"),
        ("unmarried", "married"),
        ("西城区", "东城区"),
        ("不合格", "合格"),
        ("吉林市", "吉林省"),
        ("杭州", "广州"),
    ],
)
def test_other_levels_are_left_apart(rare, common):
    assert not find_variants(Counter({common: 50, rare: 1}))


def test_two_common_words_that_differ_in_a_letter_are_left_apart():
    assert find_variants(Counter({"Iran": 50, "Iraq": 20}))["Iraq"].score < 0.05


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"min_score": 2}, "Give 0 to 1"),
        ({"task": "regress"}, "describes the target"),
        ({"encoder": "folder"}, "for checking labels"),
        ({"y": [1, 2]}, "3 rows but y has 2"),
        ({"y": [None] * 3}, "Every label is blank"),
        ({"y": ["a"] * 3}, "only one class"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(nearbayes.InputError, match=message):
        nearbayes.review([[1.5], [2.5], [4.0]], **arguments)
