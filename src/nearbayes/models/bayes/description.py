"""Naive Bayes as tables that a person can read."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from nearbayes.core.messages import layout, say
from nearbayes.core.messages.layout import Bold
from nearbayes.data.decoding import date_text
from nearbayes.data.schema import Column
from nearbayes.models.bayes.settings import COUNTING
from nearbayes.models.bayes.tables import (
    BinsTable,
    ColumnTable,
    CountsTable,
    GaussianTable,
    KdeTable,
)
from nearbayes.models.description import NAME_WIDTH, Description, Facts, row_count, value_formatter

if TYPE_CHECKING:
    from nearbayes.models.bayes.model import BayesModel

_MOST_LEVELS = 30
_VALUES_CELLS = 44


@dataclass(frozen=True)
class BayesDescription(Description):
    model: "BayesModel"
    has_prior = True

    def priors(self) -> np.ndarray:
        return self.model.prior

    def column_facts(self) -> list[Facts]:
        tables = zip(self.subject.schema.encoded_columns, self.model.tables(), strict=True)
        return [_learned(column, table, self.subject.classes) for column, table in tables]

    def text_remarks(self, column: Facts) -> list[str]:
        return [say("Its words are counted in the {family} family.", family=column["family"])]

    def column_paragraphs(self, columns: list[Facts], width: int) -> Iterator[list[str]]:
        return (list(_lines(column, width)) for column in columns)


def _learned(column: Column, table: ColumnTable, classes: list[str]) -> Facts:
    def by_class(values: np.ndarray, convert: Callable[[float], Any] = float) -> dict[str, Any]:
        return dict(zip(classes, map(convert, values), strict=True))

    place = value_formatter(column)
    if not table.used:
        return {"family": None}
    if isinstance(table, CountsTable):
        own = {} if table.chances is None else {"probabilities": by_class(table.chances)}
        return {"family": table.family} | own
    if isinstance(table, GaussianTable):
        means, spreads = by_class(table.means, place), by_class(table.spreads)
        return {"family": "gaussian", "mean": means, "spread": spreads}
    if isinstance(table, KdeTable):
        lower, median, upper = (by_class(values, place) for values in table.quartiles.T)
        return {"family": "kde", "lower_quartile": lower, "median": median, "upper_quartile": upper}

    binned = isinstance(table, BinsTable)
    levels = _bin_names(column, table.edges) if isinstance(table, BinsTable) else column.levels
    return {
        "family": "bins" if binned else "category",
        "counts": {
            level: by_class(counts, row_count)
            for level, counts in zip(levels, table.counts.T, strict=True)
        },
        "probabilities": dict(zip(levels, map(by_class, table.probabilities.T), strict=True)),
    }


def _bin_names(column: Column, edges: np.ndarray) -> list[str]:
    """As intervals, with the fewest digits (from six) that tell the edges apart."""
    for digits in (6, 12, 17):
        ends = [f"{edge:.{digits}g}" for edge in edges]
        if len(set(ends)) == len(ends):
            break
    if column.kind == "date" and len(set(map(date_text, edges))) == len(edges):
        ends = list(map(date_text, edges))
    names = [f"({low}, {high}]" for low, high in pairwise(["-inf", *ends])]
    return [*names, f"({ends[-1] if ends else '-inf'}, inf)"]


def _lines(column: Facts, width: int) -> Iterator[str]:
    """One column's part of naive Bayes, with the classes across."""
    name, family = column["name"], column["family"]
    if family is None:
        yield say("{name}: constant, so it adds nothing", name=name)
        return
    if family == "gaussian":
        yield Bold(say("{name}: a normal distribution in each class", name=name))
        spread = say("spread (days)") if column["kind"] == "date" else say("spread")
        digits = _digits(column["mean"], column["spread"])
        rows = {say("mean"): _figures(column["mean"], digits), spread: _figures(column["spread"])}
        classes = column["mean"]
    elif family in COUNTING:
        yield Bold(say("{name}: counts, in the {family} family", name=name, family=family))
        classes = column["probabilities"]
        rows = {say("probability"): list(map(_chance, classes.values()))}
    elif family == "kde":
        yield Bold(say("{name}: a smoothed density in each class", name=name))
        rows = {
            say("lower quartile"): _figures(column["lower_quartile"], 8),
            say("median"): _figures(column["median"], 8),
            say("upper quartile"): _figures(column["upper_quartile"], 8),
        }
        classes = column["median"]
    else:
        yield Bold(say("{name}: the probability of each value, given the class", name=name))
        levels = list(column["counts"])
        if family == "category" and len(levels) > _MOST_LEVELS:
            yield say("The commonest of {count:,} values (--json has all):", count=len(levels))
            levels.sort(key=lambda level: -sum(column["counts"][level].values()))
            del levels[_MOST_LEVELS:]
        rows = {
            level: list(map(_chance, column["probabilities"][level].values())) for level in levels
        }
        classes = column["counts"][levels[0]]

    header = ["", *(layout.clip(label, NAME_WIDTH) for label in classes)]
    body = [[layout.clip(title, _VALUES_CELLS), *cells] for title, cells in rows.items()]
    yield from map(str, layout.wide_table(header, body, width))


def _digits(means: Facts, spreads: Facts) -> int:
    """Enough that a mean shows differences of a tenth of its spread, as a year's must."""
    ratios = [
        abs(mean) / spreads[label]
        for label, mean in means.items()
        if isinstance(mean, float) and spreads[label] > 0
    ]
    return 2 + math.ceil(math.log10(min(max([100, *ratios]), 1e15)))


def _figures(by_class: Facts, digits: int = 4) -> list[str]:
    return [v if isinstance(v, str) else layout.number(v, digits) for v in by_class.values()]


def _chance(probability: float) -> str:
    return f"{probability:.1e}" if 0 < probability < 0.00005 else f"{probability:.4f}"
