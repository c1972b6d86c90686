"""Columns that identify people are left out by their content, and honest ones stay."""

import random
import uuid

import numpy as np
import polars as pl
import pytest

from nearbayes import NaiveBayesClassifier
from nearbayes.core.errors import InputError, NearbayesWarning
from nearbayes.data.audit.screening import ColumnOverrides, screen, with_texts
from nearbayes.data.encoder import fit_encode
from nearbayes.data.summary.column import ColumnSummary

GIVEN = ["Ann", "James", "Maria", "Tariq", "Ingrid", "Yuki", "David", "Olga", "Femi", "Noor"]
FAMILY = ["Okafor", "Smith", "Rossi", "Novak", "Berg", "Tanaka", "Silva", "Haddad", "Dubois"]


def digits(r, count):
    return "".join(r.choices("0123456789", k=count))


def full_name(r):
    return f"{r.choice(GIVEN)} {r.choice(FAMILY)}"


def bar_code(r):
    body = "69" + digits(r, 10)
    total = sum(int(digit) * (3 if position % 2 else 1) for position, digit in enumerate(body))
    return f"{body}{-total % 10}"


IDENTIFIERS = {
    "e-mail": lambda r: f"u{digits(r, 5)}@example.org",
    "name and e-mail": lambda r: f"{full_name(r)} <u{digits(r, 5)}@example.org>",
    "mobile as a number": lambda r: int(f"13{digits(r, 9)}"),
    "mobiles of one block": lambda r: 13912340001 + r.randrange(90),
    "mobile with its country": lambda r: int(f"8615{digits(r, 9)}"),
    "spaced mobile": lambda r: f"+86 138 {digits(r, 4)} {digits(r, 4)}",
    "full-width mobile": lambda r: "１３８" + "".join(r.choices("１２３４５６７８９", k=8)),
    "starred mobile": lambda r: f"138****{digits(r, 4)}",
    "name and mobile": lambda r: f"张{r.choice('伟芳娜敏静')} 138{digits(r, 8)}",
    "landline": lambda r: f"010-{digits(r, 8)}",
    "British phone": lambda r: f"07{digits(r, 9)}",
    "French phone": lambda r: "06 " + " ".join(digits(r, 2) for _ in range(4)),
    "American phone": lambda r: f"(415) {digits(r, 3)}-{digits(r, 4)}",
    "American phone as a number": lambda r: r.randrange(2_012_000_000, 9_899_999_999),
    "identity card": lambda r: f"11010519{r.randrange(50, 99)}0312{digits(r, 3)}{r.choice('12X')}",
    "identity card as a number": lambda r: int(f"1101051985031{digits(r, 5)}"),
    "bank card": lambda r: f"6222{digits(r, r.choice([12, 15]))}",
    "bank card as a number": lambda r: int(f"4{digits(r, 15)}"),
    "spaced bank card": lambda r: " ".join(digits(r, 4) for _ in range(4)),
    "social security": lambda r: f"{digits(r, 3)}-{digits(r, 2)}-{digits(r, 4)}",
    "IBAN": lambda r: f"DE{digits(r, 20)}",
    "UUID": lambda r: str(uuid.UUID(int=r.getrandbits(128))),
    "IPv4": lambda r: f"192.168.{r.randrange(256)}.{r.randrange(256)}",
    "IPv6": lambda r: f"2001:db8::{r.randrange(65536):x}",
    "names": full_name,
    "Chinese names": lambda r: r.choice("王李张刘陈") + r.choice("伟芳娜敏静") + r.choice("华明平"),
    "addresses": lambda r: f"{r.randrange(1, 900)} {r.choice(FAMILY)} Street, Leeds",
    "Chinese addresses": lambda r: f"北京市朝阳区建国路{r.randrange(1, 900)}号",
}
HONEST = {
    "amounts": lambda r: int(r.lognormvariate(22, 1.5)),
    "amounts of ten digits": lambda r: r.randrange(10**9, 10**10),
    "amounts of eleven digits": lambda r: r.randrange(10**10, 10**11),
    "huge amounts": lambda r: r.lognormvariate(38, 1),
    "counts of a huge unit": lambda r: r.randrange(8, 80) * 2.0**50,
    "round amounts": lambda r: r.randrange(13_000, 19_000) * 10**6,
    "seconds": lambda r: r.randrange(1_500_000_000, 1_700_000_000),
    "milliseconds": lambda r: r.randrange(1_500_000_000_000, 1_700_000_000_000),
    "microseconds": lambda r: r.randrange(15 * 10**14, 17 * 10**14),
    "compact times": lambda r: int(f"202403{r.randrange(10, 28)}{r.randrange(10, 23)}3015"),
    "dates as text": lambda r: f"2024-03-{r.randrange(10, 28)} {r.randrange(10, 23)}",
    "postcodes": lambda r: f"0{digits(r, 4)}-{digits(r, 4)}",
    "product codes": lambda r: f"SKU-{digits(r, 8)}",
    "bar codes": bar_code,
    "bar codes as numbers": lambda r: int(bar_code(r)),
    "versions": lambda r: f"{r.randrange(5)}.{r.randrange(20)}.{r.randrange(9)}.{r.randrange(9)}",
    "ranges": lambda r: f"{r.randrange(10, 50)}0000-{r.randrange(50, 99)}0000",
    "decimals as text": lambda r: f"{r.random() * 100:.10f}",
    "towns": lambda r: f"{r.choice(['New', 'Port', 'East'])} {r.choice(FAMILY[2:])}ton",
    "Chinese towns": lambda r: r.choice("苏郑唐金南北上广") + r.choice("州山京海阳"),
    "shared mailboxes": lambda r: r.choice(["sales", "help", "billing"]) + "@example.org",
}


def column_of(make, name="value"):
    """Each value comes three times, and a quarter of the cells are blank."""
    r = random.Random(0)
    cells = [make(r) for _ in range(100)] * 3 + [None] * 100
    r.shuffle(cells)
    return pl.DataFrame({name: cells, "size": np.random.default_rng(0).normal(size=400)})


def causes(frame, use=(), streamed=False):
    summaries = None
    if streamed:
        halves = {c.name: (ColumnSummary.of(c[:150]), ColumnSummary.of(c[150:])) for c in frame}
        summaries = {name: first.merged(second) for name, (first, second) in halves.items()}
    table = with_texts(*fit_encode(frame), ColumnOverrides(), summaries)
    return [
        column.cause for column in screen(*table, use=use, blank_is_level=True, summaries=summaries)
    ]


@pytest.mark.parametrize("kind", IDENTIFIERS)
def test_an_identifier_is_left_out_although_it_repeats(kind):
    frame = column_of(IDENTIFIERS[kind])
    assert causes(frame) == causes(frame, streamed=True) == ["identifier"]
    assert causes(frame, use=["value"]) == []


@pytest.mark.parametrize("kind", HONEST)
def test_an_honest_column_stays(kind):
    frame = column_of(HONEST[kind])
    assert causes(frame) == causes(frame, streamed=True) == []


@pytest.mark.parametrize(
    ("name", "make", "expected"),
    [
        ("电话", lambda r: int(f"6{digits(r, 7)}"), ["identifier"]),
        ("ssn", lambda r: int(f"5{digits(r, 8)}"), ["identifier"]),
        ("last_name", lambda r: r.choice(FAMILY + GIVEN), ["identifier"]),
        ("patientID", lambda r: f"P{digits(r, 4)}", ["identifier"]),
        ("phone", lambda r: f"Pixel {r.randrange(15)}", []),
        ("revenue", IDENTIFIERS["mobile as a number"], []),
        ("product_code", IDENTIFIERS["British phone"], []),
    ],
)
def test_the_name_settles_what_the_content_cannot(name, make, expected):
    assert causes(column_of(make, name)) == expected


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("kind", ["e-mail", "mobile as a number"])
def test_naive_bayes_in_python_leaves_identifiers_out(method, kind):
    X = column_of(IDENTIFIERS[kind])
    y = np.arange(400) % 2
    with pytest.warns(NearbayesWarning, match="Left out 'value'"):
        model = getattr(NaiveBayesClassifier(), method)(X, y)
    assert list(model.left_out_) == ["value"]
    assert list(model.partial_fit(X, y).left_out_) == ["value"]
    assert getattr(NaiveBayesClassifier(use="value"), method)(X, y).left_out_ == {}
    with pytest.raises(InputError, match="No column is left"):
        getattr(NaiveBayesClassifier(), method)(X.select("value"), y)


def test_a_small_first_batch_keeps_a_category_that_has_not_yet_repeated():
    X = pl.DataFrame({"town": list("abcdefghij")})
    assert NaiveBayesClassifier().partial_fit(X, np.arange(10) % 2).left_out_ == {}


def test_naive_bayes_on_dask_leaves_identifiers_out():
    dd = pytest.importorskip("dask.dataframe")
    distributed = pytest.importorskip("distributed")
    from nearbayes import dask

    frame = column_of(IDENTIFIERS["e-mail"]).with_columns(label=np.arange(400) % 2)
    table = dd.from_dict(frame.to_dict(as_series=False), npartitions=3)
    with (
        distributed.Client(processes=False, n_workers=1, dashboard_address=None),
        pytest.warns(NearbayesWarning, match="Left out 'value'"),
    ):
        model = dask.fit(NaiveBayesClassifier(), table[["value", "size"]], table["label"])
    assert list(model.left_out_) == ["value"]
