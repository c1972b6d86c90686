"""What naive Bayes learned about each column, for `show`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearbayes.core.messages import layout, say
from nearbayes.core.messages.layout import Bold
from nearbayes.data.decoding import date_text
from nearbayes.data.schema import Column
from nearbayes.models.bayes.family import (
    BinnedDistribution,
    CategoricalDistribution,
    CountDistribution,
    Distribution,
    GaussianDistribution,
    KernelDistribution,
)
from nearbayes.models.bayes.settings import COUNTING
from nearbayes.models.description import NAME_WIDTH, Description, Facts, row_count, value_formatter

if TYPE_CHECKING:
    from nearbayes.models.bayes.model import BayesModel

_MAX_LEVELS = 30
_VALUE_WIDTH = 44


@dataclass(frozen=True)
class BayesDescription(Description):
    model: "BayesModel"
    has_prior = True

    def priors(self) -> np.ndarray:
        return self.model.prior

    def column_facts(self) -> list[Facts]:
        pairs = zip(self.context.schema.encoded_columns, self.model.distributions(), strict=True)
        return [
            _facts(column, distribution, self.context.classes) for column, distribution in pairs
        ]

    def text_remarks(self, column: Facts) -> list[str]:
        return [say("Its words are modelled by {family} naive Bayes.", family=column["family"])]

    def column_paragraphs(self, columns: list[Facts], width: int) -> Iterator[list[str]]:
        return (_paragraph(column, width) for column in columns)


def _facts(column: Column, distribution: Distribution, classes: list[str]) -> Facts:
    def by_class(values: np.ndarray, convert: Callable[[float], Any] = float) -> dict[str, Any]:
        return dict(zip(classes, map(convert, values), strict=True))

    as_value = value_formatter(column)
    if not distribution.used:
        return {"family": None}
    if isinstance(distribution, CountDistribution):
        facts: Facts = {"family": distribution.family}
        if distribution.probabilities is not None:
            facts["probabilities"] = by_class(distribution.probabilities)
        return facts
    if isinstance(distribution, GaussianDistribution):
        means = by_class(distribution.means, as_value)
        return {"family": "gaussian", "mean": means, "spread": by_class(distribution.stds)}
    if isinstance(distribution, KernelDistribution):
        lower, median, upper = (by_class(values, as_value) for values in distribution.quartiles.T)
        return {"family": "kde", "lower_quartile": lower, "median": median, "upper_quartile": upper}

    assert isinstance(distribution, CategoricalDistribution)
    family = "category"
    levels = list(column.levels)
    if isinstance(distribution, BinnedDistribution):
        family = "bins"
        levels = _bin_names(column, distribution.edges)
    counts = [by_class(level_counts, row_count) for level_counts in distribution.counts.T]
    probabilities = map(by_class, distribution.probabilities.T)
    return {
        "family": family,
        "counts": dict(zip(levels, counts, strict=True)),
        "probabilities": dict(zip(levels, probabilities, strict=True)),
    }


def _bin_names(column: Column, edges: np.ndarray) -> list[str]:
    """As intervals, with the fewest digits (from six) that tell the edges apart."""
    for digits in (6, 12, 17):
        ends = [f"{edge:.{digits}g}" for edge in edges]
        if len(set(ends)) == len(ends):
            break
    if column.kind == "date" and len(set(map(date_text, edges))) == len(edges):
        ends = list(map(date_text, edges))
    ends.insert(0, "-inf")
    return [*(f"({low}, {high}]" for low, high in pairwise(ends)), f"({ends[-1]}, inf)"]


class _ClassTable(NamedTuple):
    heading: list[str]
    rows: dict[str, dict[str, str]]  # by row title and class


def _paragraph(column: Facts, width: int) -> list[str]:
    """One column's parameters, with the classes across."""
    family = column["family"]
    if family is None:
        return [say("{name}: constant, so it has no effect", name=column["name"])]
    if family == "gaussian":
        table = _gaussian_table(column)
    elif family == "kde":
        table = _kde_table(column)
    elif family in COUNTING:
        table = _count_table(column)
    else:
        table = _categorical_table(column)
    classes = next(iter(table.rows.values()))
    header = ["", *(layout.clip(label, NAME_WIDTH) for label in classes)]
    body = [[layout.clip(title, _VALUE_WIDTH), *row.values()] for title, row in table.rows.items()]
    return [*table.heading, *map(str, layout.wide_table(header, body, width))]


def _gaussian_table(column: Facts) -> _ClassTable:
    title = say("{name}: a normal distribution in each class", name=column["name"])
    is_date = column["kind"] == "date"
    std_title = say("standard deviation (days)") if is_date else say("standard deviation")
    digits = _digits_for_means(column["mean"], column["spread"])
    rows = {say("mean"): _numbers(column["mean"], digits), std_title: _numbers(column["spread"])}
    return _ClassTable([Bold(title)], rows)


def _kde_table(column: Facts) -> _ClassTable:
    title = say(
        "{name}: a kernel density (a smoothed histogram) in each class", name=column["name"]
    )
    rows = {
        say("lower quartile"): _numbers(column["lower_quartile"], 8),
        say("median"): _numbers(column["median"], 8),
        say("upper quartile"): _numbers(column["upper_quartile"], 8),
    }
    return _ClassTable([Bold(title)], rows)


def _count_table(column: Facts) -> _ClassTable:
    title = say(
        "{name}: counts, modelled by {family} naive Bayes",
        name=column["name"],
        family=column["family"],
    )
    return _ClassTable([Bold(title)], {say("probability"): _probabilities(column["probabilities"])})


def _categorical_table(column: Facts) -> _ClassTable:
    title = say("{name}: the probability of each value, given the class", name=column["name"])
    heading: list[str] = [Bold(title)]
    levels = list(column["counts"])
    if column["family"] == "category" and len(levels) > _MAX_LEVELS:
        heading.append(
            say("The commonest of {count:,} values (--json has all):", count=len(levels))
        )
        levels.sort(key=lambda level: -sum(column["counts"][level].values()))
        del levels[_MAX_LEVELS:]
    rows = {level: _probabilities(column["probabilities"][level]) for level in levels}
    return _ClassTable(heading, rows)


def _digits_for_means(means: Facts, stds: Facts) -> int:
    """Enough to show a tenth of a standard deviation, even in a mean as large as a year."""
    ratios = [
        abs(mean) / stds[label]
        for label, mean in means.items()
        if isinstance(mean, float) and stds[label] > 0
    ]
    largest = min(max([100, *ratios]), 1e15)
    return 2 + math.ceil(math.log10(largest))


def _numbers(by_class: Facts, digits: int = 4) -> dict[str, str]:
    """Dates are text already."""
    return {
        label: value if isinstance(value, str) else layout.number(value, digits)
        for label, value in by_class.items()
    }


def _probabilities(by_class: Facts) -> dict[str, str]:
    return {
        label: f"{value:.1e}" if 0 < value < 0.00005 else f"{value:.4f}"
        for label, value in by_class.items()
    }
