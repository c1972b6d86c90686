"""A scorecard as a points table: for each term, lines of conditions with their figures.

A row meets exactly one line of a main effect, and at most one of an interaction. The points file,
the report and the SQL of a small card are all written from these lines.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN, LookupTable
from nearbayes.models.points import PointScale
from nearbayes.models.scorecard.model import ScorecardModel
from nearbayes.models.scorecard.summary import level_groups
from nearbayes.pipeline.export.model import ExportedModel

MAX_SMALL_LINES = 2000
_MAX_SMALL_LEVELS = 5000
_FINE_STEP = 1e-4  # in log odds, or in standard deviations of a numeric target


class Condition(NamedTuple):
    """The cells of one column that fall in some of its bins."""

    column: int
    bins: list[int]
    ranges: list[tuple[float | None, float | None]]  # above the first end and up to the second
    levels: list[str]
    has_blank: bool
    has_other: bool  # a category that no line lists
    has_unusual_blank: bool  # a blank in a combination that training did not have


class Line(NamedTuple):
    conditions: tuple[Condition, ...]  # one for each column of its term
    values: np.ndarray  # (outputs,): whole steps of raw score


class Term(NamedTuple):
    name: str
    columns: tuple[int, ...]
    lines: list[Line]


class Measure(NamedTuple):
    """One column of figures: an output's raw score in some unit."""

    header: str
    output: int
    against: int | None  # the output that is subtracted, if there are two
    factor: float
    points_per_unit: float
    last_place: float  # the most raw score that the last decimal of a figure may stand for
    offset: float = 0  # added to the base

    @property
    def step(self) -> float:
        return self.factor / self.points_per_unit

    def of(self, values: np.ndarray) -> float:
        """From the whole steps of a line."""
        return self.rounded(self.step * self._contrast(values))

    def of_base(self, baseline: np.ndarray) -> float:
        return self.rounded(self.offset + self.factor * self._contrast(baseline))

    def _contrast(self, values: np.ndarray) -> float:
        return float(values[self.output] - (0 if self.against is None else values[self.against]))

    def rounded(self, figure: float) -> float:
        decimals = math.ceil(-math.log10(abs(self.factor) * self.last_place))
        return round(figure, decimals) + 0.0  # Adding 0 turns -0.0 into 0.0.


@dataclass(frozen=True)
class PointsTable:
    model: ExportedModel
    scorecard: ScorecardModel

    @classmethod
    def of(cls, model: ExportedModel) -> "PointsTable":
        if not isinstance(model.fitted.model, ScorecardModel):
            raise InputError(
                say(
                    "Only a scorecard has a points table, and this is a {name} model. Fit one "
                    "with --model scorecard --max-order 1 --max-bins 6.",
                    name=model.fitted.model.settings.name,
                )
            )
        return cls(model, model.fitted.model)

    @classmethod
    def if_small(cls, model: ExportedModel) -> "PointsTable | None":
        """If the user limited the card, its sum is all there is to it, and it is short."""
        scorecard = model.fitted.model
        if not (isinstance(scorecard, ScorecardModel) and scorecard.card.is_plain):
            return None
        if scorecard.settings.max_bins is None and scorecard.settings.max_order > 1:
            return None
        levels = [level for column in model.columns for level in column.levels]
        if len(levels) > _MAX_SMALL_LEVELS or "\0" in "".join(levels):  # SQL text has no NUL.
            return None
        table = cls(model, scorecard)
        return table if table.n_lines <= MAX_SMALL_LINES else None

    @property
    def n_lines(self) -> int:
        return sum(len(term.lines) for term in self.terms)

    @cached_property
    def terms(self) -> list[Term]:
        """The main effects in the order of the user's table, and then the interactions."""
        names = [column.name for column in self.model.columns]
        places = {column.name: i for i, column in enumerate(self.model.fitted.schema.columns)}

        def place(columns: tuple[int, ...]) -> tuple[int, list[int]]:
            return len(columns), sorted(places[names[column]] for column in columns)

        terms = []
        tables_by_columns = self.scorecard.card.terms
        for columns in sorted(tables_by_columns, key=place):
            name = " × ".join(names[column] for column in columns)
            all_lines = (list(self._lines(table)) for table in _merged(tables_by_columns[columns]))
            for count, lines in enumerate(filter(None, all_lines), 1):
                terms.append(Term(name if count == 1 else f"{name} ({count})", columns, lines))
        return terms

    @property
    def scale(self) -> PointScale | None:
        """The model's own, or else the usual one. Only two classes can have points by the line."""
        if len(self.model.fitted.classes) != 2:
            return None
        return self.model.points or PointScale()

    @cached_property
    def measures(self) -> list[Measure]:
        """All the columns of figures."""
        card = self.scorecard.card
        # Rounding moves a figure by half a last place, which is at most a quarter of a step. It
        # moves a total of n + 1 figures by at most four fine steps.
        fine_step = min(1 / card.points_per_unit, _FINE_STEP * card.unit)
        last_place = fine_step / max(2, (len(self.terms) + 1) / 8)
        measure = partial(Measure, points_per_unit=card.points_per_unit, last_place=last_place)
        if self.model.is_regression:
            return [measure("contribution", 0, None, 1)]
        if self.scale is None:
            names = enumerate(self.model.fitted.class_names)
            return [measure(f"log_odds_{name}", code, None, 1) for code, name in names]
        positive = self.model.positive
        assert positive is not None
        return [
            measure("log_odds", positive, 1 - positive, 1),
            measure("points", positive, 1 - positive, -self.scale.factor, offset=self.scale.offset),
        ]

    @property
    def score_measures(self) -> list[Measure]:
        """Enough of them to predict with: the points if the model has a scale, or raw scores."""
        if self.scale is None:
            return self.measures
        log_odds, points = self.measures
        return [points if self.model.points else log_odds]

    def _lines(self, table: LookupTable) -> Iterator[Line]:
        """An interaction has no line for a cell that adds nothing."""
        axes = []
        for column, groups in zip(table.columns, table.groups, strict=True):
            members = [np.flatnonzero(groups == group).tolist() for group in np.unique(groups)]
            members.sort(key=_reading_order)
            conditions = (self._condition(column, bins) for bins in members)
            possible = filter(_can_hold, conditions)
            axes.append([(groups[condition.bins[0]], condition) for condition in possible])
        for cell in product(*axes):
            index, conditions_met = zip(*cell, strict=True)
            values = table.values[index]
            if len(cell) == 1 or values.any():
                yield Line(conditions_met, values)

    def _condition(self, column: int, bins: list[int]) -> Condition:
        mapper = self.scorecard.card.mapper
        filled = [index - FIRST_VALUE_BIN for index in bins if index >= FIRST_VALUE_BIN]
        is_category = column >= len(mapper.edges)
        ranges = []
        levels = []
        if is_category:
            groups = self._level_groups[column]
            levels = [level for index in filled for level in groups[index]]
        else:
            ends = [None, *mapper.edges[column].tolist(), None]
            ranges = [(ends[first], ends[last + 1]) for first, last in _runs(filled)]
        may_be_unusual = bool(mapper.patterns and mapper.patterns.weights[column])
        return Condition(
            column,
            bins,
            ranges,
            levels,
            has_blank=mapper.blank_bins[column] in bins,
            has_other=is_category and UNKNOWN_BIN in bins,
            has_unusual_blank=may_be_unusual and UNKNOWN_BIN in bins,
        )

    @cached_property
    def _level_groups(self) -> dict[int, list[list[str]]]:
        mapper = self.scorecard.card.mapper
        return {
            position: level_groups(mapper, column, position)
            for position, column in enumerate(self.model.columns)
            if column.kind == "category"
        }


def _merged(tables: list[LookupTable]) -> list[LookupTable]:
    """The tables of one term as one table, unless it would be large and have more cells."""
    columns = tables[0].columns
    groups = []
    examples = []  # for each column, one bin of each group
    for axis in range(len(columns)):
        by_table = np.array([table.groups[axis] for table in tables])
        _, first_bins, joint = np.unique(by_table, axis=1, return_index=True, return_inverse=True)
        groups.append(joint.ravel())
        examples.append(first_bins)
    n_cells = sum(len(table.flat_values) for table in tables)
    if math.prod(map(len, examples)) > max(n_cells, MAX_SMALL_LINES):
        return tables
    bins = dict(zip(columns, np.ix_(*examples), strict=True))
    values = np.sum([table.look_up(bins) for table in tables], axis=0)
    return [LookupTable(columns, tuple(groups), values)]


def _reading_order(bins: list[int]) -> tuple[int, int]:
    """Values first, then the blank, then the unknown."""
    filled = [index for index in bins if index >= FIRST_VALUE_BIN]
    return (0, filled[0]) if filled else (1, BLANK_BIN not in bins)


def _can_hold(condition: Condition) -> bool:
    has_values = bool(condition.ranges or condition.levels or condition.has_other)
    return has_values or condition.has_blank or condition.has_unusual_blank


def _runs(indices: list[int]) -> Iterator[tuple[int, int]]:
    """The first and last of each run of consecutive numbers."""
    for _, numbered in groupby(enumerate(indices), lambda pair: pair[1] - pair[0]):
        run = [index for _, index in numbered]
        yield run[0], run[-1]
