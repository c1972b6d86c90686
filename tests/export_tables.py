"""Models to export, and rows to try them on that hold whatever an export might get wrong."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.testing import assert_allclose
from sklearn.base import clone

from nearbayes import NaiveBayesClassifier, ScorecardClassifier

WORDS = ["it's", 'say "hi"', "back\\slash\\", "感冒", "</script><b>", "100% -- ;", "{x}"]
SIZE = 'size "cm" \\'
WORD = "词's <i>"
MODELS = {
    "scorecard": ScorecardClassifier(),
    "gaussian": NaiveBayesClassifier(),
    "bins": NaiveBayesClassifier(family="bins", n_bins=40, alpha=0),
    "kde": NaiveBayesClassifier(family="kde"),
}
RULES = [
    {"positive": WORDS[1], "threshold": 0.15},
    {"costs": ((0, 1, 1), (6, 0, 2), (1, 1, 0))},
    {"positive": WORDS[2], "recall": 0.95},
]


def awkward_table(seed, n_rows, n_classes):
    random = np.random.default_rng(seed)
    size, other, days = random.normal(size=(3, n_rows))
    word = random.integers(len(WORDS), size=n_rows)
    flag = random.random(n_rows) < 0.5
    score = 2 * size * other + days + (word % 3) * flag + random.normal(0, 0.3, n_rows)
    frame = pl.DataFrame(
        {
            SIZE: np.where(random.random(n_rows) < 0.1, np.nan, size / 3),
            WORD: [None if random.random() < 0.1 else WORDS[index] for index in word],
            "select": (other * 10).round().astype(int),
            "day": (days * 400).astype(int).astype("M8[D]"),
            "moment": (1.7e9 + other * 1e5).astype(int).astype("M8[s]").astype("M8[us]"),
            "flag": flag,
        },
        nan_to_null=True,
    )
    labels = np.searchsorted(np.linspace(0.5, 2, n_classes - 1), score)
    return frame, np.array(WORDS)[labels]


class Example(NamedTuple):
    model: object
    rows: pl.DataFrame

    def check(self, predictions, probabilities):
        assert_allclose(probabilities, self.model.predict_proba(self.rows), rtol=0, atol=1e-9)
        assert list(predictions) == self.model.predict(self.rows).tolist()


def with_hard_rows(model, rows):
    """Also blanks, an unseen category, and values on each edge of a bin and just past it."""
    classifier = model._fitted()
    one = rows[:1]
    more = [one.with_columns(pl.lit(None, kind).alias(name)) for name, kind in rows.schema.items()]
    more.append(one.clear(1))
    more += [
        one.with_columns(pl.lit("?!").alias(c)) for c in rows.select(pl.col(pl.String)).columns
    ]
    for column, cuts in zip(
        classifier.schema.number_columns, classifier.model.formula().cuts, strict=True
    ):
        if rows.schema[column.name] == pl.Float64 and len(cuts):
            cuts = cuts[:: len(cuts) // 12 + 1]
            values = pl.Series(column.name, np.r_[cuts, np.nextafter(cuts, np.inf), -99, 1e3])
            more.append(rows[: len(values)].with_columns(values))
    return Example(model, pl.concat([rows, *more]))


@cache
def example(name, n_classes=3, **rule):
    model = clone(MODELS[name]).set_params(**rule)
    model.fit(*awkward_table(0, 600, n_classes))
    return with_hard_rows(model, awkward_table(1, 60, n_classes)[0])


@cache
def real_example(path, name):
    table = pl.read_csv(path, infer_schema_length=None).sample(fraction=1, shuffle=True, seed=0)
    X = table[:, :-1]
    y = table[:, -1]
    return with_hard_rows(clone(MODELS[name]).fit(X[100:3000], y[100:3000]), X[:100])


def fed(series, port):
    """A column as an ONNX input."""
    if port.type == "tensor(string)":
        return series.cast(pl.String).fill_null("").to_numpy()
    if series.dtype.is_temporal():
        return series.dt.epoch("us").to_numpy() / 86_400e6
    return series.cast(pl.Float64).to_numpy()
