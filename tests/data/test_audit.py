from datetime import date

import numpy as np
import polars as pl
import pytest

from nearbayes import InputError
from nearbayes.data import encoder
from nearbayes.data.audit import screening
from nearbayes.data.audit.report import audit
from nearbayes.data.duplicates import count_duplicates
from nearbayes.data.encoder import fit_encode

N = 200
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=N)
LABELS = pl.Series("label", ["a"] * 100 + ["b"] * 100)

DECISIONS = [
    ("n", np.arange(N), "identifier"),
    ("age", np.arange(N), None),
    ("出生年份", np.arange(N) + 1800, None),
    ("信号", np.arange(N) ** 2, None),
    ("userid", np.arange(N) ** 2, "identifier"),
    ("n", np.arange(N) + 70_001.0, "identifier"),
    ("n", np.add.outer([2023000, 2024000], np.arange(100)).ravel(), "identifier"),
    ("n", np.r_[np.arange(N - 3), 0, 1, 2], "identifier"),
    ("customerID", RANDOM.choice(10**8, N, replace=False), "identifier"),
    ("学号", RANDOM.choice(10**8, N, replace=False), "identifier"),
    ("用户ID", RANDOM.choice(10**8, N, replace=False), "identifier"),
    ("who", [f"u-{n:x}" for n in range(N)], "identifier"),
    ("salary", RANDOM.choice(10**5, N, replace=False), None),
    ("paid", RANDOM.choice(1500, N, replace=False), None),
    ("body mass index", RANDOM.choice(10**4, N, replace=False), None),
    ("depth (m)", np.arange(N), None),
    ("length", np.linspace(0, 1, N), None),
    ("age", RANDOM.integers(0, 250, N), None),
    ("shop_id", np.arange(N) % 20, None),
    ("town", [f"t{n // 2}" for n in range(N)], None),
    ("day", pl.date_range(date(2024, 1, 1), date(2024, 7, 18), eager=True), None),
    ("same", np.full(N, 7), "constant"),
    ("same", [0.3, 0.1 + 0.2] * 100, "constant"),
    ("same", ["x"] * N, "constant"),
    ("nothing", [None] * N, "empty"),
    ("member", ["yes", None] * 100, None),
    ("member", [1, None] * 100, None),
    ("note", [f"the parcel came {n % 150} days late" for n in range(N)], None),
    ("备注", [f"包裹迟到了{n % 150}天而且已经破损" for n in range(N)], None),
    ("where", [f"{n % 180} Old Mill Lane" for n in range(N)], "identifier"),
    ("answer", ["I do not agree at all", "I agree with all of it"] * 100, None),
]


def cause(frame, labels=LABELS, **options):
    left_out = audit(frame, labels, **options).columns[0].left_out
    return left_out and left_out.cause


@pytest.mark.parametrize(("name", "values", "expected"), DECISIONS, ids=[d[0] for d in DECISIONS])
def test_decisions_hold_in_any_row_order_and_in_a_fold(name, values, expected):
    frame = pl.DataFrame({name: values, "noise": NOISE})
    shuffled = np.random.default_rng(1).permutation(N)
    for chosen in (np.arange(N), shuffled, shuffled[:160]):
        assert cause(frame[chosen], LABELS[chosen]) == expected


def test_a_large_category_that_repeats_is_kept():
    towns = pl.Series(np.arange(60_000) % 50_000).cast(pl.String)
    assert cause(pl.DataFrame({"town": towns}), np.arange(60_000) % 2) is None


def test_yes_or_blank_is_constant_to_a_model_that_skips_blanks():
    frame = pl.DataFrame({"member": ["yes", None] * 100, "noise": NOISE})
    assert cause(frame, blank_is_level=False) == "constant"


def test_the_user_has_the_last_word():
    frame = pl.DataFrame({"id": np.arange(N), "noise": NOISE})
    result = audit(frame, LABELS, use=["ID"], ignore=["noise"])
    assert [(c.used, c.reason) for c in result.columns] == [
        (True, ""),
        (False, "you asked to ignore it"),
    ]
    with pytest.raises(InputError, match="both"):
        audit(frame, LABELS, use=["id"], ignore=["id"])


def test_a_lone_run_of_numbers_is_the_measurement_unless_its_name_says_otherwise():
    assert cause(pl.DataFrame({"dose": np.arange(N)})) is None
    assert cause(pl.DataFrame({"id": np.arange(N)})) == "identifier"


def test_each_column_is_summarised():
    frame = pl.DataFrame(
        {
            "n": [2.5, None, -1],
            "c": ["x", "y", "y"],
            "d": [date(2024, 3, 1), date(1969, 1, 1), None],
        }
    )
    result = audit(frame, pl.Series("label", ["a", None, "b"]))
    assert [
        (c.kind, c.missing, c.range, c.commonest) for c in (*result.columns, result.target)
    ] == [
        ("number", 1, (-1, 2.5), ()),
        ("category", 0, None, (("y", 2), ("x", 1))),
        ("date", 1, ("1969-01-01", "2024-03-01"), ()),
        ("category", 1, None, (("a", 1), ("b", 1))),
    ]


@pytest.mark.parametrize(
    ("values", "leaks"),
    [
        (["no"] * 101 + ["yes"] * 99, True),
        (np.abs(NOISE) * np.repeat([-1, 1], 100), True),
        ([*NOISE[:100], *[None] * 100], True),
        (NOISE + np.repeat([0, 3], 100), False),
        (NOISE, False),
        ([f"t{n}" if n < 150 else "other" for n in range(N)], False),
    ],
)
def test_a_column_that_gives_the_label_away_is_warned_of(values, leaks):
    warnings = audit(pl.DataFrame({"suspect": values}), LABELS).warnings
    assert any("'suspect' gives the label away" in warning for warning in warnings) == leaks


def test_a_rare_class_does_not_make_every_column_a_giveaway():
    rows = np.random.default_rng(0).normal(size=(5000, 1))
    assert audit(rows, np.arange(5000) < 10).warnings == ()
    assert "gives the label away" in audit(rows, rows[:, 0] > 2.8).warnings[0]


def test_small_classes_respellings_and_repeats_are_warned_of():
    frame = pl.DataFrame({"colour": ["red", "Red", "red", "blue"]})
    respelled, small, repeated = audit(frame, ["a", "a", "a", "b"]).warnings
    assert "'Red', 'red'" in respelled
    assert "'a', 'b'" in small
    assert "1 of 4" in repeated


def test_repeated_rows_are_counted_exactly():
    random = np.random.default_rng(0)
    table = random.choice([0.0, -0.0, 1, 2, -1, np.nan], (5000, 6))
    labels = random.integers(2, size=5000, dtype=np.int32)
    distinct = {(*map(str, row + 0.0), label) for row, label in zip(table, labels, strict=True)}
    assert count_duplicates(fit_encode(table, categorical=[4, 5])[1], labels) == 5000 - len(
        distinct
    )


def test_no_measurement_of_the_public_tables_is_left_out_or_suspected(shared_data):
    findings = []
    for path in sorted((shared_data / "tables").glob("*.csv")):
        frame = pl.read_csv(path, infer_schema_length=None)
        result = audit(frame[:, :-1], frame[:, -1])
        findings += [(path.stem, c.left_out.cause) for c in result.columns if not c.used]
        findings += [(path.stem, w) for w in result.warnings if "gives the label away" in w]
    assert findings == [("ionosphere", "constant")]


@pytest.mark.parametrize(
    ("labels", "warning"),
    [(["Yes", "yes"], "'Yes', 'yes'"), (["1", "1.0"], "'1', '1.0'"), (["NA", "EU"], "'NA' counts")],
)
def test_labels_that_may_not_be_meant_are_warned_of(labels, warning):
    (result,) = audit(NOISE[:, None], labels * (N // 2)).warnings
    assert warning in result


@pytest.mark.parametrize("blanks", [0, 0.4])
def test_short_cuts_in_the_audit_change_no_finding(monkeypatch, blanks):
    rng = np.random.default_rng(0)
    rows = 400
    spans = [1, 2, 200, 350, 380, 400, 500, 10**6]
    X = np.column_stack([rng.permutation(rows) * span // rows for span in spans]).astype(float)
    X = np.column_stack([X, rng.normal(size=rows), np.r_[np.arange(rows - 1), 0.5]])
    X[rng.random(X.shape) < blanks] = np.nan
    X[:7] = X[7:14]
    labels = np.arange(rows) % 7
    schema, cells = encoder.fit_encode(X)
    quick = screening.screen(schema, cells, blank_is_level=False), count_duplicates(cells, labels)
    monkeypatch.setattr(screening, "_summaries_without_sorting", lambda schema, rows: {})
    assert quick == (screening.screen(schema, cells, blank_is_level=False), 7)
    assert "constant" in {column.cause for column in quick[0]} and (blanks or len(quick[0]) > 1)
